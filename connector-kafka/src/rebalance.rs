//! The group's requests to a member. librdkafka waits for each answer, which lets the reader
//! finish with a partition first.

use std::collections::VecDeque;

use parking_lot::Mutex;
use rdkafka::TopicPartitionList;
use rdkafka::consumer::{BaseConsumer, Consumer as _};
use rdkafka::error::KafkaResult;

use crate::client::Callbacks;

type Consumer = BaseConsumer<Callbacks>;

pub const EXPELLED: &str = "the group has given this replica's partitions to others";

pub enum Request {
    Take(TopicPartitionList),
    GiveUp(TopicPartitionList),
}

impl Request {
    pub fn answer(&self, consumer: &Consumer) -> KafkaResult<()> {
        match self {
            Self::Take(partitions) => consumer.incremental_assign(partitions),
            Self::GiveUp(partitions) => {
                // librdkafka refuses to take back a partition that the reader never started.
                let mut started = TopicPartitionList::new();
                for entry in consumer.assignment()?.elements() {
                    if partitions.find_partition(entry.topic(), entry.partition()).is_some() {
                        started.add_partition(entry.topic(), entry.partition());
                    }
                }
                consumer.incremental_unassign(&started)
            }
        }
    }
}

/// `None` once nobody is left to answer.
pub struct Requests(Mutex<Option<VecDeque<Request>>>);

impl Requests {
    pub fn new() -> Self {
        Self(Mutex::new(Some(VecDeque::new())))
    }

    pub fn add(&self, request: Request, consumer: &Consumer) {
        match self.0.lock().as_mut() {
            Some(waiting) => waiting.push_back(request),
            None => drop(request.answer(consumer)),
        }
    }

    pub fn next(&self) -> Option<Request> {
        self.0.lock().as_mut()?.pop_front()
    }

    /// From now on each request is answered at once, or the consumer could never close.
    pub fn close(&self, consumer: &Consumer) {
        let waiting = self.0.lock().take();
        waiting.into_iter().flatten().for_each(|request| drop(request.answer(consumer)));
    }
}
