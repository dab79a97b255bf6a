//! Jobs resume from the checkpoints that released versions stored.

mod builtin;
mod kafka;
mod operators;
mod queues;
mod replicas;
mod rocketmq;
mod sample;
mod windows;

use std::ops::Range;

use mqflow_testkit::{Job, Signal, wait_until};

/// Runs the job until `output`, which is given its stdout, has all of `expected`. After a stop in
/// good order it must have nothing else.
#[track_caller]
fn assert_resumes_with(job: &Job, expected: Range<i64>, output: impl Fn(&str) -> Vec<i64>) {
    let running = job.spawn();
    wait_until("the rows have arrived", || {
        let arrived = output(&running.stdout());
        !running.is_running() || expected.clone().all(|id| arrived.contains(&id))
    });
    let outcome = running.stop(Signal::TERM).success();
    let mut arrived = output(&outcome.stdout);
    arrived.sort_unstable();
    assert_eq!(arrived, Vec::from_iter(expected), "{outcome}");
}

/// The numbers in whole lines such as `+I[7]`.
fn printed(stdout: &str) -> Vec<i64> {
    let rows = stdout.lines().filter_map(|line| line.strip_prefix("+I[")?.strip_suffix(']'));
    rows.map(|id| id.parse().unwrap()).collect()
}
