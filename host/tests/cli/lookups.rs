//! Files as the table of a lookup join.

use std::fs;

use mqflow_testkit::{Job, Signal};

use crate::numbers;

fn naming(last: u64, options: &str) -> Job {
    Job::new(&format!(
        "{} CREATE TABLE names (id INT, name STRING, file STRING METADATA FROM 'file.name')
           WITH ('connector' = 'filesystem', 'path' = 'names', 'format' = 'csv' {options});
         CREATE TABLE shown (name STRING, file STRING) WITH ('connector' = 'print');
         INSERT INTO shown SELECT name, file FROM numbers AS n
         LEFT JOIN names FOR SYSTEM_TIME AS OF PROCTIME() AS d ON MOD(n.id, 4) = d.id;",
        numbers(last, 200)
    ))
}

#[test]
fn files_as_a_spreadsheet_saves_them_are_looked_up_and_previewed() {
    let job = naming(3, ", 'source.skip-header' = 'true'");
    job.write("names/a.csv", "\u{feff}id,name\r\n1,\"pump, left\"\r\n\r\n3,fan");
    job.write("names/b.csv", "id,name\r\n3,上海\r\n");
    let expected = ["+I[pump, left, a.csv]", "+I[null, null]", "+I[fan, a.csv]", "+I[上海, b.csv]"];
    assert_eq!(job.run().success().stderr_has("loads: 1").lines(), expected);
    assert!(job.mqflow(&["preview", Job::SCRIPT]).success().stdout.contains("pump, left"));
    assert!(job.check().success().stdout.contains("In filesystem, read whole into memory"));
}

#[test]
fn a_file_that_is_replaced_is_read_again() {
    let job = naming(1_000_000, ", 'lookup.join.cache.ttl' = '50ms'");
    let path = job.write("names/a.csv", "1,old\n");
    let running = job.spawn();
    running.wait_for_stdout("old");
    fs::rename(job.write("next.csv", "1,new\n"), path).unwrap();
    running.wait_for_stdout("new");
    running.stop(Signal::TERM).success();
}

#[test]
fn a_missing_file_or_a_bad_line_fails_the_job_before_any_row() {
    let job = naming(3, "");
    job.run().exit_code(1).stderr_has("table `names`: cannot read names");
    job.write("names/a.csv", "1,pump\nx,fan\n");
    assert_eq!(job.run().exit_code(1).stderr_has("names/a.csv, line 2").stdout, "");
}

#[test]
fn what_files_cannot_do_is_refused_by_name() {
    for (options, cause) in [
        ("'source.monitor-interval' = '1s'", "would read it whole, but it never ends"),
        ("'lookup.cache' = 'PARTIAL'", "can only be 'FULL'"),
        (
            "'lookup.join.cache.ttl' = '1s', 'lookup.full-cache.periodic-reload.interval' = '1s'",
            "means the same as",
        ),
    ] {
        naming(1, &format!(", {options}")).check().exit_code(2).stderr_has(cause);
    }
}

#[test]
fn replicas_may_each_look_up_a_file() {
    let job = Job::new(
        "CREATE TABLE ids (id INT) WITH ('connector' = 'kafka', 'topic' = 'ids', 'format' = 'json',
           'properties.bootstrap.servers' = '127.0.0.1:1', 'properties.group.id' = 'naming');
         CREATE TABLE names (id INT, name STRING)
           WITH ('connector' = 'filesystem', 'path' = 'names', 'format' = 'csv');
         SELECT name FROM ids JOIN names FOR SYSTEM_TIME AS OF PROCTIME() USING (id);",
    );
    job.replica("a").check().success();
}
