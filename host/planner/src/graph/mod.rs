//! A step of a job as plain data: what each node computes, and what flows along each edge.

mod abilities;
mod build;
mod changes;
mod describe;
mod drafts;
mod facts;
mod growth;
mod junctions;
mod keyed;
mod logic;
mod lookup;
mod operation;
mod pattern;
mod simplify;
mod sinks;
mod steps;
mod unread_fields;
mod updating;

use mqflow_types::Field;

pub(crate) use self::build::{Statement, build};
pub use self::describe::updater;
pub use self::keyed::*;
pub use self::lookup::{Lookup, MissRetry};
pub use self::operation::*;
pub use self::pattern::*;
pub use self::updating::*;

/// An index in [`Graph::nodes`].
pub type NodeId = usize;

/// Statements that run side by side. What several of them compute alike is one node.
#[derive(Debug, Clone, Default)]
pub struct Graph {
    /// Each comes after its inputs.
    pub nodes: Vec<Node>,
}

#[derive(Debug, Clone)]
pub struct Node {
    pub operation: Operation,
    pub inputs: Vec<NodeId>,
    /// For a write, what the sink gets.
    pub output: Edge,
}

#[derive(Debug, Clone)]
pub struct Edge {
    pub columns: Vec<Field>,
    /// The column of the event time, where that is among them.
    pub time: Option<usize>,
    pub changes: Changes,
}

/// The kinds of rows on an edge. A consumer of a later one can take any earlier one.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Changes {
    #[default]
    Inserts,
    /// Deletes too, and updates as the new row alone, which replaces the one with the same key.
    Upserts,
    /// Deletes too, and updates as the old row followed by the new.
    Retractions,
}

impl Graph {
    pub fn reads(&self) -> impl Iterator<Item = (NodeId, &Read)> {
        self.nodes.iter().enumerate().filter_map(|(id, node)| match &node.operation {
            Operation::Read(read) => Some((id, read)),
            _ => None,
        })
    }

    pub fn keyed(&self) -> impl Iterator<Item = (NodeId, &Keyed)> {
        self.nodes.iter().enumerate().filter_map(|(id, node)| match &node.operation {
            Operation::Keyed(keyed) => Some((id, keyed)),
            _ => None,
        })
    }

    /// One per statement.
    pub fn writes(&self) -> impl Iterator<Item = (NodeId, &Write)> {
        self.nodes.iter().enumerate().filter_map(|(id, node)| match &node.operation {
            Operation::Write(write) => Some((id, write)),
            _ => None,
        })
    }
}
