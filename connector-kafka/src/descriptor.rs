//! The connector's options and metadata.

use mqflow_connector_api::{Descriptor, Guarantee, MetadataSpec, MetadataType, OptionSpec};

pub const SERVERS: &str = "properties.bootstrap.servers";
pub const CLIENT: &str = "mqflow.client";
pub const GROUP: &str = "properties.group.id";
pub const RESET_POLICY: &str = "properties.auto.offset.reset";
pub const TRANSACTIONAL_ID_PREFIX: &str = "sink.transactional-id-prefix";

const GUARANTEES: [&str; 3] = ["none", "at-least-once", "exactly-once"];

pub fn describe() -> Descriptor {
    let mut descriptor = Descriptor::new("kafka", "Apache Kafka topics");
    descriptor.source = Some(Guarantee::ExactlyOnce);
    descriptor.sink = Some(Guarantee::ExactlyOnce);
    descriptor.options = common_options();
    descriptor.options.extend(source_options().into_iter().map(OptionSpec::source));
    descriptor.options.extend(sink_options().into_iter().map(OptionSpec::sink));
    descriptor.metadata = metadata();
    descriptor
}

fn common_options() -> Vec<OptionSpec> {
    let secret = |key| OptionSpec::text(key, "A client property that is a secret.").secret();
    vec![
        OptionSpec::text(
            "topic",
            "Topics, separated by `;`. A sink with several takes each row's from the `topic` metadata.",
        ),
        OptionSpec::text(
            "topic-pattern",
            "In place of `topic`: a regular expression that a topic's whole name must match.",
        ),
        OptionSpec::text(
            SERVERS,
            "Brokers as `host:port`, separated by commas, or `embedded` for a broker inside this process.",
        )
        .required(),
        OptionSpec::text("properties.*", "Any property of Kafka's Java client, or of librdkafka."),
        OptionSpec::choice(
            CLIENT,
            &["auto", "batches", "librdkafka"],
            "What moves the messages. `auto`, the default, takes the faster `batches` unless the \
             table asks for something that only `librdkafka` has.",
        ),
        secret("properties.*jaas*"),
        secret("properties.sasl.oauthbearer.config"),
        secret("properties.*passphrase*"),
        secret("properties.*user.info"),
        secret("properties.*password*"),
        secret("properties.*secret*"),
        secret("properties.ssl.keystore.key"),
        secret("properties.*key.pem"),
        OptionSpec::text("format", "The format of a message's value."),
        OptionSpec::text("value.format", "Another name for `format`."),
        OptionSpec::text("key.format", "The format of a message's key."),
        OptionSpec::text("key.fields", "The columns that make up the key, separated by `;`."),
        OptionSpec::text(
            "key.fields-prefix",
            "Starts the names of the key's columns in the table, but not in the message.",
        ),
        OptionSpec::choice(
            "value.fields-include",
            &["ALL", "EXCEPT_KEY"],
            "Whether the value holds the key's columns too.",
        )
        .default("ALL"),
    ]
}

fn source_options() -> Vec<OptionSpec> {
    let offsets = "For `specific-offsets`, as `partition:0,offset:42;partition:1,offset:300`.";
    let millis = "For `timestamp`: milliseconds since 1970.";
    vec![
        OptionSpec::text(GROUP, "The group that gets the offsets after each checkpoint."),
        OptionSpec::choice(
            RESET_POLICY,
            &["none", "earliest", "latest"],
            "Where to go on when the group has no offset, or the broker no longer has the next \
             message. With `none` the job fails.",
        )
        .default("none"),
        OptionSpec::choice(
            "scan.startup.mode",
            &["earliest-offset", "latest-offset", "group-offsets", "timestamp", "specific-offsets"],
            "Where a job with no saved state starts.",
        )
        .default("group-offsets"),
        OptionSpec::text("scan.startup.specific-offsets", offsets),
        OptionSpec::integer("scan.startup.timestamp-millis", 0..=i64::MAX, millis),
        OptionSpec::choice(
            "scan.bounded.mode",
            &["unbounded", "latest-offset", "group-offsets", "timestamp", "specific-offsets"],
            "Where the input ends. The message at that offset is not read.",
        )
        .default("unbounded"),
        OptionSpec::text("scan.bounded.specific-offsets", offsets),
        OptionSpec::integer("scan.bounded.timestamp-millis", 0..=i64::MAX, millis),
        OptionSpec::duration(
            "scan.topic-partition-discovery.interval",
            "How often to look for new partitions and topics. With 0, only when the job starts.",
        )
        .default("30s"),
        OptionSpec::text("scan.watermark.*", "As on every source. An unknown one gets a warning."),
    ]
}

fn sink_options() -> Vec<OptionSpec> {
    vec![
        OptionSpec::text(
            "sink.partitioner",
            "`default` hashes the key as Java does, `fixed` gives each writer one partition, and \
             `round-robin` takes them in turn.",
        )
        .default("default"),
        OptionSpec::choice(
            "sink.delivery-guarantee",
            &GUARANTEES,
            "`exactly-once` writes in transactions. With `none`, checkpoints do not wait for the broker.",
        )
        .default("at-least-once"),
        OptionSpec::choice("sink.semantic", &[&GUARANTEES[..], &["at_least_once", "exactly_once"]].concat(), "The old name of `sink.delivery-guarantee`."),
        OptionSpec::text(
            TRANSACTIONAL_ID_PREFIX,
            "Required for `exactly-once`. No other job on the cluster may use the same.",
        ),
        OptionSpec::choice(
            "sink.transaction-naming-strategy",
            &["INCREMENTING", "POOLING"],
            "Gets a warning: a job has one transactional id.",
        ),
    ]
}

fn metadata() -> Vec<MetadataSpec> {
    vec![
        MetadataSpec::new("topic", MetadataType::String, "The topic.").writable(),
        MetadataSpec::new(
            "partition",
            MetadataType::Int,
            "The partition. Written as NULL, `sink.partitioner` chooses.",
        )
        .writable(),
        MetadataSpec::new("offset", MetadataType::BigInt, "The offset in the partition."),
        MetadataSpec::new("headers", MetadataType::BytesMap, "The headers.").writable(),
        MetadataSpec::new("timestamp", MetadataType::Instant, "The message's time.").writable(),
        MetadataSpec::new(
            "timestamp-type",
            MetadataType::String,
            "`CreateTime`, `LogAppendTime` or `NoTimestampType`.",
        ),
    ]
}
