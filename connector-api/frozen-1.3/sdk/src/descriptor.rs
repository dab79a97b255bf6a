//! What a connector says about itself.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::OptionSpec;

/// A connector's name, options, metadata and abilities.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Descriptor {
    /// The value of the `connector` option.
    pub name: String,
    /// Tells apart connectors that share a name.
    pub dialect: Option<String>,
    /// Patterns of the option keys that mark this dialect. The longest that matches wins.
    pub markers: Vec<String>,
    /// One line for `mqflow plugins list`.
    pub summary: String,
    /// Every option, apart from those of formats and those that the host adds to all tables.
    pub options: Vec<OptionSpec>,
    /// Whether the user may write option keys in any letter case.
    pub keys_ignore_case: bool,
    /// The columns that a table may declare as `METADATA`.
    pub metadata: Vec<MetadataSpec>,
    /// The best that it promises as a source, or `None` if it cannot be read.
    pub source: Option<Guarantee>,
    /// The best that it promises as a sink, or `None` if it cannot be written.
    pub sink: Option<Guarantee>,
    /// Whether its sink refuses updates and deletes even in a format that can write them.
    pub inserts_only: bool,
    /// Whether a join can [look up](crate::Lookup) its rows.
    pub lookup: bool,
    /// Whether its sink takes a table that is [partitioned](crate::Table::partitioned_by).
    pub partitions: bool,
}

impl Descriptor {
    /// A connector that can do nothing yet: set the other fields.
    pub fn new(name: &str, summary: &str) -> Self {
        Self { name: name.into(), summary: summary.into(), ..Self::default() }
    }
}

impl fmt::Display for Descriptor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.dialect {
            Some(dialect) => write!(f, "{} ({dialect})", self.name),
            None => f.write_str(&self.name),
        }
    }
}

/// What one end of a job promises across crashes. A job is as strong as its weaker end.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Guarantee {
    /// Messages may be lost.
    None,
    /// Messages may repeat.
    #[default]
    AtLeastOnce,
    /// A source rewinds to a checkpoint; a sink shows rows only once their checkpoint is complete.
    ExactlyOnce,
}

impl fmt::Display for Guarantee {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::None => "no guarantee",
            Self::AtLeastOnce => "at least once",
            Self::ExactlyOnce => "exactly once",
        })
    }
}

/// The SQL type of a metadata column, and how a [`crate::Column`] carries it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum MetadataType {
    /// `STRING`, as UTF-8.
    String,
    /// `BYTES`.
    Bytes,
    /// `BOOLEAN`, as the integer 0 or 1.
    Boolean,
    /// `INT`, as an integer.
    Int,
    /// `BIGINT`, as an integer.
    BigInt,
    /// `TIMESTAMP_LTZ(3)`, as an integer of milliseconds since 1970.
    Instant,
    /// `MAP<STRING, STRING>`, as entries.
    StringMap,
    /// `MAP<STRING, BYTES>`, as entries.
    BytesMap,
}

/// One metadata column.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct MetadataSpec {
    /// The name after `METADATA FROM`.
    pub key: String,
    /// A table may declare it with any type that this casts to.
    pub value_type: MetadataType,
    /// Whether a sink takes it.
    pub writable: bool,
    /// What it holds.
    pub doc: String,
}

impl MetadataSpec {
    /// A column that can only be read.
    pub fn new(key: &str, value_type: MetadataType, doc: &str) -> Self {
        Self { key: key.into(), value_type, writable: false, doc: doc.into() }
    }

    /// Lets a sink take it.
    #[must_use]
    pub fn writable(self) -> Self {
        Self { writable: true, ..self }
    }
}
