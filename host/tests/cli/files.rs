use mqflow_testkit::faults::Step;
use mqflow_testkit::{Job, Signal};

use crate::{json_files, numbers, published};

#[test]
fn reads_a_folder_and_publishes_part_files() {
    let job = Job::new(&format!(
        "{} {} INSERT INTO output SELECT a + 1, f FROM input WHERE a <> 2;",
        json_files("input", "a INT, f STRING METADATA FROM 'file.name'"),
        json_files("output", "b INT, f STRING"),
    ));
    job.write("input/1.json", "\u{FEFF}{\"a\":1}\r\n\r\n{\"a\":2}\r\n");
    job.write("input/deeper/2.json", "{\"a\":3}");
    job.write("input/.unpublished", "{\"a\":4}");
    job.write("input/_SUCCESS", "{\"a\":5}");
    job.run().success();
    assert_eq!(published(&job, "output"), [r#"{"b":2,"f":"1.json"}"#, r#"{"b":4,"f":"2.json"}"#]);
    assert!(!job.dir().join(".mqflow").exists(), "a finished job clears its state");
}

#[test]
fn parallel_readers_copy_uneven_files_exactly_once_across_a_crash() {
    for step in [Step::PREPARE, Step::STORE, Step::COMMIT] {
        let job = Job::new(&format!(
            "SET 'parallelism.default' = '3'; SET 'execution.checkpointing.interval' = '50ms';
             {} {} INSERT INTO output SELECT * FROM input;",
            json_files("input", "a INT"),
            json_files("output", "a INT"),
        ));
        let mut rows = Vec::from_iter((0..90_000).map(|a| format!(r#"{{"a":{a}}}"#)));
        for file in 0..30 {
            let share = 100 * file * file..100 * (file + 1) * (file + 1);
            job.write(&format!("input/{file}"), rows[share].join("\n"));
        }
        step.crashing(&job, 1).run().killed_by(Signal::KILL);
        job.run().success();
        let mut copied = published(&job, "output");
        copied.sort();
        rows.sort();
        assert!(copied == rows, "{} rows after a crash at {step:?}", copied.len());
    }
}

#[test]
fn a_missing_input_is_named() {
    let job = Job::new(&(json_files("input", "a INT") + "SELECT * FROM input"));
    job.run().exit_code(1).stderr_has("cannot read input");
}

#[test]
fn dml_sync_lets_a_statement_read_what_the_one_before_wrote() {
    let job = Job::new(&format!(
        "SET 'table.dml-sync' = 'true'; {} {}
         INSERT INTO staged SELECT id * 10 FROM numbers;
         SELECT id FROM staged;",
        numbers(2, 1000),
        json_files("staged", "id BIGINT"),
    ));
    assert_eq!(job.run().success().lines(), ["+I[10]", "+I[20]"]);
}

#[test]
fn a_monitored_folder_is_read_as_files_arrive() {
    let job = Job::new(
        "CREATE TABLE t (a INT) WITH ('connector' = 'filesystem', 'path' = 'in', 'format' = 'json',
           'source.monitor-interval' = '50ms');
         SELECT a FROM t;",
    );
    job.write("in/first", "{\"a\":1}");
    let running = job.spawn();
    running.wait_for_stdout("+I[1]");
    let draft = job.write("in/.second", "{\"a\":2}");
    std::fs::rename(draft, job.dir().join("in/second")).unwrap();
    running.wait_for_stdout("+I[2]");
    assert_eq!(running.stop(Signal::TERM).success().lines(), ["+I[1]", "+I[2]"]);
}

#[test]
fn skipped_messages_are_counted() {
    let job = Job::new(
        "CREATE TABLE t (a INT) WITH ('connector' = 'filesystem', 'path' = 'in', 'format' = 'json',
           'json.ignore-parse-errors' = 'true');
         SELECT a FROM t;",
    );
    job.write("in", "nonsense\n{\"a\":1}\n");
    let outcome = job.run().success();
    assert_eq!(outcome.stderr_has("in, line 1").stderr_has("skipped: 1").lines(), ["+I[1]"]);
}

const CSV: &str = "'format' = 'csv'";
const CSV_WITH_HEADER: &str = "'format' = 'csv', 'source.skip-header' = 'true'";
const JSON: &str = "'format' = 'json'";

fn people(options: &str, contents: impl AsRef<[u8]>) -> Job {
    let job = Job::new(&format!(
        "CREATE TABLE t (id INT, name STRING)
           WITH ('connector' = 'filesystem', 'path' = 'in', {options});
         SELECT * FROM t;"
    ));
    job.write("in", contents);
    job
}

/// The text with each kind of line end, with and without the last, and with each byte order mark.
fn as_editors_save(text: &str) -> Vec<Vec<u8>> {
    let marked = format!("\u{FEFF}{}", text.replace('\n', "\r\n"));
    vec![
        text.into(),
        text.trim_end().into(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        marked.into(),
    ]
}

#[test]
fn csv_files_give_the_same_rows_however_they_were_saved() {
    let text = "sep=,\n\nID,\"Name\"\n1,5\" nail\n \n2,\"张,三\"\n\n";
    for contents in as_editors_save(text).into_iter().chain([text.replace('\n', "\r").into()]) {
        let outcome = people(CSV_WITH_HEADER, contents).run().success();
        assert_eq!(outcome.lines(), ["+I[1, 5\" nail]", "+I[2, 张,三]"]);
    }
}

#[test]
fn json_files_may_be_indented_or_one_array() {
    let (first, second) = (r#""id": 1, "name": "]\"{""#, r#""id": 2"#);
    for text in [
        format!("{{\n  {first}\n}}\n\n{{\n  {second}\n}}\n"),
        format!("[\n  {{\n    {first}\n  }},\n  {{{second}}}\n]\n"),
        format!("[{{{first}}},\n {{{second}}}]\n"),
    ] {
        for contents in as_editors_save(&text) {
            let outcome = people(JSON, contents).run().success();
            assert_eq!(outcome.lines(), ["+I[1, ]\"{]", "+I[2, null]"]);
        }
    }
}

#[test]
fn a_json_line_that_was_cut_short_costs_only_itself() {
    let options = "'format' = 'json', 'json.ignore-parse-errors' = 'true'";
    let outcome = people(options, "{\"id\":\n[{\"id\":1\n{\"id\":2}\n").run().success();
    assert_eq!(outcome.stderr_has("skipped: 2").lines(), ["+I[2, null]"]);
}

#[test]
fn a_quoted_csv_field_may_hold_line_breaks() {
    let text = "1,\"a\r\n\n\"\"b\"\"\n\"\n2,c\n";
    assert_eq!(people(CSV, text).run().success().stdout, "+I[1, a\r\n\n\"b\"\n]\n+I[2, c]\n");
    people(CSV, format!("{text}x,d"))
        .run()
        .exit_code(1)
        .stderr_has("table `t`, in, line 6, column `id`: `x`")
        .stderr_has("declare the column as STRING");
}

#[test]
fn an_escaped_line_break_stays_in_its_field() {
    let escaping = r"'format' = 'csv', 'csv.escape-character' = '\'";
    for options in [escaping, &format!("{escaping}, 'csv.disable-quote-character' = 'true'")] {
        for end in ["\n", "\r\n", "\r"] {
            let text = "1,north\\\n\"gate\\\n\n2,c\\\\\n3,d\n".replace('\n', end);
            let rows = format!("+I[1, north{end}\"gate{end}]\n+I[2, c\\]\n+I[3, d]\n");
            assert_eq!(people(options, text).run().success().stdout, rows);
        }
    }
    people(escaping, "1,a\\\n").run().exit_code(1).stderr_has("ends after an escaped line break");
}

#[test]
fn titles_above_the_header_are_left_out() {
    for title in ["Staff\n", "Staff, March\n", "sep=,\nStaff,\n\nas of today,\n,\n"] {
        let outcome = people(CSV_WITH_HEADER, format!("{title}ID,Name\n1,a\n")).run().success();
        assert_eq!(outcome.lines(), ["+I[1, a]"]);
    }
}

#[test]
fn a_title_that_cannot_be_told_from_data_is_named() {
    let titled = |text| people(CSV_WITH_HEADER, text).run();
    titled("Staff\nno,who\n1,a").exit_code(1).stderr_has("line 1 looks like a title");
    titled("Staff\n1,a\nid,name").exit_code(1).stderr_has("line 3 looks like the header");
    assert_eq!(titled("Staff\n1,a").success().lines(), ["+I[1, a]"]);
    assert_eq!(titled("no,who\n1,\n2,b").success().lines(), ["+I[1, ]", "+I[2, b]"]);
}

#[test]
fn another_engines_header_option_points_to_ours() {
    let job = people("'format' = 'csv', 'csv.ignore-first-line' = 'true'", "");
    job.check().exit_code(2).stderr_has("set 'source.skip-header' = 'true'");
}

#[test]
fn an_option_of_the_side_that_is_not_used_gets_a_warning() {
    let check = |statements: &str| {
        let script = format!(
            "CREATE TABLE t (a INT) WITH ('connector' = 'filesystem', 'path' = 't', 'format' = 'csv',
               'source.skip-header' = 'true', 'csv.trim-spaces' = 'true', 'sink.parallelism' = '1');
             {statements}"
        );
        Job::new(&script).check().success()
    };
    check("INSERT INTO t SELECT 1")
        .stderr_has("'source.skip-header' has no effect: it is for reading")
        .stderr_has("'csv.trim-spaces' has no effect");
    check("SELECT a FROM t").stderr_has("'sink.parallelism' has no effect: it is for writing");
    let both = check("SET 'table.dml-sync' = 'true'; INSERT INTO t SELECT 1; SELECT a FROM t");
    assert!(!both.stderr.contains("no effect"), "{}", both.stderr);
}

#[test]
fn a_legacy_table_is_told_its_new_keys() {
    let script = "CREATE TABLE t (a INT) WITH ('connector.type' = 'filesystem',
        'connector.path' = 'in', 'format.type' = 'csv', 'format.field-delimiter' = ';',
        'update-mode' = 'append'); SELECT a FROM t";
    Job::new(script)
        .check()
        .exit_code(2)
        .stderr_has("legacy")
        .stderr_has("'connector.path' becomes 'path'")
        .stderr_has("'format.field-delimiter' becomes 'csv.field-delimiter'")
        .stderr_has("remove 'update-mode'");
}

#[test]
fn a_missing_connector_is_not_said_to_exist_somewhere() {
    let script = "CREATE TABLE t (a INT) WITH ('connector' = 'hbase'); SELECT a FROM t";
    Job::new(script).check().exit_code(2).stderr_has("Flink's JARs cannot be loaded");
}

#[test]
fn an_unclosed_quote_does_not_swallow_the_file() {
    let (options, text) = ("'format' = 'csv', 'csv.ignore-parse-errors' = 'true'", "1,\"a\n2,b\n");
    people(options, text).run().exit_code(1).stderr_has("line 1").stderr_has("'framing' = 'lines'");
    let outcome = people(&format!("{options}, 'framing' = 'lines'"), text).run().success();
    assert_eq!(outcome.lines(), ["+I[2, b]"]);
}

#[test]
fn a_file_that_does_not_fit_the_table_gets_the_cause_and_the_fix() {
    let cases: [(&str, &[u8], &str); 9] = [
        (CSV, b"id,name\n1,a", "'source.skip-header' = 'true'"),
        (CSV, b"sep=;\n1;a", "'csv.field-delimiter' = ';'"),
        (CSV, b"1\ta", r"'csv.field-delimiter' = '\t'"),
        (CSV, b"1,\xD5\xC5", "convert it to UTF-8"),
        (CSV, b"1\0,\0a\0", "UTF-16 without a byte order mark"),
        (CSV, b"PK\x03\x04", "save it as CSV"),
        (CSV_WITH_HEADER, b"name,id\na,1", "another order"),
        (JSON, b"\x1F\x8B\x08\x00", "unpack it"),
        ("'format' = 'json', 'framing' = 'base64'", b"{}", "line 1: not Base64"),
    ];
    for (options, contents, advice) in cases {
        people(options, contents).run().exit_code(1).stderr_has(advice);
    }
}

#[test]
fn a_line_past_the_size_limit_is_refused() {
    let job = people(JSON, "{}\n");
    let file = std::fs::File::options().write(true).open(job.dir().join("in")).unwrap();
    file.set_len(1 << 30).unwrap();
    job.run().exit_code(1).stderr_has("line 2: longer than the limit of 64 MiB");
}

#[test]
fn a_script_may_have_a_byte_order_mark_and_crlf() {
    let job = people(CSV, "1,a");
    let script = std::fs::read_to_string(job.dir().join(Job::SCRIPT)).unwrap();
    for contents in as_editors_save(&format!("-- 注释\n{script}\n")) {
        job.write(Job::SCRIPT, contents);
        assert_eq!(job.run().success().lines(), ["+I[1, a]"]);
    }
}
