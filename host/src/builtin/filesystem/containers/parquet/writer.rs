//! Gathers rows into columns, and keeps their compressed pages until the row group ends.

use std::sync::Arc;

use mqflow_connector_api::{Batch, Error, Options, Result};
use mqflow_formats::rows::PluginRows;
use mqflow_formats::{DecodeRequest, Decoder, Format};
use mqflow_types::SessionZone;
use parquet::arrow::arrow_writer::{ArrowColumnWriter, compute_leaves};
use parquet::basic::Type as Physical;
use parquet::file::writer::SerializedFileWriter;

use super::super::ContainerWriter;
use super::{Parquet, arrays, cannot_encode, int96};

/// Enough for the column writers to work in long runs, and little enough to stay in the cache.
const GATHERED_BYTES: usize = 256 << 10;

pub struct ParquetWriter {
    table: Arc<Parquet>,
    file: SerializedFileWriter<Vec<u8>>,
    gathered: Box<dyn Decoder>,
    gathered_bytes: usize,
    /// Of the open row group. They take memory even when empty, so they come with its first rows.
    columns: Vec<ArrowColumnWriter>,
    memory_of_columns: usize,
}

impl ParquetWriter {
    pub fn new(table: Arc<Parquet>) -> Result<Self> {
        let (schema, properties) = (table.schema.root_schema_ptr(), table.properties.clone());
        Ok(Self {
            file: SerializedFileWriter::new(Vec::new(), schema, properties)
                .map_err(cannot_encode)?,
            gathered: PluginRows::Inserts.decoder(&DecodeRequest {
                fields: &table.fields,
                used: &[],
                metadata: &[],
                options: &Options::default(),
                zone: SessionZone::UTC,
                strict: true,
            })?,
            gathered_bytes: 0,
            columns: Vec::new(),
            memory_of_columns: 0,
            table,
        })
    }

    fn encode_gathered(&mut self) -> Result<()> {
        if std::mem::take(&mut self.gathered_bytes) == 0 {
            return Ok(());
        }
        let Parquet { layout, settings, column_writers, .. } = &*self.table;
        if self.columns.is_empty() {
            let index = self.file.flushed_row_groups().len();
            self.columns = column_writers.create_column_writers(index).map_err(cannot_encode)?;
        }
        let mut writers = self.columns.iter_mut();
        for (array, field) in self.gathered.finish().columns.iter().zip(layout) {
            let array = arrays::for_file(array, field, None, settings)
                .map_err(|it| it.at(format_args!("cannot write column '{}'", field.name())))?;
            let leaves = compute_leaves(field, &array).map_err(cannot_encode)?;
            for (leaf, writer) in leaves.iter().zip(&mut writers) {
                writer.write(leaf).map_err(cannot_encode)?;
            }
        }
        self.memory_of_columns = self.columns.iter().map(ArrowColumnWriter::memory_size).sum();
        Ok(())
    }

    fn end_row_group(&mut self) -> parquet::errors::Result<()> {
        self.memory_of_columns = 0;
        let mut group = self.file.next_row_group()?;
        for (writer, column) in self.columns.drain(..).zip(self.table.schema.columns()) {
            let mut chunk = writer.close()?;
            if column.physical_type() == Physical::INT96 {
                let written = &mut chunk.close_mut().metadata;
                *written = int96::relabel(written, column.clone())?;
            }
            chunk.append_to_row_group(&mut group)?;
        }
        group.close()?;
        Ok(self.file.flush()?)
    }
}

impl ContainerWriter for ParquetWriter {
    fn write(&mut self, batch: &Batch, rows: &[u32], out: &mut Vec<u8>) -> Result<()> {
        let row_group_bytes = self.table.settings.row_group_bytes;
        for row in rows.iter().map(|row| *row as usize) {
            let message = batch.values().get(row).unwrap_or_default();
            self.gathered.decode(Some(message)).map_err(|fault| {
                let column = fault.column.unwrap_or_default();
                Error::fatal(format_args!("cannot write column '{column}': {}", fault.cause))
                    .with_help("filter such rows out")
                    .at(batch.position(row))
            })?;
            self.gathered_bytes += message.len();
            if self.gathered_bytes >= GATHERED_BYTES.min(row_group_bytes) {
                self.encode_gathered()?;
                let sizes = self.columns.iter().map(ArrowColumnWriter::get_estimated_total_bytes);
                if sizes.sum::<usize>() >= row_group_bytes {
                    self.flush(out)?;
                }
            }
        }
        Ok(())
    }

    fn buffered_bytes(&self) -> usize {
        self.gathered_bytes + self.memory_of_columns
    }

    fn flush(&mut self, out: &mut Vec<u8>) -> Result<()> {
        self.encode_gathered()?;
        if self.columns.is_empty() {
            return Ok(());
        }
        self.end_row_group().map_err(cannot_encode)?;
        match std::mem::take(self.file.inner_mut()) {
            bytes if out.is_empty() => *out = bytes,
            bytes => out.extend_from_slice(&bytes),
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>, out: &mut Vec<u8>) -> Result<()> {
        self.flush(out)?;
        out.extend_from_slice(&self.file.into_inner().map_err(cannot_encode)?);
        Ok(())
    }
}
