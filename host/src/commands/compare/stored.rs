//! Rows as a sink's format would store them: written, and read again.

use arrow::array::ArrayRef;
use mqflow_formats::{Decoder, Encoder};
use mqflow_runtime::tables::Sink;
use mqflow_types::Rows;

/// Nothing is registered, so any id does.
const SCHEMA_ID: u32 = 1;

/// The key's format and the value's, in that order: a reader prefers the value.
pub struct Stored(Vec<Part>);

struct Part {
    /// Indexes in a row.
    columns: Vec<usize>,
    encoder: Box<dyn Encoder>,
    decoder: Box<dyn Decoder>,
}

impl Stored {
    /// Has the formats of `sink` decode all their columns.
    pub fn prepare(sink: &mut Sink) {
        sink.key.iter_mut().chain(&mut sink.value).for_each(|payload| payload.used.fill(true));
    }

    /// A format that cannot be read leaves the values as they are.
    pub fn new(sink: &Sink) -> Self {
        let parts = sink.key.iter().chain(&sink.value).filter_map(|payload| {
            let (mut encoder, mut decoder) = (payload.encoder().ok()?, payload.decoder().ok()?);
            if let Some(schema) = encoder.schema() {
                encoder.set_schema_id(SCHEMA_ID);
                decoder.learn_schema(SCHEMA_ID, &schema);
            }
            let columns = payload.columns.iter().map(|column| sink.physical[*column]).collect();
            Some(Part { columns, encoder, decoder })
        });
        Self(parts.collect())
    }

    /// Fails where the job could not write some row.
    pub fn apply(&mut self, rows: &Rows) -> Result<Rows, String> {
        let mut stored = rows.clone();
        for part in &mut self.0 {
            let decoded = part.write_and_read(rows)?;
            part.columns.iter().zip(decoded).for_each(|(at, column)| stored.columns[*at] = column);
        }
        Ok(stored)
    }
}

impl Part {
    /// Gives no columns unless each message is one row again.
    fn write_and_read(&mut self, rows: &Rows) -> Result<Vec<ArrayRef>, String> {
        let columns = Vec::from_iter(self.columns.iter().map(|at| rows.columns[*at].clone()));
        let mut is_whole = true;
        let encoded = self.encoder.encode(&columns, &[], &mut |message| {
            is_whole &= self.decoder.decode(message) == Ok(1);
        });
        let decoded = self.decoder.finish().columns;
        match encoded {
            // A row that is taken back may hold only its key.
            Err(_) if rows.kinds.iter().any(|kind| !kind.is_addition()) => Ok(Vec::new()),
            Err(error) => Err(format!("a row cannot be written: {}", error.cause)),
            Ok(()) => Ok(if is_whole { decoded } else { Vec::new() }),
        }
    }
}
