//! A table of a database, whose changes Debezium sends to a topic of the shared broker.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Record, shared};
use crate::faults::Restarted;
use crate::wait_until;

pub struct Captured {
    pub topic: String,
    /// The table as it stands, by id.
    pub rows: BTreeMap<u64, Value>,
    /// The number of changes so far.
    pub sent: i64,
}

impl Captured {
    pub fn with_partitions(partitions: i32) -> Self {
        Self { topic: shared().new_topic("captured", partitions), rows: BTreeMap::new(), sent: 0 }
    }

    /// Each row by its id. With none, the row is deleted.
    pub fn change(&mut self, rows: impl IntoIterator<Item = (u64, Option<Value>)>) {
        let records = Vec::from_iter(rows.into_iter().filter_map(|(id, after)| {
            let before = match &after {
                Some(row) => self.rows.insert(id, row.clone()),
                None => Some(self.rows.remove(&id)?),
            };
            Some(Record::new(debezium_change(before.as_ref(), after.as_ref())).key(id.to_string()))
        }));
        self.sent += records.len() as i64;
        shared().produce(&self.topic, records);
    }

    /// Waits until a checkpoint of `process`, which reads as `group`, covers every change.
    #[track_caller]
    pub fn await_checkpoint(&self, process: &mut Restarted, group: &str) {
        let mut unread = self.sent;
        while unread > 0 {
            let before = unread;
            wait_until("a checkpoint covers more input", || {
                process.keep_up();
                let read: i64 = shared().group_offsets(group, &self.topic).values().sum();
                unread = self.sent - read;
                unread < before
            });
        }
    }
}

/// A message in `debezium-json`.
fn debezium_change(before: Option<&Value>, after: Option<&Value>) -> String {
    let op = match (before, after) {
        (None, _) => "c",
        (_, None) => "d",
        _ => "u",
    };
    json!({"before": before, "after": after, "op": op}).to_string()
}
