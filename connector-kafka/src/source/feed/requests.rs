//! What a leader is asked in one round.

use std::time::Duration;

use kafka_protocol::messages::fetch_request::{FetchPartition, FetchTopic};
use kafka_protocol::messages::offset_for_leader_epoch_request::{
    OffsetForLeaderPartition, OffsetForLeaderTopic,
};
use kafka_protocol::messages::{BrokerId, FetchRequest, OffsetForLeaderEpochRequest, TopicName};
use kafka_protocol::protocol::StrBytes;

use super::limits::Limits;
use super::state::{Route, Slot, State};
use crate::source::partition::Partition;
use crate::wire::Place;

/// A partition that is left out may be wanted at any moment, and must then wait for the answer.
const WAIT_WITH_SOME_LEFT_OUT: Duration = Duration::from_millis(50);
const CONSUMER: BrokerId = BrokerId(-1);

pub struct Round {
    pub number: u64,
    pub address: String,
    /// The broker fills its answer in this order, so those that have waited longest come first.
    pub asks: Vec<Ask>,
    pub broker_wait: Duration,
    max_bytes: usize,
}

pub struct Ask {
    pub partition: Partition,
    pub route: Route,
    /// Whether another leader wrote what was read last, so that this one's log may differ.
    pub needs_check: bool,
    place: Place,
    max_bytes: usize,
    served_in: u64,
}

impl Round {
    /// For the broker's partitions that are ready, if any is.
    pub fn begin(
        state: &mut State,
        broker: i32,
        limits: &Limits,
        is_ready: impl Fn(&Slot) -> bool,
    ) -> Option<Self> {
        let (address, number) = (state.brokers.get(&broker)?.clone(), state.rounds + 1);
        let (mut asks, mut broker_wait) = (Vec::new(), limits.broker_wait);
        for (partition, slot) in state.slots.iter_mut().filter(|(_, it)| !it.has_all()) {
            let Some(route) = slot.route.filter(|_| slot.is_led_by(broker)) else { continue };
            if !is_ready(slot) {
                broker_wait = broker_wait.min(WAIT_WITH_SOME_LEFT_OUT);
                continue;
            }
            slot.asked_in = number;
            let epochs = slot.place.epoch.zip(route.leader.epoch);
            asks.push(Ask {
                partition: partition.clone(),
                route,
                needs_check: slot.checked_at != Some(route) && epochs.is_some_and(|(a, b)| a != b),
                place: slot.place,
                max_bytes: limits.partition_bytes(slot.last_batch_bytes),
                served_in: slot.served_in,
            });
        }
        asks.sort_by_key(|ask| ask.served_in);
        state.rounds = number;
        let max_bytes = limits.fetch_bytes(state.lanes.len());
        (!asks.is_empty()).then_some(Self { number, address, asks, broker_wait, max_bytes })
    }

    /// `None` if the partition has since been moved or given up.
    pub fn slot<'a>(&self, state: &'a mut State, partition: &Partition) -> Option<&'a mut Slot> {
        state.slots.get_mut(partition).filter(|slot| slot.asked_in == self.number)
    }

    /// Asks where the epochs that were read last have ended.
    pub fn check(&self) -> OffsetForLeaderEpochRequest {
        let mut asks = Vec::from_iter(self.asks.iter().filter(|ask| ask.needs_check));
        asks.sort_by_key(|ask| &ask.partition);
        let partition = |ask: &&Ask| {
            OffsetForLeaderPartition::default()
                .with_partition(ask.partition.number)
                .with_current_leader_epoch(ask.route.leader.epoch.unwrap_or(-1))
                .with_leader_epoch(ask.place.epoch.unwrap_or(-1))
        };
        let topics = asks.chunk_by(|a, b| a.partition.topic == b.partition.topic).map(|asks| {
            OffsetForLeaderTopic::default()
                .with_topic(asks[0].topic())
                .with_partitions(asks.iter().map(partition).collect())
        });
        OffsetForLeaderEpochRequest::default()
            .with_replica_id(CONSUMER)
            .with_topics(topics.collect())
    }

    pub fn fetch(&self, limits: &Limits) -> FetchRequest {
        let partition = |ask: &Ask| {
            FetchPartition::default()
                .with_partition(ask.partition.number)
                .with_current_leader_epoch(ask.route.leader.epoch.unwrap_or(-1))
                .with_fetch_offset(ask.place.next)
                .with_partition_max_bytes(ask.max_bytes as i32)
        };
        let topics =
            self.asks.chunk_by(|a, b| a.partition.topic == b.partition.topic).map(|asks| {
                FetchTopic::default()
                    .with_topic(asks[0].topic())
                    .with_topic_id(asks[0].route.topic_id.unwrap_or_default())
                    .with_partitions(asks.iter().map(partition).collect())
            });
        FetchRequest::default()
            .with_max_wait_ms(self.broker_wait.as_millis() as i32)
            .with_min_bytes(limits.min_bytes as i32)
            .with_max_bytes(self.max_bytes as i32)
            .with_isolation_level(limits.only_committed.into())
            .with_topics(topics.collect())
    }
}

impl Ask {
    fn topic(&self) -> TopicName {
        TopicName(StrBytes::from_string(self.partition.topic.clone()))
    }
}
