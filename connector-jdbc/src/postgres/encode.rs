//! Sends rows as one binary array for each column.

use std::error::Error as StdError;
use std::fmt::Write;

use bytes::{BufMut, BytesMut};
use mqflow_connector_api::{DataType, Value};
use postgres_protocol::IsNull as Null;
use postgres_protocol::types::{ArrayDimension, array_to_sql};
use tokio_postgres::types::{IsNull, ToSql, Type, to_sql_checked};

use super::catalog::RealColumn;
use super::connection::Parameter;
use super::types::{EPOCH_DAYS, EPOCH_MICROS, element_of, wire_types};
use crate::values::{date_time_of, rounded_micros};

type Fault = Box<dyn StdError + Sync + Send>;

/// One column of the table `u` that [`Inputs::unnest`] makes.
#[derive(Debug)]
struct Input {
    /// Where each row has its value.
    index: usize,
    declared: DataType,
    element: Type,
    array: Type,
}

#[derive(Debug, Default)]
pub struct Inputs(Vec<Input>);

impl Inputs {
    /// Adds the values at `index` of each row. Returns what to assign to `real`, or compare with it.
    pub fn add(&mut self, index: usize, declared: &DataType, real: &RealColumn) -> String {
        // `unnest` would flatten arrays in an array, so they travel as text.
        let (element, array) = wire_types(declared).unwrap_or((Type::TEXT, Type::TEXT_ARRAY));
        self.0.push(Input { index, declared: declared.clone(), element, array });
        let input = format!("u.c{}", self.0.len());
        match (declared, element_of(declared)) {
            (_, DataType::String) => format!("{input}::{}", real.cast),
            (DataType::Decimal { .. }, _) => format!("{input}::numeric"),
            (DataType::Array(_), DataType::Decimal { .. }) => {
                format!("{input}::numeric[]::{}", real.cast)
            }
            (DataType::Array(_), element) => {
                let (element, _) = wire_types(element).unwrap_or((Type::TEXT, Type::TEXT_ARRAY));
                format!("{input}::{}[]::{}", element.name(), real.cast)
            }
            _ => input,
        }
    }

    /// The table `u`. Its column `n` counts the rows from 1.
    pub fn unnest(&self) -> String {
        let list = |prefix| {
            (1..=self.0.len()).map(|it| format!("{prefix}{it}")).collect::<Vec<_>>().join(", ")
        };
        format!("unnest({}) WITH ORDINALITY AS u({}, n)", list("$"), list("c"))
    }

    pub fn arrays<'a>(&'a self, rows: &'a [Vec<Value<'a>>]) -> Vec<Array<'a>> {
        self.0.iter().map(|input| Array { input, rows }).collect()
    }
}

#[derive(Debug)]
pub struct Array<'a> {
    input: &'a Input,
    rows: &'a [Vec<Value<'a>>],
}

pub fn parameters<'a>(arrays: &'a [Array<'a>]) -> Vec<Parameter<'a>> {
    arrays.iter().map(|array| (array as _, array.input.array.clone())).collect()
}

impl ToSql for Array<'_> {
    fn to_sql(&self, _: &Type, out: &mut BytesMut) -> Result<IsNull, Fault> {
        let Input { index, declared, element, .. } = self.input;
        let size = ArrayDimension { len: self.rows.len().try_into()?, lower_bound: 1 };
        let values = self.rows.iter().map(|row| &row[*index]);
        array_to_sql(
            [size],
            element.oid(),
            values,
            |it, out| write_binary(it, declared, out),
            out,
        )?;
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}

fn write_binary(value: &Value<'_>, declared: &DataType, out: &mut BytesMut) -> Result<Null, Fault> {
    match value {
        Value::Null => return Ok(Null::Yes),
        Value::Boolean(value) => out.put_u8((*value).into()),
        Value::Integer(value) => out.put_i64(*value),
        Value::Float(value) if *declared == DataType::Float => out.put_f32(*value as f32),
        Value::Float(value) => out.put_f64(*value),
        Value::Text(text) => out.put_slice(text.as_bytes()),
        Value::Bytes(bytes) => out.put_slice(bytes),
        Value::Date(days) => out.put_i32(days.saturating_sub(EPOCH_DAYS)),
        Value::Time(nanos) => out.put_i64(nanos / 1000),
        Value::Timestamp(nanos) => out.put_i64(rounded_micros(*nanos).saturating_sub(EPOCH_MICROS)),
        Value::Array(elements) => {
            out.put_u8(b'{');
            for (index, element) in elements.iter().enumerate() {
                out.put_slice(if index == 0 { b"" } else { b"," });
                write_element(element, element_of(declared), out)?;
            }
            out.put_u8(b'}');
        }
        _ => write_element(value, declared, out)?,
    }
    Ok(Null::No)
}

/// As an array's text has it.
fn write_element(value: &Value<'_>, declared: &DataType, out: &mut BytesMut) -> std::fmt::Result {
    match value {
        Value::Null => out.write_str("NULL"),
        Value::Float(value) => write!(out, "{value:?}"),
        Value::Text(text) => write!(out, "\"{}\"", text.replace('\\', r"\\").replace('"', "\\\"")),
        Value::Bytes(_) => write!(out, r"\\x{value}"),
        Value::Timestamp(nanos) => {
            let time = date_time_of(i128::from(rounded_micros(*nanos)) * 1000).unwrap_or_default();
            let offset = if matches!(declared, DataType::TimestampLtz(_)) { "+00" } else { "" };
            write!(out, "\"{time}{offset}\"")
        }
        _ => write!(out, "{value}"),
    }
}
