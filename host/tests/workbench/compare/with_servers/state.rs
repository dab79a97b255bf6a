//! Windows that are still open, late rows, and state that is older than the period.

use mqflow_testkit::Job;
use mqflow_testkit::kafka::{self, Record};
use serde_json::json;

use super::super::{compare, reports};
use super::{filled, minutes_ago, topic, upserts};

/// Each is a shop, the second of its event time, and the age of its message in minutes.
fn visits(rows: &[(&str, i64, i64)]) -> String {
    filled(rows.iter().map(|(shop, second, age)| {
        Record::new(json!({"shop": shop, "s": second}).to_string()).timestamp(minutes_ago(*age))
    }))
}

fn job(visits: &str, statements: &str) -> Job {
    Job::new(&format!(
        "SET 'table.local-time-zone' = 'UTC';
         CREATE TABLE visits (shop STRING, s BIGINT, t AS TO_TIMESTAMP_LTZ(s, 0),
           WATERMARK FOR t AS t) WITH ({}, 'scan.startup.mode' = 'earliest-offset');
         {statements}",
        topic(visits)
    ))
}

/// The sink has these counts of ten seconds each, stamped with their event time.
fn windowed(visits: &str, counts: &[(&str, i64, i64)]) -> Job {
    let sink = filled(counts.iter().map(|(shop, end, n)| {
        let row = json!({"shop": shop, "ends": format!("1970-01-01 00:00:{end}"), "n": n});
        Record::new(row.to_string()).timestamp(end * 1000)
    }));
    let statements = format!(
        "CREATE TABLE counts (shop STRING, ends TIMESTAMP(3), n BIGINT) WITH ({});
         INSERT INTO counts SELECT shop, window_end, COUNT(*)
         FROM TUMBLE(TABLE visits, DESCRIPTOR(t), INTERVAL '10' SECONDS)
         GROUP BY shop, window_start, window_end;",
        topic(&sink)
    );
    job(visits, &statements)
}

#[test]
fn only_windows_that_no_watermark_has_closed_may_be_lacking() {
    let input = visits(&[
        ("a", 1, 300),
        ("a", 11, 90),
        ("a", 12, 50),
        ("a", 21, 40),
        ("a", 31, 30),
        ("b", 32, 30),
        ("a", 41, 20),
    ]);
    let closed = [("a", 10, 1), ("a", 20, 2), ("a", 30, 1), ("a", 40, 1), ("b", 40, 1)];
    let texts =
        ["3 rows the same", "2 rows of the sink from input before", "1 row of windows that"];
    reports(compare(&windowed(&input, &closed), &[]), 0, &texts);
    reports(compare(&windowed(&input, &closed[..4]), &[]), 1, &["1 row only in the replay"]);
    reports(compare(&windowed(&input, &closed[..3]), &[]), 1, &["2 rows only in the replay"]);
    compare(&windowed(&input, &[]), &["--warm-up", "1s"]).exit_code(2).stderr_has("at least 10s");
}

#[test]
fn a_late_row_may_have_been_dropped_or_not() {
    let input = visits(&[("a", 1, 50), ("a", 11, 40), ("a", 2, 30), ("a", 21, 20)]);
    let kept = windowed(&input, &[("a", 10, 2), ("a", 20, 1)]);
    reports(compare(&kept, &[]), 0, &["2 rows the same"]);
    let dropped = windowed(&input, &[("a", 10, 1), ("a", 20, 1)]);
    reports(compare(&dropped, &[]), 0, &["1 row the same", "1 row that late input changes"]);
}

/// The sink has these counts, each with its age in minutes.
fn counting(visits: &str, counts: &[(&str, i64, i64)], count: &str) -> Job {
    let sink = filled(counts.iter().map(|(shop, n, age)| {
        let record = Record::new(json!({"shop": shop, "n": n}).to_string());
        record.key(json!({"shop": shop}).to_string()).timestamp(minutes_ago(*age))
    }));
    let statements = format!(
        "CREATE TABLE counts (shop STRING, n BIGINT, PRIMARY KEY (shop) NOT ENFORCED) WITH ({});
         INSERT INTO counts SELECT shop, {count} FROM visits GROUP BY shop;",
        upserts(&sink)
    );
    job(visits, &statements)
}

#[test]
fn a_sink_of_upserts_may_be_behind_only_at_the_end() {
    let input = visits(&[("a", 0, 0), ("a", 0, 0), ("b", 0, 0), ("c", 0, 0), ("c", 0, 0)]);
    let behind = [("a", 1, 0), ("a", 2, 0), ("b", 1, 0), ("c", 1, 0)];
    let texts = ["2 rows the same", "1 row of the sink that the live job is about to replace"];
    reports(compare(&counting(&input, &behind, "COUNT(*)"), &[]), 0, &texts);
    let caught_up = [&behind[..], &[("c", 2, 0)]].concat();
    let one_more = counting(&input, &caught_up, "COUNT(*) + IF(shop = 'c', 1, 0)");
    reports(compare(&one_more, &[]), 1, &["1 row changed, in `n`", "» 3"]);
}

#[test]
fn input_after_the_last_write_is_not_due_in_any_partition() {
    let input = kafka::shared().new_topic("compare", 2);
    let visit = |(shop, partition, age)| {
        let record = Record::new(json!({"shop": shop, "s": 0}).to_string());
        record.partition(partition).timestamp(minutes_ago(age))
    };
    let rows = [("a", 0, 20), ("b", 0, 20), ("a", 0, 1), ("c", 1, 20), ("d", 1, 20), ("c", 1, 1)];
    kafka::shared().produce(&input, rows.map(visit));
    let job = counting(&input, &["a", "b", "c", "d"].map(|shop| (shop, 1, 10)), "COUNT(*)");
    reports(compare(&job, &["--lag", "30min"]), 0, &["2 rows the same", "2 rows of the sink that"]);
    reports(compare(&job, &["--lag", "0s"]), 1, &["2 rows changed"]);
}

#[test]
fn keys_that_are_older_than_the_topic_are_left_out() {
    let input = visits(&[("a", 0, 300), ("z", 0, 200), ("a", 0, 30), ("b", 0, 20), ("c", 0, 10)]);
    let counts = [("a", 1, 300), ("z", 1, 200), ("a", 2, 30), ("b", 1, 20), ("c", 1, 10)];
    let job = counting(&input, &counts, "COUNT(*)");
    reports(compare(&job, &[]), 0, &["3 rows the same", "warmed up with all earlier input"]);
    let texts = ["2 rows the same", "1 row whose state began with input that is gone"];
    reports(compare(&job, &["--warm-up", "0s"]), 0, &texts);
    kafka::shared().delete_records_before(&input, 0, 1);
    reports(compare(&job, &[]), 0, &texts);
    let altered = counting(&input, &counts, "COUNT(*) + IF(shop = 'b', 1, 0)");
    reports(compare(&altered, &[]), 1, &["1 row changed, in `n`"]);
}
