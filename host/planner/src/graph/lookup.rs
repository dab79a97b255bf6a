//! A lookup join, and what it means for the updates that pass through it.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use mqflow_expr::Expr;
use mqflow_types::{SessionZone, SqlType};

use super::changes::Settler;
use super::{Graph, NodeId, Operation, Write};
use crate::Table;

/// For each of a table's rows that a row's keys find, gives the kept columns, then those of the
/// table, then the mark.
#[derive(Debug, Clone)]
pub struct Lookup {
    /// Hints are merged into its options.
    pub table: Arc<Table>,
    pub zone: SessionZone,
    /// Among the table's columns, rising.
    pub key_columns: Vec<usize>,
    /// One for each of those, and of its type. A row with a NULL among them finds nothing.
    pub keys: Vec<Expr>,
    pub kept: Vec<usize>,
    /// Among the table's columns.
    pub columns: Vec<usize>,
    /// Whether a last column is TRUE for a match, and else NULL.
    pub has_mark: bool,
    /// Which of the rows found count. It reads the node's own output.
    pub on: Option<Expr>,
    /// Whether a row with no match stays, beside NULLs.
    pub outer: bool,
    pub miss_retry: Option<MissRetry>,
    /// Whether a retraction passes once, beside NULLs, and looks nothing up.
    pub passes_retractions: bool,
}

/// How often a key that finds no row is looked up again.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct MissRetry {
    pub delay: Duration,
    pub attempts: u32,
}

impl Lookup {
    /// Those of some of the table's columns.
    pub fn types_of(&self, columns: &[usize]) -> Vec<SqlType> {
        columns.iter().map(|at| self.table.columns[*at].field.sql_type.clone()).collect()
    }

    /// The output's columns that tell apart the matches of one row, if any do.
    pub(super) fn rest_of_primary_key(&self) -> Option<Vec<usize>> {
        let primary_key = Some(self.table.key_columns()).filter(|key| !key.is_empty())?;
        let rest = primary_key.into_iter().filter(|column| !self.key_columns.contains(column));
        rest.map(|column| Some(self.kept.len() + self.columns.iter().position(|it| *it == column)?))
            .collect()
    }
}

impl fmt::Display for Lookup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = self.key_columns.iter().map(|at| self.table.columns[*at].field.name.as_str());
        write!(f, "Look up `{}` by {}", self.table.name, Vec::from_iter(names).join(", "))?;
        f.write_str(if self.on.is_some() { ", where the other conditions hold" } else { "" })?;
        f.write_str(if self.miss_retry.is_some() { ", retrying misses" } else { "" })?;
        f.write_str(if self.outer { ", keeping rows without a match" } else { "" })
    }
}

impl Graph {
    pub fn lookups(&self) -> impl Iterator<Item = (NodeId, &Lookup)> {
        self.nodes.iter().enumerate().filter_map(|(id, node)| match &node.operation {
            Operation::Lookup(lookup) => Some((id, lookup)),
            _ => None,
        })
    }

    fn is_only_writer(&self, write: &Write) -> bool {
        let declared = |write: &Write| write.table.as_ref().map(|table| table.span.clone());
        self.writes().filter(|(_, other)| declared(other) == declared(write)).count() == 1
    }
}

impl Settler {
    /// A retraction may not find what its row once found, and would then never reach the sink. So
    /// where all sinks need only its key, it passes whatever the table holds.
    pub fn pass_retractions(&mut self) {
        // For each node, whether that is so for all its consumers.
        let mut needs_only_keys = vec![None; self.graph.nodes.len()];
        for id in (0..self.graph.nodes.len()).rev() {
            let passes = match &self.graph.nodes[id].operation {
                // With two writers, one would delete the rows of the other.
                Operation::Write(write) => {
                    self.keyed_before_lookups.contains(&id) && self.graph.is_only_writer(write)
                }
                Operation::Filter(_)
                | Operation::Lookup(_)
                | Operation::Project(_)
                | Operation::Watermark(_) => needs_only_keys[id] == Some(true),
                _ => false,
            };
            let node = &mut self.graph.nodes[id];
            for input in &node.inputs {
                *needs_only_keys[*input].get_or_insert(true) &= passes;
            }
            if !passes {
                continue;
            }
            let facts = &self.facts[node.inputs[0]];
            match &mut node.operation {
                Operation::Lookup(lookup) => lookup.passes_retractions = true,
                Operation::Filter(filter) => {
                    filter.passes_retractions = facts.reads_lookup(&filter.condition);
                }
                Operation::Project(project) => {
                    let is_spared = |at: &usize| match &project.values[*at] {
                        Expr::Column(_) => false,
                        value => facts.reads_lookup(value),
                    };
                    let columns = &node.output.columns[project.kept.len()..];
                    let spared = (0..columns.len()).filter(is_spared);
                    project.spared = spared.map(|at| (at, columns[at].sql_type.clone())).collect();
                }
                _ => {}
            }
        }
    }
}
