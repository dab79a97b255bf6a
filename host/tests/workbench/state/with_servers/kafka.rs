use std::ops::Range;

use mqflow_connector_api::{Moment, Period};
use mqflow_testkit::faults::Step;
use mqflow_testkit::kafka::{self, Isolation, Record};
use mqflow_testkit::{Job, Signal, wait_until};

use super::super::{assert_shows, reset, run_for};
use super::{read_period, rows};

/// 2024-05-20 09:00:00 UTC.
const NINE: i64 = 1_716_195_600_000;

/// Its messages outlast their old timestamps.
fn new_topic() -> String {
    let topic = mqflow_testkit::unique_name("state");
    kafka::shared().create_topic(&topic, 2, &[("retention.ms", "-1")]);
    topic
}

/// Each as many seconds after nine as it says.
fn produce(topic: &str, ids: Range<i64>) {
    let record = |id: i64| {
        let record = Record::new(id.to_string()).key(id.to_string());
        record.partition(id as i32 % 2).timestamp(NINE + id * 1000)
    };
    kafka::shared().produce(topic, ids.map(record));
}

fn table(name: &str, topic: &str, options: &str) -> String {
    format!(
        "CREATE TABLE {name} (id BIGINT) WITH ('connector' = 'kafka', 'topic' = '{topic}',
           'properties.bootstrap.servers' = '{}', 'format' = 'csv', {options});",
        kafka::shared().address()
    )
}

const EARLIEST: &str = "'scan.startup.mode' = 'earliest-offset'";

#[test]
fn a_topic_moves_to_a_time_to_its_end_and_to_its_start() {
    let topic = new_topic();
    let zone = "SET 'table.local-time-zone' = 'Asia/Shanghai';";
    let job = Job::new(&format!("{zone} {} SELECT * FROM t;", table("t", &topic, EARLIEST)));
    produce(&topic, 0..4);
    assert_eq!(run_for(&job, 4), rows(0..4));
    assert_shows(&job, &[&format!("topic {topic}, partition 1: next offset 2")]);

    let moved = reset(&job, "t", "2024-05-20 17:00:01").success();
    assert_eq!(moved.lines()[0], "Moved `t` to 2024-05-20 09:00:01 UTC");
    assert_eq!(run_for(&job, 3), rows(1..4));

    produce(&topic, 4..6);
    reset(&job, "t", "latest").success();
    produce(&topic, 6..8);
    assert_eq!(run_for(&job, 2), rows(6..8));

    reset(&job, "t", "earliest").success();
    assert_eq!(run_for(&job, 8), rows(0..8));
}

#[test]
fn a_topic_of_upserts_skips_to_its_end() {
    let topic = new_topic();
    let upserts = table("t", &topic, "'key.format' = 'csv'")
        .replace("'kafka'", "'upsert-kafka'")
        .replace("'format'", "'value.format'")
        .replace("BIGINT", "BIGINT PRIMARY KEY NOT ENFORCED");
    let job = Job::new(&format!("{upserts} SELECT * FROM t;"));
    produce(&topic, 0..2);
    assert_eq!(run_for(&job, 2), rows(0..2));
    produce(&topic, 2..4);
    reset(&job, "t", "latest").success().stderr_has("misses the skipped rows");
    produce(&topic, 4..6);
    assert_eq!(run_for(&job, 2), rows(4..6));
}

#[test]
fn a_checkpoint_in_doubt_is_still_settled_by_the_sink() {
    for step in Step::OF_A_COMMIT_POINT {
        let [kept, moved, output] = [(); 3].map(|()| new_topic());
        let once = format!(
            "'sink.delivery-guarantee' = 'exactly-once', 'sink.transactional-id-prefix' = '{output}'"
        );
        let job = Job::new(&format!(
            "SET 'execution.checkpointing.interval' = '50ms'; {} {} {}
             INSERT INTO copies SELECT * FROM kept UNION ALL SELECT * FROM moved;",
            table("kept", &kept, EARLIEST),
            table("moved", &moved, EARLIEST),
            table("copies", &output, &once)
        ));
        produce(&kept, 0..4);
        step.crashing(&job, 1).run().killed_by(Signal::KILL);
        assert_shows(&job, &["is pending: it counts if"]);
        produce(&moved, 4..6);
        reset(&job, "moved", "latest").success();
        produce(&moved, 6..8);
        produce(&kept, 8..10);

        let copies = || {
            let records = kafka::shared().consume_with(&output, Isolation::ReadCommitted);
            let mut ids =
                Vec::from_iter(records.iter().map(|it| it.text().parse::<i64>().unwrap()));
            ids.sort_unstable();
            ids
        };
        let running = job.spawn();
        wait_until("all is copied", || !running.is_running() || copies().ends_with(&[6, 7, 8, 9]));
        running.stop(Signal::TERM).success();
        assert_eq!(copies(), [0, 1, 2, 3, 6, 7, 8, 9]);
    }
}

#[test]
fn a_period_needs_no_group_and_ends_before_its_end() {
    let topic = new_topic();
    produce(&topic, 0..8);
    let address = ("properties.bootstrap.servers", kafka::shared().address());
    let period = Period::between(Moment::Time(NINE + 2000), Moment::Time(NINE + 5000));
    let options = [("topic", topic.as_str()), ("format", "raw"), address];
    assert_eq!(read_period("libmqflow_connector_kafka.so", &options, period), ["2", "3", "4"]);
}
