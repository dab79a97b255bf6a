//! A planned script, as the host sees it.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use mqflow_expr::user::Overload;
use mqflow_types::Field;

use crate::graph::Graph;

/// Byte offsets into the script's text.
pub type Span = Range<usize>;

/// What a script is planned against, beside its own text.
pub struct Environment<'a> {
    /// Resolves `${name}`.
    pub variable: &'a dyn Fn(&str) -> Option<String>,
    /// Settings from the command line, which win over the script's `SET`.
    pub overrides: &'a BTreeMap<String, String>,
}

#[derive(Debug, Default)]
pub struct Job {
    /// Run one after another.
    pub stages: Vec<Graph>,
    /// The declared functions that they call, which must be opened before they run.
    pub functions: Vec<Arc<dyn Overload>>,
    /// Every declared table, used or not.
    pub tables: Vec<Arc<Table>>,
    /// Where the shared definitions end. Of their tables, only those that it uses must be sound.
    pub own_start: usize,
    /// Those that a statement with a fault uses. Only `plan_all` gives any.
    pub blocked_tables: Vec<Arc<Table>>,
    /// The spans of those that stand after a `LIKE`.
    pub bases: Vec<Span>,
    /// What the statements that run nothing give, in their order.
    pub answers: Vec<Answer>,
    /// What is accepted, but may not do what its author meant.
    pub warnings: Vec<SqlError>,
    /// The `SET` statements in force at the end of the script, without the overrides.
    pub settings: Vec<Property>,
    /// The `SET` statements that a statement ran under, but that the script then changed or reset.
    pub superseded_settings: Vec<Property>,
}

#[derive(Debug)]
pub enum Answer {
    /// Of `SHOW` or `DESCRIBE`.
    Rows { headings: Vec<&'static str>, rows: Vec<Vec<String>> },
    /// Of `SHOW CREATE` or a bare `SET`. No variable is filled in, but it may hold secrets.
    Sql(String),
    /// Of `EXPLAIN`.
    Plan(Graph),
    /// Of a statement that has nothing to say, such as `ALTER TABLE`.
    Done,
}

#[derive(Debug, Clone)]
pub struct Table {
    pub name: String,
    /// Of the name in `CREATE TABLE`.
    pub span: Span,
    /// Physical and metadata columns. Computed ones are the planner's own business.
    pub columns: Vec<Column>,
    pub primary_key: Vec<String>,
    pub partitioned_by: Vec<String>,
    /// Whether it declares a `WATERMARK`.
    pub has_watermark: bool,
    pub options: Vec<Property>,
}

impl Table {
    /// The places of the primary key's columns.
    pub fn key_columns(&self) -> Vec<usize> {
        let place = |name: &String| self.columns.iter().position(|it| it.field.name == *name);
        self.primary_key.iter().filter_map(place).collect()
    }

    /// Whether its partitions are committed by event time. The columns that are read depend on
    /// that, so it cannot wait for the connector's plan.
    pub fn waits_for_watermarks(&self) -> bool {
        let says_so = |option: &Property| {
            option.key == "sink.partition-commit.trigger"
                && option.value.trim().eq_ignore_ascii_case("partition-time")
        };
        !self.partitioned_by.is_empty() && self.options.iter().any(says_so)
    }
}

#[derive(Debug, Clone)]
pub struct Column {
    pub field: Field,
    pub span: Span,
    pub metadata: Option<MetadataSource>,
}

#[derive(Debug, Clone)]
pub struct MetadataSource {
    pub key: String,
    pub is_virtual: bool,
}

/// A `'key' = 'value'` pair. `Debug` leaves out the value, which may be a secret.
#[derive(Clone)]
pub struct Property {
    pub key: String,
    pub value: String,
    pub key_span: Span,
    pub value_span: Span,
}

impl std::fmt::Debug for Property {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Property").field(&self.key).finish()
    }
}

/// A fault in the script.
#[derive(Debug, Clone)]
pub struct SqlError {
    pub span: Span,
    pub message: String,
    pub help: Option<String>,
}
