//! `--init`: definitions that several jobs share.

use mqflow_testkit::{Job, Outcome};
use serde_json::Value;

const TABLES: &str = "\u{feff}CREATE TABLE numbers (id INT) WITH ('connector' = 'datagen',\r
      'fields.id.kind' = 'sequence', 'fields.id.start' = '1', 'fields.id.end' = '${last}');\r
    CREATE TABLE vault (id INT) WITH ('connector' = 'jdbc', 'password' = '${not_given}');
    CREATE TABLE elsewhere (id INT) WITH ('connector' = 'hbase');
    CREATE VIEW doubled AS SELECT id * 2 AS id FROM numbers -- no semicolon, no line break";

fn call(command: &str, init: &str, script: &str, more: &[&str]) -> Outcome {
    let job = Job::new(script);
    job.write("tables.sql", init);
    job.mqflow(&[&[command, "--init", "tables.sql", "--var", "last=2"], more].concat())
}

#[test]
fn a_job_uses_some_definitions_and_is_not_troubled_by_the_others() {
    let run = call("run", TABLES, "SELECT * FROM doubled;", &[Job::SCRIPT]).success();
    assert_eq!(run.lines(), ["+I[2]", "+I[4]"]);
    assert!(!run.stderr.contains("WARN"), "{}", run.stderr);

    let check = call("check", TABLES, "SELECT * FROM doubled;", &["."]).success();
    assert!(check.stdout.contains("Checked 1 script: 1 can run"), "{}", check.stdout);
}

#[test]
fn a_fault_is_placed_in_its_own_file() {
    let run = |script| call("run", TABLES, script, &[Job::SCRIPT]).exit_code(2);
    run("\nSELECT nothing FROM doubled;").stderr_has("--> job.sql:2:8");
    run("SELECT * FROM vault;").stderr_has("not_given").stderr_has("--> tables.sql:3:");

    let check = call("check", TABLES, "SELECT * FROM elsewhere;", &[Job::SCRIPT, "--format=json"]);
    let report: Value = serde_json::from_str(&check.exit_code(2).stdout).unwrap();
    let blocker = &report["scripts"][0]["blockers"][0];
    assert_eq!((&blocker["file"], &blocker["line"]), (&"tables.sql".into(), &4.into()));
}

#[test]
fn the_file_holds_whole_definitions_only() {
    let run = |init| call("run", init, "SELECT 'a' /* b */;", &[Job::SCRIPT]).exit_code(2);
    run("SELECT 1;").stderr_has("cannot hold a query").stderr_has("--> tables.sql:1:1");
    run("/* never closed").stderr_has("--> tables.sql:1:");
    run("SET 'a' = 'never closed").stderr_has("--> tables.sql:1:");
    Job::new("SELECT 1;")
        .mqflow(&["run", Job::SCRIPT, "--init", "missing.sql"])
        .exit_code(2)
        .stderr_has("cannot read missing.sql");
}

#[test]
fn a_variable_can_name_the_file() {
    let job = Job::new("SELECT * FROM one;").env("MQFLOW_INIT", "tables.sql");
    job.write("tables.sql", "CREATE VIEW one AS SELECT 1 AS n;");
    assert_eq!(job.run().success().lines(), ["+I[1]"]);
}
