//! `mqflow replay`.

mod files;
mod refusals;
mod with_servers;

use mqflow_testkit::{Job, Outcome};

/// Every column that a replay uses.
const LETTER: &str = "payload BYTES, error STRING, source_table STRING, source_position STRING,
    refused_by STRING, message_key BYTES, message_headers ARRAY<ROW<name STRING, content BYTES>>,
    message_topic STRING, message_partition INT, message_time TIMESTAMP_LTZ(3)";

fn files(name: &str, columns: &str, format: &str) -> String {
    format!(
        "CREATE TABLE {name} ({columns})
         WITH ('connector' = 'filesystem', 'path' = '{name}', 'format' = '{format}');"
    )
}

#[track_caller]
fn replay(job: &Job, flags: &[&str]) -> Outcome {
    job.mqflow(&[&["replay", Job::SCRIPT], flags].concat())
}

/// Replays, and checks the count in the report.
#[track_caller]
fn assert_sends(job: &Job, flags: &[&str], count: usize) -> Outcome {
    let outcome = replay(job, flags).success();
    let report = format!("sent {count} dead letter");
    assert!(outcome.stdout.starts_with(&report), "{}{}", outcome.stdout, outcome.stderr);
    outcome
}

/// The lines of a folder's published files, sorted.
fn lines_in(job: &Job, folder: &str) -> Vec<String> {
    let texts = mqflow_testkit::files::texts(&job.dir().join(folder));
    let mut lines = Vec::from_iter(texts.iter().flat_map(|it| it.1.lines()).map(String::from));
    lines.sort();
    lines
}
