//! The thread that gets an idempotent producer its id, follows the leaders, and starts their senders.

use std::collections::BTreeSet;
use std::sync::Arc;

use kafka_protocol::messages::InitProducerIdRequest;
use mqflow_connector_api::Stall;
use rdkafka::error::RDKafkaErrorCode as Code;

use super::queues::Queues;
use super::sender::Sender;
use super::{Shared, pause_after, report};
use crate::client::may_pass;
use crate::wire::{Cluster, Fault, Metadata, code_of};

struct Steward<'a> {
    shared: &'a Arc<Shared>,
    cluster: Cluster,
    /// The brokers that have a sender.
    served: BTreeSet<i32>,
    stall: Stall,
}

pub(super) fn run(shared: &Arc<Shared>) {
    let mut steward = Steward {
        cluster: Cluster::new(&shared.settings, &shared.cancel()),
        served: BTreeSet::new(),
        stall: Stall::new(&shared.callbacks.host),
        shared,
    };
    let mut failures = 0;
    while let Some(topics) = steward.await_need() {
        let outcome = steward.refresh(&topics);
        match &outcome {
            Ok(None) => steward.stall.clear(),
            Ok(Some(hindrance)) => steward.stall.report(hindrance),
            Err(fault) => report(&shared.callbacks, &mut steward.stall, fault),
        }
        if !matches!(outcome, Ok(None)) {
            failures += 1;
            steward.cluster.move_on();
            shared.queues.lock().needs_metadata = true;
        } else {
            failures = 0;
        }
        // A new topic need not wait for the pause, which keeps retries from flooding the broker.
        let is_idle =
            |queues: &mut Queues| !queues.is_halted && queues.topics.len() == topics.len();
        let pause = pause_after(failures, shared.settings.retry_pauses);
        shared.needs.wait_while_for(&mut shared.queues.lock(), is_idle, pause);
    }
}

impl Steward<'_> {
    /// The topics to ask about, or `None` at the end.
    fn await_need(&self) -> Option<Vec<String>> {
        let mut queues = self.shared.queues.lock();
        let is_idle = |queues: &mut Queues| !queues.is_halted && !queues.needs_metadata;
        let age = self.shared.settings.metadata_age;
        if !age.is_zero() {
            self.shared.needs.wait_while_for(&mut queues, is_idle, age);
        }
        if age.is_zero() || queues.topics.is_empty() {
            self.shared.needs.wait_while(&mut queues, is_idle);
        }
        queues.needs_metadata = false;
        (!queues.is_halted).then(|| queues.indexes.keys().cloned().collect())
    }

    /// Returns what keeps a batch from being sent.
    fn refresh(&mut self, topics: &[String]) -> Result<Option<String>, Fault> {
        let shared = self.shared;
        let metadata = self.cluster.metadata(topics.iter().map(String::as_str))?;
        let hindrance = self.follow(&mut shared.queues.lock(), metadata);
        shared.batches.notify_all();
        let needs_id = shared.limits.is_idempotent && shared.coordinator.is_none();
        if needs_id && shared.queues.lock().identity.is_none() {
            return Ok(self.get_id()?.or(hindrance));
        }
        Ok(hindrance)
    }

    fn get_id(&mut self) -> Result<Option<String>, Fault> {
        const ACTION: &str = "get a producer id";
        let shared = self.shared;
        let request = InitProducerIdRequest::default()
            .with_transactional_id(None)
            .with_transaction_timeout_ms(i32::MAX);
        let answer = self.cluster.ask_any(|connection| {
            connection.call(&request, connection.version::<InitProducerIdRequest>(0..=4)?)
        })?;
        let mut queues = shared.queues.lock();
        match code_of(answer.error_code) {
            None => queues.identity = Some((answer.producer_id.0, answer.producer_epoch)),
            Some(code) if may_pass(code) => return Ok(Some(format!("cannot {ACTION}: {code}"))),
            Some(code) => {
                shared.fail(&mut queues, shared.callbacks.judge(ACTION, code, code, true))
            }
        }
        shared.batches.notify_all();
        Ok(None)
    }

    fn follow(&mut self, queues: &mut Queues, metadata: Metadata) -> Option<String> {
        for topic in &mut queues.topics {
            let Some(found) = metadata.topics.get(topic.name.as_str()) else { continue };
            if !found.leaders.is_empty() {
                topic.resize(found.leaders.len());
            }
            for (number, partition) in topic.partitions.iter_mut().enumerate() {
                let leader = found.leaders.get(number).and_then(|it| Some((*it)?.broker));
                if std::mem::replace(&mut partition.leader, leader) != leader {
                    partition.resting_until = None;
                }
            }
        }
        queues.brokers.extend(metadata.brokers);
        let leaders = BTreeSet::from_iter(queues.partitions().filter_map(|(_, it)| it.leader));
        for broker in leaders.into_iter().filter(|broker| self.served.insert(*broker)) {
            let run = move |shared: &Arc<Shared>| Sender::new(shared, broker).run();
            if let Err(error) = self.shared.spawn("kafka-sender", run) {
                self.shared.fail(queues, error);
            }
        }

        let stranded = queues.partitions().filter(|(_, it)| it.leader.is_none());
        let stranded = stranded.filter(|(_, it)| it.oldest().is_some()).filter_map(|(place, _)| {
            let error = metadata.topics.get(queues.topics[place.0].name.as_str())?.error;
            Some((place, error.unwrap_or(Code::LeaderNotAvailable)))
        });
        let (place, code) = stranded.min_by_key(|(_, code)| may_pass(*code))?;
        if !may_pass(code) {
            self.shared.fail_at(queues, place, code);
        }
        Some(format!("cannot write to {}: {code}", queues.describe(place)))
    }
}
