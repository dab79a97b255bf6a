//! The built program against Flink's own `protobuf`, `maxwell-json` and `ogg-json`, and against
//! Confluent's Protobuf serializers.

mod changelogs;
mod protobuf;
mod registry;

use std::fs;
use std::sync::{LazyLock, Mutex};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use mqflow_testkit::Job;
use mqflow_testkit::formats::{FlinkFormats, Format, Translation};

const PROTOS: &[(&str, &str)] =
    &[("two.proto", include_str!("two.proto")), ("three.proto", include_str!("three.proto"))];
const JSON: Format<'_> = ("json", &[]);

type Messages = Vec<Vec<u8>>;

/// One JVM serves the tests in turn.
fn by_flink(translation: Translation<'_>, messages: &[Vec<u8>]) -> Messages {
    static FLINK: LazyLock<Mutex<FlinkFormats>> =
        LazyLock::new(|| FlinkFormats::new(PROTOS).into());
    FLINK.lock().unwrap_or_else(|it| it.into_inner()).translate(translation, messages)
}

fn table(name: &str, columns: &str, (format, options): Format<'_>) -> String {
    let mut options = options.to_vec();
    if let Some((_, class)) = options.iter().find(|(key, _)| *key == "message-class-name")
        && format == "protobuf"
    {
        options.push((
            "schema-file",
            if *class == "samples.Three" { "three.proto" } else { "two.proto" },
        ));
    }
    let options = options.iter().map(|(key, value)| format!(", '{format}.{key}' = '{value}'"));
    format!(
        "CREATE TABLE {name} ({columns}) WITH ('connector' = 'filesystem', 'path' = '{name}', \
         'framing' = 'base64', 'format' = '{format}'{});\n",
        String::from_iter(options)
    )
}

fn run(script: &str, messages: &[Vec<u8>]) -> Messages {
    run_with(PROTOS, script, messages)
}

/// Runs `script` beside `files` with `messages` in the table `src`, and returns those of `dst`.
fn run_with(files: &[(&str, &str)], script: &str, messages: &[Vec<u8>]) -> Messages {
    // A shift by the session's zone would show.
    let job = Job::new(&format!("SET 'table.local-time-zone' = 'Asia/Shanghai';\n{script}"));
    files.iter().for_each(|(name, text)| _ = job.write(name, text));
    job.write(
        "src",
        String::from_iter(messages.iter().map(|it| BASE64_STANDARD.encode(it) + "\n")),
    );
    job.run().success();
    let mut parts =
        Vec::from_iter(job.dir().join("dst").read_dir().unwrap().map(|it| it.unwrap().path()));
    parts.sort();
    let text = String::from_iter(parts.iter().map(|part| fs::read_to_string(part).unwrap()));
    text.lines().map(|line| BASE64_STANDARD.decode(line).unwrap()).collect()
}

fn copy(columns: &str, from: Format<'_>, to: Format<'_>, messages: &[Vec<u8>]) -> Messages {
    let tables = table("src", columns, from) + &table("dst", columns, to);
    run(&format!("{tables}INSERT INTO dst SELECT * FROM src;"), messages)
}

/// The messages that both engines make of `messages`, which must be the same bytes.
#[track_caller]
fn by_both(columns: &str, from: Format<'_>, to: Format<'_>, messages: &[Vec<u8>]) -> Messages {
    let theirs = by_flink(Translation { columns, from, to, with_metadata: false }, messages);
    assert_eq!(escaped(&copy(columns, from, to, messages)), escaped(&theirs), "{from:?} to {to:?}");
    assert!(theirs.len() >= messages.len());
    theirs
}

fn escaped(messages: &[Vec<u8>]) -> Vec<String> {
    messages.iter().map(|message| message.escape_ascii().to_string()).collect()
}

fn bytes(texts: &[&str]) -> Messages {
    texts.iter().map(|text| Vec::from(*text)).collect()
}
