//! What a node does. An expression's columns are those of the node's input, as are the indexes in
//! `kept`. Each `text` is as the script has it, with no variable filled in.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use arrow::datatypes::DataType;
use mqflow_expr::Expr;
use mqflow_types::{SessionZone, SqlType};

use super::{Keyed, Lookup, OnConflict, Window};
use crate::{Span, Table};

#[derive(Debug, Clone)]
pub enum Operation {
    Read(Read),
    Filter(Filter),
    Check(Check),
    Project(Project),
    Attempt(Attempt),
    Unnest(Unnest),
    AssignWindows(AssignWindows),
    Watermark(Watermark),
    Lookup(Lookup),
    Keyed(Keyed),
    /// The rows of all its inputs.
    Union,
    Write(Write),
}

/// Gives a table's physical and metadata columns, in declared order and types.
#[derive(Debug, Clone)]
pub struct Read {
    /// Hints are merged into its options. `None` is one row of no columns, as `VALUES` needs.
    pub table: Option<Arc<Table>>,
    pub zone: SessionZone,
    /// Per column, whether any node reads it.
    pub used: Vec<bool>,
    /// The fields of ROW columns that no node reads, each as its column and its place in that.
    pub unread_fields: Vec<(usize, usize)>,
    /// The `WATERMARK` expression, where a later node needs watermarks.
    pub watermark: Option<Expr>,
    /// The column that it is declared for, in the same case.
    pub event_time: Option<Expr>,
    /// Those of the first statement that reads it.
    pub rules: Rules,
}

/// The settings of a statement that matter once its connectors are known.
#[derive(Debug, Clone, Copy, Default)]
pub struct Rules {
    pub is_batch: bool,
    pub ttl: Option<Duration>,
    pub has_cdc_duplicates: bool,
    pub materializing: Materializing,
    pub requires_on_conflict: bool,
}

/// When the rows for a sink with a primary key are kept, to choose each key's row.
#[derive(Debug, Clone, Copy, Default)]
pub enum Materializing {
    /// Where that is not the query's key.
    #[default]
    Auto,
    Force,
    None,
}

#[derive(Debug, Clone)]
pub struct Filter {
    pub condition: Expr,
    /// The columns that later nodes read. The others are not copied.
    pub kept: Vec<usize>,
    /// Whether an update of which one half passes becomes an insert or a delete.
    pub keeps_updates_whole: bool,
    /// Whether every retraction passes, untested.
    pub passes_retractions: bool,
    pub text: String,
}

/// Computes `value` only to see whether that fails.
#[derive(Debug, Clone)]
pub struct Check {
    pub value: Expr,
    pub text: String,
}

/// Gives the kept columns, then the values.
#[derive(Debug, Clone)]
pub struct Project {
    pub kept: Vec<usize>,
    pub values: Vec<Expr>,
    /// Which of those are not computed for a retraction, but left NULL, each with its type.
    pub spared: Vec<(usize, SqlType)>,
    /// Its whole line in a plan.
    pub text: String,
}

/// Gives the kept columns, then a value, then why that could not be computed.
#[derive(Debug, Clone)]
pub struct Attempt {
    pub kept: Vec<usize>,
    pub value: Expr,
    pub layout: DataType,
}

/// Gives the kept columns, then the parts, for each element of a collection.
#[derive(Debug, Clone)]
pub struct Unnest {
    pub collection: Expr,
    pub is_multiset: bool,
    pub kept: Vec<usize>,
    pub parts: Vec<Part>,
    /// Which elements count. It reads the node's own output.
    pub on: Option<Expr>,
    /// Whether a row with no such element stays, beside NULLs.
    pub outer: bool,
    pub text: String,
}

/// What a column holds of an element.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Part {
    Whole,
    /// A field of a ROW, or a map's key or value.
    Field(usize),
    Ordinal,
}

/// Gives the kept columns, then a window's start, end and time, for each of a row's windows.
#[derive(Debug, Clone)]
pub struct AssignWindows {
    pub kept: Vec<usize>,
    pub time: Expr,
    /// Never a session.
    pub window: Window,
    pub text: String,
}

/// Gives the kept columns, then the watermark that the rows meet, which is NULL before the first.
#[derive(Debug, Clone)]
pub struct Watermark {
    pub kept: Vec<usize>,
}

/// The end of an INSERT or of a bare SELECT. It gets the sink's physical and persisted metadata
/// columns, in the sink's order and declared types, or the SELECT's columns.
#[derive(Debug, Clone)]
pub struct Write {
    /// Hints are merged into its options. `None` for a bare SELECT.
    pub table: Option<Arc<Table>>,
    pub zone: SessionZone,
    pub on_conflict: Option<OnConflict>,
    pub rules: Rules,
    /// Of the statement.
    pub span: Span,
}

impl Project {
    pub fn new(kept: Vec<usize>, values: Vec<Expr>, text: String) -> Self {
        Self { kept, values, spared: Vec::new(), text }
    }
}

impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Read(_) => f.write_str("Read"),
            Self::Filter(filter) => write!(f, "Filter {}", filter.text),
            Self::Check(check) => write!(f, "Check {}", check.text),
            Self::Project(project) => f.write_str(&project.text),
            Self::Attempt(_) => f.write_str("Compute a value for all elements"),
            Self::Unnest(Unnest { text, on, outer, .. }) => {
                let matching = if on.is_some() { ", where ON holds" } else { "" };
                let outer = if *outer { ", keeping rows without a match" } else { "" };
                write!(f, "Unnest {text}{matching}{outer}")
            }
            Self::AssignWindows(assign) => f.write_str(&assign.text),
            Self::Watermark(_) => f.write_str("Look at the watermark"),
            Self::Lookup(lookup) => lookup.fmt(f),
            Self::Keyed(keyed) => f.write_str(&keyed.text),
            Self::Union => f.write_str("Union"),
            Self::Write(_) => f.write_str("Write"),
        }
    }
}
