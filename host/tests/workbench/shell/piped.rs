//! With no terminal.

use std::fs::File;
use std::io::Write;

use mqflow_testkit::{Job, Outcome, Signal};

use super::{ENDLESS, THREE};

fn sql_in(job: &Job, flags: &[&str], input: impl AsRef<[u8]>) -> Outcome {
    let input = File::open(job.write("input.sql", input)).unwrap();
    job.spawn_reading(&[&["sql"], flags].concat(), input).wait()
}

fn sql(input: impl AsRef<[u8]>) -> Outcome {
    sql_in(&Job::new(""), &[], input)
}

#[test]
fn rows_are_printed_as_run_prints_them() {
    let script = format!("{THREE}SELECT n, 'a;b', CAST(NULL AS DATE), ARRAY[n] FROM three");
    let job = Job::new(&script);
    let outcome = sql_in(&job, &[], &script).success();
    assert!(!job.dir().join(".mqflow").exists() && !job.dir().join(".data").exists());
    assert_eq!(outcome.lines()[0], "+I[1, a;b, null, [1]]");
    assert_eq!(outcome.stdout, job.run().success().stdout);
}

#[test]
fn statements_run_in_turn_and_answer_once() {
    let input =
        format!("{THREE}SHOW TABLES; SELECT MAX(n) FROM three WHERE n < 3;\nSELECT 7;\nquit\nx");
    let outcome = sql(input).success();
    assert_eq!(outcome.stdout.matches("| three ").count(), 1, "{outcome}");
    assert!(outcome.stdout.ends_with("+\n+I[1]\n-U[1]\n+U[2]\n+I[7]\n"), "{outcome}");
}

#[test]
fn definitions_and_settings_hold_until_they_are_changed() {
    let hour = "SELECT HOUR(TO_TIMESTAMP_LTZ(0, 3));";
    let outcome = sql(format!(
        "SET 'table.local-time-zone' = 'Asia/Shanghai'; {hour} SET table.local-time-zone = UTC; {hour}
         {THREE} ALTER TABLE three SET ('fields.n.start' = '3'); SELECT * FROM three;
         SET 'no.such' = 'x'; DROP TABLE three; CREATE VIEW three AS SELECT 9; SELECT * FROM three;"
    ));
    assert_eq!(outcome.stderr.matches("'no.such' has no effect").count(), 1, "{outcome}");
    assert_eq!(outcome.success().lines(), ["+I[8]", "+I[0]", "+I[3]", "+I[9]"]);
}

#[test]
fn the_first_error_ends_it_and_names_its_line() {
    let input = format!("SELECT\n1;\n{THREE}SELECT 2; SELECT m FROM three;\nSELECT 3;");
    let outcome = sql(input).exit_code(2).stderr_has("<stdin>:5:18").stderr_has("SELECT m FROM");
    assert_eq!(outcome.lines(), ["+I[1]", "+I[2]"]);
    sql(format!("{THREE}SELECT 1 / (n - 2) FROM three; SELECT 3;")).exit_code(1);
    sql(format!("{THREE}{ENDLESS}{THREE}")).exit_code(2).stderr_has("<stdin>:4:14");
    sql("SELECT 'open;").exit_code(2).stderr_has("no closing quote");
}

#[test]
fn input_is_taken_as_people_save_it() {
    let text = "\u{FEFF}-- a comment;\r\n\r\nselect\r\n '上海';\r\n-- the end";
    let utf_16 = Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    for input in [text.as_bytes(), &utf_16] {
        assert_eq!(sql(input).success().stdout, "+I[上海]\n");
    }
    assert_eq!(sql("").success().stdout, "");
    sql(b"\nSELECT '\xe9';").exit_code(2).stderr_has("line 2: not UTF-8");
    sql("x".repeat(5 << 20)).exit_code(2).stderr_has("at most 4 MiB");
}

#[test]
fn flags_give_definitions_variables_and_settings() {
    let job = Job::new(THREE);
    job.write("secrets/word", "hunter-two");
    let flags = ["--init", "job.sql", "--var", "x=7", "--secrets-dir", "secrets"];
    let input = "SELECT '${x}', CHAR_LENGTH('${word}') FROM three WHERE n = 1;";
    assert_eq!(sql_in(&job, &flags, input).success().lines(), ["+I[7, 10]"]);
    let input = "SET 'table.local-time-zone' = 'UTC'; SELECT HOUR(TO_TIMESTAMP_LTZ(0, 3));";
    let outcome = sql_in(&job, &["--set", "table.local-time-zone=Asia/Tokyo"], input);
    assert_eq!(outcome.stderr_has("--set overrides").lines(), ["+I[9]"]);
    sql_in(&Job::new("\nSELECT 1;"), &flags[..2], "").exit_code(2).stderr_has("job.sql:2:1");
}

#[test]
fn inserts_write_and_a_table_made_from_a_query_is_filled_once() {
    let job = Job::new("");
    let input = format!(
        "{THREE} CREATE DATABASE d;
         CREATE TABLE d.copy WITH ('connector' = 'filesystem', 'path' = 'out', 'format' = 'csv')
           AS SELECT n FROM three;
         BEGIN STATEMENT SET; INSERT INTO d.copy VALUES (4); INSERT INTO d.copy VALUES (5); END;
         SELECT * FROM d.copy;\nSELECT x;"
    );
    let outcome = sql_in(&job, &[], input).stderr_has("no saved state").stderr_has("<stdin>:8:8");
    let mut rows = outcome.lines();
    rows.sort();
    assert_eq!(rows, ["+I[1]", "+I[2]", "+I[3]", "+I[4]", "+I[5]"]);
    assert!(!job.dir().join(".mqflow").exists());
}

#[test]
fn a_limit_ends_a_query_on_an_endless_table() {
    let outcome = sql(format!("{ENDLESS}SELECT 1 FROM endless LIMIT 2; SELECT 2;")).success();
    assert_eq!(outcome.lines(), ["+I[1]", "+I[1]", "+I[2]"]);
}

#[test]
fn a_statement_runs_as_it_comes_and_a_signal_ends_all() {
    let (reader, mut writer) = std::io::pipe().unwrap();
    let running = Job::new("").spawn_reading(&["sql"], reader);
    writeln!(writer, "{ENDLESS}SELECT 'row' FROM endless; SELECT 'never';").unwrap();
    running.wait_for_stdout("+I[row]");
    assert!(!running.stop(Signal::INT).success().stdout.contains("never"));
}
