//! Tables whose schemas are in a registry. A scripted one shows logins and faults, and the real one
//! the exchange with Flink.

mod logins;
mod options;
mod outages;
mod scripted;
mod tables;
mod with_servers;

use base64::prelude::{BASE64_STANDARD, Engine};
use mqflow_testkit::Job;

/// A table of Base64 lines whose path is its name. Each of `options` is a key of the format's.
fn table(name: &str, columns: &str, options: &[(&str, &str)]) -> String {
    let quoted = |(key, value): &(&str, &str)| {
        format!(", 'avro-confluent.{key}' = '{}'", value.replace('\'', "''"))
    };
    format!(
        "CREATE TABLE {name} ({columns}) WITH ('connector' = 'filesystem', 'path' = '{name}',
           'framing' = 'base64', 'format' = 'avro-confluent'{});",
        String::from_iter(options.iter().map(quoted))
    )
}

/// Prints the one row of the file `input`, which has the scripted registry's schema 1.
fn reading(options: &[(&str, &str)]) -> Job {
    let job = Job::new(&format!("{} {PRINT}", table("input", "n INT", options)));
    job.write("input", line(1, &[2]));
    job
}

fn writing(options: &[(&str, &str)]) -> Job {
    Job::new(&format!("{} INSERT INTO output VALUES (1);", table("output", "n INT", options)))
}

const PRINT: &str = "CREATE TABLE shown (n INT) WITH ('connector' = 'print');
                     INSERT INTO shown SELECT n FROM input;";

fn message(id: u32, datum: &[u8]) -> Vec<u8> {
    [&[0], &id.to_be_bytes()[..], datum].concat()
}

fn line(id: u32, datum: &[u8]) -> String {
    BASE64_STANDARD.encode(message(id, datum)) + "\n"
}

/// The sorted lines of the published files in a folder.
fn published(folder: &std::path::Path) -> Vec<String> {
    let paths = folder.read_dir().into_iter().flatten().map(|entry| entry.unwrap().path());
    let parts = paths.filter(|it| !it.file_name().unwrap().as_encoded_bytes().starts_with(b"."));
    let text = String::from_iter(parts.map(|part| std::fs::read_to_string(part).unwrap()));
    let mut lines = Vec::from_iter(text.lines().map(str::to_owned));
    lines.sort();
    lines
}
