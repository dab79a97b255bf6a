//! A producer's transactions. The requests' versions are those that every broker since 0.11 takes,
//! and under which the client names a transaction's partitions and keeps one epoch.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use kafka_protocol::messages::add_partitions_to_txn_request::AddPartitionsToTxnTopic;
use kafka_protocol::messages::txn_offset_commit_request::{
    TxnOffsetCommitRequestPartition, TxnOffsetCommitRequestTopic,
};
use kafka_protocol::messages::{
    AddOffsetsToTxnRequest, AddPartitionsToTxnRequest, EndTxnRequest, GroupId,
    InitProducerIdRequest, ProducerId, TopicName, TransactionalId, TxnOffsetCommitRequest,
};
use mqflow_connector_api::Result;
use parking_lot::{Mutex, MutexGuard};
use rdkafka::error::RDKafkaErrorCode as Code;
use rdkafka::{ClientConfig, Offset, TopicPartitionList};

use super::inquiry::{Deadline, Inquiry, Subject, answer};
use super::partition::Identity;
use crate::client::Callbacks;
use crate::native::epochs;
use crate::sink::carrier::{ABORT_TIMEOUT, COMMIT, GroupOffsets, REQUEST_TIMEOUT, START};
use crate::wire::Settings;

pub struct Coordinator {
    pub id: TransactionalId,
    subject: Subject,
    timeout_millis: i32,
    deadline: Deadline,
    is_interrupted: AtomicBool,
    state: Mutex<State>,
}

struct State {
    inquiry: Inquiry,
    producer_id: ProducerId,
    epoch: i16,
    partitions: BTreeSet<(TopicName, i32)>,
    /// Whether the coordinator may have heard of this transaction.
    is_open: bool,
}

impl Coordinator {
    pub fn of(
        config: &ClientConfig,
        settings: &Arc<Settings>,
        callbacks: &Arc<Callbacks>,
    ) -> Option<Self> {
        let id = TransactionalId(config.get("transactional.id")?.to_owned().into());
        let deadline = Deadline::passed();
        Some(Self {
            subject: Subject::Transaction(id.0.clone()),
            timeout_millis: Settings::number(config, "transaction.timeout.ms", 60_000) as i32,
            is_interrupted: AtomicBool::new(false),
            state: Mutex::new(State {
                inquiry: Inquiry::new(settings, callbacks, &deadline),
                producer_id: ProducerId(-1),
                epoch: -1,
                partitions: BTreeSet::new(),
                is_open: false,
            }),
            deadline,
            id,
        })
    }

    /// Makes the step under way fail soon, and each later one but `abort`.
    pub fn interrupt(&self) {
        self.is_interrupted.store(true, Ordering::SeqCst);
        self.deadline.set_in(Duration::ZERO);
    }

    fn step(&self, time: Duration) -> MutexGuard<'_, State> {
        let state = self.state.lock();
        self.deadline.set_in(time);
        if self.is_interrupted.load(Ordering::SeqCst) {
            self.deadline.set_in(Duration::ZERO);
        }
        state
    }

    /// The broker answers once it has ended the last producer's transaction.
    pub fn start(&self) -> Result<Identity> {
        let mut state = self.step(REQUEST_TIMEOUT);
        let request = InitProducerIdRequest::default()
            .with_transactional_id(Some(self.id.clone()))
            .with_transaction_timeout_ms(self.timeout_millis);
        (state.producer_id, state.epoch) = state.inquiry.ask(START, &self.subject, |to| {
            let reply = to.call(&request, to.version::<InitProducerIdRequest>(0..=4)?)?;
            Ok(answer([reply.error_code]).map(|()| (reply.producer_id, reply.producer_epoch)))
        })?;
        Ok((state.producer_id.0, state.epoch))
    }

    /// Must come before a transaction's first batch for a partition. It waits until the writer
    /// finds the batch too old, or the transaction would have timed out.
    pub fn add(&self, partitions: impl Iterator<Item = (TopicName, i32)>) -> Result<()> {
        let mut state = self.step(Duration::from_millis(self.timeout_millis as u64));
        let new = Vec::from_iter(partitions.filter(|it| !state.partitions.contains(it)));
        if new.is_empty() {
            return Ok(());
        }
        let topics = by_topic(new.iter().cloned()).map(|(name, numbers)| {
            AddPartitionsToTxnTopic::default().with_name(name).with_partitions(numbers)
        });
        let request = AddPartitionsToTxnRequest::default()
            .with_v3_and_below_transactional_id(self.id.clone())
            .with_v3_and_below_producer_id(state.producer_id)
            .with_v3_and_below_producer_epoch(state.epoch)
            .with_v3_and_below_topics(topics.collect());
        state.is_open = true;
        state.inquiry.ask("write in a transaction", &self.subject, |to| {
            let reply = to.call(&request, to.version::<AddPartitionsToTxnRequest>(0..=3)?)?;
            let topics = reply.results_by_topic_v3_and_below.iter();
            let results = topics.flat_map(|topic| &topic.results_by_partition);
            Ok(answer(results.map(|it| it.partition_error_code)))
        })?;
        state.partitions.extend(new);
        Ok(())
    }

    pub fn commit(&self, offsets: &[GroupOffsets]) -> Result<()> {
        let mut state = self.step(REQUEST_TIMEOUT);
        offsets.iter().try_for_each(|offsets| self.add_offsets(&mut state, offsets))?;
        self.end(&mut state, true)
    }

    /// If a commit went through unseen, the broker refuses this.
    pub fn abort(&self) {
        if let Some(mut state) = self.state.try_lock_for(ABORT_TIMEOUT) {
            self.deadline.set_in(ABORT_TIMEOUT);
            let _ = self.end(&mut state, false);
        }
    }

    fn add_offsets(&self, state: &mut State, offsets: &GroupOffsets) -> Result<()> {
        let (topics, membership) = (topics_of(&offsets.list), &offsets.membership);
        if topics.is_empty() {
            return Ok(());
        }
        let group = GroupId(membership.group.clone().into());
        let request = AddOffsetsToTxnRequest::default()
            .with_transactional_id(self.id.clone())
            .with_producer_id(state.producer_id)
            .with_producer_epoch(state.epoch)
            .with_group_id(group.clone());
        state.is_open = true;
        state.inquiry.ask(COMMIT, &self.subject, |to| {
            Ok(answer([to
                .call(&request, to.version::<AddOffsetsToTxnRequest>(0..=3)?)?
                .error_code]))
        })?;

        let unchecked = TxnOffsetCommitRequest::default()
            .with_transactional_id(self.id.clone())
            .with_producer_id(state.producer_id)
            .with_producer_epoch(state.epoch)
            .with_group_id(group.clone())
            .with_topics(topics);
        state.inquiry.ask(COMMIT, &Subject::Group(group.0), |to| {
            let Some(generation) = offsets.present_generation() else {
                return Ok(Err(Code::UnknownMemberId));
            };
            let checked = (unchecked.clone())
                .with_generation_id(generation)
                .with_member_id(membership.member.clone().into());
            // A broker before 2.5 cannot check the member.
            let version = to.version::<TxnOffsetCommitRequest>(0..=3)?;
            let reply = to.call(if version < 3 { &unchecked } else { &checked }, version)?;
            let codes = reply.topics.iter().flat_map(|it| &it.partitions).map(|it| it.error_code);
            // The member is about to hear of the new generation, which spares it a start over.
            Ok(answer(codes).map_err(|code| match code {
                Code::IllegalGeneration => Code::ConcurrentTransactions,
                other => other,
            }))
        })
    }

    fn end(&self, state: &mut State, commits: bool) -> Result<()> {
        if state.is_open {
            let request = EndTxnRequest::default()
                .with_transactional_id(self.id.clone())
                .with_producer_id(state.producer_id)
                .with_producer_epoch(state.epoch)
                .with_committed(commits);
            state.inquiry.ask(COMMIT, &self.subject, |to| {
                Ok(answer([to.call(&request, to.version::<EndTxnRequest>(0..=3)?)?.error_code]))
            })?;
        }
        (state.is_open, state.partitions) = (false, BTreeSet::new());
        Ok(())
    }
}

fn topics_of(list: &TopicPartitionList) -> Vec<TxnOffsetCommitRequestTopic> {
    let entries = list.elements().into_iter().zip(epochs::of_list(list));
    let partitions = entries.filter_map(|(entry, epoch)| {
        let Offset::Offset(offset) = entry.offset() else { return None };
        let partition = TxnOffsetCommitRequestPartition::default()
            .with_partition_index(entry.partition())
            .with_committed_offset(offset)
            .with_committed_leader_epoch(epoch.unwrap_or(-1))
            .with_committed_metadata(Some(entry.metadata().to_owned().into()));
        Some((TopicName(entry.topic().to_owned().into()), partition))
    });
    let topic = |(name, partitions)| {
        TxnOffsetCommitRequestTopic::default().with_name(name).with_partitions(partitions)
    };
    by_topic(partitions).map(topic).collect()
}

fn by_topic<T>(
    items: impl Iterator<Item = (TopicName, T)>,
) -> impl Iterator<Item = (TopicName, Vec<T>)> {
    let mut topics = BTreeMap::<_, Vec<T>>::new();
    items.for_each(|(topic, item)| topics.entry(topic).or_default().push(item));
    topics.into_iter()
}
