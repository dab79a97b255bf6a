//! Copies a message and its metadata into a batch.

use mqflow_connector_api::{Batch, Column, Error, Result, Table};

use super::message::Message;
use super::partition::Partition;
use crate::replay::{ALL_HEADERS, KEY};

/// What Kafka stores, and Flink shows, for a message with no time.
const NO_TIMESTAMP: i64 = -1;

#[derive(Clone, Copy)]
enum Field {
    Topic,
    Partition,
    Offset,
    Timestamp,
    TimestampType,
    Headers,
    Key,
    AllHeaders,
}

/// What a table reads beside the value.
pub struct Columns {
    reads_keys: bool,
    metadata: Vec<Field>,
}

impl Columns {
    pub fn of(table: &Table) -> Result<Self> {
        Ok(Self {
            reads_keys: table.options.is_given("key.format"),
            metadata: table.metadata.iter().map(|key| Field::named(key)).collect::<Result<_>>()?,
        })
    }

    #[inline]
    pub fn push(&self, partition: &Partition, message: &impl Message, batch: &mut Batch) {
        batch.push(message.value(), Some(message.offset() as u64));
        if self.reads_keys {
            batch.keys_mut().push(message.key());
        }
        for (field, column) in self.metadata.iter().zip(batch.metadata_mut()) {
            field.copy(partition, message, column);
        }
    }

    /// For a message of which only the place is known.
    pub fn push_unreadable(&self, partition: &Partition, offset: i64, batch: &mut Batch) {
        batch.push(Some(&[]), Some(offset as u64));
        if self.reads_keys {
            batch.keys_mut().push(None);
        }
        for (field, column) in self.metadata.iter().zip(batch.metadata_mut()) {
            match field {
                Field::Topic => column.push_text(Some(&partition.topic)),
                Field::Partition => column.push_integer(Some(partition.number.into())),
                Field::Offset => column.push_integer(Some(offset)),
                _ => column.push(None),
            }
        }
    }
}

impl Field {
    fn named(key: &str) -> Result<Self> {
        Ok(match key {
            "topic" => Self::Topic,
            "partition" => Self::Partition,
            "offset" => Self::Offset,
            "timestamp" => Self::Timestamp,
            "timestamp-type" => Self::TimestampType,
            "headers" => Self::Headers,
            KEY => Self::Key,
            ALL_HEADERS => Self::AllHeaders,
            _ => return Err(Error::configuration(format_args!("there is no metadata '{key}'"))),
        })
    }

    fn copy(self, partition: &Partition, message: &impl Message, into: &mut Column) {
        match self {
            Self::Topic => into.push_text(Some(&partition.topic)),
            Self::Partition => into.push_integer(Some(partition.number.into())),
            Self::Offset => into.push_integer(Some(message.offset())),
            Self::Timestamp => into.push_integer(Some(message.millis().unwrap_or(NO_TIMESTAMP))),
            Self::TimestampType => into.push_text(Some(match message.millis() {
                None => "NoTimestampType",
                Some(_) if message.has_append_time() => "LogAppendTime",
                Some(_) => "CreateTime",
            })),
            Self::Headers => copy_headers(message, into),
            Self::Key => into.push(message.key()),
            Self::AllHeaders => into.push_entries(message.headers()),
        }
    }
}

/// A name may repeat in Kafka but not in a map. As in Flink, its last value wins.
fn copy_headers(message: &impl Message, into: &mut Column) {
    if message.headers().is_sorted_by(|a, b| a.0 < b.0) {
        return into.push_entries(message.headers());
    }
    let mut entries: Vec<_> = message.headers().collect();
    entries.reverse();
    entries.sort_by_key(|(name, _)| *name);
    entries.dedup_by_key(|(name, _)| *name);
    into.push_entries(entries);
}
