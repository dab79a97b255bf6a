//! Rows into Avro datums.

use std::ops::Range;

use arrow::array::ArrayRef;
use mqflow_types::{Field, RowKind};

use super::logical::NANOS_PER_MILLI;
use super::schema::{Kind, Member, Schema};
use super::wire::{write_bytes, write_decimal, write_fixed_decimal, write_long};
use crate::column_reader::{ColumnReader, Value, read_batch};
use crate::{EncodeError, Encoder, registry};

pub struct AvroEncoder {
    fields: Vec<Field>,
    schema: Schema,
    write_row: WriteRow,
    /// What the host is to register, if messages name their schema.
    registered: Option<registry::Schema>,
    /// The header, if there is one, and then the datum at hand.
    out: Vec<u8>,
    header_bytes: usize,
}

/// A value that its schema cannot hold, and why.
pub struct Unfit<'s>(&'s Schema, &'static str);

pub type Outcome<'s> = Result<(), Unfit<'s>>;

pub type WriteRow =
    for<'s> fn(&mut Vec<u8>, &'s Schema, &[ColumnReader<'_>], usize, RowKind) -> Outcome<'s>;

impl AvroEncoder {
    pub fn new(fields: &[Field], schema: Schema) -> Self {
        Self {
            fields: fields.to_vec(),
            schema,
            write_row: |out, schema, fields, row, _| whole_row(out, schema, fields, row),
            registered: None,
            out: Vec::new(),
            header_bytes: 0,
        }
    }

    /// Its messages start with the id that a registry gives to `json`.
    pub fn registering(self, json: String) -> Self {
        let (language, references) = (registry::AVRO.into(), Vec::new());
        Self { registered: Some(registry::Schema { language, text: json, references }), ..self }
    }

    /// `write_row` puts each row into the envelope that the schema describes.
    pub fn wrapping(self, write_row: WriteRow) -> Self {
        Self { write_row, ..self }
    }
}

impl Encoder for AvroEncoder {
    fn encode(
        &mut self,
        columns: &[ArrayRef],
        kinds: &[RowKind],
        emit: &mut dyn FnMut(Option<&[u8]>),
    ) -> Result<(), EncodeError> {
        let Self { schema, write_row, out, .. } = self;
        let (readers, rows) = read_batch(&self.fields, columns)?;
        for row in 0..rows {
            out.truncate(self.header_bytes);
            let kind = kinds.get(row).copied().unwrap_or(RowKind::Insert);
            if let Err(Unfit(schema, cause)) = write_row(out, schema, &readers, row, kind) {
                let column = Some(schema.path.clone());
                return Err(EncodeError { row, column, cause: cause.into() });
            }
            emit(Some(out));
        }
        Ok(())
    }

    fn schema(&self) -> Option<registry::Schema> {
        self.registered.clone()
    }

    fn set_schema_id(&mut self, id: u32) {
        self.out = registry::header(id).into();
        self.header_bytes = self.out.len();
    }
}

#[inline]
pub fn whole_row<'s>(
    out: &mut Vec<u8>,
    schema: &'s Schema,
    fields: &[ColumnReader<'_>],
    row: usize,
) -> Outcome<'s> {
    branch(out, schema, false)?;
    record(out, schema.members(), fields, row)
}

/// Says whether a value is null, if its schema lets it be.
#[inline(always)]
pub fn branch<'s>(out: &mut Vec<u8>, schema: &'s Schema, is_null: bool) -> Outcome<'s> {
    match schema.null_branch {
        Some(null) => out.push((null ^ u8::from(!is_null)) << 1),
        None if is_null && schema.nullable => {
            return Err(Unfit(schema, "the value is NULL, and its type in the schema is not"));
        }
        None if is_null => {
            return Err(Unfit(schema, "the value is NULL; filter it out, or remove NOT NULL"));
        }
        None => {}
    }
    Ok(())
}

#[inline]
pub fn text<'s>(out: &mut Vec<u8>, schema: &'s Schema, text: &str) -> Outcome<'s> {
    if let Kind::Enum(symbols) = &schema.kind {
        let index = symbols.iter().position(|symbol| symbol.as_deref() == Some(text));
        write_long(out, index.ok_or(Unfit(schema, "the value is no symbol of its enum"))? as i64);
    } else {
        write_bytes(out, text.as_bytes());
    }
    Ok(())
}

fn record<'s>(
    out: &mut Vec<u8>,
    members: &'s [Member],
    fields: &[ColumnReader<'_>],
    row: usize,
) -> Outcome<'s> {
    for (column, schema) in members.iter().filter_map(Member::read) {
        value(out, schema, &fields[column], row)?;
    }
    Ok(())
}

#[inline(always)]
fn value<'s>(
    out: &mut Vec<u8>,
    schema: &'s Schema,
    column: &ColumnReader<'_>,
    row: usize,
) -> Outcome<'s> {
    let value = column.get(row);
    branch(out, schema, matches!(value, Value::Null))?;
    match (value, &schema.kind) {
        (Value::Null, _) => {}
        (Value::Boolean(value), _) => out.push(value.into()),
        (Value::Integer(value), _) => write_long(out, value),
        (Value::Float(value), _) => out.extend_from_slice(&value.to_le_bytes()),
        (Value::Double(value), _) => out.extend_from_slice(&value.to_le_bytes()),
        (Value::Decimal { unscaled, .. }, Kind::Decimal { size: Some(size), .. }) => {
            let too_long = Unfit(schema, "the value has more bytes than its `fixed`");
            write_fixed_decimal(out, unscaled, *size).ok_or(too_long)?;
        }
        (Value::Decimal { unscaled, .. }, _) => write_decimal(out, unscaled),
        (Value::Text(value), _) => text(out, schema, value)?,
        (Value::Bytes(value), Kind::Fixed(size)) if value.len() != *size => {
            return Err(Unfit(schema, "the value's length is not the size of its `fixed`"));
        }
        (Value::Bytes(value), Kind::Fixed(_)) => out.extend_from_slice(value),
        (Value::Bytes(value), _) => write_bytes(out, value),
        (Value::Date(value), _) => write_long(out, value.into()),
        (Value::Time(millis), Kind::Time { nanos_per_unit }) => {
            write_long(out, i64::from(millis) * (NANOS_PER_MILLI / nanos_per_unit));
        }
        (
            Value::Timestamp(nanos) | Value::TimestampLtz(nanos),
            Kind::Timestamp { nanos_per_unit, .. },
        ) => {
            let too_far = Unfit(schema, "the timestamp is too far from 1970 for an Avro long");
            write_long(out, whole_units(nanos, *nanos_per_unit).ok_or(too_far)?);
        }
        (Value::Array { items, rows }, Kind::Array(item)) => array(out, item, items, rows)?,
        (Value::Map { keys, values, rows }, Kind::Map(item)) => {
            map(out, [schema, item], keys, values, rows)?;
        }
        (Value::Row { fields, row }, Kind::Record(members)) => record(out, members, fields, row)?,
        _ => unreachable!("the schema and the reader come from one type"),
    }
    Ok(())
}

#[inline]
fn whole_units(nanos: i128, nanos_per_unit: i64) -> Option<i64> {
    // Dividing 128 bits is slow, and the years 1678 to 2261 fit in 64.
    match i64::try_from(nanos) {
        Ok(nanos) => Some(nanos.div_euclid(nanos_per_unit)),
        Err(_) => nanos.div_euclid(nanos_per_unit.into()).try_into().ok(),
    }
}

fn array<'s>(
    out: &mut Vec<u8>,
    item: &'s Schema,
    items: &ColumnReader<'_>,
    rows: Range<usize>,
) -> Outcome<'s> {
    blocks(out, rows, |out, row| value(out, item, items, row))
}

fn map<'s>(
    out: &mut Vec<u8>,
    [map, item]: [&'s Schema; 2],
    keys: &ColumnReader<'_>,
    values: &ColumnReader<'_>,
    rows: Range<usize>,
) -> Outcome<'s> {
    blocks(out, rows, |out, row| {
        let Value::Text(key) = keys.get(row) else {
            return Err(Unfit(map, "a map has a NULL key, which Avro cannot hold"));
        };
        write_bytes(out, key.as_bytes());
        value(out, item, values, row)
    })
}

/// One block of all the items, if there are any, and the empty block that ends them.
#[inline]
fn blocks<'s>(
    out: &mut Vec<u8>,
    mut rows: Range<usize>,
    write_item: impl Fn(&mut Vec<u8>, usize) -> Outcome<'s>,
) -> Outcome<'s> {
    if !rows.is_empty() {
        write_long(out, rows.len() as i64);
    }
    rows.try_for_each(|row| write_item(out, row))?;
    write_long(out, 0);
    Ok(())
}
