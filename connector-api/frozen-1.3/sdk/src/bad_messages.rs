//! Single messages that no retry can get through, in or out.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Batch, Context, Error, Event, Result, Row, TableColumn};

/// A row that a sink will never take, such as one over the broker's size limit.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Refusal {
    /// Where its message came from, as [`Batch::position`] gives it.
    pub position: String,
    /// The row as it was encoded.
    pub value: Option<Vec<u8>>,
    /// Why it is refused, with the figures.
    pub cause: String,
}

impl Refusal {
    /// For a writer that has kept these two of a row.
    pub fn new(position: String, value: Option<&[u8]>, cause: impl fmt::Display) -> Self {
        Self { position, value: value.map(<[u8]>::to_vec), cause: cause.to_string() }
    }

    /// Row `index` of a batch that is being written.
    pub fn of(batch: &Batch, index: usize, cause: impl fmt::Display) -> Self {
        Self::new(batch.position(index), batch.values().get(index), cause)
    }

    /// For a writer of [rows](crate::Payload::rows). The dead letter holds the row as JSON.
    pub fn of_row(
        position: String,
        columns: &[TableColumn],
        row: &Row<'_>,
        cause: impl fmt::Display,
    ) -> Self {
        Self::new(position, Some(&row.to_json(columns)), cause)
    }
}

impl Context {
    /// Gives up on one row, from any thread, at the latest in [`crate::Writer::flush`]. It becomes
    /// a dead letter, and the writer goes on without it. If the job has no table for those, this
    /// returns the error with which the writer must fail.
    ///
    /// Only for a fault of that row: one that every row would have is the table's, and an error.
    pub fn refuse(&self, refusal: Refusal) -> Result<()> {
        if !self.takes_bad_messages {
            let Refusal { position, cause, .. } = refusal;
            return Err(Error::fatal(format_args!(
                "cannot write the row from {position}: {cause}"
            ))
            .with_help("mend the row or the sink's limit; or give each source a 'dead-letter.table' that can take it, unless the row is an upsert of a message queue or has passed an operator with state"));
        }
        self.host.notify(Event::Refused(refusal));
        Ok(())
    }

    /// In [`crate::Reader::poll`]: the message last added to `batch` cannot be read, as when it
    /// does not decompress. Add it with the bytes that there are, and its key and metadata. The
    /// host treats it like one that fails to decode.
    pub fn mark_unreadable(&self, batch: &Batch, cause: impl fmt::Display) -> Result<()> {
        let index = batch.len().saturating_sub(1);
        if !self.takes_bad_messages {
            return Err(Error::fatal(cause).at(batch.position(index)));
        }
        self.host.notify(Event::Unreadable(index, cause.to_string()));
        Ok(())
    }
}
