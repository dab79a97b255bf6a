use std::ops::Range;

use chrono::{DateTime, Utc};
use mqflow_connector_api::{Moment, Period};
use mqflow_testkit::rocketmq::{self, Client, Message};
use mqflow_testkit::{Job, wait_until};

use super::super::{assert_shows, reset, run_for};
use super::{read_period, rows};

/// Gives a time after these messages, and not after any later one.
fn produce(broker: &Client, topic: &str, ids: Range<i64>) -> i64 {
    broker.produce(topic, ids.map(|id| Message::new(id.to_string())));
    let stored_by = Utc::now().timestamp_millis();
    wait_until("the clock has moved", || Utc::now().timestamp_millis() > stored_by);
    stored_by + 1
}

/// A queue lists a message a little after the broker has taken it.
fn await_listed(broker: &Client, topic: &str, count: i64) {
    let listed = || broker.offsets(topic).iter().map(|queue| queue.end).sum::<i64>();
    wait_until("the queues list all", || listed() == count);
}

#[test]
fn a_topic_moves_to_a_time_to_its_end_and_to_its_start() {
    let broker = rocketmq::shared();
    let topic = broker.new_topic("state", 2);
    let job = Job::new(&format!(
        "CREATE TABLE t (id BIGINT) WITH ('connector' = 'rocketmq', 'nameServerAddress' = '{}',
           'topic' = '{topic}', 'consumerGroup' = 'GID-{topic}', 'scanStartupMode' = 'earliest');
         SELECT * FROM t;",
        broker.address()
    ));
    let between = produce(broker, &topic, 0..2);
    produce(broker, &topic, 2..4);
    assert_eq!(run_for(&job, 4), rows(0..4));
    assert_shows(&job, &[&format!("rocketmq, topic {topic}"), "1: next offset 2"]);

    reset(&job, "t", &DateTime::from_timestamp_millis(between).unwrap().to_rfc3339()).success();
    assert_eq!(run_for(&job, 2), rows(2..4));

    produce(broker, &topic, 4..6);
    await_listed(broker, &topic, 6);
    reset(&job, "t", "latest").success();
    produce(broker, &topic, 6..8);
    assert_eq!(run_for(&job, 2), rows(6..8));

    reset(&job, "t", "earliest").success();
    assert_eq!(run_for(&job, 8), rows(0..8));
}

#[test]
fn a_period_ends_before_its_end_on_both_versions() {
    for broker in [rocketmq::shared(), rocketmq::shared_v4()] {
        // The last queue stays empty.
        let topic = broker.new_topic("period", 5);
        let [start, end, after_all] = [0..3, 3..7, 7..9].map(|ids| produce(broker, &topic, ids));
        await_listed(broker, &topic, 9);
        let group = format!("GID-{topic}");
        let options = [
            ("rocketmq.client.endpoints", broker.address()),
            ("rocketmq.source.topic", &topic),
            ("rocketmq.source.group", &group),
            ("format", "raw"),
        ];
        let read = |start, end| {
            let period = Period::between(start, end);
            read_period("libmqflow_connector_rocketmq.so", &options, period).concat()
        };
        assert_eq!(read(Moment::Time(start), Moment::Time(end)), "3456");
        assert_eq!(read(Moment::Time(end), Moment::Time(after_all)), "78");
        assert_eq!(read(Moment::Earliest, Moment::Latest), "012345678");
        assert_eq!(read(Moment::Time(after_all), Moment::Latest), "");
    }
}
