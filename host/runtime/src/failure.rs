//! Why a command did not succeed.

use std::fmt;

use mqflow_connector_api::{Error, ErrorKind};
use mqflow_planner::{Span, SqlError, Table};

pub type Outcome<T> = Result<T, Failure>;

#[derive(Debug, Clone)]
pub struct Failure {
    pub kind: ErrorKind,
    pub message: String,
    pub help: Option<String>,
    /// The part of the script to mark.
    pub span: Option<Span>,
}

impl Failure {
    /// The job or the call is wrong.
    pub fn invalid(message: impl fmt::Display) -> Self {
        Error::configuration(message).into()
    }

    pub fn fatal(message: impl fmt::Display) -> Self {
        Error::fatal(message).into()
    }

    /// A connector's or format's error, marked at the option that it names, else at the table.
    pub fn in_table(table: &Table, error: Error) -> Self {
        let named = |key: &String| table.options.iter().find(|o| o.key.eq_ignore_ascii_case(key));
        let option = error.option.as_ref().and_then(named).map(|option| option.key_span.clone());
        let is_script_fault = error.kind == ErrorKind::Configuration;
        let span = option.or_else(|| is_script_fault.then(|| table.span.clone()));
        Self { span, ..error.at(format_args!("table `{}`", table.name)).into() }
    }

    pub fn with_help(self, help: impl fmt::Display) -> Self {
        Self { help: Some(help.to_string()), ..self }
    }

    pub fn marked_at(self, span: &Span) -> Self {
        Self { span: Some(span.clone()), ..self }
    }

    /// Its span, unless that only stands for a flag.
    pub fn place(&self) -> Option<&Span> {
        self.span.as_ref().filter(|span| **span != (0..0))
    }

    pub fn is_retryable(&self) -> bool {
        self.kind == ErrorKind::Retryable
    }

    pub fn exit_status(&self) -> i32 {
        if self.kind == ErrorKind::Configuration { 2 } else { 1 }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { kind: error.kind, message: error.message, help: error.help, span: None }
    }
}

impl From<mqflow_state::Error> for Failure {
    fn from(mqflow_state::Error { is_refusal, message, help, .. }: mqflow_state::Error) -> Self {
        Self { help, ..if is_refusal { Self::invalid(message) } else { Self::fatal(message) } }
    }
}

impl From<arrow::error::ArrowError> for Failure {
    fn from(error: arrow::error::ArrowError) -> Self {
        Self::fatal(error)
    }
}

impl From<SqlError> for Failure {
    fn from(error: SqlError) -> Self {
        Self { help: error.help, span: Some(error.span), ..Self::invalid(error.message) }
    }
}

/// Places a connector's result at its table.
pub trait InTable<T> {
    fn in_table(self, table: &Table) -> Outcome<T>;
}

impl<T> InTable<T> for Result<T, Error> {
    fn in_table(self, table: &Table) -> Outcome<T> {
        self.map_err(|error| Failure::in_table(table, error))
    }
}

/// "did you mean" for the nearest of `candidates`, else their list under `heading`.
pub fn suggestion<'a>(
    word: &str,
    candidates: impl IntoIterator<Item = &'a str>,
    heading: &str,
) -> String {
    let mut candidates: Vec<&str> = candidates.into_iter().collect();
    candidates.sort_unstable();
    candidates.dedup();
    match mqflow_planner::suggest(word, candidates.iter().copied()) {
        Some(nearest) => format!("did you mean '{nearest}'?"),
        None if candidates.is_empty() => format!("{heading} none"),
        None => format!("{heading} {}", candidates.join(", ")),
    }
}
