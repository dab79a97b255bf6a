//! What cannot be compared is refused before anything is read.

use mqflow_testkit::Job;

use super::compare;

const FILE: &str = "'connector' = 'filesystem', 'path' = 'none', 'format' = 'json'";

fn copying(source: &str, sink: &str) -> Job {
    Job::new(&format!(
        "CREATE TABLE a (id INT) WITH ({source}); CREATE TABLE b (id INT) WITH ({sink});
         INSERT INTO b SELECT * FROM a;"
    ))
}

#[test]
fn a_source_with_no_past_is_refused() {
    compare(&copying("'connector' = 'datagen'", FILE), &[])
        .exit_code(2)
        .stderr_has("table `a` is a datagen source that cannot be replayed")
        .stderr_has("mqflow test");
}

#[test]
fn a_queue_is_refused_on_either_side() {
    let mqtt = "'connector' = 'mqtt', 'url' = 'mqtt://127.0.0.1', 'topic' = 'a', 'format' = 'json'";
    compare(&copying(mqtt, FILE), &[])
        .exit_code(2)
        .stderr_has("mqtt source that cannot be replayed");
    compare(&copying(FILE, mqtt), &[]).exit_code(2).stderr_has("mqtt sink that cannot be read");
}

#[test]
fn a_sink_that_cannot_be_read_is_refused() {
    compare(&copying(FILE, "'connector' = 'print'"), &[])
        .exit_code(2)
        .stderr_has("table `b` is a print sink that cannot be read")
        .stderr_has("OTHER.sql");
    compare(&Job::new("SELECT 1;"), &[]).exit_code(2).stderr_has("SELECT 1 has no sink");
}

#[test]
fn flags_that_mean_nothing_are_refused() {
    let job = copying(FILE, FILE);
    compare(&job, &["--last", "60"]).exit_code(2).stderr_has("a whole number and a unit");
    compare(&job, &[Job::SCRIPT, "--lag", "1min"]).exit_code(2).stderr_has("cannot be used with");
}

#[test]
fn rows_past_the_memory_limit_end_it() {
    let job = Job::new(
        "CREATE TABLE a (id INT) WITH ('connector' = 'datagen', 'number-of-rows' = '20000',
           'rows-per-second' = '1000000');
         SELECT * FROM a;",
    );
    compare(&job, &[Job::SCRIPT, "--memory-mb", "1"]).exit_code(1).stderr_has("raise --memory-mb");
}
