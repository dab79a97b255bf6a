//! Says why a datum could not be read.

use super::logical::NANOS_PER_MILLI;
use super::schema::{Kind, Schema};
use super::wire::Flaw;
use crate::DecodeError;
use crate::message_size::too_many_absent_values;

/// A flaw, and the innermost value that it lies in.
pub struct Fault<'s> {
    flaw: Flaw,
    schema: Option<&'s Schema>,
}

pub type Outcome<'s> = Result<(), Fault<'s>>;

impl From<Flaw> for Fault<'_> {
    fn from(flaw: Flaw) -> Self {
        Self { flaw, schema: None }
    }
}

impl<'s> Fault<'s> {
    pub fn unfit(schema: &'s Schema) -> Self {
        Self { flaw: Flaw::Unfit, schema: Some(schema) }
    }

    #[inline]
    pub fn within(self, schema: &'s Schema) -> Self {
        Self { schema: self.schema.or(Some(schema)), ..self }
    }

    /// `help` is for bytes that do not follow their schema.
    #[cold]
    pub fn report(&self, bytes_read: usize, help: &str) -> DecodeError {
        let Self { flaw, schema } = self;
        let expected = schema.map_or("record".into(), |it| it.sql_type.to_string());
        let mut cause = format!("not an Avro {expected} at byte {bytes_read}: {flaw}");
        let help = match (flaw, schema.map(|it| &it.kind)) {
            (Flaw::TooManyNulls, _) => return too_many_absent_values(),
            (Flaw::Unfit, Some(Kind::Unfit(reason))) => {
                cause.clone_from(reason);
                "declare the table as the writer's schema has it"
            }
            (Flaw::Null, Some(_)) => "remove NOT NULL",
            (
                Flaw::OutOfRange(_),
                Some(Kind::Timestamp { nanos_per_unit: NANOS_PER_MILLI, .. }),
            ) => "declare a precision of 6 for microseconds, or declare the column as BIGINT",
            _ => help,
        };
        let column = schema.map(|it| it.path.clone()).filter(|path| !path.is_empty());
        DecodeError { column, ..bad_message(cause, help) }
    }
}

#[cold]
pub fn bad_message(cause: String, help: &str) -> DecodeError {
    DecodeError { column: None, cause, help: Some(help.into()), skippable: false }
}
