//! Joins the threads of an attempt: gives each its routes, and restores the keyed ones.

use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::thread;
use std::time::Instant;

use mqflow_operators::{End, Fan, Operator, operator_of};
use mqflow_planner::graph::NodeId;
use mqflow_state::{Checkpoint, KeyedState, Shard, Size};
use tracing::info;

use super::Crew;
use super::exchange::Exchange;
use super::inbox::Inbox;
use super::output::Output;
use super::senders::Senders;
use super::worker::Worker;
use crate::failure::Outcome;
use crate::flow::outlet::{Outlet, Place};
use crate::flow::routes::Routes;
use crate::job::attempt::{Attempt, internal_fault};
use crate::job::coordinator::Report;
use crate::job::writers::Writers;
use crate::lookups::Lookups;
use crate::replicas::Outboxes;
use crate::tables::{Stage, Stateful};

/// All inboxes together. A checkpoint waits until they are empty.
const QUEUED_BYTES: usize = 16 << 20;
const INBOX_BYTES: usize = 4 << 20;

pub struct Wiring<'a> {
    attempt: &'a Attempt<'a>,
    writers: &'a Writers<'a>,
    state: &'a KeyedState,
    lookups: Lookups<'a>,
    /// One per operator of the stage, unless repartition topics lead to them.
    gates: Vec<Gate>,
}

struct Gate {
    /// One of each per thread.
    inboxes: Vec<Arc<Inbox>>,
    restored: Vec<Box<dyn Operator>>,
    senders: usize,
}

impl<'a> Wiring<'a> {
    /// Restores the state and reads whole tables, which may take long, so it comes before any reader opens.
    pub fn new(
        attempt: &'a Attempt<'a>,
        writers: &'a Writers<'a>,
        state: &'a KeyedState,
    ) -> Outcome<Self> {
        let stage = attempt.stage;
        let operators = if stage.shuffles.is_empty() { &stage.operators[..] } else { &[] };
        let threads: usize = operators.iter().map(|operator| operator.threads).sum();
        let is_in_step = attempt.turns.is_some() || stage.has_race_in_one_reader();
        let inbox = |_| Arc::new(Inbox::new(INBOX_BYTES.min(QUEUED_BYTES / threads), is_in_step));
        let shards_of = |Stateful { plan, threads, .. }: &Stateful| {
            (0..*threads).map(|thread| state.shard(&plan.name, thread, *threads)).collect()
        };
        // The memory budget must know them all before the first fills.
        let shards: Vec<Vec<Shard>> = operators.iter().map(shards_of).collect();
        let gates = operators.iter().zip(shards).map(|(operator, shards)| {
            let inboxes = (0..operator.threads).map(inbox).collect();
            Ok(Gate { inboxes, restored: restore(stage, operator, shards)?, senders: 0 })
        });
        let gates = reported(attempt, state, || gates.collect::<Outcome<_>>())?;
        Ok(Self { attempt, writers, state, gates, lookups: Lookups::open(attempt)? })
    }

    /// For one thread of a read or of a keyed node.
    pub fn routes(&mut self, from: NodeId, place: Place) -> Outcome<Routes<'a>> {
        let finders = self.lookups.finders(from, place)?;
        let fan = Fan::with_tables(&self.attempt.stage.graph, from, |node| finders.table(node));
        let mut outboxes = Outboxes::default();
        let outlets = fan.ends().map(|end| self.outlet((from, end), place, &mut outboxes));
        let outlets = outlets.collect::<Outcome<_>>()?;
        Ok(Routes::new(fan, finders, outlets))
    }

    fn outlet(
        &mut self,
        (from, end): (NodeId, End),
        place: Place,
        outboxes: &mut Outboxes<'a>,
    ) -> Outcome<Box<dyn Outlet + 'a>> {
        let stage = self.attempt.stage;
        let Some(number) = stage.operators.iter().position(|it| it.node == end.node) else {
            let source = stage.sources.iter().position(|source| source.node == from);
            return self.writers.outlet(source, stage.sink_of[&end.node], place);
        };
        if let Some(writer) = self.writers.shuffles.get(number) {
            return Ok(outboxes.outlet(writer, end.input, stage.operators[number].plan.keys));
        }
        let input = &stage.graph.nodes[stage.graph.nodes[end.node].inputs[end.input]].output;
        let keys = &input.columns[..stage.operators[number].plan.keys];
        let types = keys.iter().map(|field| field.sql_type.clone()).collect();
        let gate = &mut self.gates[number];
        gate.senders += 1;
        Ok(Box::new(Exchange::new(gate.inboxes.clone(), gate.senders - 1, end.input, types)))
    }

    /// Once every reader has its routes.
    pub fn into_workers(
        mut self,
        checkpoint: &Checkpoint,
        reports: &Sender<Report>,
    ) -> Outcome<(Vec<Worker<'a>>, Crew<'a>)> {
        let (operators, mut workers) = (&self.attempt.stage.operators, Vec::new());
        // Each comes after its inputs, so all its senders are known by its turn.
        for (number, stateful) in operators.iter().enumerate().take(self.gates.len()) {
            let name = &stateful.plan.name;
            let metrics = self.attempt.job.metrics.operator(name);
            metrics.start_attempt();
            let watermark = checkpoint.operators.get(name).and_then(|saved| saved.watermark);
            let restored = std::mem::take(&mut self.gates[number].restored);
            for (thread, operator) in restored.into_iter().enumerate() {
                let place = Place { index: thread, parallelism: stateful.threads };
                let routes = self.routes(stateful.node, place)?;
                let Gate { inboxes, senders, .. } = &self.gates[number];
                workers.push(Worker {
                    number,
                    thread,
                    operator,
                    inbox: inboxes[thread].clone(),
                    senders: Senders::new(*senders, watermark),
                    output: Output::new(
                        stateful,
                        routes,
                        Some(inboxes[thread].clone()),
                        metrics.clone(),
                    ),
                    reports: reports.clone(),
                    size: Size::default(),
                    is_finished: false,
                    has_user_functions: !self.attempt.job.plan.functions.is_empty(),
                    is_in_lockstep: self.attempt.turns.is_some(),
                });
            }
        }
        let inboxes = self.gates.into_iter().flat_map(|gate| gate.inboxes).collect();
        Ok((workers, Crew::new(operators, self.state, inboxes)))
    }
}

/// Lets the log and the metrics follow a restore.
fn reported<T>(
    attempt: &Attempt<'_>,
    state: &KeyedState,
    restore: impl FnOnce() -> Outcome<T>,
) -> Outcome<T> {
    if state.restoring.bytes == 0 {
        return restore();
    }
    let (shown, began) = (&attempt.job.metrics.restoring, Instant::now());
    info!("restoring {:.1} MiB of state", state.restoring.bytes as f64 / f64::from(1 << 20));
    *shown.lock() = Some(state.restoring.clone());
    let outcome = restore();
    *shown.lock() = None;
    outcome.inspect(|_| info!("restored the state in {:.1?}", began.elapsed()))
}

/// Each thread's part, side by side.
fn restore(
    stage: &Stage,
    operator: &Stateful,
    shards: Vec<Shard>,
) -> Outcome<Vec<Box<dyn Operator>>> {
    let open =
        |shard| operator_of(&stage.graph, operator.node, shard).map_err(|it| operator.failure(it));
    thread::scope(|scope| {
        let opening: Vec<_> = shards.into_iter().map(|it| scope.spawn(move || open(it))).collect();
        opening.into_iter().map(|it| it.join().unwrap_or_else(|_| Err(internal_fault()))).collect()
    })
}
