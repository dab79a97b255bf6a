//! Volcano Engine's `rocketmq`.

use mqflow_connector_api::{
    Descriptor, Guarantee, OptionSpec, Payload, ReplayPlan, ReplayRequest, ReplayUse, Result,
    SinkPlan, SourcePlan, Table,
};
use mqflow_rocketmq_engine::options::{
    ClientKeys, MAX_INT, key_queues_spec, millis, name, reset_spec, set_key_queues, set_reset,
};
use mqflow_rocketmq_engine::{Dialect, SinkConfig, SourceConfig, metadata, sink_plan, source_plan};

pub const DIALECT: Dialect = Dialect { describe, source, sink, replay };

/// Unlike in the other dialects, `accessKey` is the secret.
const CLIENT: ClientKeys =
    ClientKeys { endpoints: "endPoint", id: "accessId", secret: "accessKey", tls_prefix: "" };
const TOPIC: &str = "topic";
const GROUP: &str = "group";
const FORMAT: &str = "format";
const IDLE_PAUSE: &str = "pullIntervalMs";
const RESET: &str = "offsetReset";
const RETRIES: &str = "retryTimes";
const RETRY_PAUSE: &str = "sleepTimeMs";
const KEY_QUEUES: &str = "keyQueues";

fn describe() -> Descriptor {
    let mut descriptor = Descriptor::new("rocketmq", "RocketMQ topics, with Volcano's options");
    descriptor.dialect = Some("volcano".into());
    descriptor.markers = vec![CLIENT.endpoints.into()];
    descriptor.source = Some(Guarantee::ExactlyOnce);
    descriptor.sink = Some(Guarantee::AtLeastOnce);
    descriptor.metadata = metadata::specs();
    descriptor.options = CLIENT.specs();
    descriptor.options.extend([
        OptionSpec::text(TOPIC, "The topic.").required(),
        OptionSpec::text(GROUP, "The consumer group, or the producer group.").required(),
        OptionSpec::text(FORMAT, "The format of a message's body.").required(),
        OptionSpec::integer(IDLE_PAUSE, 0..=MAX_INT, "Milliseconds to wait after an empty pull.")
            .default("0")
            .source(),
        reset_spec(RESET).source(),
        OptionSpec::integer(RETRIES, 0..=MAX_INT, "How often a failed send is tried again.")
            .default("10")
            .sink(),
        OptionSpec::integer(RETRY_PAUSE, 0..=MAX_INT, "Milliseconds to wait before each retry.")
            .default("5000")
            .sink(),
        key_queues_spec(KEY_QUEUES).sink(),
    ]);
    descriptor
}

fn source(table: &Table) -> Result<(SourceConfig, SourcePlan)> {
    let options = &table.options;
    let mut config =
        SourceConfig::new(CLIENT.parse(options)?, name(options, TOPIC)?, name(options, GROUP)?);
    config.metadata = metadata::readers(table, |_| None)?;
    config.idle_pause = millis(options, IDLE_PAUSE)?;
    set_reset(&mut config, options, RESET)?;
    let plan = source_plan(&config, Payload::from_option(table, FORMAT)?);
    Ok((config, plan))
}

fn sink(table: &Table) -> Result<(SinkConfig, SinkPlan)> {
    let options = &table.options;
    let mut config =
        SinkConfig::new(CLIENT.parse(options)?, name(options, TOPIC)?, name(options, GROUP)?);
    config.retries = options.number(RETRIES)?;
    config.retry_pause = Some(millis(options, RETRY_PAUSE)?);
    set_key_queues(&mut config, options, KEY_QUEUES)?;
    metadata::set_written(&mut config, table);
    let plan = sink_plan(&config, Payload::from_option(table, FORMAT)?);
    Ok((config, plan))
}

fn replay(_: &Table, request: &ReplayRequest) -> Result<Option<ReplayPlan>> {
    let plan = ReplayPlan::default();
    Ok(Some(match request.purpose {
        ReplayUse::ReadLetters => plan,
        _ => plan.with(GROUP, &request.name),
    }))
}
