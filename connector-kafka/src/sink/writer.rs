//! Turns a batch into Kafka records.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use mqflow_connector_api::{
    Barrier, Batch, Context, Error, Guarantee, Recovery, Refusal, Result, State, Table, Writer,
};
use rdkafka::util::current_time_millis;

use super::carrier::Outlet;
use super::config::{Partitioner, SinkConfig};
use super::producer::Producer;
use super::record::Record;
use super::rules::{Rules, RulesByTopic};
use super::sizes::SizesByCluster;
use super::transaction::{TransactionSlot, Transactions};

/// How soon the `fixed` and `round-robin` partitioners see a new partition.
const PARTITION_COUNT_LIFETIME: Duration = Duration::from_secs(300);
/// The most that a batch of one record takes beside its key and value.
const LARGEST_FRAME: usize = 100;

pub struct TopicWriter {
    config: SinkConfig,
    context: Context,
    transactions: Option<Arc<Transactions>>,
    producer: Arc<Producer>,
    metadata: MetadataIndexes,
    rules: RulesByTopic,
    /// Those of a table with one topic, which spares each row the search.
    only_rules: Option<Rules>,
    is_fit: bool,
    partition_counts: BTreeMap<String, i32>,
    counted_at: Instant,
    /// Per topic, so that rows which alternate between topics still reach every partition.
    turns: BTreeMap<String, usize>,
}

/// Where each writable metadata column is in a batch.
struct MetadataIndexes {
    topic: Option<usize>,
    partition: Option<usize>,
    timestamp: Option<usize>,
    headers: Option<usize>,
}

impl TopicWriter {
    pub fn open(
        table: &Table,
        context: &Context,
        slot: &TransactionSlot,
        sizes: &SizesByCluster,
    ) -> Result<Self> {
        let config = SinkConfig::parse(table)?;
        config.properties.path.announce(table, context, "written");
        let transactions = (config.transactional_id.as_ref())
            .map(|id| slot.open_or_join(&config, id, context, sizes))
            .transpose()?;
        let producer = match &transactions {
            Some(transactions) => transactions.producer.clone(),
            None => Arc::new(Producer::create(config.properties.load()?, &config, context, sizes)?),
        };
        let rules = producer.rules(&producer.existing_topics(&config.topics)?);
        let only_rules = config.topics.single().map(|topic| rules[topic]);
        if only_rules.is_some_and(|rules| rules.needs_key) && !table.options.is_given("key.format")
        {
            return Err(Error::option(
                "topic",
                "names a compacted topic, which takes no message without a key",
            )
            .with_help("set 'key.fields' and 'key.format'"));
        }
        let [topic, partition, timestamp, headers] = ["topic", "partition", "timestamp", "headers"]
            .map(|name| table.metadata.iter().position(|key| key == name));
        Ok(Self {
            metadata: MetadataIndexes { topic, partition, timestamp, headers },
            context: context.clone(),
            is_fit: false,
            rules,
            only_rules,
            partition_counts: BTreeMap::new(),
            counted_at: Instant::now(),
            turns: BTreeMap::new(),
            config,
            transactions,
            producer,
        })
    }

    /// Returns why, if this row can never be sent.
    fn send(
        &mut self,
        outlet: &mut dyn Outlet,
        batch: &Batch,
        row: usize,
        now: i64,
    ) -> Result<Option<String>> {
        let column = |index: Option<usize>| index.map(|index| &batch.metadata()[index]);
        let integer = |index| column(index).and_then(|column| column.integer(row));
        let topics = &self.config.topics;
        let named = column(self.metadata.topic).and_then(|column| column.text(row));
        if let Some(topic) = named.filter(|topic| !topics.includes(topic)) {
            return Ok(Some(format!(
                "its topic {topic:?} is not one of the table's in 'topic' or 'topic-pattern'"
            )));
        }
        let Some(topic) = named.or(topics.single()) else {
            return Ok(Some("its topic is NULL".into()));
        };
        let rules = match self.only_rules.or_else(|| self.rules.get(topic).copied()) {
            Some(rules) => rules,
            None => {
                outlet.release();
                self.rules.extend(self.producer.rules(&[topic.into()]));
                self.producer.check_batches_fit(&self.rules)?;
                self.rules[topic]
            }
        };
        let mut count = |refresh: bool| match self.partition_counts.get(topic) {
            Some(count) if !refresh => Ok(*count),
            _ => {
                outlet.release();
                self.producer.partition_count(topic).inspect(|count| {
                    self.partition_counts.insert(topic.into(), *count);
                })
            }
        };

        let partition = match (integer(self.metadata.partition), self.config.partitioner) {
            (Some(asked), _) => {
                if asked < 0 || (asked >= count(false)?.into() && asked >= count(true)?.into()) {
                    return Ok(Some(format!("topic {topic} has no partition {asked}")));
                }
                Some(asked as i32)
            }
            (None, Partitioner::ByKey) => None,
            (None, Partitioner::Fixed) => {
                Some((self.context.index % count(false)? as usize) as i32)
            }
            (None, Partitioner::RoundRobin) => {
                let turn = match self.turns.get_mut(topic) {
                    Some(turn) => turn,
                    None => self.turns.entry(topic.into()).or_insert(self.context.index),
                };
                *turn = (*turn + 1) % count(false)? as usize;
                Some(*turn as i32)
            }
        };
        let record = Record {
            topic,
            partition,
            key: batch.keys().get(row),
            value: batch.values().get(row),
            timestamp: integer(self.metadata.timestamp),
            headers: column(self.metadata.headers).map(|column| (column, row)),
        };
        if record.timestamp.is_some_and(|millis| millis <= 0) {
            // librdkafka would write the current time in place of 0.
            return Ok(Some("its timestamp is not after 1970-01-01 00:00:00 UTC".into()));
        }
        let Producer { is_compressed, sizes, .. } = &*self.producer;
        match rules
            .fault(&record, *is_compressed, now)
            .or_else(|| sizes.fault(&record, *is_compressed))
        {
            None => outlet.send(&record),
            fault => Ok(fault),
        }
    }

    /// The topic, if the rows have nothing but a key and a value, and none of them can be refused.
    fn topic_of_plain(&self, batch: &Batch) -> Option<&str> {
        let fits = |limit| batch.bytes() + LARGEST_FRAME <= limit;
        let is_plain = batch.metadata().is_empty()
            && self.config.partitioner == Partitioner::ByKey
            && self.only_rules.is_some_and(|it| !it.needs_key && it.largest_batch.is_none_or(fits))
            && self.producer.sizes.refuses_none();
        self.config.topics.single().filter(|_| is_plain)
    }

    /// A transaction's producer was made for its first table, which may take larger batches.
    fn check_batches_fit(&mut self) -> Result<()> {
        if !self.is_fit {
            self.producer.check_batches_fit(&self.rules)?;
            self.is_fit = true;
        }
        Ok(())
    }
}

impl Writer for TopicWriter {
    fn last_committed(&mut self) -> Result<Option<u64>> {
        self.transactions.as_ref().map_or(Ok(None), |transactions| transactions.last_committed())
    }

    fn recover(&mut self, recovery: &Recovery) -> Result<()> {
        self.commit(recovery.checkpoint)
    }

    fn write(&mut self, batch: &Batch) -> Result<()> {
        if self.counted_at.elapsed() > PARTITION_COUNT_LIFETIME {
            self.partition_counts.clear();
            self.counted_at = Instant::now();
        }
        self.check_batches_fit()?;
        let now = current_time_millis();
        let producer = self.producer.clone();
        let mut outlet = producer.outlet();
        let first = match self.topic_of_plain(batch) {
            Some(topic) => outlet.send_plain(topic, batch),
            None => 0,
        };
        for row in first..batch.len() {
            let fault = self.send(&mut *outlet, batch, row, now).map_err(|error| {
                outlet.release();
                // An earlier message's failure is not this row's fault.
                match self.producer.serve_events(Duration::ZERO) {
                    Ok(()) => error.at(format_args!("the row from {}", batch.position(row))),
                    Err(earlier) => earlier,
                }
            })?;
            if let Some(cause) = fault {
                outlet.release();
                self.context.refuse(Refusal::of(batch, row, cause))?;
            }
        }
        drop(outlet);
        self.producer.serve_events(Duration::ZERO)
    }

    fn prepare(&mut self, _barrier: &Barrier) -> Result<State> {
        match self.config.guarantee {
            Guarantee::None => self.producer.serve_events(Duration::ZERO)?,
            _ => self.producer.flush()?,
        }
        Ok(State::default())
    }

    fn commit(&mut self, checkpoint: u64) -> Result<()> {
        self.transactions.as_ref().map_or(Ok(()), |transactions| transactions.commit(checkpoint))
    }

    fn close(&mut self) -> Result<()> {
        self.producer.flush()
    }
}
