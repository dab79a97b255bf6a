//! Reads a sink's table as a source, through its own connector and format.

use std::sync::Arc;

use mqflow_connector_api::{MetadataType, Moment, Period};
use mqflow_planner::graph::{Edge, Graph, Node, Operation, Read, Rules, Write};
use mqflow_planner::{Column, MetadataSource, Table};
use mqflow_runtime::failure::{Failure, Outcome};
use mqflow_runtime::tables::{
    JobPlan, RESULT_TABLE, Route, Sharing, Sink, Source, Stage, sql_type_of,
};
use mqflow_types::Field;

use super::ledger::Keep;
use super::output::Output;
use super::recorder::{Recording, Wanted, record};
use super::subject::{Subject, has_times};

pub struct ReadBack<'a> {
    subject: &'a Subject<'a>,
    output: Arc<Output>,
    /// The columns that the job writes, and then the time of each message if the connector has one.
    table: Arc<Table>,
    has_times: bool,
}

impl<'a> ReadBack<'a> {
    /// Refuses a sink that cannot be read, with no network.
    pub fn new(subject: &'a Subject<'a>, output: &Arc<Output>) -> Outcome<Self> {
        let sink = output.sink(&subject.plan);
        let (written, kind) = (&sink.endpoint.table, &sink.endpoint.registered.descriptor);
        let refusal = |cause: String| {
            let help = "compare with another script: mqflow compare JOB.sql OTHER.sql";
            Failure::invalid(cause).with_help(help).marked_at(&written.span)
        };
        let unreadable = |cause: &str| {
            refusal(format!(
                "table `{}` is a {kind} sink that cannot be read: {cause}",
                written.name
            ))
        };
        if written.name == RESULT_TABLE {
            return Err(refusal(format!("{} has no sink to compare with", output.title)));
        } else if kind.source.is_none() {
            return Err(unreadable("its connector only writes"));
        }
        let table = Arc::new(table_to_read(sink));
        let mut reader = Self { subject, output: output.clone(), table, has_times: true };
        let source = reader.source(Moment::Earliest).or_else(|_| {
            reader.has_times = false;
            reader.source(Moment::Earliest)
        });
        let source = source.map_err(|failure| unreadable(&failure.message))?;
        if !source.plan.bounded || source.plan.ephemeral {
            return Err(unreadable("it keeps no messages to go back to"));
        }
        reader.has_times = has_times(&source);
        Ok(reader)
    }

    fn source(&self, start: Moment) -> Outcome<Source> {
        let period = (self.table.name.clone(), Period::between(start, Moment::Latest));
        let sharing = Sharing::for_periods(self.has_times.then_some(period));
        let (used, zone) = (vec![true; self.table.columns.len()], self.output.shape.zone);
        let mut source = Source::new(&self.table, zone, &used, 1, &sharing, self.subject.registry)?;
        source.endpoint.request.only_committed = true;
        source.repeats = None;
        source.routes.push(Route { write: 1, sink: 0, has_state: false });
        Ok(source)
    }

    /// From `start`, if it has times, up to what it holds now.
    pub fn read(&self, start: Moment, keep: Keep) -> Outcome<Recording> {
        let Subject { plan, registry, memory_mb, .. } = self.subject;
        let (source, written) = (self.source(start)?, &self.output.sink(plan).endpoint);
        let stage = Stage {
            graph: self.graph(&source),
            sources: vec![source],
            lookups: Vec::new(),
            operators: Vec::new(),
            shuffles: Vec::new(),
            sinks: vec![Sink::new(&written.table, written.zone, &Sharing::default(), registry)?],
            sink_of: [(1, 0)].into(),
        };
        let wanted = Wanted {
            output: self.output.clone(),
            sinks: vec![(0, 0)],
            sources: [((0, 0), false)].into(),
            keep: Some(keep),
            memory_mb: *memory_mb,
        };
        let plan = JobPlan { stages: vec![stage], ..self.subject.empty_plan()? };
        record(plan, wanted, None)
    }

    /// With no operator between, so that each change keeps its partition and its order.
    fn graph(&self, source: &Source) -> Graph {
        let (table, zone, rules) = (&self.table, self.output.shape.zone, Rules::default());
        let columns = Vec::from_iter(table.columns.iter().map(|column| column.field.clone()));
        let used = vec![true; columns.len()];
        let edge = Edge { columns, time: None, changes: source.changes() };
        let read = Read {
            table: Some(table.clone()),
            zone,
            used,
            unread_fields: Vec::new(),
            watermark: None,
            event_time: None,
            rules,
        };
        let write = Write { table: None, zone, on_conflict: None, rules, span: table.span.clone() };
        let node = |operation, inputs| Node { operation, inputs, output: edge.clone() };
        let nodes =
            vec![node(Operation::Read(read), vec![]), node(Operation::Write(write), vec![0])];
        Graph { nodes }
    }
}

fn table_to_read(sink: &Sink) -> Table {
    let mut table = Table::clone(&sink.endpoint.table);
    table.columns.retain(|column| !column.metadata.as_ref().is_some_and(|it| it.is_virtual));
    let mut offered = sink.endpoint.registered.descriptor.metadata.iter();
    if let Some(time) = offered.find(|spec| spec.value_type == MetadataType::Instant) {
        table.columns.push(Column {
            field: Field::new(&time.key, sql_type_of(time.value_type)),
            span: table.span.clone(),
            metadata: Some(MetadataSource { key: time.key.clone(), is_virtual: true }),
        });
    }
    table
}
