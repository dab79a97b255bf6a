//! Makes a connector of a mapping from options onto the engine's configuration.

use mqflow_connector_api::{
    Connector, Context, Descriptor, Reader, ReplayPlan, ReplayRequest, ReplayUse, Result, SinkPlan,
    SourcePlan, Split, SplitFinder, Table, Writer,
};

use crate::{SinkConfig, SourceConfig, Start, metadata, sink, source};

pub struct Dialect {
    pub describe: fn() -> Descriptor,
    pub source: fn(&Table) -> Result<(SourceConfig, SourcePlan)>,
    pub sink: fn(&Table) -> Result<(SinkConfig, SinkPlan)>,
    /// Only its options.
    pub replay: fn(&Table, &ReplayRequest) -> Result<Option<ReplayPlan>>,
}

impl Dialect {
    fn map_source(&self, table: &Table) -> Result<(SourceConfig, SourcePlan)> {
        let (mut config, mut plan) = (self.source)(table)?;
        if let Some(period) = table.period {
            source::follow(period, &mut config, &mut plan);
        }
        Ok((config, plan))
    }

    fn map_sink(&self, table: &Table) -> Result<(SinkConfig, SinkPlan)> {
        let (mut config, mut plan) = (self.sink)(table)?;
        sink::plan_order(table, &mut config, &mut plan);
        Ok((config, plan))
    }
}

impl Connector for Dialect {
    fn describe(&self) -> Descriptor {
        (self.describe)()
    }

    fn plan_source(&self, table: &Table) -> Result<SourcePlan> {
        let mut plan = self.map_source(table)?.1;
        plan.envelope = metadata::envelope();
        if table.replica.is_some() && plan.discovery_interval.take().is_none() {
            plan.warnings
                .push("replicas look for new queues, although the table turns that off".into());
        }
        Ok(plan)
    }

    fn describe_splits(&self, saved: &[Split]) -> Result<Vec<String>> {
        source::describe_splits(saved)
    }

    fn open_finder(&self, table: &Table, context: &Context) -> Result<Box<dyn SplitFinder>> {
        let mut config = self.map_source(table)?.0;
        if table.from_group {
            config.start = Start::Group;
        }
        source::open_finder(config, table.replica.as_deref(), context)
    }

    fn open_reader(&self, table: &Table, context: &Context) -> Result<Box<dyn Reader>> {
        let (config, plan) = self.map_source(table)?;
        match &table.replica {
            Some(replica) => source::open_member(config, replica, plan.discovery_interval, context),
            None => source::open_reader(config, context),
        }
    }

    fn plan_replay(&self, table: &Table, request: &ReplayRequest) -> Result<Option<ReplayPlan>> {
        let Some(mut plan) = (self.replay)(table, request)? else { return Ok(None) };
        plan.envelope = metadata::envelope();
        plan.envelope.topic = None;
        // The tag is one of the properties.
        plan.needs_headers = request.purpose == ReplayUse::WriteBack
            && !self.map_source(table)?.0.tags.accepts_all();
        Ok(Some(plan))
    }

    fn plan_sink(&self, table: &Table) -> Result<SinkPlan> {
        Ok(self.map_sink(table)?.1)
    }

    fn open_writer(&self, table: &Table, context: &Context) -> Result<Box<dyn Writer>> {
        sink::open_writer(self.map_sink(table)?.0, context)
    }
}
