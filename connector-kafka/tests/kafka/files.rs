//! A topic that ends up as partitioned files, on disk and on S3.

use std::collections::HashMap;
use std::fs;
use std::ops::Range;

use mqflow_testkit::faults::{self, COLUMNS, Promise, Trial};
use mqflow_testkit::kafka::{self, Record};
use mqflow_testkit::s3::S3;
use mqflow_testkit::{Job, Signal, files};
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::RowAccessor;

use crate::support::{EARLIEST, table};

const ROLLING: &str = "'sink.rolling-policy.rollover-interval' = '700ms',
    'sink.rolling-policy.check-interval' = '100ms', 'sink.rolling-policy.file-size' = '20kb'";

fn script(topic: &str) -> String {
    let reading = format!("{EARLIEST}, 'properties.group.id' = '{topic}'");
    "SET 'execution.checkpointing.interval' = '200ms'; SET 'parallelism.default' = '2';".to_owned()
        + &table(&format!("input ({COLUMNS})"), kafka::shared(), topic, &reading)
}

fn sink(format: &str, path: &str, options: &str) -> String {
    format!(
        "CREATE TABLE as_{format} ({COLUMNS}, p BIGINT) PARTITIONED BY (p) WITH (
           'connector' = 'filesystem', 'path' = '{path}', 'format' = '{format}', {options});
         INSERT INTO as_{format} SELECT *, MOD(id, 2) FROM input;"
    )
}

fn feed(topic: &str, numbers: Range<u64>) {
    kafka::shared().produce(topic, numbers.map(|number| Record::new(faults::message(number))));
}

fn messages_in(file: Vec<u8>) -> Vec<String> {
    if !file.starts_with(b"PAR1") {
        return String::from_utf8(file).unwrap().lines().map(str::to_owned).collect();
    }
    let reader = SerializedFileReader::new(bytes::Bytes::from(file)).unwrap();
    let message = |row: parquet::record::Row| {
        format!(
            r#"{{"id":{},"content":"{}"}}"#,
            row.get_long(0).unwrap(),
            row.get_string(1).unwrap()
        )
    };
    reader.get_row_iter(None).unwrap().map(|row| message(row.unwrap())).collect()
}

/// `list` gives the paths below a folder. Each file is read when it is first seen, so one that is
/// published too early fails the trial.
fn run_trial(
    job: impl Fn(&str) -> Job,
    root: &str,
    list: impl Fn(&Job, &str) -> Vec<String>,
    read: impl Fn(&Job, &str) -> Vec<u8>,
) {
    let topic = kafka::shared().new_topic("files", 4);
    let job = job(&[
        script(&topic),
        sink("parquet", &format!("{root}parquet"), ""),
        sink("json", &format!("{root}json"), ROLLING),
    ]
    .concat());
    let mut trial = Trial::new(&job, |numbers| feed(&topic, numbers));
    for folder in ["parquet", "json"] {
        let (job, list, read, mut known) = (&job, &list, &read, HashMap::new());
        trial = trial.output(folder, Promise::ExactlyOnce, move || {
            let paths = list(job, folder).into_iter().filter(|path| files::is_data(path));
            let messages = paths.flat_map(|path| {
                let entry = known.entry(format!("{folder}/{path}"));
                entry.or_insert_with_key(|path| messages_in(read(job, path))).clone()
            });
            messages.collect()
        });
    }
    trial.run_random();
    for folder in ["parquet", "json"] {
        let mut left = list(&job, folder);
        left.retain(|path| !files::is_data(path));
        assert_eq!(left, [""; 0]);
    }
}

#[test]
fn parquet_and_rolled_json_on_disk_hold_every_row_once_through_kills() {
    let list = |job: &Job, folder: &str| files::all(&job.dir().join(folder));
    run_trial(Job::new, "", list, |job, path| fs::read(job.dir().join(path)).unwrap());
}

#[test]
fn parquet_and_rolled_json_on_s3_hold_every_row_once_through_kills() {
    let bucket = S3::bucket();
    run_trial(
        |script| bucket.given_to(Job::new(script)),
        &bucket.url("as-"),
        |_, folder| bucket.names(&format!("as-{folder}")),
        |_, path| bucket.get(&format!("as-{path}")).unwrap(),
    );
}

#[test]
fn a_replica_holds_no_part_past_a_checkpoint() {
    let topic = kafka::shared().new_topic("files", 1);
    let options = "'sink.rolling-policy.rollover-interval' = '1d',
                   'sink.partition-commit.policy.kind' = 'success-file'";
    let job = Job::new(&(script(&topic) + &sink("json", "out", options))).replica("one");
    feed(&topic, 0..100);
    let (running, folder) = (job.spawn(), job.dir().join("out"));
    faults::assert_copied_once(100, || {
        files::texts(&folder).into_iter().flat_map(|(_, text)| messages_in(text.into())).collect()
    });
    running.stop(Signal::TERM).success().stderr_has("whatever its rolling policy");
    assert!(folder.join("p=0/_SUCCESS").exists());

    let delayed = format!("{options}, 'sink.partition-commit.delay' = '1h'");
    let job = Job::new(&(script(&topic) + &sink("json", "out", &delayed))).replica("one");
    job.run().exit_code(2).stderr_has("a replica keeps no state");
}
