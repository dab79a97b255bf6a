//! ChunJun's `rocketmq-x`, a source of JSON messages.

use mqflow_connector_api::{
    Descriptor, Error, Guarantee, OptionSpec, Options, Payload, ReplayPlan, ReplayRequest, Result,
    SourcePlan, Table,
};
use mqflow_rocketmq_engine::options::{
    ClientKeys, MAX_INT, millis, name, no_effect, reset_spec, set_reset,
};
use mqflow_rocketmq_engine::time_zone::TimeZone;
use mqflow_rocketmq_engine::{Dialect, SourceConfig, Start, metadata, source_plan};
use mqflow_rocketmq_remoting::TagFilter;

pub const DIALECT: Dialect = Dialect {
    describe,
    source,
    sink: |_| Err(Error::configuration("a rocketmq-x table cannot be written")),
    replay,
};

const CLIENT: ClientKeys = ClientKeys {
    endpoints: "nameserver.address",
    id: "access.key",
    secret: "secret.key",
    tls_prefix: "",
};
const TOPIC: &str = "topic";
const GROUP: &str = "consumer.group";
const TAGS: &str = "tag";
const CHANNEL: &str = "access.channel";
const BATCH_SIZE: &str = "consumer.batch-size";
const RESET: &str = "consumer.offset-reset";
const ENCODING: &str = "encoding";
const HEARTBEAT: &str = "heartbeat.broker.interval";
const STORE_INTERVAL: &str = "persist.consumer-offset-interval";
const MODE: &str = "consumer.start-offset-mode";
const OFFSET: &str = "start.message-offset";
const TIMESTAMP: &str = "start.message-timestamp";
const TIME_MILLIS: &str = "start.time.ms";
const TIME: &str = "start.time";
const ZONE: &str = "time.zone";

/// Finds the start, and names the options that it came from.
type StartParser = fn(&Options) -> Result<(Start, &'static [&'static str])>;

const MODES: [(&str, StartParser); 4] = [
    ("earliest", |_| Ok((Start::Earliest, &[]))),
    ("latest", |_| Ok((Start::Latest, &[]))),
    ("timestamp", start_by_time),
    ("offset", start_by_offset),
];

fn describe() -> Descriptor {
    let mut descriptor = Descriptor::new("rocketmq-x", "RocketMQ topics, with ChunJun's options");
    descriptor.keys_ignore_case = true;
    descriptor.source = Some(Guarantee::ExactlyOnce);
    let position = |key, doc| OptionSpec::integer(key, -1..=i64::MAX, doc);
    descriptor.metadata = metadata::specs();
    descriptor.metadata.iter_mut().for_each(|spec| spec.writable = false);
    descriptor.options = CLIENT.specs();
    descriptor.options.extend([
        OptionSpec::text(TOPIC, "The topic.").required(),
        OptionSpec::text(GROUP, "The group that gets the offsets after checkpoints.").required(),
        OptionSpec::text(TAGS, "The tags to read, separated by `|`.").default("*"),
        OptionSpec::choice(CHANNEL, &["LOCAL", "CLOUD"], "Gets a warning: nothing here is traced."),
        OptionSpec::integer(BATCH_SIZE, 1..=MAX_INT, "The most messages that one pull asks for.")
            .default("32"),
        OptionSpec::choice(
            MODE,
            &MODES.map(|(name, _)| name),
            "Where a job with no saved state starts.",
        )
        .default("latest"),
        position(OFFSET, "For `offset`: the first offset to read in every queue."),
        position(TIMESTAMP, "For `timestamp`: milliseconds since 1970."),
        position(TIME_MILLIS, "The same, where `start.message-timestamp` is absent or -1."),
        OptionSpec::text(TIME, "The same as `yyyy-MM-dd HH:mm:ss`, where both are absent or -1."),
        OptionSpec::text(ZONE, "The time zone of `start.time`.").default("GMT+8"),
        reset_spec(RESET),
        OptionSpec::text(ENCODING, "The character set of a message's body.").default("UTF-8"),
        OptionSpec::integer(HEARTBEAT, 1..=MAX_INT, "Milliseconds between heartbeats.")
            .default("30000"),
        OptionSpec::integer(
            STORE_INTERVAL,
            0..=MAX_INT,
            "The least milliseconds between two updates of the group's offsets.",
        )
        .default("5000"),
    ]);
    descriptor
}

fn source(table: &Table) -> Result<(SourceConfig, SourcePlan)> {
    let options = &table.options;
    let (start, start_keys) = options.choice(MODE, &MODES)?(options)?;
    let mut config =
        SourceConfig::new(CLIENT.parse(options)?, name(options, TOPIC)?, name(options, GROUP)?);
    config.start = start;
    config.metadata = metadata::readers(table, |_| None)?;
    config.tags = TagFilter::parse(&options.list(TAGS, '|').join("||"));
    config.batch_size = options.number(BATCH_SIZE)?;
    config.heartbeat_interval = millis(options, HEARTBEAT)?;
    config.offset_store_interval = millis(options, STORE_INTERVAL)?;
    set_reset(&mut config, options, RESET)?;

    let encoding = Options::new([(ENCODING, options.text(ENCODING)?)]);
    let mut plan = source_plan(&config, Payload::new(table, "chunjun-json", encoding));
    let mut unused = vec![OFFSET, TIMESTAMP, TIME_MILLIS, TIME, ZONE];
    unused.retain(|key| !start_keys.contains(key));
    let why = format!("here: '{}' decides the start", start_keys.first().unwrap_or(&MODE));
    plan.warnings.extend(no_effect(options, &unused, &why));
    plan.warnings.extend(no_effect(options, &[CHANNEL], "here: it only routes message traces"));
    Ok((config, plan))
}

fn start_by_offset(options: &Options) -> Result<(Start, &'static [&'static str])> {
    let offset = position(options, OFFSET)?.ok_or_else(|| {
        options.invalid(MODE, format_args!("is 'offset', which needs '{OFFSET}' of 0 or more"))
    })?;
    Ok((Start::Offset(offset.cast_unsigned()), &[OFFSET]))
}

fn start_by_time(options: &Options) -> Result<(Start, &'static [&'static str])> {
    if let Some(millis) = position(options, TIMESTAMP)? {
        return Ok((Start::Timestamp(millis), &[TIMESTAMP]));
    }
    if let Some(millis) = position(options, TIME_MILLIS)? {
        return Ok((Start::Timestamp(millis), &[TIME_MILLIS]));
    }
    // With no time the start is now. The queues' ends say when that is without trusting our clock.
    if options.get(TIME).is_none() {
        return Ok((Start::Latest, &[]));
    }
    let millis = TimeZone::from_option(options, ZONE)?.millis_of_option(options, TIME)?;
    Ok((Start::Timestamp(millis), &[TIME, ZONE]))
}

/// An offset or a time, for which -1 means none.
fn position(options: &Options, key: &str) -> Result<Option<i64>> {
    Ok(options.optional(key, Options::number)?.filter(|value| *value >= 0))
}

/// It cannot be written, so the messages go back through Apache's dialect.
fn replay(table: &Table, request: &ReplayRequest) -> Result<Option<ReplayPlan>> {
    let renamed = |key| match key {
        _ if key == CLIENT.endpoints => Some("nameServerAddress"),
        _ if key == CLIENT.id => Some("accessKey"),
        _ if key == CLIENT.secret => Some("secretKey"),
        _ => (key == TOPIC || str::starts_with(key, "tls.")).then_some(key),
    };
    let mut plan = ReplayPlan::default().without(&["*"]);
    let kept = table.options.given().filter_map(|(key, value)| Some((renamed(key)?, value)));
    plan.options.extend(kept.map(|(key, value)| (key.into(), value.into())));
    Ok(Some(plan.with("connector", "rocketmq").with("producerGroup", &request.name)))
}
