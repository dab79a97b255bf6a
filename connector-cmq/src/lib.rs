//! Tencent CMQ, over its signed HTTP API.

mod api;
mod config;
mod descriptor;
mod endpoints;
mod exchange;
mod fault;
mod lag;
mod pace;
mod reader;
mod signing;
mod writer;

use mqflow_connector_api::{
    Connector, Context, Descriptor, Payload, Reader, ReplayPlan, ReplayRequest, ReplayUse, Result,
    SinkPlan, SourcePlan, Table, Writer, export_connectors,
};

use config::Config;
use descriptor::KEY_ALIVE;

struct Cmq;

impl Connector for Cmq {
    fn describe(&self) -> Descriptor {
        descriptor::describe()
    }

    fn plan_source(&self, table: &Table) -> Result<SourcePlan> {
        let options = &table.options;
        let mut plan = SourcePlan::new(payload(table)?);
        plan.warnings = Config::parse(options)?.notes;
        let queue = options.text(descriptor::QUEUE)?.trim();
        // Its consumers compete by nature, in one job too. The table's name keeps that allowed.
        plan.shared_as = vec![format!("table `{}` on queue `{queue}`", table.name)];
        if !table.primary_key.is_empty() {
            // The keys seen in one queue say nothing about another.
            plan.identity = format!("queue {queue}");
            plan.deduplicate_for = Some(options.duration(KEY_ALIVE)?);
        } else if options.is_given(KEY_ALIVE) {
            plan.warnings.push(format!("'{KEY_ALIVE}' has no effect without a PRIMARY KEY"));
        }
        Ok(plan)
    }

    fn open_reader(&self, table: &Table, context: &Context) -> Result<Box<dyn Reader>> {
        Ok(Box::new(reader::QueueReader::open(Config::parse(&table.options)?, context)?))
    }

    fn plan_replay(&self, _: &Table, request: &ReplayRequest) -> Result<Option<ReplayPlan>> {
        Ok((request.purpose != ReplayUse::ReadLetters).then(ReplayPlan::default))
    }

    fn plan_sink(&self, table: &Table) -> Result<SinkPlan> {
        let mut plan = SinkPlan::new(payload(table)?);
        let config = Config::parse(&table.options)?;
        let hosts = Vec::from_iter(config.endpoints.iter().map(endpoints::address));
        plan.identity = format!("queue {} at {}", config.queue, hosts.join(";"));
        plan.warnings = config.notes;
        Ok(plan)
    }

    fn open_writer(&self, table: &Table, context: &Context) -> Result<Box<dyn Writer>> {
        Ok(Box::new(writer::QueueWriter::open(Config::parse(&table.options)?, context)?))
    }
}

fn payload(table: &Table) -> Result<Payload> {
    let mut payload = Payload::from_option(table, "format")?;
    // Tencent's CSV is that of an older Flink, in which a message may hold several rows.
    if payload.format == "csv" {
        payload.format = "csv-lines".into();
        payload.format_option = None;
    }
    Ok(payload)
}

export_connectors!(Cmq);
