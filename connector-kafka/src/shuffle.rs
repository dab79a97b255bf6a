//! The repartition topics through which replicas send each other rows.

use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crc_fast::{CrcAlgorithm, checksum};
use mqflow_connector_api::{Error, Host, Options, Result, ShufflePlan, ShuffleRequest, Table};
use rdkafka::TopicPartitionList;
use rdkafka::consumer::Consumer as _;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};

use crate::client::Consumer;
use crate::descriptor::{self, CLIENT, GROUP, RESET_POLICY, TRANSACTIONAL_ID_PREFIX};
use crate::native::admin::Admin;
use crate::properties::is_for_members;
use crate::topics::is_legal_byte;

/// Only a commit may decide that a row is no longer needed.
const NEEDED_SETTINGS: [(&str, &str); 3] =
    [("cleanup.policy", "delete"), ("retention.ms", "-1"), ("retention.bytes", "-1")];
/// The broker frees whole segments, so small ones keep the topic small.
const SEGMENT_BYTES: (&str, &str) = ("segment.bytes", "67108864");
const LONGEST_PREFIX: usize = 150;
const TRIES: usize = 8;
const TRIM_INTERVAL: Duration = Duration::from_secs(5);

/// The topic has a group of its own name. Both begin with the source's group, so that one ACL
/// with that prefix covers them and the transactions.
pub fn plan(source: &Table, request: &ShuffleRequest) -> Result<ShufflePlan> {
    let group = source.options.text(GROUP)?;
    // A changed copy of a secret would escape the host's masks.
    let prefix = match group.len() <= LONGEST_PREFIX && group.bytes().all(is_legal_byte) {
        true => group.into(),
        false => format!("{:08x}", checksum(CrcAlgorithm::Crc32IsoHdlc, group.as_bytes())),
    };
    let topic = format!("{prefix}-mqflow-{}", request.name);

    // With `read_committed`, the finder would take an open transaction's start for the log's end.
    let is_inherited = |name: &str| name != "isolation.level" && is_for_members(name);
    let is_kept =
        |key: &str| key == CLIENT || key.strip_prefix("properties.").is_some_and(is_inherited);
    let options = Options::new(source.options.given().filter(|(key, _)| is_kept(key)))
        .with_defaults(&descriptor::describe().options)
        .with("topic", &topic)
        .with("properties.allow.auto.create.topics", "false");
    let mut table = Table::default();
    table.name.clone_from(&topic);
    table.replica.clone_from(&source.replica);
    table.shuffle_splits = Some(request.splits);

    let mut plan = ShufflePlan::default();
    plan.source = table.clone();
    plan.source.only_committed = true;
    plan.source.options = (options.clone().with(GROUP, &topic))
        .with(RESET_POLICY, "none")
        .with("scan.startup.mode", "latest-offset");
    plan.sink = table;
    plan.sink.metadata = vec!["partition".into()];
    plan.sink.options = options
        .with("sink.delivery-guarantee", "exactly-once")
        .with(TRANSACTIONAL_ID_PREFIX, group);
    if let Some(timeout) = request.transaction_timeout {
        let millis = timeout.as_millis().to_string();
        plan.sink.options = plan.sink.options.with("properties.transaction.timeout.ms", millis);
    }
    plan.splits = (0..request.splits).map(|number| format!("{topic}-{number}")).collect();
    plan.needs = needs(request.splits);
    plan.name = topic;
    Ok(plan)
}

fn needs(partitions: usize) -> String {
    let settings = NEEDED_SETTINGS.map(|(key, value)| format!("{key}={value}")).join(", ");
    format!("{partitions} partition{}, {settings}", if partitions == 1 { "" } else { "s" })
}

/// Makes the topic, or sees that the one there will do.
pub fn provide(consumer: &Consumer, topic: &str, partitions: usize) -> Result<()> {
    let admin = Admin { client: consumer.client(), tries: TRIES };
    let explain = |error| consumer.context().explain(format_args!("create topic {topic}"), &error);
    let unfit = |cause: String| {
        Error::configuration(format_args!("topic {topic} has {cause}")).with_help(format_args!(
            "it needs {}; delete it to have it made anew",
            needs(partitions)
        ))
    };
    let found = admin.topics(&[topic]).map_err(explain)?.remove(topic);
    match found.map_or(0, |it| it.partitions as usize) {
        0 => {
            let settings = [&NEEDED_SETTINGS[..], &[SEGMENT_BYTES]].concat();
            match admin.create_topic(topic, partitions, &settings) {
                Ok(()) | Err(KafkaError::AdminOp(Code::TopicAlreadyExists)) => {}
                Err(error) => return Err(explain(error)),
            }
            // The brokers learn of it one by one.
            Err(Error::retryable(format_args!("topic {topic} is still being made")))
        }
        count if count != partitions => Err(unfit(format!("{count} partitions"))),
        _ => {
            let settings = admin.settings(&[topic]).unwrap_or_default().remove(topic);
            let differs = |(key, needed): (&str, &str)| {
                let value = settings.as_ref()?.get(key).filter(|value| *value != needed)?;
                Some(unfit(format!("{key}={value}, which could delete rows before they are read")))
            };
            NEEDED_SETTINGS.into_iter().find_map(differs).map_or(Ok(()), Err)
        }
    }
}

/// Deletes the records that are committed, in the background.
pub struct Trimmer {
    thread: Option<JoinHandle<()>>,
    due: Instant,
}

impl Trimmer {
    pub fn new() -> Self {
        Self { thread: None, due: Instant::now() }
    }

    /// What one call leaves is for the next.
    pub fn trim(&mut self, consumer: &Arc<Consumer>, committed: TopicPartitionList, host: &Host) {
        let is_busy = self.thread.as_ref().is_some_and(|thread| !thread.is_finished());
        if is_busy || Instant::now() < self.due || committed.count() == 0 {
            return;
        }
        self.due = Instant::now() + TRIM_INTERVAL;
        let (consumer, host) = (consumer.clone(), host.clone());
        self.thread = Some(thread::spawn(move || {
            let Err(error) =
                (Admin { client: consumer.client(), tries: 1 }).delete_before(&committed)
            else {
                return;
            };
            match consumer.context().explain("delete the rows that are done", &error) {
                error if error.is_retryable() => host.debug(error),
                error => host.warn(format_args!("{error}; the topic grows until that is allowed")),
            }
        }));
    }
}
