//! Jobs on Kafka.

mod databases;
mod edges;
mod flink;
mod state;

use std::time::SystemTime;

use mqflow_testkit::kafka::{self, Record};

/// Milliseconds since 1970.
fn minutes_ago(minutes: i64) -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as i64 - minutes * 60_000
}

/// The options of a `kafka` table in JSON.
fn topic(name: &str) -> String {
    format!("'connector' = 'kafka', 'format' = 'json', {}", address_of(name))
}

fn upserts(name: &str) -> String {
    let formats = "'key.format' = 'json', 'value.format' = 'json'";
    format!("'connector' = 'upsert-kafka', {formats}, {}", address_of(name))
}

fn address_of(topic: &str) -> String {
    format!("'topic' = '{topic}', 'properties.bootstrap.servers' = '{}'", kafka::shared().address())
}

/// A topic of one partition.
fn filled(records: impl IntoIterator<Item = Record>) -> String {
    let name = kafka::shared().new_topic("compare", 1);
    kafka::shared().produce(&name, records);
    name
}
