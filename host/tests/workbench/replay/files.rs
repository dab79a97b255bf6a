//! Dead letters in files, sent to files.

use mqflow_testkit::{Job, Signal, wait_until};

use super::{LETTER, assert_sends, files, lines_in, replay};

const TO: [&str; 2] = ["--to", "again"];

pub fn source(name: &str, options: &str) -> String {
    format!(
        "CREATE TABLE {name} (n INT) WITH ('connector' = 'filesystem', 'path' = '{name}',
           'format' = 'json', 'framing' = 'lines', 'dead-letter.table' = 'dead' {options});
         INSERT INTO hole SELECT n FROM {name};"
    )
}

pub fn script(dead: &str, sources: &str) -> String {
    let again = files("again", "n INT", "json");
    format!("CREATE TABLE hole (n INT) WITH ('connector' = 'blackhole'); {dead} {again} {sources}")
}

fn job(letter: &str, format: &str) -> Job {
    Job::new(&script(&files("dead", letter, format), &source("input", "")))
}

fn fail_on(job: &Job, lines: impl AsRef<[u8]>) {
    job.write("input/a", lines);
    job.run().success();
}

#[test]
fn each_call_sends_only_the_newer_letters() {
    let old_table = "payload BYTES, error STRING, failed_at TIMESTAMP(3)";
    for (letter, format) in [(LETTER, "json"), (LETTER, "parquet"), (old_table, "csv")] {
        let job = job(letter, format);
        fail_on(&job, "one\n{\"n\":1}\n{\"n\": \"two\" }\n");
        let report = assert_sends(&job, &TO, 2).stdout;
        assert!(report.contains("of `input` from `dead` to `again`"), "{report}");
        assert!(report.ends_with("exactly once\n"), "{report}");
        assert_sends(&job, &TO, 0);
        fail_on(&job, "three\n");
        assert_sends(&job, &TO, 1);
        assert_eq!(lines_in(&job, "again"), ["one", "three", "{\"n\": \"two\" }"], "{format}");
    }
}

#[test]
fn a_folder_that_is_yet_to_come_has_nothing_to_send() {
    let job = job(LETTER, "json");
    let report = replay(&job, &TO).success().stdout;
    assert!(report.starts_with("nothing to send: the folder of `dead`"), "{report}");
    fail_on(&job, "one\n");
    assert_sends(&job, &TO, 1);
    std::fs::remove_dir_all(job.dir().join("dead")).unwrap();
    replay(&job, &TO).exit_code(1).stderr_has("cannot read dead");
}

#[test]
fn only_again_starts_over() {
    let job = job(LETTER, "json");
    fail_on(&job, "one\n");
    assert_sends(&job, &TO, 1);
    assert_sends(&job.clone().env("MQFLOW_FRESH", "true"), &TO, 0).stderr_has("have no effect");
    assert_sends(&job, &["--to", "again", "--state-dir", ".mqflow/job"], 0);
    assert_sends(&job, &["--to", "again", "--again"], 1);
    assert_sends(&job, &TO, 0);
    assert_eq!(lines_in(&job, "again"), ["one", "one"]);
}

#[test]
fn a_dry_run_lists_the_letters_as_text_and_changes_nothing() {
    let job = job(LETTER, "json");
    fail_on(&job, "old\n");
    assert_sends(&job, &TO, 1);
    fail_on(&job, b"new\x1b[2J\xff\n");
    for _ in 0..2 {
        let listing = replay(&job, &["--to", "again", "--dry-run"]).success().stdout;
        assert!(listing.contains(r"| new\u{1b}[2J\xff "), "{listing}");
        assert!(listing.contains("would send 1 dead letter of") && !listing.contains("| old"));
    }
    assert_eq!(lines_in(&job, "again"), ["old"]);
    assert_sends(&job, &TO, 1);
}

#[test]
fn a_kill_at_any_step_neither_loses_nor_repeats_a_letter() {
    for step in ["pause", "prepare", "store", "commit"] {
        let job = job(LETTER, "json");
        fail_on(&job, "one\ntwo\n");
        let crashing = job.clone().env("MQFLOW_CRASH_AFTER", format!("{step}:1"));
        replay(&crashing, &TO).killed_by(Signal::KILL);
        replay(&job, &TO).success();
        assert_eq!(lines_in(&job, "again"), ["one", "two"], "after {step}");
    }
}

#[test]
fn a_letter_that_fails_again_in_the_running_job_waits_for_the_next_call() {
    let watching = source("input", ", 'source.monitor-interval' = '20ms'");
    let script = script(&files("dead", LETTER, "json"), &watching);
    let job = Job::new(&format!("SET 'execution.checkpointing.interval' = '20ms'; {script}"));
    job.write("input/a", "bad\n");
    let running = job.spawn();
    for letters in 1..=3 {
        wait_until("the letter is written", || lines_in(&job, "dead").len() == letters);
        assert_sends(&job, &[], 1);
    }
    running.stop(Signal::TERM).success();
    assert_eq!(lines_in(&job, "input"), ["bad"; 4]);
}

#[test]
fn sources_that_share_a_table_get_their_own_letters() {
    let sources = source("input", "") + &source("other", "");
    let job = Job::new(&script(&files("dead", LETTER, "json"), &sources));
    job.write("other/a", "two\nthree\n");
    fail_on(&job, "one\n");
    replay(&job, &TO).exit_code(2).stderr_has("choose one with --table: input, other");
    let report = assert_sends(&job, &["--to", "again", "--table", "input"], 1).stdout;
    assert!(report.contains("left 2: letters of other sources"), "{report}");
    assert_sends(&job, &["--to", "again", "--table", "other"], 2);
    assert_eq!(lines_in(&job, "again"), ["one", "three", "two"]);
}

#[test]
fn a_text_payload_is_sent_unless_it_lost_bytes() {
    let job = job("payload STRING, error STRING", "json");
    fail_on(&job, b"caf\xc3\xa9\ncaf\xe9\n");
    let report = assert_sends(&job, &TO, 1).stdout;
    assert!(report.contains("left 1: letters that lost bytes"), "{report}");
    assert_eq!(lines_in(&job, "again"), ["café"]);
}

#[test]
fn a_row_that_a_sink_refused_is_left() {
    for letter in ["payload BYTES, refused_by STRING", "payload BYTES, error STRING"] {
        let sources = source("input", "")
            + "CREATE TABLE tree (n INT, p STRING) PARTITIONED BY (p)
                 WITH ('connector' = 'filesystem', 'path' = 'tree', 'format' = 'json');
               INSERT INTO tree SELECT n, REPEAT('x', n) FROM input;";
        let job = Job::new(&script(&files("dead", letter, "json"), &sources));
        fail_on(&job, "{\"n\":300}\nbad\n");
        let report = assert_sends(&job, &TO, 1).stdout;
        assert!(report.contains("left 1: rows that a sink refused"), "{report}");
        assert_eq!(lines_in(&job, "again"), ["bad"]);
    }
}
