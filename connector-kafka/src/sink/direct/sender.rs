//! The thread that sends one broker the batches of the partitions that it leads.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use kafka_protocol::messages::produce_request::{PartitionProduceData, TopicProduceData};
use kafka_protocol::messages::{ProduceRequest, ProduceResponse, TopicName};
use mqflow_connector_api::Stall;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};

use super::partition::{Parcel, Verdict};
use super::queues::{Place, Queues};
use super::{Shared, pause_after, report};
use crate::client::is_too_large;
use crate::sink::Oversize;
use crate::wire::compress::Compressor;
use crate::wire::{Connection, Fault, Pending, code_of};

/// How soon a new batch is seen while an answer is awaited.
const GLANCE: Duration = Duration::from_millis(2);
/// After this long without a request, a connection is looked at before it is used.
const QUIET_TIME: Duration = Duration::from_millis(100);

type Load = Vec<(Place, Parcel)>;

pub struct Sender<'a> {
    shared: &'a Shared,
    broker: i32,
    connection: Option<Connection>,
    /// The requests under way. Only the last can be one that is not fully sent.
    loads: VecDeque<Load>,
    pending: VecDeque<Pending<ProduceRequest>>,
    compressor: Compressor,
    sent_at: Instant,
    failures: u32,
    stall: Stall,
}

impl<'a> Sender<'a> {
    pub(super) fn new(shared: &'a Shared, broker: i32) -> Self {
        Self {
            shared,
            broker,
            connection: None,
            loads: VecDeque::new(),
            pending: VecDeque::new(),
            compressor: Compressor::new(shared.limits.codec, shared.limits.level),
            sent_at: Instant::now(),
            failures: 0,
            stall: Stall::new(&shared.callbacks.host),
        }
    }

    pub fn run(mut self) {
        while let Some(wait) = self.await_work() {
            let step = if wait.is_zero() { self.send() } else { self.receive(wait) };
            if let Err(fault) = step {
                self.start_anew(&fault);
            }
        }
    }

    /// How long to listen for an answer: zero if a request is due, and `None` at the end.
    fn await_work(&mut self) -> Option<Duration> {
        let Shared { limits, batches, .. } = self.shared;
        if self.loads.len() >= limits.requests_in_flight {
            return Some(Duration::MAX);
        }
        let mut queues = self.shared.queues.lock();
        loop {
            let due = queues.due(self.broker, limits);
            let wait = due.map(|due| due.saturating_duration_since(Instant::now()));
            match wait {
                _ if !self.loads.is_empty() => return Some(wait.unwrap_or(GLANCE).min(GLANCE)),
                _ if queues.is_halted => return None,
                Some(Duration::ZERO) => return wait,
                Some(wait) => drop(batches.wait_for(&mut queues, wait)),
                None => {
                    // What it was stuck on has gone to another leader.
                    self.stall.clear();
                    batches.wait(&mut queues);
                }
            }
        }
    }

    fn connect(&mut self) -> Result<Connection, Fault> {
        let shared = self.shared;
        let is_doubtful = shared.limits.acks == 0 || self.sent_at.elapsed() > QUIET_TIME;
        let is_over = |it: &mut Connection| it.is_stale() || (is_doubtful && it.has_ended());
        if self.loads.is_empty() && self.connection.take_if(is_over).is_some() {
            // That is how a broker refuses a batch which asks for no answer.
            shared.need_metadata(&mut shared.queues.lock());
        }
        self.connection.take().map(Ok).unwrap_or_else(|| {
            let address = shared.queues.lock().brokers[&self.broker].clone();
            Connection::open(&shared.settings, &address, &shared.cancel())
        })
    }

    fn send(&mut self) -> Result<(), Fault> {
        let (shared, mut connection) = (self.shared, self.connect()?);
        // From version 11 on, transactions follow other rules.
        let version = connection.version::<ProduceRequest>(3..=9)?;
        let mut queues = shared.queues.lock();
        let mut load = queues.take(self.broker, &shared.limits);
        let name = |((topic, _), _): &(Place, _)| (*topic, queues.topics[*topic].name.clone());
        let names = BTreeMap::from_iter(load.iter().map(name));
        drop(queues);
        if !load.is_empty() && self.enter_transaction(&load, &names) {
            let request = self.request(&mut load, &names);
            self.loads.push_back(load);
            self.sent_at = Instant::now();
            if shared.limits.acks == 0 {
                connection.send_unanswered(&request, version)?;
                drop(request);
                self.settle_oldest(|_, _| None);
            } else {
                self.pending.push_back(connection.send(&request, version, Duration::ZERO)?);
            }
        }
        self.connection = Some(connection);
        Ok(())
    }

    /// Whether the load may be sent. If not, the producer has failed.
    fn enter_transaction(&self, load: &Load, names: &BTreeMap<usize, TopicName>) -> bool {
        let Some(coordinator) = &self.shared.coordinator else { return true };
        let places = load.iter().map(|((topic, number), _)| (names[topic].clone(), *number as i32));
        let Err(error) = coordinator.add(places) else { return true };
        let mut queues = self.shared.queues.lock();
        self.shared.fail(&mut queues, error);
        load.iter().for_each(|(place, _)| queues.at(*place).settle(None));
        false
    }

    fn request(&mut self, load: &mut Load, names: &BTreeMap<usize, TopicName>) -> ProduceRequest {
        let id = self.shared.coordinator.as_ref().map(|it| it.id.clone());
        let mut topics = BTreeMap::<usize, Vec<_>>::new();
        for ((topic, number), parcel) in load {
            let records = Some(parcel.seal(&mut self.compressor, id.is_some()));
            let data = PartitionProduceData::default().with_index(*number as i32);
            topics.entry(*topic).or_default().push(data.with_records(records));
        }
        let named = |(topic, data)| {
            TopicProduceData::default().with_name(names[&topic].clone()).with_partition_data(data)
        };
        ProduceRequest::default()
            .with_transactional_id(id)
            .with_acks(self.shared.limits.acks)
            .with_timeout_ms(self.shared.limits.broker_wait_millis)
            .with_topic_data(topics.into_iter().map(named).collect())
    }

    fn receive(&mut self, wait: Duration) -> Result<(), Fault> {
        if let Some(connection) = &mut self.connection
            && connection.has_answer(wait)?
            && let Some(pending) = self.pending.pop_front()
        {
            let answer = connection.receive(pending)?;
            connection.throttle(answer.throttle_time_ms);
            let codes = codes_of(&answer);
            // A batch that the answer leaves out is not confirmed.
            let unanswered = Some(Code::NetworkException);
            self.settle_oldest(|topic, number| *codes.get(&(topic, number)).unwrap_or(&unanswered));
        }
        Ok(())
    }

    /// What was under way may or may not be in the log. Its sequences let the broker tell.
    fn start_anew(&mut self, fault: &Fault) {
        let shared = self.shared;
        (self.connection, self.pending) = (None, VecDeque::new());
        let mut queues = shared.queues.lock();
        if matches!(fault.code, Code::UnsupportedVersion | Code::InvalidRequest) {
            shared.fail(&mut queues, shared.callbacks.judge("write", fault, fault.code, false));
        }
        shared.need_metadata(&mut queues);
        for (place, parcel) in std::mem::take(&mut self.loads).into_iter().flatten() {
            self.settle(&mut queues, place, parcel, Some(Code::BrokerTransportFailure));
        }
        drop(queues);
        self.announce_answers();
        report(&shared.callbacks, &mut self.stall, fault);
        self.failures += 1;
        shared.pause(pause_after(self.failures, shared.settings.reconnect_pauses));
    }

    fn settle_oldest(&mut self, error_of: impl Fn(&str, usize) -> Option<Code>) {
        let mut queues = self.shared.queues.lock();
        let mut cause = None;
        for (place, parcel) in self.loads.pop_front().into_iter().flatten() {
            let error = error_of(queues.topics[place.0].name.as_str(), place.1);
            cause = self.settle(&mut queues, place, parcel, error).or(cause);
        }
        drop(queues);
        self.announce_answers();
        self.failures = 0;
        match cause {
            Some(cause) => self.stall.report(cause),
            None => self.stall.clear(),
        }
    }

    /// Another sender may lead a partition by now.
    fn announce_answers(&self) {
        self.shared.answers.notify_all();
        self.shared.batches.notify_all();
    }

    /// Returns why, if the batch is to be sent again.
    fn settle(
        &self,
        queues: &mut Queues,
        place: Place,
        mut parcel: Parcel,
        error: Option<Code>,
    ) -> Option<String> {
        let shared = self.shared;
        let partition = queues.at(place);
        let code = match (partition.judge(&parcel, error, shared.coordinator.is_some()), error) {
            (Verdict::Retry, Some(code)) if parcel.failures < shared.limits.retries => {
                parcel.failures += 1;
                let pause = pause_after(parcel.failures, shared.settings.retry_pauses);
                partition.resting_until = Some(Instant::now() + pause);
                partition.settle(Some(parcel));
                shared.need_metadata(queues);
                return Some(format!("cannot write to {}: {code}", queues.describe(place)));
            }
            (Verdict::Confirmed, _) | (_, None) => {
                partition.settle(None);
                queues.confirm(parcel, &shared.limits);
                return None;
            }
            (_, Some(code)) => code,
        };
        partition.settle(None);
        if is_too_large(&KafkaError::Global(code)) && !queues.is_halted {
            let (topic, (size, fingerprint)) =
                (queues.topics[place.0].name.to_string(), parcel.first);
            let oversize = Oversize { topic, size, fingerprint, total: parcel.size };
            *shared.callbacks.oversize.lock() = Some(oversize);
        }
        shared.fail_at(queues, place, code);
        None
    }
}

fn codes_of(answer: &ProduceResponse) -> BTreeMap<(&str, usize), Option<Code>> {
    let codes = answer.responses.iter().flat_map(|topic| {
        let partitions = topic.partition_responses.iter();
        partitions.map(|it| ((topic.name.as_str(), it.index as usize), code_of(it.error_code)))
    });
    codes.collect()
}
