//! The options of a table that is written.

use mqflow_connector_api::{
    Guarantee, OptionSpec, ReplayPlan, ReplayRequest, Result, Side, SinkPlan, Table,
};

use super::{client, payload, source};
use crate::options::{MAX_INT, key_queues_spec, name, no_effect, set_key_queues};
use crate::{SinkConfig, metadata, sink_plan};

const GROUP: &str = "rocketmq.sink.group";
const GUARANTEE: &str = "rocketmq.sink.delivery.guarantee";
const RETRIES: &str = "rocketmq.sink.send.retry.times";
const KEY_QUEUES: &str = "rocketmq.sink.key.queues";

const GUARANTEES: [(&str, Guarantee); 3] = [
    ("NONE", Guarantee::None),
    ("AT_LEAST_ONCE", Guarantee::AtLeastOnce),
    ("EXACTLY_ONCE", Guarantee::ExactlyOnce),
];

pub fn specs() -> Vec<OptionSpec> {
    vec![
        OptionSpec::text(GROUP, "The producer group.").required(),
        OptionSpec::choice(
            GUARANTEE,
            &GUARANTEES.map(|(name, _)| name),
            "`EXACTLY_ONCE` writes in transactions. With `NONE`, checkpoints do not wait for the \
             broker.",
        )
        .default("AT_LEAST_ONCE"),
        OptionSpec::integer(RETRIES, 0..=MAX_INT, "How often a failed send is tried again.")
            .default("10"),
        key_queues_spec(KEY_QUEUES),
    ]
}

/// Maps a table that writes `topic`, with the metadata columns as its messages' keys and tag.
pub fn sink(table: &Table, topic: &str) -> Result<(SinkConfig, SinkPlan)> {
    let options = &table.options;
    let (payload, warnings) = payload::parse(table, Side::Sink)?;
    let mut config = SinkConfig::new(client::parse(options)?, topic, name(options, GROUP)?);
    config.guarantee = options.choice(GUARANTEE, &GUARANTEES)?;
    config.retries = options.number(RETRIES)?;
    set_key_queues(&mut config, options, KEY_QUEUES)?;
    metadata::set_written(&mut config, table);

    let mut plan = sink_plan(&config, payload);
    plan.warnings.extend(warnings);
    plan.warnings.extend(no_effect(options, &[source::DISCOVERY], "on writing"));
    Ok((config, plan))
}

/// The options with which a replay writes. A group of its own keeps the job's check-backs from it.
pub fn replay_sink(table: &Table, request: &ReplayRequest) -> Result<ReplayPlan> {
    let plan = ReplayPlan::default()
        .without(&["rocketmq.client.message.*", "rocketmq.client.timeZone", source::DISCOVERY])
        .with(GROUP, &request.name);
    let is_exact = table.options.choice(GUARANTEE, &GUARANTEES)? == Guarantee::ExactlyOnce;
    Ok(if is_exact && !request.at_least_once { plan } else { plan.without(&[GUARANTEE]) })
}
