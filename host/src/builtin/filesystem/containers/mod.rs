//! Files that hold rows, not lines: Parquet files and Avro containers. A message is one row.
//! Nothing here opens a file, so a disk and an object store are served alike.

mod avro;
mod parquet;
mod stored_schema;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use mqflow_connector_api::{Batch, Error, Payload, Result, Table};
use mqflow_formats::rows::field_of;
use mqflow_runtime::tables::SKIP_HEADER;

pub use self::parquet::options::{specs as options, warnings as sink_warnings};
pub use self::stored_schema::StoredSchema;
use super::framing::FRAMING;

pub trait ContainerWriter: Send {
    /// Like the other methods, appends the file's next bytes to `out`, if there are any yet.
    fn write(&mut self, batch: &Batch, rows: &[u32], out: &mut Vec<u8>) -> Result<()>;

    /// The memory that [`Self::flush`] would free.
    fn buffered_bytes(&self) -> usize;

    /// Ends the row group or block. The file goes on.
    fn flush(&mut self, out: &mut Vec<u8>) -> Result<()>;

    fn finish(self: Box<Self>, out: &mut Vec<u8>) -> Result<()>;
}

pub trait RangedRead: Send + Sync {
    fn size(&self) -> u64;

    /// Exactly that range, which lies within the size.
    fn read(&self, range: Range<u64>) -> Result<Bytes>;
}

pub trait ContainerReader: Send {
    /// Adds rows, with their numbers from 1 as offsets, until the batch is full. Returns false once
    /// the file has ended. After an error of the [`RangedRead`] it may be called again.
    fn fill(&mut self, batch: &mut Batch) -> Result<bool>;

    /// The number of rows that were read.
    fn position(&self) -> u64;

    /// About how many of the file's bytes those rows take.
    fn offset(&self) -> u64;
}

#[derive(Clone)]
pub struct Container {
    payload: Payload,
    format: Format,
}

#[derive(Clone)]
enum Format {
    Parquet(Arc<parquet::Parquet>),
    Avro(Arc<avro::Avro>),
}

impl Container {
    /// `None` for a table of lines. `columns` are the indexes of those that its files hold.
    pub fn of(table: &Table, columns: &[usize]) -> Result<Option<Self>> {
        let options = &table.options;
        let named = Payload::from_option(table, "format")?;
        parquet::options::check_keys(options, &named.format)?;
        let is_framed_as = |name: &str| {
            options.get(FRAMING).unwrap_or("records").trim().eq_ignore_ascii_case(name)
        };
        match named.format.as_str() {
            "avro" if !is_framed_as("base64") => {}
            "parquet" => {}
            _ => return Ok(None),
        }
        let skips_header = options.optional(SKIP_HEADER, |it, key| it.boolean(key))? == Some(true);
        for (key, is_set) in [(FRAMING, !is_framed_as("records")), (SKIP_HEADER, skips_header)] {
            if is_set {
                let cause = format!("is for files of lines, and {} files have none", named.format);
                return Err(Error::option(key, cause).with_help("remove it"));
            }
        }
        if columns.is_empty() {
            return Err(Error::configuration("the files would hold no column")
                .with_help("declare a column that is not in PARTITIONED BY"));
        }

        let fields =
            columns.iter().map(|at| field_of(&table.columns[*at])).collect::<Result<_>>()?;
        let (mut payload, format) = if named.format == "parquet" {
            let used = columns.iter().map(|at| !table.unread_columns.contains(at)).collect();
            let parquet = parquet::Parquet::new(fields, used, options)?;
            (Payload::rows(table)?, Format::Parquet(parquet.into()))
        } else {
            let avro = avro::Avro::new(fields, options)?;
            (avro::datums(named, options), Format::Avro(avro.into()))
        };
        payload.columns = columns.to_vec();
        Ok(Some(Self { payload, format }))
    }

    pub fn payload(&self) -> Payload {
        self.payload.clone()
    }

    pub fn writer(&self) -> Result<Box<dyn ContainerWriter>> {
        Ok(match &self.format {
            Format::Parquet(it) => Box::new(parquet::ParquetWriter::new(it.clone())?),
            Format::Avro(it) => Box::new(avro::AvroWriter::new(it)),
        })
    }

    /// Goes on after `position` rows. It reads nothing before the first `fill`.
    pub fn reader(&self, file: Arc<dyn RangedRead>, position: u64) -> Box<dyn ContainerReader> {
        match &self.format {
            Format::Parquet(it) => {
                Box::new(parquet::ParquetReader::new(it.clone(), file, position))
            }
            Format::Avro(it) => Box::new(avro::AvroReader::new(it.clone(), file, position)),
        }
    }
}

fn unreadable(format: &str, cause: impl std::fmt::Display) -> Error {
    Error::fatal(format_args!("cannot be read as {format}: {cause}")).with_help(
        "put a whole file in its place, or move it out of the table's folder; a file that is \
         still being written needs a name that starts with `.` or `_`",
    )
}

fn too_few_rows(position: u64) -> Error {
    Error::fatal(format_args!("has fewer rows than the {position} that were read of it before"))
        .with_help("put the file back as it was, and give new rows a file of another name")
}
