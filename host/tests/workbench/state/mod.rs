//! `mqflow state show` and `state reset`.

mod refusals;
mod reset;
mod show;
mod with_servers;

use mqflow_testkit::{Job, Outcome, Signal, wait_until};
use serde_json::Value;

const SALES: &str = "
    SET 'execution.checkpointing.interval' = '50ms';
    CREATE TABLE sales (shop STRING, qty INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts)
    WITH ('connector' = 'filesystem', 'path' = 'in', 'format' = 'csv',
      'scan.watermark.emit.strategy' = 'on-event', 'source.monitor-interval' = '20ms');
    CREATE TABLE totals (at_minute BIGINT, shop STRING, total INT) WITH ('connector' = 'print');
    INSERT INTO totals SELECT MINUTE(window_start), shop, SUM(qty)
    FROM TABLE(TUMBLE(TABLE sales, DESCRIPTOR(ts), INTERVAL '1' MINUTE))
    GROUP BY window_start, window_end, shop;";

/// It has closed minute 0 with a total of 1, and holds 2 and 4 for two shops in minute 1.
fn stop_amid_sales(job: Job) -> Job {
    let rows =
        "north,1,2024-05-20 09:00:30\nnorth,2,2024-05-20 09:01:30\nsouth,4,2024-05-20 09:01:30\n";
    job.write("in/a", rows);
    let running = job.spawn();
    wait_until("the file is read", || show(&job).stdout.contains("in/a: read to the end"));
    assert_eq!(running.stop(Signal::TERM).success().lines(), ["+I[0, north, 1]"]);
    job
}

/// The sorted lines of a run that is stopped once it has printed `count`.
#[track_caller]
fn run_for(job: &Job, count: usize) -> Vec<String> {
    let running = job.spawn();
    wait_until("the rows are out", || {
        !running.is_running() || running.stdout().lines().count() >= count
    });
    let outcome = running.stop(Signal::TERM).success();
    let mut lines = Vec::from_iter(outcome.stdout.lines().map(String::from));
    lines.sort();
    lines
}

#[track_caller]
fn show(job: &Job) -> Outcome {
    job.mqflow(&["state", "show", Job::SCRIPT]).success()
}

#[track_caller]
fn show_json(job: &Job) -> Value {
    let outcome = job.mqflow(&["state", "show", Job::SCRIPT, "--format", "json"]).success();
    serde_json::from_str(&outcome.stdout).unwrap()
}

#[track_caller]
fn assert_shows(job: &Job, parts: &[&str]) {
    let outcome = show(job);
    parts.iter().for_each(|part| assert!(outcome.stdout.contains(part), "{part}: {outcome}"));
}

#[track_caller]
fn reset(job: &Job, table: &str, to: &str) -> Outcome {
    job.mqflow(&["state", "reset", Job::SCRIPT, "--table", table, "--to", to])
}

fn checkpoint(job: &Job) -> Vec<u8> {
    std::fs::read(job.dir().join(".mqflow/job/checkpoint")).unwrap()
}
