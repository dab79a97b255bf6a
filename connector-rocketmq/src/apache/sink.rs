//! The options of a table that is written.

use mqflow_connector_api::{OptionSpec, Result, Side, SinkPlan, Table};
use mqflow_rocketmq_engine::options::{
    MAX_INT, filled, key_queues_spec, millis, name, no_effect, set_key_queues,
};
use mqflow_rocketmq_engine::{SinkConfig, metadata, sink_plan};
use mqflow_rocketmq_remoting::Properties;

use super::keys::Key;
use super::{client, payload};
use crate::property::Property;

pub const TOPIC: Key = Key(super::TOPIC, "rocketmq.sink.topic");
pub const GROUP: Key = Key("producerGroup", "rocketmq.sink.group");
pub const TAG: Key = Key(super::TAG, "rocketmq.sink.tag");
const RETRIES: &str = "retryTimes";
const RETRY_PAUSE: &str = "sleepTimeMs";
pub const IS_DYNAMIC: &str = "isDynamicTag";
const KEY_QUEUES: &str = "keyQueues";
pub const KEYS: Property = Property { columns: "keyColumns", included: "writeKeysToBody" };
pub const DYNAMIC_TAG: Property =
    Property { columns: "dynamicTagColumn", included: "dynamicTagColumnWriteIncluded" };

pub const RENAMED: [Key; 3] = [TOPIC, GROUP, TAG];
/// The longest marker wins, and without its `*` the last would tie with `rocketmq.*`.
pub const MARKERS: [&str; 5] =
    [TAG.1, IS_DYNAMIC, "dynamicTagColumn*", KEYS.included, "keyColumns*"];

pub fn specs() -> Vec<OptionSpec> {
    vec![
        OptionSpec::text(GROUP.0, "The producer group.").default("PID-flink-producer"),
        OptionSpec::integer(RETRIES, 0..=MAX_INT, "How often a failed send is tried again.")
            .default("10"),
        OptionSpec::integer(RETRY_PAUSE, 0..=MAX_INT, "Milliseconds to wait before each retry.")
            .default("5000"),
        OptionSpec::text(KEYS.columns, "The columns that are a message's keys, separated by `,`."),
        OptionSpec::boolean(KEYS.included, "Whether the body holds the keys too.").default("false"),
        key_queues_spec(KEY_QUEUES),
        OptionSpec::boolean(IS_DYNAMIC, "Whether the tag comes from a column.").default("false"),
        OptionSpec::text(DYNAMIC_TAG.columns, "The column that is a message's tag."),
        OptionSpec::boolean(DYNAMIC_TAG.included, "Whether the body holds the tag too.")
            .default("true"),
    ]
}

pub fn map(table: &Table) -> Result<(SinkConfig, SinkPlan)> {
    let options = &table.options;
    let topic = name(options, TOPIC.required(options)?)?;
    let mut config =
        SinkConfig::new(client(options)?, topic, name(options, GROUP.spelling(options)?)?);
    config.retries = options.number(RETRIES)?;
    config.retry_pause = Some(millis(options, RETRY_PAUSE)?);
    set_key_queues(&mut config, options, KEY_QUEUES)?;
    metadata::set_written(&mut config, table);

    let (payload, warnings) = payload(table, Side::Sink)?;
    let mut plan = sink_plan(&config, payload);
    plan.warnings.extend(warnings);
    KEYS.set_keys(&mut config, &mut plan, table)?;
    set_tag(&mut config, &mut plan, table)?;
    Ok((config, plan))
}

fn set_tag(config: &mut SinkConfig, plan: &mut SinkPlan, table: &Table) -> Result<()> {
    let options = &table.options;
    let key = TAG.spelling(options)?;
    if options.boolean(IS_DYNAMIC)? {
        if filled(options, DYNAMIC_TAG.columns).is_none() {
            return Err(
                options.invalid(IS_DYNAMIC, format_args!("needs '{}'", DYNAMIC_TAG.columns))
            );
        }
        plan.warnings.extend(no_effect(options, &[key], &format!("with '{IS_DYNAMIC}'")));
        return DYNAMIC_TAG.set_tag(config, plan, table);
    }
    let unused = [DYNAMIC_TAG.columns, DYNAMIC_TAG.included];
    plan.warnings.extend(no_effect(options, &unused, &format!("without '{IS_DYNAMIC}' = 'true'")));
    if let Some(tag) = filled(options, key) {
        let refused = |cause| options.invalid(key, format_args!("fits no message: {cause}"));
        Properties::default().add("TAGS", tag).map_err(refused)?;
        config.fixed_tag = Some(tag.into());
    }
    Ok(())
}
