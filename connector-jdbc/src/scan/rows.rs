//! What a database's scan is asked for, and where its rows go.

use mqflow_connector_api::{Batch, Error, RowKind, Value};
use tokio::sync::mpsc::Sender;

use crate::database::{Failure, Outcome};

const CHUNK_BYTES: usize = 256 << 10;

/// The rows that are left of one split.
#[derive(Debug, Clone)]
pub struct ScanRange {
    /// The least and the greatest value of the partition column.
    pub between: Option<(i64, i64)>,
    /// Only the rows that come after this key in the session's order; empty for all.
    pub after: Vec<String>,
}

pub(super) enum Scanned {
    /// Rows, and the key of the last one. The split's last rows have none.
    Rows(Box<Batch>, Option<Vec<String>>),
    Failed(Failure),
}

/// Hands rows to the reader, a chunk at a time.
pub struct ScannedRows {
    chunk: Batch,
    max_rows: usize,
    reader: Sender<Scanned>,
}

impl ScannedRows {
    pub(super) fn new(reader: Sender<Scanned>, max_rows: usize) -> Self {
        Self { chunk: Batch::new(0, max_rows, CHUNK_BYTES), max_rows, reader }
    }

    /// Adds a row. If this returns true, call `send` before the next.
    #[must_use]
    pub fn push(&mut self, values: &[Value<'_>]) -> bool {
        self.chunk.push_row(RowKind::Insert, values, None);
        self.chunk.is_full()
    }

    /// Waits until the reader has room. `key` is the last row's values in the session's order, in
    /// any text that the session can take back exactly as [`ScanRange::after`].
    pub async fn send(&mut self, key: Vec<String>) -> Outcome<()> {
        self.hand_over(Some(key)).await
    }

    pub(super) async fn hand_over(&mut self, key: Option<Vec<String>>) -> Outcome<()> {
        let chunk = std::mem::replace(&mut self.chunk, Batch::new(0, self.max_rows, CHUNK_BYTES));
        let sent = self.reader.send(Scanned::Rows(Box::new(chunk), key)).await;
        Ok(sent.map_err(|_| Error::fatal("cancelled"))?)
    }
}
