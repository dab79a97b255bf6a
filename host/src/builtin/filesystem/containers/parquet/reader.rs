//! Reads the columns that the job uses, a row group after another and a few rows at a time.

use std::fmt::Display;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use mqflow_connector_api::{Batch, Error, Result, RowKind, Value};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder};
use parquet::basic::Compression;
use parquet::file::metadata::ColumnChunkMetaData;

use super::super::{ContainerReader, RangedRead, too_few_rows};
use super::Parquet;
use super::cells::Column;
use super::chunks::Chunks;
use super::footer::Footer;

/// Rows that are larger than usual are decoded in smaller numbers.
const DECODED_BYTES: u64 = 8 << 20;

pub struct ParquetReader {
    table: Arc<Parquet>,
    file: Arc<dyn RangedRead>,
    position: u64,
    footer: Option<Footer>,
    /// The rows of the file.
    total: u64,
    /// Dropped at an error, and opened again at the position.
    group: Option<RowGroup>,
    decoded: Vec<Column>,
    /// Among the decoded rows.
    unread: Range<usize>,
}

struct RowGroup {
    batches: ParquetRecordBatchReader,
    chunks: Chunks,
    /// The position after its last row.
    end: u64,
}

impl ParquetReader {
    pub fn new(table: Arc<Parquet>, file: Arc<dyn RangedRead>, position: u64) -> Self {
        let (footer, group, decoded) = (None, None, Vec::new());
        Self { table, file, position, footer, total: 0, group, decoded, unread: 0..0 }
    }

    /// False at the file's end.
    fn decode_more(&mut self) -> Result<bool> {
        self.decoded.clear();
        let mut group = match self.group.take().filter(|group| self.position < group.end) {
            Some(group) => group,
            None => match self.open_group()? {
                Some(group) => group,
                None => return Ok(false),
            },
        };
        let rows = (group.batches.next().transpose())
            .map_err(|cause| group.chunks.take_failure().unwrap_or_else(|| unreadable(cause)))?
            .filter(|rows| (1..=group.end - self.position).contains(&(rows.num_rows() as u64)))
            .ok_or_else(|| unreadable("a row group has other rows than the footer says"))?;
        let (count, Parquet { fields, settings, .. }) = (rows.num_rows(), &*self.table);
        self.decoded = Column::by_name(&rows.into(), fields, "", settings.zone)?;
        (self.unread, self.group) = (0..count, Some(group));
        Ok(true)
    }

    /// The one that holds the next row.
    fn open_group(&mut self) -> Result<Option<RowGroup>> {
        let Footer { metadata, tail } = match &mut self.footer {
            Some(footer) => footer,
            None => self.footer.insert(Footer::read(&*self.file)?),
        };
        let groups = metadata.metadata().row_groups();
        let (mut start, mut found) = (0u64, None);
        for (index, group) in groups.iter().enumerate() {
            let end = start.checked_add_signed(group.num_rows()).filter(|end| *end >= start);
            let rows = start..end.ok_or_else(|| unreadable("its count of rows is out of range"))?;
            start = rows.end;
            found = found.or(rows.contains(&self.position).then_some((index, rows)));
        }
        self.total = start;
        if metadata.metadata().file_metadata().num_rows() as u64 != self.total {
            return Err(unreadable("its row groups have other rows than the footer says"));
        }
        let Some((index, rows)) = found else {
            return if self.position > self.total {
                Err(too_few_rows(self.position))
            } else {
                Ok(None)
            };
        };

        let (table, schema) = (&*self.table, metadata.parquet_schema());
        let in_file = schema.root_schema().get_fields();
        let used = table.fields.iter().zip(&table.used).filter(|(_, used)| **used);
        let roots =
            used.filter_map(|(field, _)| in_file.iter().position(|it| it.name() == field.name));
        let mask = ProjectionMask::roots(schema, roots);
        let leaves = groups[index].columns().iter().enumerate();
        let leaves =
            Vec::from_iter(leaves.filter_map(|(at, it)| mask.leaf_included(at).then_some(it)));
        let places = leaves.iter().map(|leaf| place_of(leaf, self.file.size()));
        let chunks = Chunks::new(self.file.clone(), tail.clone(), places.collect::<Result<_>>()?);

        let bytes =
            leaves.iter().map(|it| it.uncompressed_size() as u64).fold(0, u64::saturating_add);
        let most_rows = DECODED_BYTES / (bytes / (rows.end - rows.start)).max(1);
        let mut builder =
            ParquetRecordBatchReaderBuilder::new_with_metadata(chunks.clone(), metadata.clone())
                .with_row_groups(vec![index])
                .with_projection(mask)
                .with_batch_size((most_rows as usize).clamp(1, table.settings.batch_rows));
        if self.position > rows.start {
            builder = builder.with_offset((self.position - rows.start) as usize);
        }
        Ok(Some(RowGroup { batches: builder.build().map_err(unreadable)?, chunks, end: rows.end }))
    }
}

fn place_of(chunk: &ColumnChunkMetaData, file_size: u64) -> Result<Range<u64>> {
    let path = chunk.column_path();
    if matches!(chunk.compression(), Compression::BROTLI(_) | Compression::LZO) {
        let cause =
            format!("column {path} is compressed with Brotli or LZO, which is not supported");
        return Err(Error::fatal(cause).with_help("write the file with Snappy, gzip, zstd or LZ4"));
    }
    let start = chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset());
    let start = u64::try_from(start).ok().filter(|_| chunk.compressed_size() >= 0);
    let place = start.map(|start| start..start + chunk.compressed_size() as u64);
    (place.filter(|place| place.end <= file_size && chunk.file_path().is_none()))
        .ok_or_else(|| unreadable(format_args!("column {path} lies outside the file")))
}

pub fn unreadable(cause: impl Display) -> Error {
    super::super::unreadable("Parquet", cause)
}

impl ContainerReader for ParquetReader {
    fn fill(&mut self, batch: &mut Batch) -> Result<bool> {
        loop {
            let mut values = vec![Value::Null; self.decoded.len()];
            while !batch.is_full()
                && let Some(row) = self.unread.next()
            {
                for (column, value) in self.decoded.iter().zip(&mut values) {
                    column.read_into(row, value);
                }
                self.position += 1;
                batch.push_row(RowKind::Insert, &values, Some(self.position));
            }
            if batch.is_full() {
                return Ok(true);
            }
            // The library trusts some of the lengths and indexes in a page.
            let decoded = catch_unwind(AssertUnwindSafe(|| self.decode_more()));
            if !decoded.unwrap_or_else(|_| Err(unreadable("a page or the footer is corrupt")))? {
                return Ok(false);
            }
        }
    }

    fn position(&self) -> u64 {
        self.position
    }

    fn offset(&self) -> u64 {
        let share = u128::from(self.file.size()) * u128::from(self.position.min(self.total));
        (share / u128::from(self.total.max(1))) as u64
    }
}
