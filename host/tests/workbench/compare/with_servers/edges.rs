//! The edges of the period, with sinks that are filled as a live job might have left them.

use mqflow_testkit::Job;
use mqflow_testkit::kafka::{self, ProduceOptions, Record, Transaction};
use serde_json::json;

use super::super::{compare, reports};
use super::{filled, minutes_ago, topic};

/// Each row is an id and its age in minutes.
fn records(rows: &[(i64, i64)]) -> Vec<Record> {
    let record = |(id, age): &(i64, i64)| {
        Record::new(json!({"id": id, "twice": id * 2}).to_string()).timestamp(minutes_ago(*age))
    };
    rows.iter().map(record).collect()
}

fn copying(input: &str, sink: &str, sink_options: &str) -> Job {
    Job::new(&format!(
        "CREATE TABLE a (id INT) WITH ({}, 'scan.startup.mode' = 'latest-offset');
         CREATE TABLE b (id INT, twice INT) WITH ({}{sink_options});
         INSERT INTO b SELECT id, id * 2 FROM a;",
        topic(input),
        topic(sink)
    ))
}

#[track_caller]
fn check(input: &str, sink: &[(i64, i64)], status: i32, texts: &[&str]) {
    reports(compare(&copying(input, &filled(records(sink)), ""), &[]), status, texts);
}

#[test]
fn only_recent_rows_after_the_last_written_one_may_be_lacking() {
    let fresh = filled(records(&[(1, 0), (2, 0), (3, 0), (4, 0)]));
    check(&fresh, &[(1, 0), (2, 0)], 0, &["2 rows the same", "2 rows from the last --lag"]);
    check(&fresh, &[(1, 0), (3, 0), (4, 0)], 1, &["1 row only in the replay", "| 2  | 4"]);
    check(&fresh, &[], 1, &["Nothing was compared"]);
    let old = filled(records(&[(1, 30), (2, 20)]));
    check(&old, &[(1, 30)], 1, &["1 row only in the replay", "raise --lag"]);
}

#[test]
fn rows_from_before_the_period_are_left_out() {
    let input = filled(records(&[(1, 300), (2, 90), (3, 30), (4, 20), (5, 10)]));
    let texts = ["3 rows the same, none", "2 rows of the sink from input before"];
    // Written in time, the first by an older job; then all at once, out of their order.
    check(&input, &[(99, 100), (2, 90), (3, 30), (4, 20), (5, 10)], 0, &texts);
    check(&input, &[(3, 0), (1, 0), (4, 0), (2, 0), (5, 0)], 0, &texts);
    let texts = ["1 row only in the sink", "| 99 | 198"];
    check(&input, &[(2, 90), (99, 40), (3, 30), (4, 20), (5, 10)], 1, &texts);
}

#[test]
fn an_old_row_does_not_stand_in_for_an_equal_one() {
    let input = filled(records(&[(1, 90), (2, 30), (1, 20), (3, 10)]));
    check(&input, &[(1, 90), (2, 30), (3, 10)], 1, &["1 row only in the replay"]);
}

#[test]
fn duplicates_are_told_and_aborted_rows_are_not_seen() {
    let input = filled(records(&[(1, 30), (2, 20)]));
    let sink = filled(records(&[(1, 30), (2, 20), (2, 19)]));
    let aborted = ProduceOptions { transaction: Some(Transaction::Abort), ..Default::default() };
    kafka::shared().produce_with(&sink, aborted, records(&[(99, 10)]));
    reports(compare(&copying(&input, &sink, ""), &[]), 0, &["the sink has 1 duplicate row"]);
    let once = ", 'sink.delivery-guarantee' = 'exactly-once', 'sink.transactional-id-prefix' = 'x'";
    reports(compare(&copying(&input, &sink, once), &[]), 1, &["1 row only in the sink"]);
}

#[test]
fn two_scripts_get_only_the_period() {
    let input = filled(records(&[(1, 90), (2, 30), (3, 20), (4, 0)]));
    let job = copying(&input, "never-made", "");
    let script = std::fs::read_to_string(job.dir().join(Job::SCRIPT)).unwrap();
    job.write("other.sql", script.replace("id * 2", "IF(id = 1, 0, id + id)"));
    reports(compare(&job, &["other.sql"]), 0, &["3 rows the same"]);
    reports(compare(&job, &["other.sql", "--last", "2h"]), 1, &["1 row changed, in `twice`"]);
}
