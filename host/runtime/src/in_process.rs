//! Runs a script on given messages, with no program, broker or file.
//!
//! Its tables have `'connector' = 'memory'` and any `format`.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use mqflow_connector_api::{
    Barrier, Batch, Connector, Context, Descriptor, Guarantee, OptionSpec, Payload, Polled, Reader,
    Result, SinkPlan, Snapshot, SourcePlan, State, Table, Writer,
};
use mqflow_planner::Environment;
use mqflow_state::Store;
use parking_lot::Mutex;

use crate::failure::Outcome;
use crate::registry::Registry;
use crate::settings::Settings;
use crate::tables::{self, JobPlan, Sharing};
use crate::{RunningJob, Stop};

/// By the name of their table.
pub type Messages = BTreeMap<String, Vec<Vec<u8>>>;

/// Gives what the script wrote. `others` are connectors that it may use beside `memory`.
pub fn run(script: &str, input: Messages, others: Vec<Box<dyn Connector>>) -> Outcome<Messages> {
    run_with(script, input, Registry::of(others))
}

/// The same, with all the connectors and functions of `registry`.
pub fn run_with(script: &str, input: Messages, registry: Registry) -> Outcome<Messages> {
    let (plan, output) = plan(script, input, registry)?;
    if !plan.stages.is_empty() {
        RunningJob::new(plan, Stop::default(), None).run(Store::in_memory(), || {})?;
    }
    Ok(std::mem::take(&mut output.lock()))
}

/// For a caller that runs the job itself. Also gives the place where its output will be.
pub fn plan(
    script: &str,
    input: Messages,
    mut registry: Registry,
) -> Outcome<(JobPlan, Arc<Mutex<Messages>>)> {
    let (output, overrides) = (Arc::default(), BTreeMap::new());
    let memory = Memory { input, output: Arc::clone(&output) };
    registry.connectors.extend(Registry::of(vec![Box::new(memory), Box::new(OneRow)]).connectors);
    let environment = Environment { variable: &|_| None, overrides: &overrides };
    let (job, faults) = mqflow_planner::plan_with(script, &environment, &registry.library());
    faults.into_iter().next().map_or(Ok(()), Err)?;
    let (settings, _) = Settings::new(&job, &overrides)?;
    let plan = tables::join(&job, "in-process".into(), settings, Sharing::default(), &registry)?;
    Ok((plan, output))
}

struct Memory {
    input: Messages,
    output: Arc<Mutex<Messages>>,
}

impl Connector for Memory {
    fn describe(&self) -> Descriptor {
        let mut descriptor = Descriptor::new("memory", "Messages that the caller holds");
        descriptor.options = vec![OptionSpec::text("format", "The messages' format.").required()];
        (descriptor.source, descriptor.sink) =
            (Some(Guarantee::AtLeastOnce), Some(Guarantee::AtLeastOnce));
        descriptor
    }

    fn plan_source(&self, table: &Table) -> Result<SourcePlan> {
        bounded_plan(table)
    }

    fn open_reader(&self, table: &Table, _: &Context) -> Result<Box<dyn Reader>> {
        Ok(Box::new(Input {
            messages: self.input.get(&table.name).cloned().unwrap_or_default(),
            next: 0,
        }))
    }

    fn plan_sink(&self, table: &Table) -> Result<SinkPlan> {
        Ok(SinkPlan::new(Payload::from_option(table, "format")?))
    }

    fn open_writer(&self, table: &Table, _: &Context) -> Result<Box<dyn Writer>> {
        Ok(Box::new(Output { table: table.name.clone(), output: self.output.clone() }))
    }
}

/// Serves `VALUES`, and a SELECT with no FROM, in place of the built-in generator.
struct OneRow;

impl Connector for OneRow {
    fn describe(&self) -> Descriptor {
        let mut descriptor = Descriptor::new("datagen", "One row of no columns");
        descriptor.options = vec![
            OptionSpec::integer("number-of-rows", 1..=1, "Always 1.").required(),
            OptionSpec::choice("format", &["json"], "That of the row.").default("json"),
        ];
        descriptor.source = Some(Guarantee::AtLeastOnce);
        descriptor
    }

    fn plan_source(&self, table: &Table) -> Result<SourcePlan> {
        bounded_plan(table)
    }

    fn open_reader(&self, _: &Table, _: &Context) -> Result<Box<dyn Reader>> {
        Ok(Box::new(Input { messages: vec![b"{}".to_vec()], next: 0 }))
    }
}

fn bounded_plan(table: &Table) -> Result<SourcePlan> {
    let mut plan = SourcePlan::new(Payload::from_option(table, "format")?);
    (plan.bounded, plan.max_parallelism) = (true, Some(1));
    Ok(plan)
}

struct Input {
    messages: Vec<Vec<u8>>,
    next: usize,
}

impl Reader for Input {
    fn assign(&mut self, _: Vec<mqflow_connector_api::Split>) -> Result<()> {
        Ok(())
    }

    fn poll(&mut self, batch: &mut Batch, _: Duration) -> Result<Polled> {
        batch.set_origin("message");
        while let Some(message) = self.messages.get(self.next) {
            if batch.is_full() {
                return Ok(Polled::More);
            }
            self.next += 1;
            batch.push(Some(message), Some(self.next as u64));
        }
        Ok(Polled::Finished)
    }

    fn snapshot(&mut self, _: u64) -> Result<Snapshot> {
        Ok(Snapshot::default())
    }
}

struct Output {
    table: String,
    output: Arc<Mutex<Messages>>,
}

impl Writer for Output {
    fn write(&mut self, batch: &Batch) -> Result<()> {
        let messages =
            (0..batch.len()).map(|at| batch.values().get(at).unwrap_or_default().to_vec());
        self.output.lock().entry(self.table.clone()).or_default().extend(messages);
        Ok(())
    }

    fn prepare(&mut self, _: &Barrier) -> Result<State> {
        Ok(State::default())
    }
}
