//! Turns rows into messages and hands them to a sink's writers.

use std::sync::Arc;

use arrow::array::{ArrayRef, NullArray};
use mqflow_connector_api::{Batch, Column, Side};
use mqflow_formats::{EncodeError, Encoder};
use mqflow_types::{Keys, RowKind, Rows, SqlType};

use super::outlet::{Mark, Outlet, Place};
use super::{metadata, upserts};
use crate::failure::{InTable, Outcome};
use crate::job::writers::SinkWriters;
use crate::metrics::{JobMetrics, TableMetrics};

/// A batch of this size gets no further slice.
const BATCH_BYTES: usize = 4 << 20;
/// What a batch keeps of a message beside its bytes.
const MESSAGE_OVERHEAD: usize = 16;

/// One thread's way into one sink.
pub struct Output<'a> {
    /// The number of the thread's source. A keyed thread has none.
    source: Option<usize>,
    /// How far apart the messages of an update's halves may be.
    step: u32,
    writers: &'a SinkWriters<'a>,
    /// Its number among those whose watermarks the sink hears.
    number: usize,
    /// The writers that this thread feeds. Each split keeps to one of them, and so keeps its order.
    /// With upserts, each key does.
    targets: Vec<usize>,
    /// For a sink of upserts: the indexes of the key's columns in a row, and their types.
    upsert_key: Option<(Vec<usize>, Vec<SqlType>)>,
    value: Option<PartEncoder>,
    key: Option<PartEncoder>,
    /// One per target, kept for its memory.
    batches: Vec<Batch>,
    /// Each with its writer. They go before `batches`.
    full: Vec<(usize, Batch)>,
    metrics: Arc<TableMetrics>,
}

/// Encodes the value or the key.
struct PartEncoder {
    encoder: Box<dyn Encoder>,
    /// Indexes in a row.
    columns: Vec<usize>,
}

impl PartEncoder {
    fn encode(
        &mut self,
        rows: &Rows,
        kinds: &[RowKind],
        into: &mut Column,
    ) -> Result<(), EncodeError> {
        let columns = self.columns_of(rows);
        let before = into.len();
        self.encoder.encode(&columns, kinds, &mut |message| into.push(message))?;
        if into.len() - before == rows.messages.len() {
            return Ok(());
        }
        Err(EncodeError {
            row: 0,
            column: None,
            cause: "the format has no columns to write".into(),
        })
    }

    /// Null for a row that is taken back.
    fn encode_upserts(&mut self, rows: &Rows, into: &mut Column) -> Result<(), EncodeError> {
        let is_added =
            Vec::from_iter((0..rows.messages.len()).map(|at| rows.kind(at).is_addition()));
        let added = (rows.with_columns(self.columns_of(rows)).select(&is_added))
            .map_err(|error| EncodeError { row: 0, column: None, cause: error.to_string() })?;
        // A value with no columns is still no delete. The format counts the rows of this one.
        let mut columns = added.columns;
        if columns.is_empty() {
            columns.push(Arc::new(NullArray::new(added.messages.len())));
        }
        let mut rest = is_added.iter();
        self.encoder.encode(&columns, &[], &mut |message| {
            rest.by_ref().take_while(|is_added| !**is_added).for_each(|_| into.push(None));
            into.push(message);
        })?;
        rest.for_each(|_| into.push(None));
        Ok(())
    }

    fn columns_of(&self, rows: &Rows) -> Vec<ArrayRef> {
        self.columns.iter().map(|at| rows.columns[*at].clone()).collect()
    }
}

impl<'a> Output<'a> {
    pub fn new(
        source: Option<usize>,
        step: u32,
        writers: &'a SinkWriters<'a>,
        sender: Place,
        metrics: &JobMetrics,
    ) -> Outcome<Self> {
        let sink = writers.sink;
        let [value, key] = [&sink.value, &sink.key].map(|payload| {
            let Some(payload) = payload else { return Ok(None) };
            let columns = payload.columns.iter().map(|column| sink.physical[*column]).collect();
            let mut encoder = payload.encoder()?;
            if let Some(registry) = &payload.registry {
                registry.register(encoder.as_mut(), &writers.waiting)?;
            }
            Ok(Some(PartEncoder { encoder, columns }))
        });
        let count = sink.endpoint.parallelism;
        let upsert_key = sink.upsert_key();
        let targets: Vec<_> = match upsert_key {
            Some(_) => (0..count).collect(),
            None => (sender.index % count..count).step_by(sender.parallelism).collect(),
        };
        let typed = |at: usize| (sink.physical[at], sink.endpoint.fields[at].sql_type.clone());
        Ok(Self {
            batches: targets.iter().map(|_| empty_batch(writers)).collect(),
            full: Vec::new(),
            number: writers.senders.lock().add(),
            source,
            step,
            targets,
            upsert_key: upsert_key.map(|key| key.into_iter().map(typed).unzip()),
            value: value.in_table(&sink.endpoint.table)?,
            key: key.in_table(&sink.endpoint.table)?,
            metrics: metrics.of(&sink.endpoint.table.name, Side::Sink),
            writers,
        })
    }

    fn held(&self) -> impl Iterator<Item = (usize, &Batch)> {
        let full = self.full.iter().map(|(writer, batch)| (*writer, batch));
        full.chain(self.targets.iter().copied().zip(&self.batches)).filter(|(_, it)| !it.is_empty())
    }

    fn encode_for(&mut self, target: usize, rows: &Rows, input: &Batch) -> Result<(), String> {
        if rows.messages.is_empty() {
            return Ok(());
        }
        self.fill(target, rows, input).map_err(|EncodeError { column, cause, .. }| {
            let sink = &self.writers.sink.endpoint.table.name;
            let column = column.map(|column| format!(", column `{column}`")).unwrap_or_default();
            format!("cannot write table `{sink}`{column}: {cause}")
        })
    }

    fn fill(&mut self, target: usize, rows: &Rows, input: &Batch) -> Result<(), EncodeError> {
        let batch = &mut self.batches[target];
        if size(batch) >= BATCH_BYTES {
            let full = std::mem::replace(batch, empty_batch(self.writers));
            self.full.push((self.targets[target], full));
        }
        batch.copy_positions(input, &rows.messages);
        match &mut self.value {
            Some(value) if self.writers.sink.has_tombstones() => {
                value.encode_upserts(rows, batch.values_mut())?;
            }
            Some(value) => value.encode(rows, &rows.kinds, batch.values_mut())?,
            None => rows.messages.iter().for_each(|_| batch.values_mut().push(None)),
        }
        if let Some(key) = &mut self.key {
            key.encode(rows, &[], batch.keys_mut())?;
        }
        for (feed, into) in self.writers.sink.metadata.iter().zip(batch.metadata_mut()) {
            let values = metadata::cast(&feed.cast, &rows.columns[feed.column])
                .map_err(|(row, cause)| EncodeError { row, column: None, cause })?;
            metadata::fill_column(&values, feed.value_type, into);
        }
        Ok(())
    }
}

impl Outlet for Output<'_> {
    fn clear(&mut self) {
        self.full.clear();
        self.batches.iter_mut().for_each(Batch::clear);
    }

    fn held_bytes(&self) -> usize {
        self.held().map(|(_, batch)| size(batch)).sum()
    }

    fn hold(&mut self, rows: &Rows, input: &Batch) -> Result<(), String> {
        let count = self.targets.len();
        let upsert_key = self.upsert_key.as_ref();
        if count == 1 && !(upsert_key.is_some() && rows.kinds.contains(&RowKind::UpdateBefore)) {
            return self.encode_for(0, rows, input);
        }
        let target_of = |message: &u32| {
            crc32fast::hash(input.origin(*message as usize).unwrap_or_default()) as usize % count
        };
        let chosen = match upsert_key {
            Some((key, types)) => {
                let columns = Vec::from_iter(key.iter().map(|at| rows.columns[*at].clone()));
                let keys = Keys::of(&columns, types, rows.messages.len());
                let mut chosen = upserts::writers(&keys, count);
                upserts::replaced_halves(rows, &keys, self.step)
                    .iter()
                    .for_each(|row| chosen[*row] = None);
                chosen
            }
            None => rows.messages.iter().map(target_of).map(Some).collect(),
        };
        (0..count).try_for_each(|target| {
            let is_own: Vec<bool> = chosen.iter().map(|it| *it == Some(target)).collect();
            self.encode_for(target, &rows.select(&is_own).map_err(|it| it.to_string())?, input)
        })
    }

    fn write(&mut self) -> Outcome<()> {
        for (writer, batch) in self.held() {
            if let Some(source) = self.source {
                self.writers.note_origins(source, batch);
            }
            self.writers.write(writer, batch)?;
            self.metrics.record_batch(batch);
        }
        self.clear();
        Ok(())
    }

    fn mark(&mut self, mark: Mark) -> Outcome<()> {
        self.writers.senders.lock().hear(self.number, mark);
        Ok(())
    }
}

fn empty_batch(writers: &SinkWriters<'_>) -> Batch {
    Batch::new(writers.sink.metadata.len(), usize::MAX, usize::MAX)
}

fn size(batch: &Batch) -> usize {
    batch.bytes() + batch.len() * MESSAGE_OVERHEAD
}
