//! What a connector makes of a table, with no network.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{DataType, Envelope, Error, Guarantee, MetadataType, Options, Period, Result};

/// A table as one statement reads or writes it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Table {
    /// Its name in the script.
    pub name: String,
    /// Its physical columns.
    pub columns: Vec<TableColumn>,
    /// The names of its primary key's columns.
    pub primary_key: Vec<String>,
    /// The names of the columns after `PARTITIONED BY`; see [`crate::Descriptor::partitions`].
    pub partitioned_by: Vec<String>,
    /// Checked against the descriptor, with defaults filled in.
    pub options: Options,
    /// The metadata keys in use, in the order of [`crate::Batch::metadata`].
    pub metadata: Vec<String>,
    /// This process's name, if it is one of several that run the job. Nothing in its checkpoints
    /// then outlives it: the broker must divide the work, and keep the progress.
    pub replica: Option<String>,
    /// Whether a [first start](crate::Discovery::first_start) begins at the progress that the
    /// broker keeps, whatever the table's start mode.
    pub from_group: bool,
    /// What to read in place of the table's own start and end, as when a source is rewound. A plan
    /// that honours it sets [`SourcePlan::follows_period`]. It never comes with the two above.
    pub period: Option<Period>,
    /// For a reader: whether to pass over the messages of open and aborted transactions, whatever the
    /// table's options say. False while the table is planned.
    pub only_committed: bool,
    /// The host's formats that carry updates and deletes; see [`Payload::is_changelog`].
    pub changelog_formats: Vec<String>,
    /// Whether the host reads and writes [upserts](SinkPlan::has_upserts). An older one would take
    /// them for inserts; [`Table::upsert_key`] refuses it.
    pub host_knows_upserts: bool,
    /// Whether the host reads and writes [rows](Payload::rows), and fills in each column's
    /// [`data_type`](TableColumn::data_type).
    pub host_knows_rows: bool,
    /// The session's time zone, as Java names it: `UTC`, `Europe/Berlin` or `GMT+08:00`.
    pub time_zone: String,
    /// For a reader: the indexes of the columns that the job never reads, which it may give as NULL.
    /// Empty while the table is planned.
    pub unread_columns: Vec<usize>,
}

/// A physical column.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TableColumn {
    /// Its name.
    pub name: String,
    /// Its type as SQL writes it, such as `DECIMAL(10, 2)`.
    pub sql_type: String,
    /// Its type, for a connector that speaks [rows](Payload::rows).
    #[serde(default)]
    pub data_type: DataType,
    /// Whether it is declared without `NOT NULL`, and is no part of the primary key.
    #[serde(default)]
    pub is_nullable: bool,
    /// Depth first, whether each array element, map value and row field in it is `NOT NULL`.
    #[serde(default)]
    pub required_parts: Vec<bool>,
}

impl TableColumn {
    /// A column of the given name and SQL type.
    pub fn new(name: &str, sql_type: &str) -> Self {
        Self {
            name: name.into(),
            sql_type: sql_type.into(),
            data_type: DataType::Null,
            is_nullable: true,
            required_parts: Vec::new(),
        }
    }
}

impl Table {
    /// The indexes of the primary key's columns, for the key of a plan that
    /// [has upserts](SinkPlan::has_upserts).
    pub fn upsert_key(&self) -> Result<Vec<usize>> {
        if !self.host_knows_upserts {
            return Err(too_old("upserts"));
        }
        let index_of = |name: &String| self.columns.iter().position(|it| it.name == *name);
        let key: Option<Vec<usize>> = self.primary_key.iter().map(index_of).collect();
        key.filter(|key| !key.is_empty()).ok_or_else(|| {
            Error::configuration("a table of upserts needs a PRIMARY KEY of physical columns")
                .with_help("name the columns of the messages' keys: PRIMARY KEY (…) NOT ENFORCED")
        })
    }

    /// The indexes of the columns after `PARTITIONED BY`, in that order.
    pub fn partition_columns(&self) -> Vec<usize> {
        let index_of = |name: &String| self.columns.iter().position(|it| it.name == *name);
        self.partitioned_by.iter().filter_map(index_of).collect()
    }

    /// The indexes of the columns that option `key` lists.
    pub fn columns_in(&self, key: &str, separator: char) -> Result<Vec<usize>> {
        let index_of = |name: &str| {
            self.columns.iter().position(|column| column.name == name).ok_or_else(|| {
                let known: Vec<&str> = self.columns.iter().map(|c| c.name.as_str()).collect();
                self.options
                    .invalid(key, format_args!("names `{name}`, which is not a physical column"))
                    .with_help(format_args!("the columns are {}", known.join(", ")))
            })
        };
        self.options.list(key, separator).into_iter().map(index_of).collect()
    }
}

fn too_old(content: &str) -> Error {
    Error::configuration(format_args!("this mqflow is too old for a table of {content}"))
        .with_help("install the mqflow that this plugin came with, or a later one")
}

/// How the host turns a message's value or key into columns, and back.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Payload {
    /// The name of one of the host's formats.
    pub format: String,
    /// The option that named the format, if one did.
    pub format_option: Option<String>,
    /// The format's options, without their prefix.
    pub options: Options,
    /// The indexes of its physical columns, in the order in which the format sees them.
    pub columns: Vec<usize>,
    /// Taken off the columns' names before the format sees them.
    pub name_prefix: String,
}

impl Payload {
    /// The name of the format that [`Payload::rows`] gives.
    pub const ROWS: &'static str = "rows";

    /// For a connector that speaks rows, and has no format: each message is one [`crate::Row`] of
    /// all the table's columns. Its plan has no key.
    pub fn rows(table: &Table) -> Result<Self> {
        if !table.host_knows_rows {
            return Err(too_old("rows"));
        }
        Ok(Self::new(table, Self::ROWS, Options::default()))
    }

    /// All of the table's columns in a format that the connector chooses.
    pub fn new(table: &Table, format: &str, options: Options) -> Self {
        let columns = (0..table.columns.len()).collect();
        Self { format: format.into(), options, columns, ..Self::default() }
    }

    /// Whether its messages are changes to rows, so that those of one key must stay in order.
    pub fn is_changelog(&self, table: &Table) -> bool {
        table.changelog_formats.contains(&self.format)
    }

    /// All of the table's columns in the format that `format` or `value.format` names. Beside
    /// `format`, `value.format` may only repeat it.
    pub fn from_format_option(table: &Table) -> Result<Self> {
        let options = &table.options;
        match (options.is_given("format"), options.is_given("value.format")) {
            (true, true) => {
                let payload = Self::from_option(table, "format")?;
                if payload.format == Self::from_option(table, "value.format")?.format {
                    return Ok(payload);
                }
                let error = options.invalid("value.format", "names another format than 'format'");
                Err(error.with_help("remove one"))
            }
            (false, true) => Self::from_option(table, "value.format"),
            (true, false) => Self::from_option(table, "format"),
            (false, false) => Err(options.invalid("format", "or 'value.format' is required")),
        }
    }

    /// All of the table's columns in the format that option `key` names. As in Flink,
    /// `'format' = 'json'` takes the options `json.*`, and `'key.format' = 'json'` takes `key.json.*`.
    pub fn from_option(table: &Table, key: &str) -> Result<Self> {
        let format = table.options.text(key)?.trim().to_lowercase();
        let prefix = format!("{}{format}.", key.strip_suffix("format").unwrap_or_default());
        let payload = Self::new(table, &format, table.options.under(&prefix));
        Ok(Self { format_option: Some(key.into()), ..payload })
    }
}

/// How a table is read.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct SourcePlan {
    /// The message's body. With a column in both, this wins over the key.
    pub value: Payload,
    /// The message's key, if the table reads it.
    pub key: Option<Payload>,
    /// What a dead letter can keep beside the body. The host adds the keys that it wants to
    /// [`Table::metadata`] after planning; they need not be in the descriptor.
    pub envelope: Envelope,
    /// Whether a message replaces the row of its key, and one with a null value deletes it. The
    /// key must hold the columns of [`Table::upsert_key`], and its messages must stay in order.
    /// With [rows](Payload::rows), a row's kind tells a delete.
    pub has_upserts: bool,
    /// With [rows](Payload::rows): whether they are a whole changelog, with both halves of each
    /// update in one batch. With neither this nor upserts, all are inserts.
    pub has_changes: bool,
    /// [`Guarantee::ExactlyOnce`] if it rewinds to a checkpoint's positions.
    pub guarantee: Guarantee,
    /// Whether the input ends.
    pub bounded: bool,
    /// What is read, such as a topic's name. State saved for anything else is refused.
    pub identity: String,
    /// Where a first start begins, such as `earliest-offset`. The host logs it, and logs when saved
    /// positions override a changed one.
    pub start_mode: String,
    /// Whether its finder and readers honour the [`Table::period`] that was given. Else the host
    /// refuses to go on.
    pub follows_period: bool,
    /// How often to look for new splits, beside once at each start.
    pub discovery_interval: Option<Duration>,
    /// Has the host drop a row whose primary key it has seen within this time.
    pub deduplicate_for: Option<Duration>,
    /// The most readers that can work side by side.
    pub max_parallelism: Option<usize>,
    /// Whether the data ends with this process, so that the job must keep no state.
    pub ephemeral: bool,
    /// What its readers compete for, such as "Kafka group `g`". Naming anything promises to
    /// honour [`Table::replica`] and [`Table::from_group`]. Replicas refuse two sources where a
    /// name of one starts with a name of the other, as each would get only some of the messages.
    pub shared_as: Vec<String>,
    /// Where a replica's progress can join the transaction of a sink that names the same scope.
    pub transaction_scope: Option<String>,
    /// Shown by `check` and `run`.
    pub warnings: Vec<String>,
}

impl SourcePlan {
    /// An endless, at-least-once source.
    pub fn new(value: Payload) -> Self {
        Self { value, ..Self::default() }
    }
}

/// How a table is written.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct SinkPlan {
    /// The message's body. With no format, rows are not encoded and all values are null.
    pub value: Payload,
    /// The message's key, if the table writes it.
    pub key: Option<Payload>,
    /// Whether a message replaces the row of its key, which must hold the columns of
    /// [`Table::upsert_key`]. The host sends a delete as a null value, and gives all changes of one
    /// key to one writer. It takes no [refusals](crate::Context::refuse).
    ///
    /// With [rows](Payload::rows), each is an `UpdateAfter` or a `Delete`, and may be refused.
    pub has_upserts: bool,
    /// With [rows](Payload::rows): whether it takes a whole changelog, with both halves of each
    /// update. With neither this nor upserts, it gets only inserts.
    pub has_changes: bool,
    /// Physical columns that the writer wants to see, each cast to a type. They follow the table's
    /// own metadata in [`crate::Batch::metadata`].
    pub extra_metadata: Vec<(usize, MetadataType)>,
    /// What is written, such as a topic and its cluster, with no secret. It tells two jobs apart.
    pub identity: String,
    /// What it promises.
    pub guarantee: Guarantee,
    /// Set by a sink whose open transaction dies with the process. A checkpoint then counts only
    /// once this sink has committed it, and nothing is written between `prepare` and `commit`.
    /// Sinks that name the same commit point must commit as one; a job has at most one.
    pub commit_point: Option<String>,
    /// Lets replicas write exactly once, if every source has this
    /// [scope](SourcePlan::transaction_scope) too.
    pub transaction_scope: Option<String>,
    /// Whether what `prepare` returns never holds rows or commits. It then outlasts a stop in good
    /// order, and is dropped with the table or by `--fresh` without a word.
    pub state_is_dispensable: bool,
    /// Whether what `prepare` returns holds more than commits. After a stop in good order it is
    /// kept as [dispensable](Self::state_is_dispensable) state.
    pub state_outlasts_stop: bool,
    /// The most writers that can work side by side.
    pub max_parallelism: Option<usize>,
    /// Whether the data ends with this process, so that the job must keep no state.
    pub ephemeral: bool,
    /// Shown by `check` and `run`.
    pub warnings: Vec<String>,
}

impl SinkPlan {
    /// An at-least-once sink.
    pub fn new(value: Payload) -> Self {
        Self { value, ..Self::default() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_that_does_not_declare_upserts_is_refused_them() {
        let older = r#"{"columns": [{"name": "id", "sql_type": "INT"}], "primary_key": ["id"]}"#;
        let mut table: Table = serde_json::from_str(older).unwrap();
        assert!(table.upsert_key().unwrap_err().to_string().contains("too old"));
        table.host_knows_upserts = true;
        assert_eq!(table.upsert_key().unwrap(), [0]);
    }
}
