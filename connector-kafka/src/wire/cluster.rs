//! Asks any broker where the partitions are.

use std::collections::BTreeMap;
use std::sync::Arc;

use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use kafka_protocol::messages::metadata_response::MetadataResponseTopic;
use kafka_protocol::messages::{MetadataRequest, TopicName};
use kafka_protocol::protocol::StrBytes;
use rdkafka::error::RDKafkaErrorCode as Code;
use uuid::Uuid;

use super::{Cancel, Connection, Fault, Settings, code_of};

/// Before this version of Metadata, a broker may give old leader epochs during a reassignment.
const SOUND_EPOCHS: i16 = 9;

pub struct Cluster {
    settings: Arc<Settings>,
    cancel: Cancel,
    connection: Option<Connection>,
    /// The servers that the table lists, and the brokers that were last heard of.
    addresses: Vec<String>,
    turn: usize,
}

#[derive(Debug, Clone, Default)]
pub struct Metadata {
    /// Each one's `host:port`.
    pub brokers: BTreeMap<i32, String>,
    pub topics: BTreeMap<String, TopicMetadata>,
}

#[derive(Debug, Clone)]
pub struct TopicMetadata {
    pub error: Option<Code>,
    /// Brokers before 2.8 have none.
    pub id: Option<Uuid>,
    /// For each partition, in order.
    pub leaders: Vec<Option<Leader>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Leader {
    pub broker: i32,
    pub epoch: Option<i32>,
}

impl Cluster {
    pub fn new(settings: &Arc<Settings>, cancel: &Cancel) -> Self {
        let (settings, cancel) = (settings.clone(), cancel.clone());
        Self { addresses: settings.servers.clone(), settings, cancel, connection: None, turn: 0 }
    }

    /// Runs `ask` at the broker that answered last, or else at each other until one answers.
    pub fn ask_any<T>(
        &mut self,
        mut ask: impl FnMut(&mut Connection) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        let mut fault = Fault::new(Code::AllBrokersDown, "no broker is known");
        self.connection.take_if(|it| it.is_stale());
        for _ in 0..self.addresses.len() + usize::from(self.connection.is_some()) {
            let connection = self.connection.take().map(Ok).unwrap_or_else(|| {
                let address = &self.addresses[self.turn % self.addresses.len()];
                self.turn += 1;
                Connection::open(&self.settings, address, &self.cancel)
            });
            match connection.and_then(|mut it| Ok((ask(&mut it)?, it))) {
                Ok((answer, connection)) => {
                    self.connection = Some(connection);
                    return Ok(answer);
                }
                Err(cause) if (self.cancel)() => return Err(cause),
                // A refused login says more than another broker that is down.
                Err(_) if matches!(fault.code, Code::Authentication | Code::SSL) => {}
                Err(cause) => fault = cause,
            }
        }
        Err(fault)
    }

    /// Makes the next request go to another broker, as this one's knowledge may be old.
    pub fn move_on(&mut self) {
        self.connection = None;
    }

    pub fn metadata<'a>(
        &mut self,
        topics: impl IntoIterator<Item = &'a str>,
    ) -> Result<Metadata, Fault> {
        let named = |name: &str| {
            let name = TopicName(StrBytes::from_string(name.into()));
            MetadataRequestTopic::default().with_name(Some(name))
        };
        let request = MetadataRequest::default()
            .with_topics(Some(topics.into_iter().map(named).collect()))
            .with_allow_auto_topic_creation(self.settings.creates_topics);
        let answer = self.ask_any(|connection| {
            let version = connection.version::<MetadataRequest>(4..=12)?;
            let mut answer = connection.call(&request, version)?;
            if version < SOUND_EPOCHS {
                let partitions = answer.topics.iter_mut().flat_map(|it| &mut it.partitions);
                partitions.for_each(|it| it.leader_epoch = -1);
            }
            connection.throttle(answer.throttle_time_ms);
            Ok(answer)
        })?;
        let brokers: BTreeMap<_, _> = answer
            .brokers
            .iter()
            .map(|it| (it.node_id.0, join_address(&it.host, it.port)))
            .collect();
        let others = brokers.values().filter(|it| !self.settings.servers.contains(it));
        self.addresses = self.settings.servers.iter().chain(others).cloned().collect();
        let topic = |it: &MetadataResponseTopic| {
            Some((it.name.as_ref()?.to_string(), TopicMetadata::of(it, &brokers)))
        };
        Ok(Metadata { topics: answer.topics.iter().filter_map(topic).collect(), brokers })
    }
}

impl Metadata {
    pub fn leader(&self, topic: &str, partition: i32) -> Option<Leader> {
        *self.topics.get(topic)?.leaders.get(usize::try_from(partition).ok()?)?
    }
}

impl TopicMetadata {
    fn of(topic: &MetadataResponseTopic, brokers: &BTreeMap<i32, String>) -> Self {
        let mut leaders = vec![None; topic.partitions.len()];
        for it in topic.partitions.iter().filter(|it| brokers.contains_key(&it.leader_id.0)) {
            if let Some(leader) = leaders.get_mut(it.partition_index as usize) {
                let epoch = (it.leader_epoch >= 0).then_some(it.leader_epoch);
                *leader = Some(Leader { broker: it.leader_id.0, epoch });
            }
        }
        let id = Some(topic.topic_id).filter(|id| !id.is_nil());
        Self { error: code_of(topic.error_code), id, leaders }
    }
}

pub fn join_address(host: &str, port: i32) -> String {
    match host.contains(':') && !host.starts_with('[') {
        true => format!("[{host}]:{port}"),
        false => format!("{host}:{port}"),
    }
}
