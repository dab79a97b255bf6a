//! A source's options, and the consumer that they describe.

use std::time::Duration;

use mqflow_connector_api::{Context, Host, Moment, Result, Table};
use rdkafka::ClientConfig;

use super::boundary::Boundary;
use super::feed::Feed;
use crate::client::{self, Consumer, set_default};
use crate::descriptor::{GROUP, RESET_POLICY};
use crate::properties::{Properties, Role};
use crate::topics::Topics;

/// librdkafka wants a group even to read assigned partitions. Nothing is committed to this one.
const NO_GROUP: &str = "mqflow-no-group";
/// librdkafka's bookkeeping for a fetched message, which its limit in bytes leaves out.
const BYTES_PER_QUEUED_MESSAGE: usize = 512;
const SMALLEST_QUEUE_BYTES: usize = 1 << 20;
/// librdkafka unpacks a whole fetch at once, and compression or tiny messages make it this much larger.
const FETCH_GROWTH: usize = 32;
/// The size of a probe's fetch.
const PROBE_BYTES: usize = 2048;
/// A third of Java's, as the partitions of a lost replica go unread for this long.
const SESSION_MILLIS: u64 = 15_000;
const DISCOVERY_INTERVAL: &str = "scan.topic-partition-discovery.interval";

pub struct SourceConfig {
    pub topics: Topics,
    pub properties: Properties,
    pub group: Option<String>,
    pub start: Boundary,
    pub end: Option<Boundary>,
    /// Where to go on when there is no valid offset.
    pub reset: Option<Boundary>,
    /// Where a group with no offset starts.
    pub new_group_start: Option<Boundary>,
    pub discovery_interval: Option<Duration>,
    pub is_replica: bool,
    pub from_group: bool,
    /// Only for a repartition topic.
    pub shuffle_partitions: Option<usize>,
    pub only_committed: bool,
    pub warnings: Vec<String>,
}

impl SourceConfig {
    pub fn parse(table: &Table) -> Result<Self> {
        let (options, is_replica) = (&table.options, table.replica.is_some());
        let topics = Topics::parse(options)?;
        let group = options.get(GROUP).filter(|group| !group.is_empty()).map(String::from);
        if group.is_none() && (is_replica || table.from_group) {
            let flag = if is_replica { "--replica" } else { "--from-group" };
            let cause = format!("is required for {flag}: the group keeps the progress");
            return Err(options.invalid(GROUP, cause));
        }
        let mut warnings = Vec::new();
        let mut boundary = |prefix: &str, asked: Option<Moment>| {
            if let Some(moment) = asked {
                return Ok(Some(moment.into()));
            }
            let boundary = Boundary::parse(options, prefix, &mut warnings)?;
            let mode = format!("{prefix}.mode");
            match boundary {
                Some(Boundary::Group) if group.is_none() => Err(options
                    .invalid(GROUP, format_args!("is required when '{mode}' is 'group-offsets'"))
                    .with_help("name a group, or choose another mode such as 'earliest-offset'")),
                Some(Boundary::Specific(_)) if topics.single().is_none() => {
                    Err(options.invalid(&mode, "can be 'specific-offsets' for one topic only"))
                }
                other => Ok(other),
            }
        };
        let start = boundary("scan.startup", table.period.map(|period| period.start))?;
        let end = boundary("scan.bounded", table.period.and_then(|period| period.end))?;
        let policies = [
            ("none", None),
            ("earliest", Some(Boundary::Earliest)),
            ("latest", Some(Boundary::Latest)),
        ];
        let reset =
            options.optional(RESET_POLICY, |options, key| options.choice(key, &policies))?;
        let interval = options.duration(DISCOVERY_INTERVAL)?;
        if is_replica && interval.is_zero() {
            let cause = "cannot be 0 for replicas: the group assigns every partition that exists";
            return Err(options.invalid(DISCOVERY_INTERVAL, cause));
        }
        let role = if is_replica { Role::Member } else { Role::Consumer };
        Ok(Self {
            properties: Properties::translate(options, role)?,
            start: start.filter(|_| !table.from_group).unwrap_or(Boundary::Group),
            discovery_interval: (end.is_none() && !interval.is_zero()).then_some(interval),
            from_group: table.from_group,
            shuffle_partitions: table.shuffle_splits,
            only_committed: table.only_committed,
            is_replica,
            // A dialect with no default has that of Kafka's client, but never skips a backlog.
            new_group_start: reset.clone().unwrap_or(Some(Boundary::Latest)),
            reset: reset.flatten(),
            topics,
            group,
            end,
            warnings,
        })
    }

    pub fn consumer(&self, context: &Context) -> Result<Consumer> {
        client::create(&mut self.client_config(context, 0)?, &context.host)
    }

    /// A silent consumer of small fetches, which goes back by itself to where a log was cut.
    pub fn probing_consumer(&self, context: &Context) -> Result<Consumer> {
        let mut config = self.client_config(context, 0)?;
        config
            .set("auto.offset.reset", "earliest")
            .set("enable.partition.eof", "true")
            .set("fetch.max.bytes", PROBE_BYTES.to_string())
            .set("fetch.wait.max.ms", "10")
            .set("fetch.error.backoff.ms", "10")
            .set("queued.min.messages", "1");
        client::create(&mut config, &Host::default())
    }

    /// For a replica, a consumer that is ready to join the group. `sample` is the size to which a
    /// probe's fetch has unpacked.
    pub fn reading_consumer(&self, context: &Context, sample: usize) -> Result<Consumer> {
        let mut config = self.client_config(context, sample)?;
        if let Some(interval) = self.discovery_interval.filter(|_| self.is_replica) {
            let millis = interval.as_millis().clamp(100, 3_600_000);
            set_default(&mut config, "topic.metadata.refresh.interval.ms", millis);
            set_default(&mut config, "session.timeout.ms", SESSION_MILLIS);
            set_default(&mut config, "heartbeat.interval.ms", 1000);
            config.set("partition.assignment.strategy", "cooperative-sticky");
        }
        client::create(&mut config, &context.host)
    }

    pub fn feed(&self, context: &Context) -> Result<Feed> {
        Feed::start(&self.load()?, context)
    }

    /// A consumer for asking the group's offsets. If it `waits`, the broker tells them only once no
    /// open transaction can change them.
    pub fn group_consumer(&self, context: &Context, waits: bool) -> Result<Consumer> {
        let mut config = self.client_config(context, 0)?;
        let isolation = if waits { "read_committed" } else { "read_uncommitted" };
        client::create(config.set("isolation.level", isolation), &context.host)
    }

    pub fn session_timeout(&self) -> Result<Duration> {
        let given =
            self.properties.load()?.get("session.timeout.ms").and_then(|it| it.parse().ok());
        Ok(Duration::from_millis(given.unwrap_or(SESSION_MILLIS)))
    }

    fn load(&self) -> Result<ClientConfig> {
        let mut config = self.properties.load()?;
        if self.only_committed {
            config.set("isolation.level", "read_committed");
        }
        Ok(config)
    }

    fn client_config(&self, context: &Context, sample: usize) -> Result<ClientConfig> {
        let mut config = self.load()?;
        config
            .set("group.id", self.group.as_deref().unwrap_or(NO_GROUP))
            .set("enable.auto.commit", "false")
            .set("enable.auto.offset.store", "false")
            .set("auto.offset.reset", "error");
        // The queue may overshoot by one fetch, and holds on to each fetch's whole buffer.
        let share = (context.buffer_bytes / 4).max(SMALLEST_QUEUE_BYTES);
        set_default(&mut config, "queued.max.messages.kbytes", (share / 1024).min(1 << 20));
        set_default(
            &mut config,
            "queued.min.messages",
            (share / BYTES_PER_QUEUED_MESSAGE).min(1 << 20),
        );
        // A sample holds a whole batch, so it overstates the growth of most topics.
        let sampled = Some(sample / PROBE_BYTES).filter(|growth| *growth > 2 * FETCH_GROWTH);
        let fetch_bytes = share / sampled.unwrap_or(FETCH_GROWTH);
        // A batch that is larger than this still arrives, alone.
        set_default(&mut config, "fetch.max.bytes", fetch_bytes.clamp(1000, 16 << 20));
        // It limits nothing that a consumer reads, but librdkafka refuses one above the fetch size.
        config.set("message.max.bytes", "1000");
        // The default of a second would leave the queue empty for most of the time.
        set_default(&mut config, "fetch.queue.backoff.ms", 5);
        Ok(config)
    }
}
