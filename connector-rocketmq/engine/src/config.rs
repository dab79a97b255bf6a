//! The one configuration that every dialect maps its options onto.

use std::time::Duration;

use mqflow_connector_api::{Guarantee, Moment};
use mqflow_rocketmq_remoting::{ClientConfig, Message, TagFilter};

pub struct SourceConfig {
    pub client: ClientConfig,
    pub topic: String,
    pub group: String,
    pub tags: TagFilter,
    pub start: Start,
    /// Only a command can ask for one.
    pub end: Option<Start>,
    /// Whether to go on, rather than fail, when retention has removed messages not yet read.
    pub skips_expired: bool,
    /// The option that sets `skips_expired` when it is `earliest`.
    pub reset_option: &'static str,
    /// The most messages that one pull asks for.
    pub batch_size: u32,
    /// How long the broker may hold a pull that finds nothing.
    pub long_poll: Duration,
    /// The pause between two pulls of one queue.
    pub pull_interval: Duration,
    /// The pause after a pull that found nothing.
    pub idle_pause: Duration,
    pub heartbeat_interval: Duration,
    /// The least time between two updates of the group's offsets. A stop always updates them.
    pub offset_store_interval: Duration,
    /// One per metadata column of the table.
    pub metadata: Vec<MetadataReader>,
    /// What of a message is its payload.
    pub payload: for<'a> fn(&'a Message<'a>) -> &'a [u8],
}

/// Adds one value of a message to a metadata column.
pub type MetadataReader = fn(&Message<'_>, &mut mqflow_connector_api::Column);

/// Where a job with no state starts each queue.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Start {
    Earliest,
    Latest,
    /// The group's offset, else the earliest.
    Group,
    /// The first message stored at or after these milliseconds since 1970.
    Timestamp(i64),
    Offset(u64),
}

impl Start {
    /// The modes' names in Apache's and Aliyun's tables. `None` takes its time from another option.
    pub const MODES: [(&str, Option<Self>); 4] = [
        ("earliest", Some(Self::Earliest)),
        ("latest", Some(Self::Latest)),
        ("timestamp", None),
        ("group_offsets", Some(Self::Group)),
    ];
}

impl From<Moment> for Start {
    fn from(moment: Moment) -> Self {
        match moment {
            Moment::Earliest => Self::Earliest,
            Moment::Latest => Self::Latest,
            Moment::Time(millis) => Self::Timestamp(millis.max(0)),
        }
    }
}

impl SourceConfig {
    /// All messages from the group's offsets on, with the Java client's settings.
    pub fn new(client: ClientConfig, topic: &str, group: &str) -> Self {
        Self {
            client,
            topic: topic.into(),
            group: group.into(),
            tags: TagFilter::default(),
            start: Start::Group,
            end: None,
            skips_expired: false,
            reset_option: "",
            batch_size: 32,
            long_poll: Duration::from_secs(20),
            pull_interval: Duration::ZERO,
            idle_pause: Duration::ZERO,
            heartbeat_interval: Duration::from_secs(30),
            offset_store_interval: Duration::ZERO,
            metadata: Vec::new(),
            payload: |message| &message.body,
        }
    }
}

#[derive(Clone)]
pub struct SinkConfig {
    pub client: ClientConfig,
    pub topic: String,
    pub group: String,
    pub guarantee: Guarantee,
    /// How often a failed send is tried again before the job goes back to its checkpoint.
    pub retries: u32,
    /// The pause before each retry; `None` for one that grows.
    pub retry_pause: Option<Duration>,
    /// Indexes in a batch's metadata. Their texts, joined by spaces, are a message's keys.
    pub key_columns: Vec<usize>,
    /// The index in a batch's metadata of a message's tag. Where it is NULL, `fixed_tag` applies.
    pub tag_column: Option<usize>,
    pub fixed_tag: Option<String>,
    /// The index in a batch's metadata of a map of further properties.
    pub properties_column: Option<usize>,
    /// Indexes in a batch's metadata. Rows that agree in them keep to one queue.
    pub(crate) order_columns: Option<Vec<usize>>,
    /// Whether keys stay on the queues that a checkpoint names, rather than take those of the start.
    pub pins_keys: bool,
    /// The option that clears `pins_keys` when it is `current`.
    pub key_queues_option: &'static str,
    /// A replica's checkpoints cannot hold a sink's state.
    pub(crate) keeps_state: bool,
    /// Further properties of every message.
    pub properties: Vec<(String, String)>,
    /// Whether messages may share a request. A broker puts only single ones in light queues.
    pub batches: bool,
    /// Stands in for an empty body, which RocketMQ refuses: a body, and a property set to `true`.
    pub empty_body: Option<(&'static [u8], &'static str)>,
}

impl SinkConfig {
    /// At least once, with no keys and no tag.
    pub fn new(client: ClientConfig, topic: &str, group: &str) -> Self {
        Self {
            client,
            topic: topic.into(),
            group: group.into(),
            guarantee: Guarantee::AtLeastOnce,
            retries: 10,
            retry_pause: None,
            key_columns: Vec::new(),
            tag_column: None,
            fixed_tag: None,
            properties_column: None,
            order_columns: None,
            pins_keys: true,
            key_queues_option: "",
            keeps_state: true,
            properties: Vec::new(),
            batches: true,
            empty_body: None,
        }
    }

    pub(crate) fn qualified_topic(&self) -> String {
        self.client.qualified(&self.topic)
    }
}
