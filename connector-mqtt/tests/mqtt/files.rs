//! A subscription that ends up as files.

use std::time::Instant;

use mqflow_testkit::{Job, Signal, files, mqtt, unique_name, wait_until};

use crate::support::{spawn_subscribed, table};

#[test]
fn a_slow_stream_gives_a_file_for_each_rolling_interval_and_not_for_each_message() {
    let (broker, topic) = (mqtt::shared(), unique_name("files"));
    let script = table("readings (n INT)", &broker.url(), &topic, "'format' = 'csv'")
        + "SET 'execution.checkpointing.interval' = '20ms';
           CREATE TABLE kept (n INT) WITH ('connector' = 'filesystem', 'path' = 'out', 'format' = 'csv',
             'sink.rolling-policy.rollover-interval' = '1s', 'sink.rolling-policy.check-interval' = '20ms');
           INSERT INTO kept SELECT * FROM readings;
           SELECT * FROM readings;";
    let job = Job::new(&script);
    let (running, folder) = (spawn_subscribed(&job), job.dir().join("out"));
    let (began, mut sent) = (Instant::now(), 0);
    wait_until("two intervals have passed", || {
        sent += 1;
        broker.publish(&topic, [sent]);
        running.wait_for_stdout(&format!("+I[{sent}]"));
        files::texts(&folder).len() >= 2
    });
    running.stop(Signal::TERM).success();
    let texts = Vec::from_iter(files::texts(&folder).into_iter().map(|(_, text)| text));
    // Only the stop closes a part early, so this holds at any speed.
    assert!(texts.len() as u64 <= began.elapsed().as_secs() + 1, "{texts:?}");
    assert_eq!(texts.concat(), String::from_iter((1..=sent).map(|n| format!("{n}\n"))));
}
