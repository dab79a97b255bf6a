//! What a replay refuses before it starts.

use mqflow_testkit::{ClosedPort, Job};

use super::files::{script, source};
use super::{LETTER, files, replay};

#[track_caller]
fn assert_refused(script: &str, flags: &[&str], words: &[&str]) {
    let job = Job::new(script);
    let outcome = replay(&job, flags).exit_code(2);
    words.iter().fold(outcome, |outcome, words| outcome.stderr_has(words));
    assert!(!job.dir().join(".mqflow").exists());
}

fn from_kafka(letter: &str, options: &str) -> String {
    let port = ClosedPort::reserve();
    let source = format!(
        "CREATE TABLE input (n INT) WITH ('connector' = 'kafka', 'format' = 'json',
           'properties.bootstrap.servers' = '{}', 'scan.startup.mode' = 'earliest-offset',
           'dead-letter.table' = 'dead', {options});
         INSERT INTO hole SELECT n FROM input;",
        port.address()
    );
    script(&files("dead", letter, "json"), &source)
}

#[test]
fn a_table_that_takes_no_messages_is_named() {
    let script = script(&files("dead", LETTER, "json"), &source("input", ""));
    assert_refused(&script, &[], &["table `input`", "does not watch for new files", "--to"]);
    assert_refused(&script, &["--to", "hole"], &["a blackhole table takes no message"]);
    assert_refused(&script, &["--to", "dead"], &["--to names it too"]);
    assert_refused(&script, &["--to", "agian"], &["did you mean 'again'?"]);
    assert_refused(&script, &["--table", "hole"], &["`hole` is no source with dead letters"]);
    assert_refused("SELECT 1;", &[], &["'dead-letter.table'"]);
}

#[test]
fn a_dead_letter_table_that_cannot_serve_is_named() {
    let (one, to) = (source("input", ""), ["--to", "again", "--table", "input"]);
    let printed = "CREATE TABLE dead (payload BYTES, error STRING) WITH ('connector' = 'print');";
    assert_refused(&script(printed, &one), &to, &["table `dead`: a print table cannot be read"]);
    let with = |letter, sources: &str| script(&files("dead", letter, "json"), sources);
    assert_refused(&with("error STRING", &one), &to, &["add payload BYTES"]);
    assert_refused(&with("payload BYTES", &one), &to, &["add refused_by STRING"]);
    let two = one + &source("other", "");
    assert_refused(&with("payload BYTES, error STRING", &two), &to, &["add source_table STRING"]);
}

#[test]
fn the_columns_that_a_source_needs_are_named() {
    let old = "payload BYTES, error STRING";
    let keyed = from_kafka(old, "'topic' = 'a', 'key.format' = 'json', 'key.fields' = 'n'");
    let columns = "message_key BYTES, message_headers ARRAY<ROW<name STRING, content BYTES>>";
    assert_refused(&keyed, &[], &["it keeps no keys", columns, "--without-keys"]);
    assert_refused(&from_kafka(old, "'topic' = 'a;b'"), &[], &["add message_topic STRING"]);
    let as_map = from_kafka("payload BYTES, message_headers MAP<STRING, BYTES>", "'topic' = 'a'");
    assert_refused(&as_map, &[], &["declare it as ARRAY<ROW<name STRING, content BYTES>>"]);
    let short = from_kafka("payload BYTES, headers BYTES", "'topic' = 'a'");
    assert_refused(&short, &[], &["did you mean 'message_headers'?"]);
}
