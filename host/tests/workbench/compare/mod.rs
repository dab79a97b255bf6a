//! `mqflow compare`.

mod files;
mod refusals;
mod with_servers;

use mqflow_testkit::{Job, Outcome};

/// `mqflow compare job.sql ARGS…`.
#[track_caller]
fn compare(job: &Job, args: &[&str]) -> Outcome {
    job.mqflow(&[&["compare", Job::SCRIPT], args].concat())
}

/// Checks the exit status, and that the report holds each of `texts`.
#[track_caller]
fn reports(outcome: Outcome, status: i32, texts: &[&str]) -> String {
    let report = outcome.exit_code(status).stdout;
    for text in texts {
        assert!(report.contains(text), "no {text:?} in:\n{report}");
    }
    report
}
