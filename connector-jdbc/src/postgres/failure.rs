//! What PostgreSQL's errors mean for a retry.

use std::error::Error as _;

use mqflow_connector_api::Error;

use crate::database::Failure;

impl From<tokio_postgres::Error> for Failure {
    fn from(error: tokio_postgres::Error) -> Self {
        let Some(reply) = error.as_db_error() else { return Self::Lost(described(&error)) };
        let code = reply.code().code();
        let detail = reply.detail().map(|it| format!(": {}", it.trim_end_matches('.')));
        let cause = format!("{}{} (SQLSTATE {code})", reply.message(), detail.unwrap_or_default());
        match (code.get(..2).unwrap_or_default(), code) {
            // A primary that has become a standby, too many connections, and idle time limits.
            ("08", _)
            | (_, "25006" | "53300" | "25P03" | "57P01" | "57P02" | "57P03" | "57P05") => {
                Self::Lost(cause)
            }
            // Two keys that are one to the database, a value, a constraint, a view's check, an index entry's size.
            ("21" | "22" | "23" | "44", _) | (_, "54000") => Self::Refused(cause),
            ("P0", _) => Self::Objected(cause),
            // A login, a database, a schema, or a statement that the table or its grants do not allow.
            ("0A" | "28" | "3D" | "3F" | "42", _) => {
                let mut error = Error::configuration(cause);
                error.help = reply.hint().map(Into::into);
                Self::Final(error)
            }
            _ => Self::Passing(cause),
        }
    }
}

/// The client's errors keep their cause out of their own text.
pub fn described(error: &tokio_postgres::Error) -> String {
    match error.source() {
        Some(cause) => format!("{error}: {cause}"),
        None => error.to_string(),
    }
}
