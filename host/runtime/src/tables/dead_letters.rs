//! The table that takes a source's bad messages, and what each of its columns gets.

use std::sync::Arc;

use mqflow_connector_api::{Envelope, Error};
use mqflow_expr::Cast;
use mqflow_planner::Table;
use mqflow_types::{Field, SqlType};

use super::options::DEAD_LETTER_TABLE;
use super::{Endpoint, Source};
use crate::failure::{Failure, InTable, Outcome, suggestion};

/// A column that a dead-letter table may have.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LetterField {
    Payload,
    Error,
    SourceTable,
    SourcePosition,
    FailedAt,
    RefusedBy,
    Key,
    Headers,
    Topic,
    Partition,
    Time,
}

impl LetterField {
    const NAMES: [(Self, &str); 11] = [
        (Self::Payload, "payload"),
        (Self::Error, "error"),
        (Self::SourceTable, "source_table"),
        (Self::SourcePosition, "source_position"),
        (Self::FailedAt, "failed_at"),
        (Self::RefusedBy, "refused_by"),
        (Self::Key, "message_key"),
        (Self::Headers, "message_headers"),
        (Self::Topic, "message_topic"),
        (Self::Partition, "message_partition"),
        (Self::Time, "message_time"),
    ];

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize].1
    }

    pub fn sql_type(self) -> SqlType {
        match self {
            Self::Payload | Self::Key => SqlType::BYTES,
            Self::FailedAt | Self::Time => SqlType::TimestampLtz(3),
            Self::Partition => SqlType::Int,
            // A map would lose the names that repeat, and their order.
            Self::Headers => SqlType::Array(Box::new(SqlType::Row(
                [Field::new("name", SqlType::STRING), Field::new("content", SqlType::BYTES)].into(),
            ))),
            _ => SqlType::STRING,
        }
    }

    /// The connector's name for it.
    pub fn key_in(self, envelope: &Envelope) -> Option<&String> {
        match self {
            Self::Key => envelope.key.as_ref(),
            Self::Headers => envelope.headers.as_ref(),
            Self::Topic => envelope.topic.as_ref(),
            Self::Partition => envelope.partition.as_ref(),
            Self::Time => envelope.time.as_ref(),
            _ => None,
        }
    }

    /// A cast that can fail would leave a dead letter with nowhere to go.
    fn can_be(self, declared: &SqlType) -> bool {
        match (self, declared) {
            _ if *declared == self.sql_type() => true,
            (Self::FailedAt, SqlType::Timestamp(_) | SqlType::TimestampLtz(_)) => true,
            // A replay could not read these back from their text.
            (Self::Headers | Self::Partition | Self::Time, _) => false,
            _ => *declared == SqlType::STRING,
        }
    }
}

pub struct DeadLetterRoute {
    /// Its index in the stage.
    pub sink: usize,
    /// One for each column of the sink's rows.
    pub columns: Vec<LetterColumn>,
}

pub struct LetterColumn {
    pub field: LetterField,
    pub cast: Cast,
    /// For a part of the envelope that the source has: its index in a batch's metadata.
    pub metadata: Option<usize>,
}

/// The declared table that `source` names, if it names one.
pub fn table_of(source: &Source, declared: &[Arc<Table>]) -> Outcome<Option<Arc<Table>>> {
    let Endpoint { table: own, request, .. } = &source.endpoint;
    let Some(name) = request.options.get(DEAD_LETTER_TABLE) else { return Ok(None) };
    let name = name.trim().trim_matches('`');
    let others = || declared.iter().filter(|table| table.name != own.name);
    let found = others().rfind(|table| table.name == name).ok_or_else(|| {
        Error::option(DEAD_LETTER_TABLE, "must name another table of this script")
            .with_help(suggestion(name, others().map(|it| it.name.as_str()), "the others are"))
    });
    found.cloned().map(Some).in_table(own)
}

impl DeadLetterRoute {
    /// Has the source's readers give the parts of the envelope that `table` keeps.
    pub fn new(table: &Table, source: &mut Source, sink: usize) -> Outcome<Self> {
        let written = table.columns.iter();
        let written = written.filter(|it| !it.metadata.as_ref().is_some_and(|it| it.is_virtual));
        let columns = written.map(|column| {
            let (name, declared) = (&column.field.name, &column.field.sql_type);
            let fault = |cause: String| {
                Failure::invalid(format_args!("table `{}`: {cause}", table.name))
                    .marked_at(&column.span)
            };
            let found = LetterField::NAMES.into_iter().find(|(_, known)| known == name);
            let (field, _) = found.ok_or_else(|| {
                let known = LetterField::NAMES.map(|(_, name)| name);
                let longer = known.into_iter().find(|it| it.strip_prefix("message_") == Some(name));
                fault(format!("a dead letter has no `{name}`")).with_help(suggestion(
                    longer.unwrap_or(name),
                    known,
                    "it has",
                ))
            })?;
            let given = field.sql_type();
            let cast = Cast::new(&given, declared, source.endpoint.zone);
            let cast = cast.filter(|_| field.can_be(declared)).ok_or_else(|| {
                fault(format!("a dead letter's `{name}` cannot be {declared}"))
                    .with_help(format_args!("declare it as {given}"))
            })?;
            let read = &mut source.endpoint.request.metadata;
            let metadata = field.key_in(&source.plan.envelope).map(|key| {
                read.iter().position(|it| it == key).unwrap_or_else(|| {
                    read.push(key.clone());
                    read.len() - 1
                })
            });
            Ok(LetterColumn { field, cast, metadata })
        });
        Ok(Self { sink, columns: columns.collect::<Outcome<_>>()? })
    }
}
