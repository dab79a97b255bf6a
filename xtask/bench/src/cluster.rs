//! The benchmark's own Kafka: its topics, the tables on them, and its clients.

use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use futures_util::FutureExt;
use rdkafka::admin::{AdminClient, AdminOptions};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::producer::{BaseProducer, Producer};
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};

use crate::digest::Digest;
use crate::engines::Engines;
use crate::workload::{RAW, files, repeated_orders};

const PARTITIONS: i32 = 4;
pub const BROKER_PROPERTIES: &[(&str, &str)] = &[
    ("auto.create.topics.enable", "true"),
    ("num.partitions", "4"),
    ("log.segment.delete.delay.ms", "0"),
];
const TIMEOUT: Duration = Duration::from_secs(60);
const PAUSE: Duration = Duration::from_millis(100);
/// Every producer gets these.
pub const BATCHING: [(&str, &str); 4] =
    [("linger.ms", "5"), ("batch.size", "262144"), ("compression.type", "none"), ("acks", "all")];
pub const EARLIEST: &str = "'scan.startup.mode' = 'earliest-offset'";

pub struct Cluster<'a> {
    pub engines: &'a Engines,
    pub address: &'a str,
}

impl Cluster<'_> {
    pub fn new_topic(&self) -> Result<String> {
        let (topic, producer) = (self.engines.new_name(), self.producer()?);
        for _ in 0..600 {
            let metadata = producer.client().fetch_metadata(Some(&topic), TIMEOUT)?;
            if metadata.topics().iter().any(|it| !it.partitions().is_empty()) {
                return Ok(topic);
            }
            thread::sleep(PAUSE);
        }
        bail!("the broker did not create {topic}")
    }

    pub fn delete(&self, topic: &str) -> Result<()> {
        let admin: AdminClient<_> = self.client().create()?;
        let mut deletion = Box::pin(admin.delete_topics(&[topic], &AdminOptions::new()));
        loop {
            match deletion.as_mut().now_or_never() {
                Some(answer) => return Ok(answer.map(drop)?),
                None => thread::sleep(PAUSE),
            }
        }
    }

    pub fn table(&self, topic: &str, format: &str, more: &str) -> String {
        format!(
            "'connector' = 'kafka', 'properties.bootstrap.servers' = '{}', 'topic' = '{topic}', \
             'format' = '{format}', {more}",
            self.address
        )
    }

    pub fn sink(&self, topic: &str, format: &str) -> String {
        let batching = BATCHING.map(|(key, value)| format!("'properties.{key}' = '{value}'"));
        self.table(topic, format, &batching.join(", "))
    }

    /// Adds so many orders.
    pub fn fill(&self, topic: &str, size: usize) -> Result<()> {
        let orders = files(&repeated_orders(self.engines, size)?, "'raw'");
        self.engines.mqflow(&RAW.script(&orders, &self.sink(topic, "raw"))).map(drop)
    }

    pub fn digest(&self, topic: &str) -> Result<Digest> {
        let (consumer, mut digest, mut ended) = (self.consumer(topic)?, Digest::default(), 0);
        while ended < PARTITIONS {
            match consumer.poll(TIMEOUT).context("the broker sent nothing")? {
                Err(KafkaError::PartitionEOF(_)) => ended += 1,
                message => digest.add(message?.payload().unwrap_or_default()),
            }
        }
        Ok(digest)
    }

    fn client(&self) -> ClientConfig {
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", self.address).set("log_level", "3");
        config
    }

    pub fn producer(&self) -> Result<BaseProducer> {
        let mut config = self.client();
        config.extend(BATCHING.map(|(key, value)| (key.into(), value.into())));
        config.set("enable.idempotence", "true").set("delivery.report.only.error", "true");
        Ok(config.create()?)
    }

    pub fn consumer(&self, topic: &str) -> Result<BaseConsumer> {
        let consumer: BaseConsumer = (self.client().set("group.id", "bench"))
            .set("enable.auto.commit", "false")
            .set("enable.auto.offset.store", "false")
            .set("enable.partition.eof", "true")
            .set("check.crcs", "true")
            .set("fetch.queue.backoff.ms", "5")
            .create()?;
        let mut partitions = TopicPartitionList::new();
        partitions.add_partition_range(topic, 0, PARTITIONS - 1);
        partitions.set_all_offsets(Offset::Beginning)?;
        consumer.assign(&partitions)?;
        Ok(consumer)
    }
}
