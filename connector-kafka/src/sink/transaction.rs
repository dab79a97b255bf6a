//! The one transactional producer that a job's exactly-once writers share.
//!
//! Each transaction carries a marker: an offset commit, for a group named after the transactional
//! id, whose offset is the checkpoint's number and whose metadata is the job's id. After a crash it
//! tells whether the last transaction went through. A replica's carries its sources' offsets instead.

use std::sync::{Arc, Weak, mpsc};
use std::time::{Duration, Instant};

use mqflow_connector_api::{Context, Error, Result};
use parking_lot::Mutex;
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode as Code};
use rdkafka::{Offset, TopicPartitionList};

use super::carrier::{COMMIT, GroupOffsets, REQUEST_TIMEOUT, START};
use super::config::SinkConfig;
use super::producer::Producer;
use super::sizes::SizesByCluster;
use crate::client::{self, Consumer, set_default};
use crate::descriptor::TRANSACTIONAL_ID_PREFIX;

/// What a transaction may last beyond the checkpoint interval. It outlasts a message's retries.
const TIMEOUT_MARGIN: Duration = Duration::from_secs(180);
/// Less, as a lost replica's transaction holds up the output's readers until it times out.
const REPLICA_TIMEOUT_MARGIN: Duration = Duration::from_secs(30);

/// Where an attempt's writers and readers find its transactions. The host opens one at a time.
#[derive(Default)]
pub struct TransactionSlot(Mutex<Weak<Transactions>>);

impl TransactionSlot {
    /// The first writer of an attempt opens it, which fences every earlier producer.
    pub fn open_or_join(
        &self,
        config: &SinkConfig,
        id: &str,
        context: &Context,
        sizes: &SizesByCluster,
    ) -> Result<Arc<Transactions>> {
        if let Some(open) = self.of_attempt(context) {
            if open.id != id && context.index == 0 && !config.is_shuffle {
                context.host.warn(format_args!(
                    "'{TRANSACTIONAL_ID_PREFIX}' has no effect: the job's exactly-once sinks \
                     commit together, under the transactional id {}",
                    open.id
                ));
            }
            return Ok(open);
        }
        let opened = Arc::new(Transactions::open(config, id, context, sizes)?);
        *self.0.lock() = Arc::downgrade(&opened);
        Ok(opened)
    }

    /// `None` tells a reader that no sink is exactly-once, as writers open before readers.
    pub fn of_attempt(&self, context: &Context) -> Option<Arc<Transactions>> {
        self.0.lock().upgrade().filter(|open| open.attempt_id == context.attempt_id)
    }
}

pub struct Transactions {
    pub producer: Arc<Producer>,
    id: String,
    marker_group: Arc<Consumer>,
    /// The marker is written to partition 0 of the first, but a pattern's first topic can change.
    marker_topics: Vec<String>,
    job_id: String,
    attempt_id: String,
    /// The last checkpoint that was committed, or why one was not.
    committed: Mutex<Result<Option<u64>>>,
    is_replica: bool,
    timeout: Duration,
    /// The members of the sources' groups, and their offsets at the checkpoint under way.
    enlisted: Mutex<Vec<(Arc<Consumer>, String, TopicPartitionList)>>,
}

impl Transactions {
    /// Makes the next commit store these offsets too, and fail unless `member` still has this `id`.
    pub fn enlist(&self, member: Arc<Consumer>, id: &str, offsets: TopicPartitionList) {
        self.enlisted.lock().push((member, id.into(), offsets));
    }

    fn open(
        config: &SinkConfig,
        id: &str,
        context: &Context,
        sizes: &SizesByCluster,
    ) -> Result<Self> {
        let mut for_producer = config.properties.load()?;
        let mut for_group = for_producer.clone();
        let margin = if config.is_replica { REPLICA_TIMEOUT_MARGIN } else { TIMEOUT_MARGIN };
        let timeout = context.checkpoint_interval + margin;
        set_default(&mut for_producer, "transaction.timeout.ms", timeout.as_millis());
        for_producer.set("transactional.id", id);
        let millis = |key| for_producer.get(key).and_then(|value| value.parse::<u128>().ok());
        let limit = millis("transaction.timeout.ms");
        if let Some(limit) = limit {
            if limit <= context.checkpoint_interval.as_millis() {
                return Err(Error::option(
                    "properties.transaction.timeout.ms",
                    "must be longer than 'execution.checkpointing.interval'",
                ));
            }
            // librdkafka refuses to wait or retry for longer than the transaction lives.
            let waits = ["message.timeout.ms", "socket.timeout.ms"].map(|key| (key, millis(key)));
            for (key, _) in waits.into_iter().filter(|(_, wait)| *wait > Some(limit)) {
                for_producer.set(key, limit.to_string());
            }
        }
        for_group.set("group.id", id).set("isolation.level", "read_committed");
        for_group.set("enable.auto.commit", "false");

        let producer = Arc::new(Producer::create(for_producer, config, context, sizes)?);
        let marker_topics = producer.existing_topics(&config.topics)?;
        if marker_topics.is_empty() {
            return Err(Error::option(
                "topic-pattern",
                "must match an existing topic for exactly-once",
            ));
        }
        let transactions = Self {
            marker_group: Arc::new(client::create(&mut for_group, &context.host)?),
            id: id.into(),
            job_id: context.job_id.clone(),
            attempt_id: context.attempt_id.clone(),
            committed: Mutex::new(Ok(None)),
            is_replica: config.is_replica,
            timeout: limit.map_or(timeout, |millis| Duration::from_millis(millis as u64)),
            enlisted: Mutex::default(),
            producer,
            marker_topics,
        };
        // Fencing during the start may be the late work of this replica's last attempt.
        transactions.expect_timeout_in(Duration::ZERO);
        transactions.unless_fenced(START, transactions.producer.carrier.start_transactions())?;
        transactions.expect_timeout_in(transactions.timeout);
        Ok(transactions)
    }

    fn expect_timeout_in(&self, time: Duration) {
        *self.producer.callbacks().replica_times_out_at.lock() =
            self.is_replica.then(|| Instant::now() + time);
    }

    fn explain<T>(&self, action: &str, result: KafkaResult<T>) -> Result<T> {
        let explain = |error| self.producer.callbacks().explain(action, &error);
        self.unless_fenced(action, result.map_err(explain))
    }

    fn unless_fenced<T>(&self, action: &str, result: Result<T>) -> Result<T> {
        result.or_else(|error| self.producer.carrier.check_alive(action).and(Err(error)))
    }

    pub fn last_committed(&self) -> Result<Option<u64>> {
        let mut asked = TopicPartitionList::new();
        for topic in &self.marker_topics {
            asked.add_partition(topic, 0);
        }
        let markers = client::committed_offsets(&self.marker_group, &asked, REQUEST_TIMEOUT)
            .and_then(|list| {
                list.elements().iter().try_for_each(|each| each.error()).map(|()| list)
            });
        let markers = self.explain("read the last transaction's marker", markers)?;
        let ours = markers.elements().into_iter().filter(|marker| marker.metadata() == self.job_id);
        Ok(ours.filter_map(|marker| marker.offset().to_raw()?.try_into().ok()).max())
    }

    /// Commits the open transaction as `checkpoint` and begins the next. Each writer calls this,
    /// and the first does the work: all have prepared, and none writes until all have committed.
    pub fn commit(&self, checkpoint: u64) -> Result<()> {
        let mut committed = self.committed.lock();
        // After a failure the enlisted offsets are gone, so another try would commit without them.
        if committed.clone()? != Some(checkpoint) {
            *committed = self.commit_once(checkpoint).map(|()| Some(checkpoint));
        }
        committed.clone().map(drop)
    }

    fn commit_once(&self, checkpoint: u64) -> Result<()> {
        let offsets = if self.is_replica {
            let enlisted = std::mem::take(&mut *self.enlisted.lock()).into_iter();
            enlisted
                .map(|(member, id, list)| GroupOffsets::new(&member, &id, list))
                .collect::<Result<_>>()?
        } else {
            vec![GroupOffsets::new(&self.marker_group, "", self.marker(checkpoint)?)?]
        };

        // A carrier outstays its timeout while the coordinator is away, so a thread does the waiting.
        // Leaving it behind is safe: the next attempt fences it before it reads the marker.
        let (producer, (sender, outcome)) = (self.producer.clone(), mpsc::channel());
        std::thread::spawn(move || sender.send(producer.carrier.commit(&offsets)));
        match outcome.recv_timeout(REQUEST_TIMEOUT) {
            Ok(outcome) => self.unless_fenced(COMMIT, outcome)?,
            Err(_) => self.explain(COMMIT, Err(KafkaError::Global(Code::OperationTimedOut)))?,
        }
        self.expect_timeout_in(self.timeout);
        client::serve_events(&self.marker_group);
        Ok(())
    }

    fn marker(&self, checkpoint: u64) -> Result<TopicPartitionList> {
        let mut marker = TopicPartitionList::new();
        let mut entry = marker.add_partition(&self.marker_topics[0], 0);
        entry.set_metadata(&self.job_id);
        self.explain(COMMIT, entry.set_offset(Offset::Offset(checkpoint as i64)))?;
        Ok(marker)
    }
}

impl Drop for Transactions {
    /// An open transaction holds up `read_committed` readers until it times out.
    fn drop(&mut self) {
        self.producer.carrier.abort();
    }
}
