//! Leads a node's rows through the transforms that follow it, in slices of bounded size.

use std::sync::Arc;

use mqflow_expr::EvalError;
use mqflow_planner::graph::{Graph, NodeId, Operation};
use mqflow_types::Rows;

use crate::lookup::Lookup;
use crate::{LookupTable, Pass, Slices, Tally, Transform, only, transform_of};

/// What follows one read or keyed node, as a tree. Each way from there to a write or to the next
/// keyed node is one of its ends.
pub struct Fan<'t> {
    /// The first is where it starts.
    steps: Vec<Step<'t>>,
    /// Each with the step that feeds it.
    ends: Vec<(End, usize)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct End {
    /// A write or a keyed node.
    pub node: NodeId,
    /// Which of that node's inputs.
    pub input: usize,
}

struct Step<'t> {
    parent: Option<usize>,
    next: Vec<Next>,
    /// `None` for the first.
    transform: Option<Box<dyn Transform + 't>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Next {
    Step(usize),
    End(usize),
}

impl<'t> Fan<'t> {
    /// It knows its ends, but can run only if no lookup lies on its way.
    pub fn new(graph: &Graph, from: NodeId) -> Self {
        Self::with_tables(graph, from, |_| None)
    }

    /// `table_of` gives the table of each lookup on its way.
    pub fn with_tables(
        graph: &Graph,
        from: NodeId,
        table_of: impl Fn(NodeId) -> Option<Arc<dyn LookupTable + 't>>,
    ) -> Self {
        let transform_at = |id: NodeId| -> Option<Box<dyn Transform + 't>> {
            match &graph.nodes[id].operation {
                Operation::Lookup(plan) => Some(Box::new(Lookup::new(plan.clone(), table_of(id)?))),
                other => transform_of(other),
            }
        };
        let root = Step { parent: None, next: Vec::new(), transform: None };
        let mut fan = Self { steps: vec![root], ends: Vec::new() };
        // For each node, the steps that give its rows.
        let mut givers = vec![Vec::new(); graph.nodes.len()];
        givers[from].push(0);
        for (id, node) in graph.nodes.iter().enumerate().skip(from + 1) {
            let parents: Vec<(usize, usize)> = (node.inputs.iter().enumerate())
                .flat_map(|(input, it)| givers[*it].iter().map(move |parent| (input, *parent)))
                .collect();
            for (input, parent) in parents {
                if let Operation::Write(_) | Operation::Keyed(_) = node.operation {
                    fan.steps[parent].next.push(Next::End(fan.ends.len()));
                    fan.ends.push((End { node: id, input }, parent));
                } else if let transform @ Some(_) = transform_at(id) {
                    let step = fan.steps.len();
                    fan.steps[parent].next.push(Next::Step(step));
                    fan.steps.push(Step { parent: Some(parent), next: Vec::new(), transform });
                    givers[id].push(step);
                } else {
                    givers[id].push(parent);
                }
            }
        }
        fan
    }

    pub fn ends(&self) -> impl Iterator<Item = End> {
        self.ends.iter().map(|(end, _)| *end)
    }

    /// From now on, computes nothing that only this end needs.
    pub fn close(&mut self, end: usize) {
        let (mut closed, mut parent) = (Next::End(end), Some(self.ends[end].1));
        while let Some(index) = parent {
            let step = &mut self.steps[index];
            step.next.retain(|next| *next != closed);
            (closed, parent) = (Next::Step(index), step.parent.filter(|_| step.next.is_empty()));
        }
    }

    pub fn is_closed(&self) -> bool {
        self.steps[0].next.is_empty()
    }

    /// Each end's rows, in order and in no empty slice. It stops at the first error.
    /// `watermark` is the one that the rows meet.
    pub fn run(
        &self,
        rows: Rows,
        watermark: i64,
    ) -> impl Iterator<Item = Result<(usize, Rows), EvalError>> {
        let mut passes = vec![Pass { watermark, made: Tally::default() }; self.steps.len()];
        // Each with where it goes. A slice gets to all its ends before another is made.
        let mut pending: Vec<(&[Next], Slices<'_>)> = vec![(&self.steps[0].next, only(rows))];
        let mut advance = move || {
            while let Some((targets, slices)) = pending.last_mut() {
                let targets = *targets;
                let Some(rows) = slices.next().transpose()? else {
                    pending.pop();
                    continue;
                };
                match *targets {
                    _ if rows.messages.is_empty() => {}
                    [Next::End(end)] => return Ok(Some((end, rows))),
                    [Next::Step(index)] => {
                        let Step { transform, next, .. } = &self.steps[index];
                        let transform = transform.as_ref().expect("nothing leads to the first");
                        pending.push(match transform.apply(&rows, &mut passes[index]) {
                            Err(error) if error.is_too_many_rows() && rows.messages.len() > 1 => {
                                (targets, halves(rows))
                            }
                            applied => (next, applied?),
                        });
                    }
                    _ => {
                        pending.extend(targets.chunks(1).rev().map(|one| (one, only(rows.clone()))))
                    }
                }
            }
            Ok(None)
        };
        let mut has_failed = false;
        std::iter::from_fn(move || {
            let next = if has_failed { None } else { advance().transpose() };
            next.inspect(|next| has_failed = next.is_err())
        })
    }
}

fn halves<'a>(rows: Rows) -> Slices<'a> {
    let count = rows.messages.len();
    Box::new([0..count / 2, count / 2..count].into_iter().map(move |range| Ok(rows.part(range)?)))
}
