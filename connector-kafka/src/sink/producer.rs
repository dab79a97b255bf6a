//! A producer that blocks when it is full, and remembers a message that failed. librdkafka answers
//! its questions about topics, whichever carrier takes its records.

use std::sync::Arc;
use std::time::Duration;

use mqflow_connector_api::{Context, Error, Result};
use rdkafka::ClientConfig;
use rdkafka::producer::{BaseProducer, Producer as _};

use super::carrier::{Carrier, Outlet};
use super::config::SinkConfig;
use super::direct::Direct;
use super::library::Library;
use super::rules::{Rules, RulesByTopic};
use super::sizes::{Sizes, SizesByCluster};
use crate::client::{self, Callbacks, set_default};
use crate::metadata_request::MetadataRequest;
use crate::native::admin::Admin;
use crate::native::tokens::Enrolled;
use crate::topics::Topics;

pub const SHORT_WAIT: Duration = Duration::from_millis(1);
/// librdkafka's bookkeeping for a queued message, which its limit in bytes leaves out.
const BYTES_PER_QUEUED_MESSAGE: usize = 512;
/// How long a topic that the broker creates on demand may take to appear.
const TOPIC_CREATION_TRIES: u32 = 50;
const TOPIC_CREATION_PAUSE: Duration = Duration::from_millis(100);
/// librdkafka's default.
const BATCH_BYTES: usize = 1_000_000;

pub type Client = Enrolled<BaseProducer<Callbacks>>;

pub struct Producer {
    pub carrier: Box<dyn Carrier>,
    inner: Arc<Client>,
    pub is_compressed: bool,
    pub sizes: Sizes,
    learnt: SizesByCluster,
    batch_bytes: usize,
}

impl Producer {
    /// One whose batches fit the sink's topics.
    pub fn create(
        config: ClientConfig,
        sink: &SinkConfig,
        context: &Context,
        learnt: &SizesByCluster,
    ) -> Result<Self> {
        let new = || Self::new(config.clone(), sink.properties.path.is_batches(), context, learnt);
        let first = new()?;
        let rules = first.rules(&first.existing_topics(&sink.topics)?);
        first.check_batches_fit(&rules).map(|()| first).or_else(|_| new())
    }

    fn new(
        mut config: ClientConfig,
        is_direct: bool,
        context: &Context,
        learnt: &SizesByCluster,
    ) -> Result<Self> {
        let sizes = learnt.of(config.get("bootstrap.servers").unwrap_or_default());
        let asked = config.get("batch.size").and_then(|bytes| bytes.parse().ok());
        let batch_bytes = asked.unwrap_or(BATCH_BYTES).min(sizes.batch.bytes()).max(1);
        config.set("batch.size", batch_bytes.to_string());
        let codecs = ["compression.type", "compression.codec"].map(|key| config.get(key));
        let is_compressed = codecs.into_iter().flatten().any(|codec| codec != "none");
        let largest_message = config.get("message.max.bytes").and_then(|bytes| bytes.parse().ok());
        let bytes = (context.buffer_bytes / 2).max(2 * largest_message.unwrap_or(1_usize << 20));
        set_default(&mut config, "queue.buffering.max.kbytes", (bytes / 1024).min(1 << 30));
        set_default(
            &mut config,
            "queue.buffering.max.messages",
            (bytes / BYTES_PER_QUEUED_MESSAGE).min(1 << 30),
        );
        // Java's hash, so that a key keeps its partition.
        set_default(&mut config, "partitioner", "murmur2_random");
        config.set("delivery.report.only.error", "true");
        let mut for_client = config.clone();
        if is_direct {
            for_client.remove("transactional.id").set("enable.idempotence", "false");
        }
        let inner: Arc<Client> = Arc::new(client::create(&mut for_client, &context.host)?);
        Ok(Self {
            carrier: match is_direct {
                true => Box::new(Direct::new(&config, inner.context().clone())?),
                false => Box::new(Library(inner.clone())),
            },
            inner,
            is_compressed,
            sizes,
            learnt: learnt.clone(),
            batch_bytes,
        })
    }

    /// Not every user may read a topic's settings, and not every broker tells them.
    pub fn rules(&self, topics: &[String]) -> RulesByTopic {
        let names = Vec::from_iter(topics.iter().map(String::as_str));
        let admin =
            Admin { client: self.inner.client(), tries: if names.is_empty() { 0 } else { 3 } };
        let settings = admin.settings(&names).unwrap_or_default();
        let rules = |topic| settings.get(topic).map(Rules::new).unwrap_or_default();
        topics.iter().map(|topic| (topic.clone(), rules(topic))).collect()
    }

    /// If they do not, the next producer's will.
    pub fn check_batches_fit(&self, rules: &RulesByTopic) -> Result<()> {
        let limits = rules.iter().filter_map(|(topic, rules)| Some((rules.largest_batch?, topic)));
        match limits.min().filter(|(limit, _)| (*limit).max(1) < self.batch_bytes) {
            None => Ok(()),
            Some((limit, topic)) => {
                self.sizes.batch.shrink_below(limit);
                Err(Error::retryable(format_args!(
                    "topic {topic} needs batches of at most {limit} bytes"
                )))
            }
        }
    }

    pub fn callbacks(&self) -> &Callbacks {
        self.inner.context()
    }

    fn ask<T>(&self, question: impl FnOnce(&MetadataRequest<'_>) -> T) -> T {
        let serve_events = || self.inner.poll(SHORT_WAIT);
        question(&MetadataRequest { client: self.inner.client(), serve_events: &serve_events })
    }

    /// The table's topics. Those that are listed must exist, or be created by the broker.
    pub fn existing_topics(&self, topics: &Topics) -> Result<Vec<String>> {
        match topics {
            Topics::List(names) => {
                names.iter().try_for_each(|name| self.partition_count(name).map(drop))?;
                Ok(names.clone())
            }
            Topics::Pattern(_) => {
                Ok(self.ask(|request| request.partition_counts(topics))?.into_keys().collect())
            }
        }
    }

    pub fn partition_count(&self, topic: &str) -> Result<i32> {
        for _ in 0..TOPIC_CREATION_TRIES {
            match self.ask(|request| request.partition_count(topic))? {
                0 => self.callbacks().host.sleep(TOPIC_CREATION_PAUSE)?,
                count => return Ok(count),
            }
        }
        let servers = &self.callbacks().servers;
        Err(Error::retryable(format_args!("topic {topic} does not exist at {servers}"))
            .with_help("create it, or correct 'topic'"))
    }

    pub fn outlet(&self) -> Box<dyn Outlet + '_> {
        self.carrier.outlet(self)
    }

    /// Fails if any message so far has failed.
    pub fn serve_events(&self, wait: Duration) -> Result<()> {
        self.inner.poll(wait);
        self.callbacks().host.check_cancelled()?;
        self.learn_sizes();
        let deliveries = self.callbacks().check_deliveries();
        self.carrier.check_alive("write")?;
        deliveries
    }

    fn learn_sizes(&self) {
        let callbacks = self.callbacks();
        if let Some(oversize) = callbacks.oversize.lock().take() {
            callbacks.fail_deliveries(self.learnt.learn(
                &callbacks.servers,
                oversize,
                self.batch_bytes,
            ));
        }
    }

    /// Returns once the broker has confirmed every message.
    pub fn flush(&self) -> Result<()> {
        while !self.carrier.try_flush() {
            self.serve_events(Duration::ZERO)?;
        }
        self.serve_events(Duration::ZERO)
    }
}
