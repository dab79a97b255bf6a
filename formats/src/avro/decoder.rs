//! Avro datums into rows, with the table as their schema or with the writer's.

use mqflow_connector_api::Result;
use mqflow_types::Field;

use super::fault::bad_message;
use super::reader::Reader;
use super::resolve::resolve;
use super::schema::{self, Schema};
use super::wire::{Flaw, Input};
use super::writer_schema::WriterSchema;
use crate::column_builder::{BatchBuilder, ColumnBuilder};
use crate::message_size::{MAX_MESSAGE_BYTES, check_size};
use crate::registry::split_header;
use crate::{DecodeError, DecodeRequest, Decoded, Decoder};

const TABLE_HELP: &str = "declare the writer's fields in the writer's order, with NOT NULL on \
    those that are not a union with null; a message must be a bare datum, with no header";
pub const WRITER_HELP: &str = "check that the writer encodes with the schema that it names";
const AFTER_TABLE: &str = "an Avro message goes on after the table's last column, and the rest is \
    ignored; check that the table matches the writer's schema and that messages have no header";
pub const AFTER_SCHEMA: &str = "an Avro message goes on after the end of its schema, and the rest \
    is ignored; check that the writer encodes with the schema that it names";

/// The rows of a batch, whatever schemas their datums have.
pub struct Rows {
    batch: BatchBuilder,
    pub reader: Reader,
    help: &'static str,
}

impl Rows {
    pub fn of_writers(fields: &[Field], used: &[bool]) -> Self {
        let batch = BatchBuilder::new(fields, used);
        Self { batch, reader: Reader::new(false), help: WRITER_HELP }
    }

    /// Adds the datum that `bytes` start with, and returns what follows it.
    #[inline]
    fn add<'a>(&mut self, schema: &Schema, bytes: &'a [u8]) -> Result<&'a [u8], DecodeError> {
        let Self { batch, reader, help } = self;
        let (mut input, row) = (Input(bytes), batch.rows.len());
        reader.begin_message();
        let read = reader.row(schema, &mut input, &mut batch.rows);
        let bytes_read = bytes.len() - input.0.len();
        read.and_then(|is_row| if is_row { Ok(()) } else { Err(Flaw::Null.into()) })
            .map_err(|fault| fault.report(bytes_read, help))
            .and_then(|()| batch.append(bytes_read + reader.added_bytes, |_| Ok(())))
            .inspect_err(|_| batch.rows.truncate(row))?;
        Ok(input.0)
    }

    /// Adds a message's one datum.
    #[inline]
    pub fn add_whole(&mut self, schema: &Schema, datum: &[u8]) -> Result<usize, DecodeError> {
        check_size(datum)?;
        if !self.add(schema, datum)?.is_empty() {
            self.reader.warnings.raise(AFTER_SCHEMA, || AFTER_SCHEMA.into());
        }
        Ok(1)
    }

    pub fn finish(&mut self) -> Decoded {
        let warnings = self.reader.warnings.take();
        Decoded { columns: self.batch.finish(), warnings, ..Decoded::default() }
    }
}

/// Reads the datums of one writer's schema, by Avro's rules of resolution.
pub struct DatumDecoder {
    schema: Schema,
    rows: Rows,
}

impl DatumDecoder {
    pub fn new(
        fields: &[Field],
        used: &[bool],
        writer: &WriterSchema,
    ) -> Result<Self, DecodeError> {
        let table = schema::derive(fields)
            .map_err(|it| bad_message(it.message, &it.help.unwrap_or_default()))?;
        let mut rows = Rows::of_writers(fields, used);
        Ok(Self { schema: resolve(&table, None, writer, &mut rows.reader.warnings), rows })
    }

    /// Takes one datum off the front of `input`, and adds its row.
    #[inline]
    pub fn decode_next(&mut self, input: &mut &[u8]) -> Result<(), DecodeError> {
        let allowed = &input[..input.len().min(MAX_MESSAGE_BYTES)];
        let rest = self.rows.add(&self.schema, allowed)?;
        *input = &input[allowed.len() - rest.len()..];
        Ok(())
    }

    pub fn finish(&mut self) -> Decoded {
        self.rows.finish()
    }
}

impl Decoder for DatumDecoder {
    fn decode(&mut self, message: Option<&[u8]>) -> Result<usize, DecodeError> {
        message.map_or(Ok(0), |datum| self.rows.add_whole(&self.schema, datum))
    }

    fn finish(&mut self) -> Decoded {
        self.rows.finish()
    }
}

/// Reads messages that bring no schema.
pub struct AvroDecoder {
    schema: Schema,
    rows: Rows,
}

impl AvroDecoder {
    pub fn new(request: &DecodeRequest<'_>, suspects_millis: bool) -> Result<Self> {
        let schema = schema::derive(request.fields)?;
        let batch = BatchBuilder::new(request.fields, request.used);
        let rows = Rows { batch, reader: Reader::new(suspects_millis), help: TABLE_HELP };
        Ok(Self { schema, rows })
    }
}

impl Decoder for AvroDecoder {
    fn decode(&mut self, message: Option<&[u8]>) -> Result<usize, DecodeError> {
        let Self { schema, rows } = self;
        let Some(message) = message else { return Ok(0) };
        check_size(message)?;
        let row = rows.batch.rows.len();
        let added = rows.add(schema, message);
        if !matches!(added, Ok([])) {
            let columns = &mut rows.batch.rows;
            refuse_registry_header(message, schema, columns)
                .inspect_err(|_| columns.truncate(row))?;
            added?;
            rows.reader.warnings.raise(AFTER_TABLE, || AFTER_TABLE.into());
        }
        Ok(1)
    }

    fn finish(&mut self) -> Decoded {
        self.rows.finish()
    }
}

/// Fails if `message` is a zero, a schema's number, and then exactly one row. `rows` stays as it is.
#[cold]
fn refuse_registry_header(
    message: &[u8],
    schema: &Schema,
    rows: &mut ColumnBuilder,
) -> Result<(), DecodeError> {
    let Some(Ok((id, datum))) = message.starts_with(&[0]).then(|| split_header(message)) else {
        return Ok(());
    };
    let (mut input, row) = (Input(datum), rows.len());
    let fits = Reader::default().row(schema, &mut input, rows).is_ok() && input.0.is_empty();
    rows.truncate(row);
    if !fits {
        return Ok(());
    }
    let cause = format!(
        "the message starts with a schema registry's header (schema {id}), so its format is \
         `avro-confluent`, not `avro`"
    );
    Err(bad_message(cause, "name that format, and give the registry in 'avro-confluent.url'"))
}
