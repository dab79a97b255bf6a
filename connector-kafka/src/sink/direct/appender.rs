//! Appends records to their partitions' batches. One lock and one look at the clock serve a whole
//! write.

use std::hash::{BuildHasher as _, RandomState};
use std::time::{Duration, Instant};

use kafka_protocol::messages::TopicName;
use mqflow_connector_api::{Batch, Result};
use parking_lot::MutexGuard;
use rdkafka::util::current_time_millis;

use super::Shared;
use super::partition::{Body, Parcel};
use super::queues::{Queues, Topic};
use crate::sink::carrier::Outlet;
use crate::sink::producer::Producer;
use crate::sink::record::Record;
use crate::sink::sizes::fingerprint;
use crate::wire::batch_writer::{BatchWriter, measure_headers};

/// How long records without a key keep to one partition, as in librdkafka.
const STICKY_TIME: Duration = Duration::from_millis(10);
/// What librdkafka adds to a record's bytes before it compares them with the request's limit.
const RECORD_OVERHEAD: usize = 36;

pub struct Appender<'a> {
    shared: &'a Shared,
    producer: &'a Producer,
    held: Option<Held<'a>>,
    /// The index of the last record's topic.
    topic: usize,
}

struct Held<'a> {
    queues: MutexGuard<'a, Queues>,
    now: Instant,
    now_millis: i64,
    /// Whether the senders have something new to wait for.
    has_news: bool,
}

impl<'a> Appender<'a> {
    pub(super) fn new(shared: &'a Shared, producer: &'a Producer) -> Self {
        Self { shared, producer, held: None, topic: 0 }
    }

    /// Takes the lock, once the topic is known and there is room.
    #[cold]
    fn prepare(&mut self, name: &str) -> Result<()> {
        self.release();
        let shared = self.shared;
        let mut queues = shared.queues.lock();
        if !queues.indexes.contains_key(name) {
            let count = MutexGuard::unlocked(&mut queues, || self.producer.partition_count(name))?;
            add_topic(&mut queues, name, count as usize);
        }
        while queues.memory >= shared.limits.memory_bytes {
            shared.hurry(&mut queues);
            MutexGuard::unlocked(&mut queues, || self.producer.serve_events(Duration::ZERO))?;
        }
        self.topic = queues.indexes[name];
        self.held = Some(Held::new(queues));
        Ok(())
    }
}

impl Outlet for Appender<'_> {
    fn send(&mut self, record: &Record<'_>) -> Result<Option<String>> {
        let limits = &self.shared.limits;
        let bytes = record.key.map_or(0, <[u8]>::len) + record.value.map_or(0, <[u8]>::len);
        if RECORD_OVERHEAD + bytes + measure_headers(record.headers()).1 > limits.request_bytes {
            return Ok(Some(record.too_large_for_a_request()));
        }
        loop {
            if let Some(held) = &mut self.held
                && held.queues.memory < limits.memory_bytes
                && let Some(topic) = held.find(record.topic, self.topic)
            {
                self.topic = topic;
                held.append(self.shared, topic, record);
                return Ok(None);
            }
            self.prepare(record.topic)?;
        }
    }

    /// It leaves every fault and every wait for room to `send`.
    fn send_plain(&mut self, topic: &str, batch: &Batch) -> usize {
        let limits = &self.shared.limits;
        if RECORD_OVERHEAD + batch.bytes() > limits.request_bytes {
            return 0;
        }
        self.release();
        let queues = self.shared.queues.lock();
        let Some(&index) = queues.indexes.get(topic) else { return 0 };
        self.topic = index;
        let held = self.held.insert(Held::new(queues));
        for row in 0..batch.len() {
            if held.queues.memory >= limits.memory_bytes {
                return row;
            }
            let (key, value) = (batch.keys().get(row), batch.values().get(row));
            let record =
                Record { topic, partition: None, key, value, timestamp: None, headers: None };
            held.append(self.shared, index, &record);
        }
        batch.len()
    }

    fn release(&mut self) {
        if self.held.take().is_some_and(|held| held.has_news) {
            self.shared.batches.notify_all();
        }
    }
}

impl Drop for Appender<'_> {
    fn drop(&mut self) {
        self.release();
    }
}

impl<'a> Held<'a> {
    fn new(queues: MutexGuard<'a, Queues>) -> Self {
        Self { queues, now: Instant::now(), now_millis: current_time_millis(), has_news: false }
    }

    #[inline]
    fn find(&self, name: &str, likely: usize) -> Option<usize> {
        match self.queues.topics[likely].name.as_str() == name {
            true => Some(likely),
            false => self.queues.indexes.get(name).copied(),
        }
    }

    #[inline(always)]
    fn append(&mut self, shared: &Shared, index: usize, record: &Record<'_>) {
        let queues = &mut *self.queues;
        let number = choose_partition(&mut queues.topics[index], record, self.now);
        let timestamp = record.timestamp.unwrap_or(self.now_millis);
        loop {
            if let Some(parcel) = queues.topics[index].partitions[number].waiting.back_mut()
                && let Body::Open(writer) = &mut parcel.body
                && writer.push(timestamp, record.key, record.value, || record.headers())
            {
                queues.memory += writer.memory() - parcel.memory;
                (parcel.count, parcel.size) = (writer.count(), writer.size());
                parcel.memory = writer.memory();
                return;
            }
            open_batch(shared, queues, (index, number), record, self.now);
            self.has_news = true;
        }
    }
}

#[cold]
fn open_batch(
    shared: &Shared,
    queues: &mut Queues,
    place: (usize, usize),
    first: &Record<'_>,
    created: Instant,
) {
    let limits = &shared.limits;
    let body = Body::Open(BatchWriter::new(queues.buffer(), limits.batch_bytes));
    // Without compression, a record's size tells all.
    let fingerprint = limits.codec.map_or(0, |_| fingerprint(first.key, first.value));
    let first = (first.size_alone(), fingerprint);
    let parcel =
        Parcel { body, stamp: None, created, failures: 0, count: 0, size: 0, memory: 0, first };
    queues.unconfirmed += 1;
    queues.at(place).waiting.push_back(parcel);
    if queues.at(place).leader.is_none() {
        shared.need_metadata(queues);
    }
}

/// Another writer may have done so meanwhile.
fn add_topic(queues: &mut Queues, name: &str, count: usize) {
    let index = *queues.indexes.entry(name.into()).or_insert(queues.topics.len());
    if index == queues.topics.len() {
        let sticky = (RandomState::new().hash_one(name) as usize % count, Instant::now());
        let name = TopicName(name.to_owned().into());
        queues.topics.push(Topic { name, partitions: Vec::new(), count, sticky });
        queues.topics[index].resize(count);
    }
}

#[inline(always)]
fn choose_partition(topic: &mut Topic, record: &Record<'_>, now: Instant) -> usize {
    match (record.partition, record.key) {
        (Some(number), _) => {
            // The writer has seen that it exists.
            if number as usize >= topic.count {
                topic.resize(number as usize + 1);
            }
            number as usize
        }
        (None, Some(key)) => ((murmur2(key) & 0x7fff_ffff) % topic.count as u32) as usize,
        (None, None) => {
            let (last, until) = topic.sticky;
            if now >= until || last >= topic.count {
                let mut others = (1..=topic.count).map(|step| (last + step) % topic.count);
                let led = others.find(|number| topic.partitions[*number].leader.is_some());
                topic.sticky = (led.unwrap_or(last % topic.count), now + STICKY_TIME);
            }
            topic.sticky.0
        }
    }
}

/// The hash by which the Java client places a key.
fn murmur2(key: &[u8]) -> u32 {
    const SEED: u32 = 0x9747_b28c;
    const FACTOR: u32 = 0x5bd1_e995;
    let (words, rest) = key.as_chunks();
    let mut hash = SEED ^ key.len() as u32;
    for word in words {
        let word = u32::from_le_bytes(*word).wrapping_mul(FACTOR);
        hash = hash.wrapping_mul(FACTOR) ^ (word ^ (word >> 24)).wrapping_mul(FACTOR);
    }
    if !rest.is_empty() {
        let word = rest.iter().rev().fold(0, |word, byte| (word << 8) | u32::from(*byte));
        hash = (hash ^ word).wrapping_mul(FACTOR);
    }
    hash = (hash ^ (hash >> 13)).wrapping_mul(FACTOR);
    hash ^ (hash >> 15)
}
