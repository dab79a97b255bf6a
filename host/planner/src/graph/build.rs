//! Makes the graph of some statements. Each edge carries only the columns still needed.

use std::collections::HashSet;

use mqflow_expr::{Expr, Typed};
use mqflow_types::Field;

use super::drafts::{self, Draft, Kind};
use super::steps::{self, positioned};
use super::{Edge, Graph, Node, NodeId, Operation, Project, Read, Write};
use super::{describe, junctions, unread_fields};
use crate::Table;
use crate::query::{Feed, Flow, Junction, Origin, Role, Step};

/// An INSERT, or a bare SELECT.
pub struct Statement {
    pub write: Write,
    pub columns: Vec<Field>,
    /// One per arm of a `UNION ALL`, with a value for each column.
    pub arms: Vec<(Flow, Vec<Typed>)>,
}

impl Statement {
    /// Those that it reads, and the one that it writes.
    pub fn tables(&self) -> Vec<&Table> {
        let mut pending: Vec<&Flow> = self.arms.iter().rev().map(|(flow, _)| flow).collect();
        let (mut tables, mut seen) = (Vec::new(), HashSet::new());
        while let Some(flow) = pending.pop() {
            tables.extend(flow.steps.iter().filter_map(|step| match step {
                Step::Lookup(looking) => Some(&*looking.table.0),
                _ => None,
            }));
            match &flow.origin {
                Origin::Table(table, _) => tables.push(&**table),
                Origin::Junction(junction) if seen.insert(std::sync::Arc::as_ptr(junction)) => {
                    pending.extend(junction.feeds.iter().rev().map(|feed| &feed.flow));
                }
                _ => {}
            }
        }
        tables.extend(self.write.table.as_deref());
        tables
    }
}

/// The node that gives a draft's rows, and the slot of each of that node's columns.
type Placed = (NodeId, Vec<usize>);

pub fn build(statements: &[Statement]) -> Graph {
    let mut graph = Graph::default();
    let (mut placed, mut arms) = (Vec::<Placed>::new(), Vec::new());
    for draft in &drafts::of(statements) {
        let parents: Vec<&Placed> = draft.parents.iter().map(|parent| &placed[*parent]).collect();
        let (operation, inputs, slots) = match draft.kind {
            Kind::Step(step) if step.is_unused(&draft.needed) => {
                placed.push(parents[0].clone());
                continue;
            }
            Kind::Step(step) => {
                let (input, mut slots) = parents[0].clone();
                (steps::lower(step, &draft.needed, &mut slots), vec![input], slots)
            }
            Kind::Read(write) => {
                let read = read(draft, write);
                let slots = (0..read.used.len()).collect();
                (Operation::Read(read), Vec::new(), slots)
            }
            Kind::Junction(junction) => join(&mut graph, junction, draft, &parents),
            Kind::End { values, statement, is_last } => {
                let columns = statement.columns.clone();
                arms.push(project(&mut graph, parents[0], draft.flow, values, columns));
                if is_last {
                    end_statement(&mut graph, std::mem::take(&mut arms), statement);
                }
                placed.push(Default::default());
                continue;
            }
        };
        let columns = slots.iter().map(|slot| draft.flow.slots[*slot].clone()).collect();
        let time =
            slots.iter().rposition(|slot| draft.flow.marks.is_event_time(&Expr::Column(*slot)));
        placed.push((add(&mut graph, operation, inputs, columns, time), slots));
    }
    describe::operators(&mut graph);
    graph
}

fn read(draft: &Draft<'_>, Write { zone, rules, .. }: &Write) -> Read {
    let table = draft.flow.table().cloned();
    let (event_time, watermark) = match &draft.flow.origin {
        Origin::Table(_, Some(declared)) if draft.needs_watermarks && !rules.is_batch => {
            (Some(declared.time.clone()), Some(declared.watermark.clone()))
        }
        _ => (None, None),
    };
    // Whole rows are then kept, and compared.
    let is_normalized =
        rules.has_cdc_duplicates && table.as_ref().is_some_and(|it| !it.primary_key.is_empty());
    let mut used = vec![false; table.as_ref().map_or(0, |table| table.columns.len())];
    let timing = event_time.iter().chain(&watermark).flat_map(Expr::columns);
    timing.chain(draft.needed.iter().copied()).for_each(|slot| used[slot] = true);
    for (used, column) in used.iter_mut().zip(table.iter().flat_map(|table| &table.columns)) {
        *used |= is_normalized && column.metadata.is_none();
    }
    let values = event_time.iter().chain(&watermark).chain(draft.values_of_read.iter().copied());
    let unread_fields = table
        .as_ref()
        .filter(|_| !is_normalized)
        .map(|it| unread_fields::of(it, values))
        .unwrap_or_default();
    Read { table, zone: *zone, used, unread_fields, watermark, event_time, rules: *rules }
}

/// Adds the projection that ends each feed. Gives the junction's operation, inputs and slots.
fn join(
    graph: &mut Graph,
    junction: &Junction,
    draft: &Draft<'_>,
    parents: &[&Placed],
) -> (Operation, Vec<NodeId>, Vec<usize>) {
    let mut kept = junctions::kept_columns(junction, &draft.needed);
    let end_feed = |((feed, parent), kept): ((&Feed, &&Placed), &Vec<usize>)| {
        let columns = kept.iter().map(|at| &feed.columns[*at]);
        let (values, fields): (Vec<_>, _) =
            columns.map(|it| (it.value.clone(), it.field())).unzip();
        project(graph, parent, &feed.flow, &values, fields)
    };
    let inputs = junction.feeds.iter().zip(parents).zip(&kept).map(end_feed).collect();
    let Role::Keyed(keyed) = &junction.role else {
        return (Operation::Union, inputs, kept.remove(0));
    };
    let (keyed, slots) = junctions::narrowed(junction, keyed, &draft.needed, &kept);
    (Operation::Keyed(keyed), inputs, slots)
}

fn project(
    graph: &mut Graph,
    (input, slots): &Placed,
    flow: &Flow,
    values: &[Typed],
    columns: Vec<Field>,
) -> NodeId {
    let names: Vec<&str> = columns.iter().map(|field| field.name.as_str()).collect();
    let time = values.iter().position(|value| flow.marks.is_event_time(&value.expr));
    let (values, text) = (positioned(values, slots), format!("Project {}", names.join(", ")));
    let project = Operation::Project(Project::new(Vec::new(), values, text));
    add(graph, project, vec![*input], columns, time)
}

fn end_statement(graph: &mut Graph, mut inputs: Vec<NodeId>, statement: &Statement) {
    let times = inputs.iter().map(|arm| graph.nodes[*arm].output.time);
    let time = times.reduce(|a, b| a.filter(|_| a == b)).flatten();
    if inputs.len() > 1 {
        inputs = vec![add(graph, Operation::Union, inputs, statement.columns.clone(), time)];
    }
    add(graph, Operation::Write(statement.write.clone()), inputs, statement.columns.clone(), time);
}

fn add(
    graph: &mut Graph,
    operation: Operation,
    inputs: Vec<NodeId>,
    columns: Vec<Field>,
    time: Option<usize>,
) -> NodeId {
    let output = Edge { columns, time, changes: Default::default() };
    graph.nodes.push(Node { operation, inputs, output });
    graph.nodes.len() - 1
}
