//! Copies a message and its metadata into a batch.

use mqflow_connector_api::{Batch, Column, Error, Result, Table};
use rdkafka::message::{BorrowedMessage, Headers};
use rdkafka::{Message, Timestamp};

use super::partition::Partition;
use crate::replay::{ALL_HEADERS, KEY};

/// What Kafka stores, and Flink shows, for a message with no time.
const NO_TIMESTAMP: i64 = -1;

type MetadataCopier = fn(&BorrowedMessage<'_>, &mut Column);

/// What a table reads beside the value.
pub struct Columns {
    reads_keys: bool,
    metadata: Vec<(String, MetadataCopier)>,
}

impl Columns {
    pub fn of(table: &Table) -> Result<Self> {
        let metadata = table.metadata.iter().map(|key| Ok((key.clone(), copier(key)?)));
        Ok(Self {
            reads_keys: table.options.is_given("key.format"),
            metadata: metadata.collect::<Result<_>>()?,
        })
    }

    pub fn push(&self, message: &BorrowedMessage<'_>, batch: &mut Batch) {
        batch.push(message.payload(), Some(message.offset() as u64));
        if self.reads_keys {
            batch.keys_mut().push(message.key());
        }
        for ((_, copy), column) in self.metadata.iter().zip(batch.metadata_mut()) {
            copy(message, column);
        }
    }

    /// For a message of which only the place is known.
    pub fn push_unreadable(&self, partition: &Partition, offset: i64, batch: &mut Batch) {
        batch.push(Some(&[]), Some(offset as u64));
        if self.reads_keys {
            batch.keys_mut().push(None);
        }
        for ((key, _), column) in self.metadata.iter().zip(batch.metadata_mut()) {
            match key.as_str() {
                "topic" => column.push_text(Some(&partition.topic)),
                "partition" => column.push_integer(Some(partition.number.into())),
                "offset" => column.push_integer(Some(offset)),
                _ => column.push(None),
            }
        }
    }
}

fn copier(key: &str) -> Result<MetadataCopier> {
    Ok(match key {
        "topic" => |message, into| into.push_text(Some(message.topic())),
        "partition" => |message, into| into.push_integer(Some(message.partition().into())),
        "offset" => |message, into| into.push_integer(Some(message.offset())),
        "timestamp" => |message, into| {
            into.push_integer(Some(message.timestamp().to_millis().unwrap_or(NO_TIMESTAMP)));
        },
        "timestamp-type" => |message, into| {
            into.push_text(Some(match message.timestamp() {
                Timestamp::NotAvailable => "NoTimestampType",
                Timestamp::CreateTime(_) => "CreateTime",
                Timestamp::LogAppendTime(_) => "LogAppendTime",
            }));
        },
        "headers" => copy_headers,
        KEY => |message, into| into.push(message.key()),
        ALL_HEADERS => |message, into| into.push_entries(headers_of(message)),
        _ => return Err(Error::configuration(format_args!("there is no metadata '{key}'"))),
    })
}

fn headers_of<'a>(
    message: &'a BorrowedMessage<'_>,
) -> impl Iterator<Item = (&'a [u8], Option<&'a [u8]>)> {
    let headers = message.headers().into_iter().flat_map(Headers::iter);
    headers.map(|header| (header.key.as_bytes(), header.value))
}

/// A name may repeat in Kafka but not in a map. As in Flink, its last value wins.
fn copy_headers(message: &BorrowedMessage<'_>, into: &mut Column) {
    let mut entries: Vec<_> = headers_of(message).collect();
    entries.reverse();
    entries.sort_by_key(|(name, _)| *name);
    entries.dedup_by_key(|(name, _)| *name);
    into.push_entries(entries);
}
