//! Partitions, rolling and commits of a `filesystem` sink.

mod commits;
mod partitions;
mod rolling;
mod with_servers;

use std::fs;

use mqflow_testkit::{Job, files, wait_until};

use crate::published;

/// A CSV table `output`, in the folder `out`.
fn output(declaration: &str, options: &str) -> String {
    format!(
        "CREATE TABLE output {declaration} WITH (
           'connector' = 'filesystem', 'path' = 'out', 'format' = 'csv', {options});"
    )
}

/// Copies the lines `id,p,seconds` that [`feed`] gives it, and never ends. `seen` is committed last.
fn fed_job(partitioning: &str, options: &str) -> Job {
    let job = Job::new(&format!(
        "SET 'execution.checkpointing.interval' = '20ms';
         CREATE TABLE input (id INT, p STRING, seconds BIGINT,
           ts AS TO_TIMESTAMP_LTZ(seconds, 0), WATERMARK FOR ts AS ts) WITH (
           'connector' = 'filesystem', 'path' = 'in', 'format' = 'csv', 'source.monitor-interval' = '20ms');
         {} {}
         INSERT INTO output SELECT id, p FROM input;
         INSERT INTO seen SELECT id FROM input;",
        output(&format!("(id INT, p STRING) {partitioning}"), options),
        crate::json_files("seen", "id INT"),
    ));
    job.write("in/.keep", "");
    job
}

/// Returns once a checkpoint has covered `lines`.
fn feed(job: &Job, lines: &str) {
    let total = published(job, "seen").len() + lines.lines().count();
    fs::rename(job.write("next", lines), job.dir().join(format!("in/{total:09}"))).unwrap();
    wait_until("a checkpoint covers the rows", || published(job, "seen").len() >= total);
}

fn edit(job: &Job, old: &str, new: &str) {
    let script = fs::read_to_string(job.dir().join(Job::SCRIPT)).unwrap();
    assert!(script.contains(old));
    job.write(Job::SCRIPT, script.replace(old, new));
}

fn names(job: &Job) -> Vec<String> {
    files::all(&job.dir().join("out"))
}

fn marks(job: &Job) -> Vec<String> {
    names(job).into_iter().filter(|name| name.contains("/_")).collect()
}

/// Of each published part.
fn texts(job: &Job) -> Vec<String> {
    files::texts(&job.dir().join("out")).into_iter().map(|(_, text)| text).collect()
}

/// Each published line after its folders, sorted.
fn rows(job: &Job) -> Vec<String> {
    let mut rows = Vec::new();
    for (path, text) in files::texts(&job.dir().join("out")) {
        let folders = &path[..path.rfind('/').map_or(0, |slash| slash + 1)];
        rows.extend(text.lines().map(|line| format!("{folders}{line}")));
    }
    rows.sort();
    rows
}

fn check(declaration: &str, options: &str) -> mqflow_testkit::Outcome {
    Job::new(&(output(declaration, options) + "INSERT INTO output VALUES (1, 'a');")).check()
}
