//! The files that mark a partition as complete.

use std::fs;

use mqflow_testkit::faults::Step;
use mqflow_testkit::{Job, Signal, wait_until};

use super::{check, edit, fed_job, feed, marks, names, rows};

const BY_P: &str = "PARTITIONED BY (p)";
/// Only a commit closes a part, and any of the writers may have one.
const POLICY: &str = "'sink.partition-commit.policy.kind' = 'success-file',
                      'sink.rolling-policy.rollover-interval' = '1d', 'sink.parallelism' = '2'";
/// A partition is an hour of 2 January 1970 in a zone where that day begins at second 57,600.
const HOURLY: &str = "'sink.partition-commit.trigger' = 'partition-time',
    'sink.partition-commit.delay' = '1h', 'sink.partition-commit.watermark-time-zone' = 'GMT+08:00',
    'partition.time-extractor.timestamp-pattern' = '19700102 $p',
    'partition.time-extractor.timestamp-formatter' = 'yyyyMMdd HH'";

fn hourly() -> Job {
    fed_job(BY_P, &format!("{POLICY}, {HOURLY}"))
}

#[test]
fn with_no_delay_each_checkpoint_commits_its_partitions() {
    let job =
        fed_job(BY_P, &format!("{POLICY}, 'sink.partition-commit.success-file.name' = '_DONE'"));
    let _running = job.spawn();
    feed(&job, "1,a,0\n2,b,0\n");
    assert_eq!(marks(&job), ["p=a/_DONE", "p=b/_DONE"]);
    assert_eq!(rows(&job), ["p=a/1", "p=b/2"]);
}

#[test]
fn a_delay_holds_the_commit_back_also_through_a_stop() {
    let job = fed_job(BY_P, &format!("{POLICY}, 'sink.partition-commit.delay' = '1h'"));
    let running = job.spawn();
    feed(&job, "1,a,0\n");
    running.stop(Signal::TERM).success();
    assert_eq!(rows(&job), ["p=a/1"]);
    assert!(marks(&job).is_empty());

    fs::remove_file(job.dir().join("out").join(&names(&job)[0])).unwrap();
    edit(&job, "'1h'", "'1ms'");
    let running = job.spawn();
    wait_until("the partition is committed", || marks(&job) == ["p=a/_SUCCESS"]);
    assert!(!running.stderr().contains("missing"), "{}", running.stderr());
}

#[test]
fn the_watermark_commits_a_partition_through_a_kill_and_a_late_row_commits_it_again() {
    let job = hourly();
    let running = job.spawn();
    feed(&job, "1,00,57600\n2,01,61200\n");
    assert!(marks(&job).is_empty());
    running.stop(Signal::KILL);

    let _running = job.spawn();
    feed(&job, "3,01,61201\n");
    wait_until("the first hour is committed", || !marks(&job).is_empty());
    assert_eq!(marks(&job), ["p=00/_SUCCESS"]);
    assert_eq!(rows(&job), ["p=00/1", "p=01/2"]);

    fs::remove_file(job.dir().join("out/p=00/_SUCCESS")).unwrap();
    feed(&job, "4,00,57601\n");
    assert_eq!(marks(&job), ["p=00/_SUCCESS"]);
    assert_eq!(rows(&job), ["p=00/1", "p=00/4", "p=01/2"]);
}

#[test]
fn the_watermark_reaches_the_sink_through_windows() {
    let job = hourly();
    edit(
        &job,
        "SELECT id, p FROM input",
        "SELECT SUM(id), p FROM TUMBLE(TABLE input, DESCRIPTOR(ts), INTERVAL '1' MINUTE)
         GROUP BY p, window_start, window_end",
    );
    let _running = job.spawn();
    feed(&job, "1,00,57600\n2,00,57601\n4,01,61300\n");
    wait_until("the first hour is committed", || marks(&job) == ["p=00/_SUCCESS"]);
    assert_eq!(rows(&job), ["p=00/3"]);
}

#[test]
fn the_end_of_the_input_commits_all_even_if_the_job_is_killed_before_its_commit() {
    let job = hourly();
    edit(&job, ", 'source.monitor-interval' = '20ms'", "");
    edit(&job, "'20ms'", "'1h'");
    job.write("in/a", "1,00,0\n2,23,0\n");
    Step::STORE.crashing(&job, 1).run().killed_by(Signal::KILL);
    assert!(marks(&job).is_empty());
    job.run().success();
    assert_eq!(marks(&job), ["p=00/_SUCCESS", "p=23/_SUCCESS"]);
    assert_eq!(rows(&job), ["p=00/1", "p=23/2"]);
}

#[test]
fn a_row_whose_partition_has_no_time_is_refused() {
    let job = hourly();
    job.write("in/a", "1,noon,0\n");
    job.run().exit_code(1).stderr_has("'19700102 noon', is no time");
}

#[test]
fn other_policies_and_wrong_values_are_refused_by_name() {
    for (key, value) in [
        ("sink.partition-commit.policy.kind", "metastore,success-file"),
        ("sink.partition-commit.policy.kind", "custom"),
        ("sink.partition-commit.policy.class", "a.B"),
        ("sink.partition-commit.policy.class.parameters", "a"),
        ("partition.time-extractor.kind", "custom"),
        ("partition.time-extractor.class", "a.B"),
        ("partition.time-extractor.timestamp-pattern", "$day"),
        ("partition.time-extractor.timestamp-formatter", "bb"),
        ("sink.partition-commit.watermark-time-zone", "Mars"),
        ("sink.partition-commit.success-file.name", "../x"),
    ] {
        let options = format!("{POLICY}, {HOURLY}, '{key}' = '{value}'");
        let outcome = check(&format!("(id INT, p STRING) {BY_P}"), &options);
        outcome.exit_code(2).stderr_has(&format!("option '{key}'"));
    }
}
