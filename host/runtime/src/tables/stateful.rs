//! The keyed nodes of a stage, and what they ask of the tables around them.

use std::collections::{BTreeMap, BTreeSet};

use mqflow_operators::{Fan, OperatorError};
use mqflow_planner::graph::{Graph, Keyed, NodeId, Operation};
use mqflow_state::BUCKETS;
use mqflow_types::Field;

use super::{Source, Stage};
use crate::failure::Failure;

pub struct Stateful {
    pub node: NodeId,
    pub plan: Keyed,
    pub threads: usize,
    /// The first columns of its output, which hold the key.
    pub output_keys: Vec<Field>,
}

impl Stateful {
    /// Each comes after those that feed it.
    pub fn all_of(graph: &Graph, parallelism: usize) -> Vec<Self> {
        let keyed = graph.nodes.iter().enumerate().filter_map(|(id, node)| {
            let Operation::Keyed(plan) = &node.operation else { return None };
            Some(Self {
                node: id,
                plan: plan.clone(),
                threads: if plan.keys == 0 { 1 } else { parallelism.min(BUCKETS) },
                output_keys: node.output.columns.iter().take(plan.keys).cloned().collect(),
            })
        });
        keyed.collect()
    }

    pub fn traits(&self) -> BTreeMap<String, String> {
        let traits = self.plan.traits.iter();
        traits.map(|(subject, value)| (subject.to_string(), value.clone())).collect()
    }

    pub fn failure(&self, error: impl Into<OperatorError>) -> Failure {
        let name = &self.plan.name;
        match error.into() {
            OperatorError::State(error) => {
                let failure = Failure::from(error);
                Failure { message: format!("operator `{name}`: {failure}"), ..failure }
            }
            OperatorError::Value { key, cause } if !key.is_empty() => {
                Failure::fatal(format_args!("operator `{name}`, key {key}: {}", cause.0))
            }
            other => Failure::fatal(format_args!("operator `{name}`: {other}")),
        }
    }
}

/// `from`, and every node that its rows have a part in.
pub fn reached_from(graph: &Graph, from: NodeId) -> BTreeSet<NodeId> {
    reached_through(graph, from, |_| true)
}

/// `from`, and the nodes without state that its threads run.
pub fn transforms_after(graph: &Graph, from: NodeId) -> BTreeSet<NodeId> {
    reached_through(graph, from, |operation| !matches!(operation, Operation::Keyed(_)))
}

fn reached_through(
    graph: &Graph,
    from: NodeId,
    passes: fn(&Operation) -> bool,
) -> BTreeSet<NodeId> {
    let mut reached = BTreeSet::from([from]);
    for (id, node) in graph.nodes.iter().enumerate().skip(from) {
        if passes(&node.operation) && node.inputs.iter().any(|input| reached.contains(input)) {
            reached.insert(id);
        }
    }
    reached
}

/// The writes and keyed nodes that the threads of `from` hand rows to.
pub fn fed_by(graph: &Graph, from: NodeId) -> BTreeSet<NodeId> {
    Fan::new(graph, from).ends().map(|end| end.node).collect()
}

impl Stage {
    /// What it keeps for ever, and the cure.
    pub fn growth_of(&self, operator: &Stateful) -> Option<String> {
        let input = self.graph.nodes[operator.node].inputs[0];
        operator.plan.growth(&self.graph.nodes[input].output)
    }

    /// What a read or an operator calls itself in a repartition topic. It is a stored format.
    pub fn sender_name(&self, node: NodeId) -> String {
        let read = self.sources.iter().find(|it| it.node == node);
        let read = read.map(|it| format!("table {}", it.endpoint.state_key));
        let operator = self.operators.iter().find(|it| it.node == node);
        read.or(operator.map(|it| format!("operator {}", it.plan.name))).unwrap_or_default()
    }

    pub fn sources_of(&self, operator: &Stateful) -> impl Iterator<Item = &Source> {
        let node = operator.node;
        self.sources.iter().filter(move |it| reached_from(&self.graph, it.node).contains(&node))
    }

    /// Those that its rows have a part in.
    pub fn operators_after(&self, source: &Source) -> impl Iterator<Item = &Stateful> {
        let reached = reached_from(&self.graph, source.node);
        self.operators.iter().filter(move |operator| reached.contains(&operator.node))
    }

    /// Whether the rows of a lone reader part, and meet again from different threads. Only if
    /// those take turns is the order of the rows the same in every run.
    pub fn has_race_in_one_reader(&self) -> bool {
        let [source] = &self.sources[..] else { return false };
        if source.endpoint.parallelism > 1 || self.operators.iter().any(|it| it.threads > 1) {
            return false;
        }
        let mut fed = BTreeSet::new();
        self.operators.iter().map(|it| it.node).chain([source.node]).any(|from| {
            let target = |node| self.sink_of.get(&node).copied().ok_or(node);
            let targets: BTreeSet<_> = fed_by(&self.graph, from).into_iter().map(target).collect();
            targets.into_iter().any(|target| !fed.insert(target))
        })
    }
}
