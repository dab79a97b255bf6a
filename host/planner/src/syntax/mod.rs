//! From a script's text to its statements. Queries and expressions are sqlparser's; the
//! statements around them are Flink's own, and are parsed here.

mod alter;
mod cursor;
mod ddl;
mod dialect;
mod functions;
mod hints;
mod json_calls;
mod lexer;
mod like;
pub mod lookalikes;
mod pattern;
mod prescan;
mod script;
mod show;
mod source;
mod statements;
mod string_calls;
mod time_calls;
mod types;
mod window_calls;

pub use alter::{AlterTable, Change, Position};
pub use cursor::overlay;
pub use ddl::{ColumnDefinition, ColumnKind, CreateTable, CreateView, Declaration};
pub use dialect::FlinkDialect;
pub use functions::{FunctionAction, FunctionCommand, Shelf};
pub use hints::{hint_options, lookup_hints, select_hints};
pub use json_calls::is_json_call;
pub use like::{Feature, Like, Merge};
pub use pattern::{AfterMatch, MatchClause, Recognition};
pub use script::{Entry, Script};
pub use show::{Filter, Show, Subject};
pub use source::{Source, bytes};
pub use statements::{Command, Dml, Group, QueryText};

use sqlparser::ast::Ident;

use crate::error::Kind;
use crate::{Span, SqlError};

/// An identifier, without its backticks.
#[derive(Debug, Clone)]
pub struct Name {
    pub text: String,
    pub span: Span,
}

/// `[[catalog.]database.]table`.
#[derive(Clone)]
pub struct TableName {
    pub database: Option<Name>,
    pub table: Name,
}

impl TableName {
    pub fn of<'q>(path: impl IntoIterator<Item = &'q Ident>) -> Result<Self, SqlError> {
        let name = |part: &Ident| Name { text: part.value.clone(), span: bytes(part.span) };
        Self::new(path.into_iter().map(name).collect())
    }

    pub fn new(mut path: Vec<Name>) -> Result<Self, SqlError> {
        let table = path.pop().ok_or_else(|| SqlError::at(0..0, "expected a table's name"))?;
        let database = path.pop();
        check_catalog(&path)?;
        Ok(Self { database, table })
    }
}

/// `path` is what stands before a database's name. Only Flink's default catalog exists.
fn check_catalog(path: &[Name]) -> Result<(), SqlError> {
    match path {
        [] => Ok(()),
        [catalog] if catalog.text == "default_catalog" => Ok(()),
        [catalog] => Err(SqlError::at(catalog.span.clone(), Kind::Catalog.absence(&catalog.text))
            .advise("there is only `default_catalog`; declare the table in the script")),
        [first, ..] => Err(SqlError::at(first.span.clone(), "this name has too many parts")
            .advise("put a name that holds a dot in backticks")),
    }
}
