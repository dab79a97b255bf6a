//! All that the writers, the senders and the steward share, under one lock.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use kafka_protocol::messages::TopicName;

use super::limits::Limits;
use super::partition::{Body, Identity, Parcel, Partition};

const AGE_CHECK_INTERVAL: Duration = Duration::from_millis(20);

/// A topic's index in [`Queues::topics`], and a partition's number.
pub type Place = (usize, usize);

pub struct Topic {
    pub name: TopicName,
    /// It never shrinks, though `count` does if the topic is made again.
    pub partitions: Vec<Partition>,
    pub count: usize,
    /// Where records without a key go, and until when.
    pub sticky: (usize, Instant),
}

impl Topic {
    pub fn resize(&mut self, count: usize) {
        self.count = count;
        self.partitions.resize_with(count.max(self.partitions.len()), Partition::default);
    }
}

#[derive(Default)]
pub struct Queues {
    pub topics: Vec<Topic>,
    pub indexes: BTreeMap<String, usize>,
    /// Each one's `host:port`.
    pub brokers: BTreeMap<i32, String>,
    pub identity: Option<Identity>,
    /// The number of batches, and their memory. A batch that has failed stays in both.
    pub unconfirmed: usize,
    pub memory: usize,
    /// How many writers wait for a flush or for room.
    pub hurried: usize,
    pub needs_metadata: bool,
    pub is_halted: bool,
    /// Buffers of confirmed batches, as fresh memory costs more than filling it does.
    spare: Vec<Vec<u8>>,
    spare_memory: usize,
    ages_checked: Option<Instant>,
}

impl Queues {
    pub fn at(&mut self, (topic, number): Place) -> &mut Partition {
        &mut self.topics[topic].partitions[number]
    }

    pub fn describe(&self, (topic, number): Place) -> String {
        format!("topic {}, partition {number}", self.topics[topic].name.as_str())
    }

    pub fn partitions(&self) -> impl Iterator<Item = (Place, &Partition)> {
        self.topics.iter().enumerate().flat_map(|(index, topic)| {
            topic.partitions.iter().enumerate().map(move |(number, it)| ((index, number), it))
        })
    }

    pub fn has_requests_under_way(&self) -> bool {
        self.partitions().any(|(_, partition)| partition.is_under_way())
    }

    /// A partition with a batch of this age.
    pub fn older_than(&mut self, age: Duration) -> Option<Place> {
        let now = Instant::now();
        if self.ages_checked.is_some_and(|at| now < at + AGE_CHECK_INTERVAL) {
            return None;
        }
        self.ages_checked = Some(now);
        let is_old = |it: &Partition| it.oldest().is_some_and(|created| now > created + age);
        self.partitions().find(|(_, partition)| is_old(partition)).map(|(place, _)| place)
    }

    /// When the next request to `broker` is due, if there is anything to send.
    pub fn due(&self, broker: i32, limits: &Limits) -> Option<Instant> {
        if self.is_halted || (limits.is_idempotent && self.identity.is_none()) {
            return None;
        }
        let due = |(_, partition): (Place, &Partition)| {
            let next = partition.next_for(broker, limits)?;
            let lingers = self.hurried == 0
                && partition.waiting.len() == 1
                && next.size < limits.batch_bytes
                && matches!(next.body, Body::Open(_));
            let due = if lingers { next.created + limits.linger } else { next.created };
            Some(partition.resting_until.map_or(due, |rested| rested.max(due)))
        };
        self.partitions().filter_map(due).min()
    }

    /// A request's batches, the oldest first. Those that could linger go along.
    pub fn take(&mut self, broker: i32, limits: &Limits) -> Vec<(Place, Parcel)> {
        let now = Instant::now();
        let rested = self.partitions().filter(|(_, it)| it.resting_until <= Some(now));
        let mut offered = Vec::from_iter(rested.filter_map(|(place, partition)| {
            partition.next_for(broker, limits).map(|next| (next.created, place, next.size))
        }));
        offered.sort_unstable();
        let (identity, mut total, mut taken) = (self.identity, 0, Vec::new());
        for (_, place, size) in offered {
            if !self.is_halted && (taken.is_empty() || total + size <= limits.request_bytes) {
                total += size;
                taken.extend(self.at(place).take(identity).map(|parcel| (place, parcel)));
            }
        }
        taken
    }

    pub fn buffer(&mut self) -> Vec<u8> {
        self.spare.pop().inspect(|it| self.spare_memory -= it.capacity()).unwrap_or_default()
    }

    pub fn confirm(&mut self, parcel: Parcel, limits: &Limits) {
        self.unconfirmed -= 1;
        self.memory -= parcel.memory;
        let was_well_used = parcel.size >= parcel.memory / 8;
        let has_room = self.spare_memory + parcel.memory <= limits.memory_bytes / 2;
        if let (Body::Sealed(bytes, _), true) = (parcel.body, was_well_used && has_room) {
            let buffer = Vec::from(bytes);
            self.spare_memory += buffer.capacity();
            self.spare.push(buffer);
        }
    }
}
