//! What takes records to the brokers: librdkafka, or the connector's own producer.

use std::sync::Arc;
use std::time::Duration;

use mqflow_connector_api::{Batch, Error, Result};
use rdkafka::TopicPartitionList;
use rdkafka::consumer::{Consumer as _, ConsumerGroupMetadata};

use super::producer::Producer;
use super::record::Record;
use crate::client::Consumer;
use crate::native::membership::{self, Membership};
use crate::rebalance::EXPELLED;

/// How long a step of a transaction may take.
pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
pub const ABORT_TIMEOUT: Duration = Duration::from_secs(2);
/// What errors say could not be done.
pub const START: &str = "start transactions";
pub const COMMIT: &str = "commit a transaction";

/// It tells the producer's callbacks of a message that failed.
pub trait Carrier: Send + Sync {
    fn outlet<'a>(&'a self, producer: &'a Producer) -> Box<dyn Outlet + 'a>;

    /// Sends what lingers, waits a moment, and tells whether no message is left.
    fn try_flush(&self) -> bool;

    /// Its error comes before any other. A fenced producer's other errors look as if they may pass,
    /// and trying again would fence the job that took over.
    fn check_alive(&self, action: &str) -> Result<()>;

    /// Fences each earlier producer with this transactional id, and begins a transaction.
    fn start_transactions(&self) -> Result<()>;

    /// Commits the transaction with these offsets, and begins the next. May outstay its timeout.
    fn commit(&self, offsets: &[GroupOffsets]) -> Result<()>;

    /// Ends the producer's work, and its open transaction if that can be done soon.
    fn abort(&self);
}

/// Takes the records of one write. It may hold a lock, so `release` or drop it before any other
/// use of the producer, and before a wait.
pub trait Outlet {
    /// Blocks while the producer is full. Returns why, if this record can never be sent.
    fn send(&mut self, record: &Record<'_>) -> Result<Option<String>>;

    /// A quicker way for rows that are only a key and a value. Gives how many of the first it took.
    fn send_plain(&mut self, _topic: &str, _batch: &Batch) -> usize {
        0
    }

    fn release(&mut self) {}
}

/// Offsets for a transaction, with what the broker checks them against, in each carrier's form.
pub struct GroupOffsets {
    pub list: TopicPartitionList,
    pub metadata: ConsumerGroupMetadata,
    pub membership: Membership,
    consumer: Arc<Consumer>,
}

impl GroupOffsets {
    /// An expelled member's place is blank or new, and would pass unchecked. So it must still have
    /// this `id`, which is empty for a consumer that has never joined.
    pub fn new(consumer: &Arc<Consumer>, id: &str, list: TopicPartitionList) -> Result<Self> {
        let place = consumer.group_metadata().zip(place_of(consumer, id));
        let (metadata, membership) = place.ok_or_else(|| Error::retryable(EXPELLED))?;
        Ok(Self { list, metadata, membership, consumer: consumer.clone() })
    }

    /// A rebalance may have ended since. It takes no partition from a member before that agrees.
    pub fn present_generation(&self) -> Option<i32> {
        place_of(&self.consumer, &self.membership.member).map(|it| it.generation)
    }
}

fn place_of(consumer: &Consumer, id: &str) -> Option<Membership> {
    membership::of(consumer).filter(|it| it.member == id && !consumer.assignment_lost())
}
