//! What a cluster has taught this process about sizes. A producer's batch size is fixed, and it
//! does not send a refused batch again, so a lesson takes effect when the job goes back to its
//! checkpoint, and must outlive the writers.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use mqflow_connector_api::{BatchLimit, Error};
use parking_lot::Mutex;
use rdkafka::Message;
use rdkafka::message::{BorrowedMessage, Headers};

use super::record::Record;
use crate::wire::batch_writer::size_alone;

/// Clones share it.
#[derive(Clone, Default)]
pub struct SizesByCluster(Arc<Mutex<BTreeMap<String, Sizes>>>);

#[derive(Clone)]
pub struct Sizes {
    pub batch: BatchLimit,
    /// Records that were refused in a batch of their own.
    refused: Vec<Oversize>,
}

/// The records that a broker found too large, as the first of them and their total.
#[derive(Clone)]
pub struct Oversize {
    pub topic: String,
    pub size: usize,
    pub fingerprint: u64,
    pub total: usize,
}

impl Oversize {
    pub fn note(all: &mut Option<Self>, message: &BorrowedMessage<'_>) {
        let (key, value) = (message.key(), message.payload());
        let headers = message.headers().into_iter().flat_map(Headers::iter);
        let size = size_alone(key, value, headers.map(|header| (header.key, header.value)));
        let first = || Self {
            topic: message.topic().into(),
            size,
            fingerprint: fingerprint(key, value),
            total: 0,
        };
        all.get_or_insert_with(first).total += size;
    }
}

pub fn fingerprint(key: Option<&[u8]>, value: Option<&[u8]>) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one((key, value))
}

impl SizesByCluster {
    pub fn of(&self, servers: &str) -> Sizes {
        let unknown = || Sizes { batch: BatchLimit::new(usize::MAX), refused: Vec::new() };
        self.0.lock().entry(servers.into()).or_insert_with(unknown).clone()
    }

    /// Learns from a producer whose batches held up to `batch_bytes`, and returns its error.
    pub fn learn(&self, servers: &str, oversize: Oversize, batch_bytes: usize) -> Error {
        let topic = oversize.topic.clone();
        if let Some(sizes) = self.0.lock().get_mut(servers) {
            if oversize.size < batch_bytes {
                sizes.batch.shrink_below(oversize.total.min(batch_bytes));
            } else {
                sizes.refused.push(oversize);
            }
        }
        Error::retryable(format_args!("a batch was too large for topic {topic} at {servers}"))
    }
}

impl Sizes {
    pub fn refuses_none(&self) -> bool {
        self.refused.is_empty()
    }

    /// Why the record is known to be refused. Another one of its size may compress better.
    pub fn fault(&self, record: &Record<'_>, is_compressed: bool) -> Option<String> {
        let mut refused = self.refused.iter().filter(|it| it.topic == record.topic).peekable();
        refused.peek()?;
        let size = record.size_alone();
        let is_alike = |it: &Oversize| {
            size >= it.size
                && (!is_compressed || it.fingerprint == fingerprint(record.key, record.value))
        };
        refused.any(is_alike).then(|| {
            format!(
                "with {size} bytes it is too large for max.message.bytes of topic {}",
                record.topic
            )
        })
    }
}
