//! `'connector' = 'mqtt'`: MQTT 3.1.1 and 5.
//!
//! rumqttc reads and writes the packets. The sessions are ours, because its event loop drops
//! unconfirmed publishes with a lost session, and cannot ping while reading pauses.

mod claim;
mod compose;
mod config;
mod descriptor;
mod finder;
mod input;
mod link;
mod overlap;
mod packets;
mod publisher;
mod reader;
mod reasons;
mod replay;
mod subscriber;
mod subscriptions;
mod topics;
mod writer;

use mqflow_connector_api::{
    Connector, Context, Descriptor, Error, Guarantee, Payload, Reader, ReplayPlan, ReplayRequest,
    Result, SinkPlan, SourcePlan, SplitFinder, Table, Writer,
};

use claim::Claims;
use config::Config;

#[derive(Default)]
pub struct Mqtt {
    claims: Claims,
}

impl Connector for Mqtt {
    fn describe(&self) -> Descriptor {
        descriptor::describe()
    }

    fn plan_source(&self, table: &Table) -> Result<SourcePlan> {
        let config = Config::parse(table)?;
        let filters = topics::filters(&table.options)?;
        if table.from_group {
            return Err(Error::configuration(
                "--from-group cannot apply: MQTT has no offsets, and messages wait in each replica's own session",
            )
            .with_help("start this process without the flag, and only then stop the replicas"));
        }
        let mut plan = SourcePlan::new(Payload::from_format_option(table)?);
        plan.guarantee = config.guarantee();
        plan.envelope = replay::envelope(&config);
        plan.warnings = overlap::warnings(&filters);
        // Two connections with one client id evict each other.
        plan.max_parallelism = Some(1);
        let name = table.options.get(descriptor::CLIENT_ID).unwrap_or(&table.name);
        plan.shared_as = vec![format!("MQTT subscriber `{name}`")];
        if table.replica.is_some() && config.guarantee() != Guarantee::None {
            let warning = "messages wait in each replica's session, so every replica must come back under its name";
            plan.warnings.push(warning.into());
        }
        Ok(plan)
    }

    fn open_finder(&self, table: &Table, context: &Context) -> Result<Box<dyn SplitFinder>> {
        Ok(Box::new(finder::SessionFinder::open(table, context)?))
    }

    fn open_reader(&self, table: &Table, context: &Context) -> Result<Box<dyn Reader>> {
        Ok(Box::new(reader::MqttReader::open(table, context, &self.claims)?))
    }

    fn plan_replay(&self, table: &Table, request: &ReplayRequest) -> Result<Option<ReplayPlan>> {
        replay::plan(table, request)
    }

    fn plan_sink(&self, table: &Table) -> Result<SinkPlan> {
        let config = Config::parse(table)?;
        let topic = topics::target(table)?;
        let mut plan = SinkPlan::new(Payload::from_format_option(table)?);
        plan.identity = match topic {
            Some(topic) => format!("topic {topic} at {}", config.address),
            None => format!("each row's topic at {}", config.address),
        };
        plan.guarantee = config.guarantee();
        plan.max_parallelism = table.options.is_given(descriptor::CLIENT_ID).then_some(1);
        Ok(plan)
    }

    fn open_writer(&self, table: &Table, context: &Context) -> Result<Box<dyn Writer>> {
        Ok(Box::new(writer::MqttWriter::open(table, context, &self.claims)?))
    }
}
