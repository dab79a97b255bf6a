//! Takes a plan's tables off their servers and files, and its timing off the machine.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use mqflow_connector_api::Connector;
use mqflow_formats::rows::PluginRows;
use mqflow_planner::graph::Changes;
use mqflow_runtime::Clock;
use mqflow_runtime::failure::{Failure, Outcome};
use mqflow_runtime::registry::Registered;
use mqflow_runtime::tables::{Access, ByKey, Endpoint, JobPlan, Sink, Source};

use super::flags::{Args, TableFile, check_names};
use super::input::Producer;
use super::schemas::Schemas;
use super::stand_ins::StandIn;
use crate::builtin::{self, Blackhole};

/// A checkpoint would flush operators at a moment that the machine's speed decides.
const NO_CHECKPOINTS: Duration = Duration::from_secs(365 * 86_400);

/// Each input must be of a table that is read, and each such table must have one.
pub fn check_inputs(plan: &JobPlan, inputs: &[TableFile]) -> Outcome<()> {
    let (mut read, mut lacking) = (BTreeSet::new(), Vec::new());
    for stage in &plan.stages {
        let sources =
            stage.sources.iter().map(|it| (&it.endpoint, is_made_up(it) && it.plan.bounded));
        let lookups = stage.lookups.iter().map(|lookup| match &lookup.access {
            Access::Whole(source, _) => (&source.endpoint, is_made_up(source)),
            Access::ByKey(by_key) => (&by_key.endpoint, false),
        });
        for (Endpoint { table, .. }, needs_none) in sources.chain(lookups) {
            read.extend((!table.span.is_empty()).then_some(table.name.as_str()));
            if !needs_none && files_of(inputs, &table.name).is_empty() {
                lacking.push(table);
            }
        }
    }
    check_names("--input", inputs, "reads", &read)?;
    let Some(first) = lacking.first() else { return Ok(()) };
    let flags = BTreeSet::from_iter(lacking.iter().map(|it| format!("--input {}=FILE", it.name)));
    let flags = Vec::from_iter(flags).join(" ");
    Err(Failure::invalid(format_args!("table `{}` is read, but has no --input", first.name))
        .with_help(format_args!("add {flags}; an empty file is an empty table"))
        .marked_at(&first.span))
}

/// Afterwards no real connector is left in `plan`, but for those that make up their rows.
pub fn cut_off(plan: &mut JobPlan, args: &Args) -> Outcome<()> {
    let schemas = &mut Schemas::read(&args.schemas)?;
    plan.settings.checkpoint_interval = NO_CHECKPOINTS;
    plan.clock = Clock::manual();
    for stage in &mut plan.stages {
        for source in &mut stage.sources {
            cut_off_source(source, &args.inputs, schemas)?;
        }
        for lookup in &mut stage.lookups {
            match &mut lookup.access {
                Access::Whole(source, _) => cut_off_source(source, &args.inputs, schemas)?,
                Access::ByKey(by_key) => cut_off_lookup(by_key, &args.inputs)?,
            }
        }
        stage.operators.iter_mut().for_each(|operator| operator.threads = 1);
        stage.sinks.iter_mut().for_each(|sink| cut_off_sink(sink, schemas));
    }
    schemas.warn_of_unused();
    Ok(())
}

/// Its format is one that no file can hold.
fn is_made_up(source: &Source) -> bool {
    builtin::FORMATS.iter().any(|format| format.name() == source.value.format.name())
}

fn files_of<'a>(inputs: &'a [TableFile], table: &str) -> Vec<&'a Path> {
    inputs.iter().filter(|input| input.table == table).map(|input| &*input.path).collect()
}

fn cut_off_source(source: &mut Source, inputs: &[TableFile], schemas: &mut Schemas) -> Outcome<()> {
    source.endpoint.parallelism = 1;
    source.watermark_options.idle_timeout = Some(Duration::ZERO);
    source.watermark_options.alignment = None;
    let table = source.endpoint.table.clone();
    let files = files_of(inputs, &table.name);
    if is_made_up(source) && source.plan.bounded && files.is_empty() {
        let options = &mut source.endpoint.request.options;
        *options = options.clone().with(builtin::ROWS_PER_SECOND, i64::MAX.to_string());
        return Ok(());
    } else if is_made_up(source) {
        source.value.format = &PluginRows::Inserts;
    }
    let messages = Producer::of_source(source).read(&files)?;
    let values = messages.iter().filter_map(|message| message.value.as_deref());
    schemas.serve(&table.name, &mut source.value, values);
    if let Some(key) = &mut source.key {
        schemas.serve(&table.name, key, messages.iter().filter_map(|it| it.key.as_deref()));
    }
    source.plan.bounded = true;
    replace(&mut source.endpoint, StandIn(messages.into()));
    Ok(())
}

fn cut_off_lookup(table: &mut ByKey, inputs: &[TableFile]) -> Outcome<()> {
    let files = files_of(inputs, &table.endpoint.table.name);
    let rows = Producer::new(&table.endpoint, &table.rows, None, Changes::Inserts).read(&files)?;
    replace(&mut table.endpoint, StandIn(rows.into()));
    Ok(())
}

fn cut_off_sink(sink: &mut Sink, schemas: &mut Schemas) {
    for payload in sink.value.iter_mut().chain(&mut sink.key) {
        schemas.serve(&sink.endpoint.table.name, payload, []);
    }
    sink.plan.commit_point = None;
    replace(&mut sink.endpoint, Blackhole);
}

fn replace(endpoint: &mut Endpoint, connector: impl Connector + 'static) {
    let (connector, descriptor) = (Box::new(connector), endpoint.registered.descriptor.clone());
    endpoint.registered = Arc::new(Registered { connector, descriptor, library: None });
    endpoint.parallelism = 1;
}
