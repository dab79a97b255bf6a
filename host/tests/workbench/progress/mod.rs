//! Long bounded jobs and restores say how far they are.

use mqflow_testkit::{Job, Signal};

const OFTEN: &str = "SET 'mqflow.progress-interval' = '10ms';";

fn job(rate: u64, query: &str) -> String {
    format!(
        "CREATE TABLE numbers (id BIGINT) WITH ('connector' = 'datagen', 'rows-per-second' = '{rate}',
           'fields.id.kind' = 'sequence', 'fields.id.start' = '1', 'fields.id.end' = '1000000');
         CREATE TABLE nowhere (id BIGINT) WITH ('connector' = 'blackhole');
         {OFTEN} INSERT INTO nowhere {query};"
    )
}

#[test]
fn a_bounded_job_logs_its_share_and_the_time_left() {
    let running = Job::new(&job(100, "SELECT id FROM numbers")).spawn();
    running.wait_for_stderr("reading `numbers`: 0%, ");
    running.wait_for_stderr(" of 1,000,000 messages, about ");
    running.stop(Signal::TERM).success();
}

#[test]
fn a_restore_logs_its_size_and_its_end() {
    let job = Job::new(&job(10_000, "SELECT COUNT(*) FROM numbers GROUP BY id"));
    let first = job.spawn();
    first.wait_for_stderr("reading `numbers`");
    let log = first.stop(Signal::TERM).success().stderr;
    assert!(!log.contains("restor"), "{log}");

    let second = job.spawn();
    second.wait_for_stderr("B of state");
    second.wait_for_stderr("restored the state in ");
    second.stop(Signal::TERM).success();
}
