//! The SDK's values, out of columns and into them.

use arrow::array::ArrayRef;
use mqflow_connector_api::Value;
use mqflow_types::calendar::NANOS_PER_DAY;
use mqflow_types::{SqlType, decimal};

use crate::column_reader::{ColumnReader, Value as Cell};
use crate::diagnostics::excerpt;
use crate::parse::DAYS;
use crate::{ColumnBuilder, DecodeError, MAX_BATCH_BYTES, integer_range};

const NANOS_PER_MILLI: i64 = 1_000_000;

pub struct ValueReader<'a>(ColumnReader<'a>);

impl<'a> ValueReader<'a> {
    /// `None` if `array` is not the layout of `sql_type`.
    pub fn of(array: &'a ArrayRef, sql_type: &SqlType) -> Option<Self> {
        ColumnReader::new(array, sql_type).map(Self)
    }

    #[inline(always)]
    pub fn get(&self, row: usize) -> Value<'_> {
        value_at(&self.0, row)
    }
}

/// Here and in `push`, the recursion has a function of its own, so that a loop over plain values
/// has no call.
#[inline(always)]
pub(super) fn value_at<'a>(column: &'a ColumnReader<'a>, row: usize) -> Value<'a> {
    match column.get(row) {
        Cell::Null => Value::Null,
        Cell::Boolean(value) => value.into(),
        Cell::Integer(value) | Cell::IntervalMillis(value) => value.into(),
        Cell::IntervalMonths(months) => months.into(),
        Cell::Float(value) => value.into(),
        Cell::Double(value) => value.into(),
        Cell::Decimal { unscaled, scale } => Value::Decimal { unscaled, scale },
        Cell::Text(text) => text.into(),
        Cell::Bytes(bytes) => bytes.into(),
        Cell::Date(days) => Value::Date(days),
        Cell::Time(millis) => Value::Time(i64::from(millis) * NANOS_PER_MILLI),
        Cell::Timestamp(nanos) | Cell::TimestampLtz(nanos) => Value::Timestamp(nanos),
        Cell::Array { .. } | Cell::Map { .. } | Cell::Row { .. } => nested_at(column, row),
    }
}

#[inline(never)]
fn nested_at<'a>(column: &'a ColumnReader<'a>, row: usize) -> Value<'a> {
    match column.get(row) {
        Cell::Array { items, rows } => Value::Array(rows.map(|at| value_at(items, at)).collect()),
        Cell::Map { keys, values, rows } => {
            Value::Map(rows.map(|at| (value_at(keys, at), value_at(values, at))).collect())
        }
        Cell::Row { fields, row } => {
            Value::Row(fields.iter().map(|field| value_at(field, row)).collect())
        }
        _ => value_at(column, row),
    }
}

/// One column of values that a plugin gives.
pub struct ValueBuilder {
    sql_type: SqlType,
    column: ColumnBuilder,
    bytes: usize,
}

impl ValueBuilder {
    pub fn new(sql_type: &SqlType) -> Self {
        let column = ColumnBuilder::new(sql_type.to_arrow(), true);
        Self { sql_type: sql_type.clone(), column, bytes: 0 }
    }

    /// A value that does not fit the type leaves no trace.
    #[inline(always)]
    pub fn push(&mut self, value: &Value<'_>) -> Result<(), String> {
        let (before, bytes) = (self.column.len(), self.bytes + size(value));
        if bytes > MAX_BATCH_BYTES {
            return Err(format!("the values of one batch exceed {} MiB", MAX_BATCH_BYTES >> 20));
        }
        push(&mut self.column, &self.sql_type, value)
            .inspect_err(|_| self.column.truncate(before))?;
        self.bytes = bytes;
        Ok(())
    }

    /// Takes the values pushed since the last call.
    pub fn finish(&mut self) -> ArrayRef {
        self.bytes = 0;
        self.column.finish_alone()
    }
}

/// What it adds to its column's offsets, at the least.
#[inline]
fn size(value: &Value<'_>) -> usize {
    match value {
        Value::Text(text) => text.len(),
        Value::Bytes(bytes) => bytes.len(),
        Value::Array(parts) | Value::Row(parts) => parts.iter().map(size).sum(),
        Value::Map(entries) => entries.iter().map(|(key, value)| size(key) + size(value)).sum(),
        _ => 1,
    }
}

pub(super) fn fault(column: Option<&str>, cause: String) -> DecodeError {
    DecodeError { column: column.map(Into::into), cause, help: None, skippable: false }
}

/// After an error the column may hold parts of the value.
#[inline(always)]
pub(super) fn push(
    column: &mut ColumnBuilder,
    sql_type: &SqlType,
    value: &Value<'_>,
) -> Result<(), String> {
    use SqlType as T;
    let misfit = || misfit(value, sql_type);
    match (sql_type, value) {
        (_, Value::Null) => column.push_null(),
        (T::Char(_) | T::Varchar(_), Value::Text(text)) => column.push_text(text),
        (T::Binary(_) | T::Varbinary(_), Value::Bytes(bytes)) => column.push_bytes(bytes),
        (T::Boolean, Value::Boolean(value)) => column.push_integer((*value).into()),
        (T::BigInt | T::IntervalMillis, &Value::Integer(value)) => column.push_integer(value),
        (T::TinyInt | T::SmallInt | T::Int | T::IntervalMonths, &Value::Integer(value))
            if integer_range(sql_type).contains(&value) =>
        {
            column.push_integer(value);
        }
        (T::Float | T::Double, &Value::Float(value)) => column.push_float(value),
        (&T::Decimal { precision, scale }, &Value::Decimal { unscaled, scale: from }) => {
            column
                .push_wide(decimal::rescale(unscaled, from, precision, scale).ok_or_else(misfit)?);
        }
        (T::Date, &Value::Date(days)) if DAYS.contains(&days.into()) => {
            column.push_integer(days.into());
        }
        (T::Time(_), &Value::Time(nanos)) if (0..NANOS_PER_DAY).contains(&nanos.into()) => {
            column.push_integer(nanos / NANOS_PER_MILLI);
        }
        (T::Timestamp(_) | T::TimestampLtz(_), &Value::Timestamp(nanos))
            if i64::try_from(nanos.div_euclid(NANOS_PER_DAY))
                .is_ok_and(|it| DAYS.contains(&it)) =>
        {
            column.push_wide(nanos);
        }
        _ => return push_nested(column, sql_type, value),
    }
    Ok(())
}

#[inline(never)]
fn push_nested(
    column: &mut ColumnBuilder,
    sql_type: &SqlType,
    value: &Value<'_>,
) -> Result<(), String> {
    use SqlType as T;
    match (sql_type, value) {
        (T::Array(element), Value::Array(elements)) => {
            elements.iter().try_for_each(|it| push(column.items(), element, it))?;
            column.close();
        }
        (T::Map(key, value), Value::Map(entries)) => push_entries(column, [key, value], entries)?,
        (T::Multiset(key), Value::Map(entries)) => push_entries(column, [key, &T::Int], entries)?,
        (T::Row(fields), Value::Row(values)) if fields.len() == values.len() => {
            let types = fields.iter().map(|field| &field.sql_type);
            push_fields(column, types.zip(values))?;
        }
        _ => return Err(misfit(value, sql_type)),
    }
    Ok(())
}

fn push_entries(
    column: &mut ColumnBuilder,
    types: [&SqlType; 2],
    entries: &[(Value<'_>, Value<'_>)],
) -> Result<(), String> {
    for (key, value) in entries {
        push_fields(column.items(), types.into_iter().zip([key, value]))?;
    }
    column.close();
    Ok(())
}

fn push_fields<'a>(
    row: &mut ColumnBuilder,
    fields: impl Iterator<Item = (&'a SqlType, &'a Value<'a>)>,
) -> Result<(), String> {
    for (column, (sql_type, value)) in row.fields().iter_mut().zip(fields) {
        push(column, sql_type, value)?;
    }
    row.close();
    Ok(())
}

#[cold]
fn misfit(value: &Value<'_>, sql_type: &SqlType) -> String {
    let variant = format!("{value:?}");
    let variant = variant.split(['(', ' ']).next().unwrap_or_default();
    format!("the {variant} value `{}` does not fit {sql_type}", excerpt(&value.to_string()))
}
