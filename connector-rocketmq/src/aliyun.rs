//! Aliyun's `rocketmq`: what its RocketMQ tables have beyond what its MQTT tables share.

use mqflow_connector_api::{
    Descriptor, OptionSpec, ReplayPlan, ReplayRequest, ReplayUse, Result, SinkPlan, SourcePlan,
    Table,
};
use mqflow_rocketmq_engine::options::name;
use mqflow_rocketmq_engine::{Dialect, SinkConfig, SourceConfig, aliyun};

use crate::property::Property;

pub const DIALECT: Dialect = Dialect { describe, source, sink, replay };

const SOURCE_TOPIC: &str = "rocketmq.source.topic";
const SOURCE_GROUP: &str = "rocketmq.source.group";
const SINK_TOPIC: &str = "rocketmq.sink.topic";

const KEYS: Property = Property {
    columns: "rocketmq.sink.key.columns",
    included: "rocketmq.sink.key.columns.included",
};
const TAG: Property =
    Property { columns: "rocketmq.sink.tag.column", included: "rocketmq.sink.tag.column.included" };

fn describe() -> Descriptor {
    let mut descriptor = aliyun::describe("aliyun", "RocketMQ topics, with Aliyun's options");
    descriptor.markers = vec!["rocketmq.*".into()];
    let sink_options = [
        OptionSpec::text(SINK_TOPIC, "The topic to write.").required(),
        OptionSpec::text(KEYS.columns, "The columns that are a message's keys, separated by `,`."),
        OptionSpec::boolean(KEYS.included, "Whether the body holds the keys too.").default("true"),
        OptionSpec::text(TAG.columns, "The column that is a message's tag."),
        OptionSpec::boolean(TAG.included, "Whether the body holds the tag too.").default("true"),
    ];
    let source_topic = OptionSpec::text(SOURCE_TOPIC, "The topic to read.").required().source();
    descriptor.options.push(source_topic);
    descriptor.options.extend(sink_options.map(OptionSpec::sink));
    descriptor
}

fn source(table: &Table) -> Result<(SourceConfig, SourcePlan)> {
    aliyun::source(table, name(&table.options, SOURCE_TOPIC)?, |_| None)
}

fn sink(table: &Table) -> Result<(SinkConfig, SinkPlan)> {
    let options = &table.options;
    let (mut config, mut plan) = aliyun::sink(table, name(options, SINK_TOPIC)?)?;
    KEYS.set_keys(&mut config, &mut plan, table)?;
    TAG.set_tag(&mut config, &mut plan, table)?;
    Ok((config, plan))
}

fn replay(table: &Table, request: &ReplayRequest) -> Result<Option<ReplayPlan>> {
    let options = &table.options;
    let topic = match request.purpose {
        ReplayUse::ReadLetters => {
            let plan = ReplayPlan::default()
                .without(&["rocketmq.source.filter.tag"])
                .with(SOURCE_TOPIC, options.text(SINK_TOPIC)?)
                .with(SOURCE_GROUP, options.get(SOURCE_GROUP).unwrap_or(&request.name));
            return Ok(Some(plan));
        }
        ReplayUse::WriteBack => options.text(SOURCE_TOPIC)?,
        ReplayUse::Write => options.text(SINK_TOPIC)?,
    };
    let of_columns = [KEYS.columns, KEYS.included, TAG.columns, TAG.included];
    Ok(Some(aliyun::replay_sink(table, request)?.without(&of_columns).with(SINK_TOPIC, topic)))
}
