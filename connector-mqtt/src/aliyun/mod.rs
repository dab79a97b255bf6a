//! Aliyun's MQTT tables: RocketMQ tables, with Apache's mapping of MQTT onto light message queues.

mod message;
mod target;

use mqflow_connector_api::{
    Descriptor, Guarantee, OptionSpec, ReplayPlan, ReplayRequest, ReplayUse, Result, SinkPlan,
    SourcePlan, Table,
};
use mqflow_rocketmq_engine::options::no_effect;
use mqflow_rocketmq_engine::{Dialect, SinkConfig, SourceConfig, aliyun};

use target::{Target, is_first_topic};

pub const DIALECT: Dialect = Dialect { describe, source, sink, replay };

const INSTANCE_ID: &str = "rocketmq.client.mqtt.instance.id";
const FIRST_TOPIC: &str = "rocketmq.source.mqtt.first.topic";
const GROUP_ID: &str = "rocketmq.source.mqtt.group.id";
const SINK_TOPIC: &str = "rocketmq.sink.mqtt.topic";
const GUARANTEE: &str = "rocketmq.sink.delivery.guarantee";

fn describe() -> Descriptor {
    let summary = "MQTT topics over RocketMQ, with Aliyun's options";
    let mut descriptor = aliyun::describe("aliyun-mqtt", summary);
    let sides = ["client", "source", "sink"];
    descriptor.markers = sides.map(|side| format!("rocketmq.{side}.mqtt.*")).into();
    descriptor.sink = Some(Guarantee::AtLeastOnce);
    for option in descriptor.options.iter_mut().filter(|option| option.key == GUARANTEE) {
        option.doc =
            "With `NONE`, checkpoints do not wait for the broker. `EXACTLY_ONCE` is refused."
                .into();
    }
    descriptor.options.extend([
        OptionSpec::text(INSTANCE_ID, "The MQTT instance. It is not sent.").required(),
        OptionSpec::text(FIRST_TOPIC, "The first level of the topics to read.").required().source(),
        OptionSpec::text(GROUP_ID, "The MQTT group. It is not sent.").required().source(),
        OptionSpec::text(SINK_TOPIC, "The MQTT topic to publish to.").required().sink(),
    ]);
    descriptor.metadata.extend(message::metadata_specs());
    descriptor
}

fn source(table: &Table) -> Result<(SourceConfig, SourcePlan)> {
    let options = &table.options;
    let topic = options.text(FIRST_TOPIC)?.trim();
    if !is_first_topic(topic) {
        return Err(options
            .invalid(FIRST_TOPIC, "must be one level, made of letters, digits and the signs _-")
            .with_help("every topic under it is read; filter on the metadata `mqtt_real_topic`"));
    }
    let (mut config, mut plan) = aliyun::source(table, topic, message::metadata_reader)?;
    config.payload = message::payload;
    plan.warnings.extend(unsent(table));
    Ok((config, plan))
}

fn sink(table: &Table) -> Result<(SinkConfig, SinkPlan)> {
    let options = &table.options;
    let target = Target::parse(options.text(SINK_TOPIC)?.trim())
        .map_err(|problem| options.invalid(SINK_TOPIC, problem))?;
    let (mut config, mut plan) = aliyun::sink(table, target.first)?;
    if config.guarantee == Guarantee::ExactlyOnce {
        let problem = "cannot be 'EXACTLY_ONCE' for MQTT: the broker puts a transaction's message \
                       in the light queue twice, before and after the commit";
        return Err(options.invalid(GUARANTEE, problem).with_help("use 'AT_LEAST_ONCE'"));
    }
    config.batches = false;
    config.properties = message::properties(&target);
    config.fixed_tag = Some(message::TAG.into());
    config.empty_body = Some((message::EMPTY_STAND_IN, message::IS_EMPTY));
    plan.warnings.extend(unsent(table));
    Ok((config, plan))
}

/// A sink has one MQTT topic, and a source reads all that lie under its first level.
fn replay(table: &Table, request: &ReplayRequest) -> Result<Option<ReplayPlan>> {
    (request.purpose == ReplayUse::Write).then(|| aliyun::replay_sink(table, request)).transpose()
}

/// Aliyun requires these options, but does not say how they reach the server.
fn unsent(table: &Table) -> Vec<String> {
    let instance = "on requests: if the server needs it, also set 'rocketmq.client.namespace'";
    let group = "on requests: the offsets go to 'rocketmq.source.group'";
    [(INSTANCE_ID, instance), (GROUP_ID, group)]
        .into_iter()
        .flat_map(|(key, why)| no_effect(&table.options, &[key], why))
        .collect()
}
