//! RocketMQ, MQTT, and progress on S3.

use mqflow_testkit::mqtt::{self, Publishing};
use mqflow_testkit::rocketmq::{self, Message};
use mqflow_testkit::{Job, Signal, s3, unique_name, wait_until};

use crate::replay::files::{script, source};
use crate::replay::{LETTER, assert_sends, files, lines_in};

fn job(options: &str, dead: &str) -> Job {
    Job::new(&format!(
        "SET 'execution.checkpointing.interval' = '100ms';
         CREATE TABLE input (n INT) WITH ('dead-letter.table' = 'dead', {options});
         {dead} SELECT n FROM input;"
    ))
}

fn bad_message() -> Message {
    Message::new(*b"{\xff").keys("k1 k2").tag("wanted").property("trace", "7")
}

#[track_caller]
fn assert_copies(topic: &str, count: usize) {
    wait_until("the copies can be read", || rocketmq::shared().consume(topic).len() >= count);
    let (stored, sent) = (rocketmq::shared().consume(topic), bad_message());
    assert_eq!(stored.len(), count);
    for Message { body, keys, tag, properties, .. } in stored.iter().map(|it| &it.message) {
        assert_eq!((body, keys, tag), (&sent.body, &sent.keys, &sent.tag));
        assert_eq!(properties["trace"], "7");
    }
}

#[test]
fn rocketmq_messages_keep_their_keys_tag_and_properties() {
    let client = rocketmq::shared();
    let dialects = [
        "'connector' = 'rocketmq', 'nameServerAddress' = 'ADDRESS', 'topic' = 'TOPIC', 'format' = 'json',
         'consumerGroup' = 'TOPIC', 'tag' = 'wanted||other', 'scanStartupMode' = 'earliest'",
        "'connector' = 'rocketmq', 'endPoint' = 'ADDRESS', 'topic' = 'TOPIC', 'group' = 'TOPIC',
         'format' = 'json'",
        "'connector' = 'rocketmq-x', 'nameserver.address' = 'ADDRESS', 'topic' = 'TOPIC',
         'consumer.group' = 'TOPIC', 'consumer.start-offset-mode' = 'earliest'",
    ];
    for options in dialects {
        let topic = client.new_topic("replay", 2);
        client.produce(&topic, [bad_message()]);
        let options = options.replace("ADDRESS", client.address()).replace("TOPIC", &topic);
        let job = job(&options, &files("dead", LETTER, "json"));
        let running = job.spawn();
        wait_until("the letter is written", || lines_in(&job, "dead").len() == 1);
        running.stop(Signal::TERM).success();
        assert_sends(&job, &[], 1);
        assert_sends(&job, &[], 0);
        assert_copies(&topic, 2);
    }
}

#[test]
fn a_rocketmq_topic_of_letters_is_read_on_at_each_call() {
    let client = rocketmq::shared();
    let [topic, dead] = [2, 2].map(|queues| client.new_topic("replay", queues));
    client.produce(&topic, [bad_message()]);
    let common = format!(
        "'connector' = 'rocketmq', 'rocketmq.client.endpoints' = '{}', 'format' = 'json'",
        client.address()
    );
    let job = job(
        &format!(
            "{common}, 'rocketmq.source.topic' = '{topic}', 'rocketmq.source.group' = '{topic}',
             'rocketmq.source.filter.tag' = 'wanted', 'rocketmq.source.startup.scan.mode' = 'earliest'"
        ),
        &format!(
            "CREATE TABLE dead ({LETTER}) WITH ({common}, 'rocketmq.sink.topic' = '{dead}',
               'rocketmq.sink.group' = '{dead}');"
        ),
    );
    let running = job.spawn();
    for round in 1..=3 {
        wait_until("the letter is written", || client.consume(&dead).len() == round);
        assert_sends(&job, &[], 1);
    }
    running.stop(Signal::TERM).success();
    assert_copies(&topic, 4);
}

#[test]
fn an_mqtt_message_returns_to_its_own_topic_beside_the_running_job() {
    let (client, root) = (mqtt::shared(), unique_name("replay"));
    let topic = format!("{root}/room/7");
    let properties = &[("z", "1"), ("a", "2"), ("a", "3")];
    let retained = Publishing { retain: true, properties, ..Publishing::default() };
    client.publish_bytes(&topic, retained, b"{\xff");
    let options = format!(
        "'connector' = 'mqtt', 'url' = '{}', 'topic' = '{root}/#', 'client-id' = '{root}',
         'protocol-version' = '5', 'session-expiry' = '5min', 'format' = 'json'",
        client.url()
    );
    let job = job(&options, &files("dead", LETTER, "json"));
    let (running, subscriber) = (job.spawn(), client.subscribe(&format!("{root}/#")));
    wait_until("the letter is written", || lines_in(&job, "dead").len() == 1);
    assert_sends(&job, &[], 1);
    let copy = subscriber.wait_for(2).remove(1);
    assert_eq!((copy.topic, copy.payload, copy.retain), (topic, b"{\xff".to_vec(), false));
    assert_eq!(copy.properties, "z:1 a:2 a:3");
    wait_until("the job has read it again", || lines_in(&job, "dead").len() == 2);
    running.stop(Signal::TERM).success();
}

#[test]
fn progress_can_be_kept_on_s3() {
    let bucket = s3::S3::bucket();
    let job = Job::new(&script(&files("dead", LETTER, "json"), &source("input", "")));
    let job = bucket.given_to(job).env("MQFLOW_STATE_DIR", bucket.url("state"));
    for line in ["one", "two"] {
        job.write("input/a", line);
        job.run().success();
        assert_sends(&job, &["--to", "again"], 1);
    }
    assert_eq!(lines_in(&job, "again"), ["one", "two"]);
    assert!(!job.dir().join(".mqflow").exists());
}
