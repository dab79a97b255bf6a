//! The options of a table that is read.

use std::time::Duration;

use mqflow_connector_api::{OptionSpec, Options, Result, Side, SourcePlan, Table};
use mqflow_rocketmq_engine::options::{
    MAX_INT, filled, millis, name, no_effect, reset_spec, set_reset,
};
use mqflow_rocketmq_engine::{SourceConfig, Start, metadata, source_plan};
use mqflow_rocketmq_remoting::TagFilter;

use super::keys::Key;
use super::{TIME_ZONE, client, payload, time_zone};

pub const TOPIC: Key = Key(super::TOPIC, "rocketmq.source.topic");
pub const GROUP: Key = Key("consumerGroup", "rocketmq.source.group");
pub const TAGS: Key = Key(super::TAG, "rocketmq.source.filter.tag");
const SQL: Key = Key("sql", "rocketmq.source.filter.sql");
const MODE: Key = Key("scanStartupMode", "rocketmq.source.startup.scan.mode");
const OFFSET: Key = Key("startMessageOffset", "rocketmq.source.startup.offset.specific");
const TIME_MILLIS: Key = Key("startTimeMs", "rocketmq.source.startup.offset.timestamp");
const TIME: Key = Key("startTime", "rocketmq.source.startup.offset.date");
const END: Key = Key("endTime", "rocketmq.source.stop.offset.timestamp");
const DISCOVERY: Key =
    Key("partitionDiscoveryIntervalMs", "rocketmq.client.partition.discovery.interval.ms");
pub const NEW_API: Key = Key("useNewApi", "rocketmq.source.api.new.enable");
const LONG_POLL: Key = Key("consumer.timeout", "rocketmq.source.pull.suspend.timeout");
const MODE_TIME: &str = "offsetFromTimestamp";
const TIMEOUT: &str = "rocketmq.source.pull.rpc.timeout";
const RESET: &str = "offsetReset";

pub const RENAMED: [Key; 12] =
    [TOPIC, GROUP, TAGS, SQL, MODE, OFFSET, TIME_MILLIS, TIME, END, DISCOVERY, NEW_API, LONG_POLL];
pub const MARKERS: [&str; 6] = [SQL.1, OFFSET.1, TIME.1, END.1, NEW_API.1, TIMEOUT];

pub fn specs() -> Vec<OptionSpec> {
    let position = |key, doc| OptionSpec::integer(key, -1..=i64::MAX, doc);
    vec![
        OptionSpec::text(GROUP.0, "The group that gets the offsets after checkpoints.").required(),
        OptionSpec::choice(MODE.0, &Start::MODES.map(|it| it.0), "Where a job with no saved state starts.")
            .default("latest"),
        position(MODE_TIME, "For `timestamp`: milliseconds since 1970. By default now."),
        position(OFFSET.0, "In place of a mode: the first offset to read in every queue."),
        position(TIME_MILLIS.0, "In place of a mode: a time in milliseconds since 1970."),
        OptionSpec::text(TIME.0, "The same as `yyyy-MM-dd HH:mm:ss`, which needs `timeZone`."),
        OptionSpec::integer(
            DISCOVERY.0,
            -1..=MAX_INT,
            "Milliseconds between two looks for new queues. With 0 or -1, only when the job starts.",
        )
        .default("30000"),
        OptionSpec::integer(LONG_POLL.0, 0..=MAX_INT, "Milliseconds that a pull waits for messages.")
            .default("3000"),
        OptionSpec::integer(TIMEOUT, 1..=MAX_INT, "Milliseconds that a request waits for its reply.")
            .default("20000"),
        reset_spec(RESET),
        OptionSpec::text(SQL.0, "Refused: filter with `WHERE` on the metadata `properties`."),
        OptionSpec::text(END.0, "Refused: the source has no end."),
        OptionSpec::boolean(NEW_API.0, "`false` is refused.").default("true"),
    ]
}

pub fn map(table: &Table) -> Result<(SourceConfig, SourcePlan)> {
    let options = &table.options;
    refuse_unsupported(options)?;
    let (payload, mut warnings) = payload(table, Side::Source)?;
    let (topic, group) = (TOPIC.required(options)?, GROUP.required(options)?);
    let mut config =
        SourceConfig::new(client(options)?, name(options, topic)?, name(options, group)?);
    config.client.timeout = millis(options, TIMEOUT)?;
    config.tags = TagFilter::parse(options.get(TAGS.spelling(options)?).unwrap_or("*"));
    config.start = start(options, &mut warnings)?;
    config.long_poll = millis(options, LONG_POLL.spelling(options)?)?;
    config.metadata = metadata::readers(table, |_| None)?;
    set_reset(&mut config, options, RESET)?;

    let mut plan = source_plan(&config, payload);
    let interval = number(options, DISCOVERY.spelling(options)?)?.filter(|millis| *millis > 0);
    plan.discovery_interval = interval.map(|millis| Duration::from_millis(millis.cast_unsigned()));
    plan.warnings.extend(warnings);
    Ok((config, plan))
}

fn refuse_unsupported(options: &Options) -> Result<()> {
    let (sql, end) = (SQL.spelling(options)?, END.spelling(options)?);
    let api = NEW_API.spelling(options)?;
    let (key, problem, help) = if filled(options, sql).is_some() {
        let help =
            "declare `properties` MAP<STRING, STRING> METADATA VIRTUAL, and filter with WHERE";
        (sql, "is not supported: only tags are filtered on the broker", help)
    } else if filled(options, end).is_some() {
        let help = "declare store_timestamp BIGINT METADATA VIRTUAL, filter with WHERE, and stop \
                    the job when it has caught up";
        (end, "is not supported: a RocketMQ source has no end", help)
    } else if !options.boolean(api)? {
        let help = "remove it, and set 'scanStartupMode' = 'group_offsets' to go on from the group";
        (api, "cannot be 'false': the legacy source is not supported", help)
    } else {
        return Ok(());
    };
    Err(options.invalid(key, problem).with_help(help))
}

fn start(options: &Options, warnings: &mut Vec<String>) -> Result<Start> {
    let (mode, offset) = (MODE.spelling(options)?, OFFSET.spelling(options)?);
    let (time_millis, time) = (TIME_MILLIS.spelling(options)?, TIME.spelling(options)?);
    let (zone, by_mode) = (TIME_ZONE.spelling(options)?, options.choice(mode, &Start::MODES)?);
    let (start, used) = if let Some(first) = number(options, offset)? {
        (Start::Offset(first.cast_unsigned()), vec![offset])
    } else if let Some(millis) = number(options, time_millis)? {
        (Start::Timestamp(millis), vec![time_millis])
    } else if filled(options, time).is_some() {
        (Start::Timestamp(time_zone(options)?.millis_of_option(options, time)?), vec![time, zone])
    } else if let Some(start) = by_mode {
        (start, vec![mode])
    } else {
        // With no time the start is now, which the queues' ends give without trusting our clock.
        (number(options, MODE_TIME)?.map_or(Start::Latest, Start::Timestamp), vec![mode, MODE_TIME])
    };
    let agrees = used[0] == mode || by_mode.is_none() && used[0] != offset;
    if options.is_given(mode) && !agrees {
        return Err(
            options.invalid(used[0], format_args!("cannot be given together with '{mode}'"))
        );
    }
    let mut unused = vec![offset, time_millis, time, zone, MODE_TIME];
    unused.retain(|key| !used.contains(key));
    warnings.extend(no_effect(options, &unused, &format!("here: '{}' decides the start", used[0])));
    Ok(start)
}

/// A number for which -1 means none.
fn number(options: &Options, key: &str) -> Result<Option<i64>> {
    Ok(options.optional(key, Options::number)?.filter(|value| *value >= 0))
}
