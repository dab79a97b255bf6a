use mqflow_testkit::Job;

use crate::{json_files, numbers};

fn check_table(columns: &str, options: &str) -> mqflow_testkit::Outcome {
    Job::new(&format!("CREATE TABLE t ({columns}) WITH ({options});")).check().exit_code(2)
}

#[test]
fn an_error_shows_its_line_with_a_caret() {
    let job = Job::new(&(numbers(1, 1) + "\nSELECT '宽', idd FROM numbers;"));
    job.run()
        .exit_code(2)
        .stderr_has("--> job.sql:3:13")
        .stderr_has("3 | SELECT '宽', idd FROM numbers;\n  |              ^^^\n")
        .stderr_has("did you mean");
}

#[test]
fn a_misspelling_gets_a_suggestion() {
    for (option, suggested) in
        [("'connector' = 'datagem'", "datagen"), ("'conector' = 'datagen'", "connector")]
    {
        let job = Job::new(&format!("CREATE TABLE t (a INT) WITH ({option}); SELECT a FROM t"));
        job.check().exit_code(2).stderr_has(&format!("did you mean '{suggested}'?"));
    }
    let files = "'connector' = 'filesystem', 'path' = 'in'";
    for (options, suggested) in [
        ("'connector' = 'datagen', 'rows-per-secnd' = '1'".into(), "rows-per-second"),
        (format!("{files}, 'fromat' = 'json'"), "format"),
        (format!("{files}, 'format' = 'jsno'"), "json"),
        (
            format!("{files}, 'format' = 'json', 'json.ignore-parse-error' = 'true'"),
            "json.ignore-parse-errors",
        ),
    ] {
        check_table("a INT", &options).stderr_has(&format!("did you mean '{suggested}'?"));
    }
    check_table("a INT, f STRING METADATA FROM 'file.nme'", &format!("{files}, 'format' = 'json'"))
        .stderr_has("did you mean 'file.name'?");
}

#[test]
fn no_option_is_taken_and_then_ignored() {
    check_table("a INT", "'connector' = 'print', 'json.ignore-parse-errors' = 'true'")
        .stderr_has("belongs to no format");
    check_table("a INT", "'connector' = 'datagen', 'fields.b.min' = '1'")
        .stderr_has("fields.b.min");
    check_table("a INT", "'connector' = 'datagen', 'rows-per-second' = '0'")
        .stderr_has("1 or more");
    check_table("a INT", "'connector' = 'filesystem', 'path' = 'hdfs://b', 'format' = 'json'")
        .stderr_has("only local paths and s3://");
}

#[test]
fn a_secret_on_the_faulty_line_is_masked() {
    let outcome = check_table("a INT", "'connector' = 'print', 'password' = 'hunter2'");
    assert!(!outcome.stderr_has("'password' = '*******'").stderr.contains("hunter2"));
}

#[test]
fn a_failing_row_is_named_by_its_position() {
    let job = Job::new(&(json_files("input", "a INT") + "SELECT 6 / a FROM input"));
    job.write("input", "{\"a\":1}\n{\"a\":2}\n\n{\"a\":0}\n{\"a\":3}\n");
    job.run().exit_code(1).stderr_has("table `input`, input, line 4:");

    let job = Job::new(&(json_files("input", "a INT") + "SELECT a FROM input"));
    job.write("input", "{\"a\":1}\n{\"a\":\"many\"}\n");
    job.run()
        .exit_code(1)
        .stderr_has("line 2, column `a`")
        .stderr_has("many")
        .stderr_has("declare the column as STRING");
}

#[test]
fn batch_mode_refuses_an_endless_source() {
    let script = "SET 'execution.runtime-mode' = 'batch';
        CREATE TABLE t (a INT) WITH ('connector' = 'datagen'); SELECT * FROM t";
    Job::new(script).run().exit_code(2).stderr_has("`t` never ends");
}
