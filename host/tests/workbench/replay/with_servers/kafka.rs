//! Kafka's Java client writes the bad messages, and judges the replayed ones.

use mqflow_testkit::kafka::{self, Record};
use mqflow_testkit::{Job, Signal, unique_name, wait_until};

use crate::replay::{LETTER, assert_sends, files, replay};

const WHOLE_TOPIC: &str =
    "'scan.startup.mode' = 'earliest-offset', 'scan.bounded.mode' = 'latest-offset'";

fn table(name: &str, columns: &str, topic: &str, options: &str) -> String {
    format!(
        "CREATE TABLE {name} ({columns}) WITH ('topic' = '{topic}',
           'properties.bootstrap.servers' = '{}', {options});",
        kafka::shared().address()
    )
}

fn job(topic: &str, options: &str, dead: &str) -> Job {
    let options = format!(
        "'connector' = 'kafka', 'format' = 'json', 'dead-letter.table' = 'dead', {options}"
    );
    Job::new(&format!(
        "SET 'execution.checkpointing.interval' = '100ms'; {} {dead} SELECT n FROM input;",
        table("input", "n INT", topic, &options)
    ))
}

fn bad_records() -> Vec<Record> {
    let record = |n: u8| {
        Record::new([b'{', 0xff, 0, b'\n', n])
            .key([0xfe, n])
            .header("z", [0, 0xff, n])
            .header("a", "first")
            .header("a", "")
    };
    let mut records = Vec::from_iter((0..8).map(record));
    records[0].headers.push(("absent".into(), None));
    records.extend([Record::new("no key"), Record::new("empty key").key("")]);
    records
}

/// In one order, and without what a copy cannot share.
fn contents(topic: &str) -> Vec<Record> {
    let records = kafka::shared().consume(topic).into_iter();
    let mut records = Vec::from_iter(records.map(|record| Record { offset: None, ..record }));
    records.sort_by_key(|record| record.value.clone());
    records
}

/// A commit reaches the partitions a little after the producer has heard of it.
#[track_caller]
fn assert_holds(topic: &str, records: &[Record]) {
    wait_until("the copies can be read", || contents(topic).len() >= records.len());
    assert_eq!(contents(topic), records);
}

fn twice(records: &[Record]) -> Vec<Record> {
    records.iter().flat_map(|record| [record.clone(), record.clone()]).collect()
}

#[test]
fn messages_return_whole_to_their_own_topic_and_partition() {
    let client = kafka::shared();
    let topics = [client.new_topic("replay", 3), client.new_topic("replay", 2)];
    client.produce(&topics[0], bad_records());
    client.produce(&topics[1], bad_records().into_iter().map(|record| record.partition(1)));
    let originals = topics.each_ref().map(|topic| contents(topic));
    let job = job(&topics.join(";"), WHOLE_TOPIC, &files("dead", LETTER, "json"));
    job.run().success();

    let listing = replay(&job, &["--dry-run"]).success().stdout;
    assert!(listing.contains(r"z=\u{0}\xff\u{1}, a=first, a= "), "{listing}");
    assert!(assert_sends(&job, &[], 20).stdout.ends_with("exactly once\n"));
    assert_sends(&job, &[], 0);
    for (topic, originals) in topics.iter().zip(originals) {
        assert_holds(topic, &twice(&originals));
    }
}

#[test]
fn in_another_topic_the_key_picks_the_partition_as_in_java() {
    let client = kafka::shared();
    let [topic, other, by_java] = [1, 5, 5].map(|count| client.new_topic("replay", count));
    let keyed = || bad_records().into_iter().take(8).map(|it| it.timestamp(4_000_000_000));
    client.produce(&topic, keyed());
    client.produce(&by_java, keyed());
    let target = table("other", "n INT", &other, "'connector' = 'kafka', 'format' = 'avro'");
    let job = job(&topic, WHOLE_TOPIC, &(files("dead", LETTER, "parquet") + &target));
    job.run().success();
    let report = assert_sends(&job, &["--to", "other", "--at-least-once"], 8).stdout;
    assert!(report.ends_with("at least once\n"), "{report}");
    assert_eq!(contents(&other), contents(&by_java));
    assert_sends(&job, &[], 0);
}

#[test]
fn a_topic_of_letters_is_read_on_beside_the_running_job_and_makes_no_loop() {
    let client = kafka::shared();
    let [topic, dead] = [2, 2].map(|count| client.new_topic("replay", count));
    client.produce(&topic, bad_records());
    let originals = contents(&topic);
    let options = format!(
        "'connector' = 'kafka', 'format' = 'json', 'sink.delivery-guarantee' = 'exactly-once',
         'sink.transactional-id-prefix' = '{}'",
        unique_name("replay")
    );
    let start = "'scan.startup.mode' = 'earliest-offset'";
    let job = job(&topic, start, &table("dead", LETTER, &dead, &options));
    let running = job.spawn();
    for round in 1..=2 {
        wait_until("the letters are committed", || client.consume(&dead).len() == 10 * round);
        assert_sends(&job, &[], 10);
    }
    running.stop(Signal::TERM).success();
    let thrice = originals.iter().flat_map(|record| std::iter::repeat_n(record.clone(), 3));
    assert_holds(&topic, &Vec::from_iter(thrice));
}

#[test]
fn a_kill_around_the_commit_neither_loses_nor_repeats_a_letter() {
    let client = kafka::shared();
    for step in ["prepare", "store-pending", "decide"] {
        let [topic, dead] = [2, 1].map(|count| client.new_topic("replay", count));
        client.produce(&topic, bad_records());
        let originals = contents(&topic);
        let dead = table("dead", LETTER, &dead, "'connector' = 'kafka', 'format' = 'avro'");
        let job = job(&topic, WHOLE_TOPIC, &dead);
        job.run().success();
        let crashing = job.clone().env("MQFLOW_CRASH_AFTER", format!("{step}:1"));
        replay(&crashing, &[]).killed_by(Signal::KILL);
        replay(&job, &[]).success();
        assert_holds(&topic, &twice(&originals));
    }
}

#[test]
fn a_tombstone_returns_as_one() {
    let client = kafka::shared();
    let topic = client.new_topic("replay", 1);
    client.produce(&topic, [Record::tombstone("not JSON")]);
    let originals = contents(&topic);
    let options = "'connector' = 'upsert-kafka', 'key.format' = 'json', 'value.format' = 'json',
                   'scan.bounded.mode' = 'latest-offset', 'dead-letter.table' = 'dead'";
    let input = table("input", "n INT, PRIMARY KEY (n) NOT ENFORCED", &topic, options);
    let job = Job::new(&format!("{input} {} SELECT n FROM input;", files("dead", LETTER, "json")));
    job.run().success();
    assert_sends(&job, &[], 1).stderr_has("the letters are changes");
    assert_holds(&topic, &twice(&originals));
}

#[test]
fn a_table_without_the_columns_is_told_which_to_add() {
    let client = kafka::shared();
    let topic = client.new_topic("replay", 1);
    client.produce(&topic, [Record::new("bad").key("k").header("h", "v")]);
    let job = job(&topic, WHOLE_TOPIC, &files("dead", "payload BYTES, error STRING", "json"));
    job.run().success();
    assert_sends(&job, &[], 1)
        .stderr_has("keeps no keys or headers")
        .stderr_has("message_key BYTES");
    wait_until("the copy can be read", || client.consume(&topic).len() > 1);
    let copy = client.consume(&topic).remove(1);
    assert_eq!((copy.text(), &copy.key, copy.headers.len()), ("bad", &None, 0));
}

#[test]
fn a_letter_that_the_target_refuses_is_not_skipped() {
    let client = kafka::shared();
    let (topic, small) = (client.new_topic("replay", 1), unique_name("replay"));
    client.create_topic(&small, 1, &[("max.message.bytes", "2000")]);
    client.produce(&topic, [Record::new("long".repeat(1000)), Record::new("short")]);
    let target = table("small", "n INT", &small, "'connector' = 'kafka', 'format' = 'json'");
    let tables = [files("dead", LETTER, "json"), files("again", "n INT", "json"), target];
    let job = job(&topic, WHOLE_TOPIC, &tables.concat());
    job.run().success();
    replay(&job, &["--to", "small"]).exit_code(1).stderr_has("too large").stderr_has("with --to");
    assert_sends(&job, &["--to", "again"], 2);
    assert_eq!(client.consume(&small), []);
    assert_sends(&job, &[], 0);
}
