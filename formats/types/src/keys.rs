//! The bytes of a key. Checkpoints store them, so they never change.
//!
//! A value is 0 for NULL, or 1 and its content. Integers, decimals and timestamps are zigzag
//! varints, a float is a DOUBLE's eight bytes, and text, bytes and lists follow their length.
//! As in Flink, -0.0 and 0.0 are two keys, and NaN is one. A map's entries are sorted.

use arrow::array::ArrayRef;
use arrow::error::ArrowError;

use crate::value::canonical;
use crate::{Cell, Cells, Row, SqlType, Value};

/// The key of each row of a batch.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Keys {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Keys {
    /// No columns give the empty key for each of the rows.
    pub fn of(columns: &[ArrayRef], types: &[SqlType], rows: usize) -> Self {
        let columns = Cells::of_all(columns);
        let mut bytes = Vec::with_capacity(rows * columns.len() * 12);
        let end_of = |row| {
            for (column, sql_type) in columns.iter().zip(types) {
                match column.cell(row) {
                    Some(Cell::Text(text)) => {
                        bytes.push(1);
                        write_bytes(&mut bytes, text);
                    }
                    Some(Cell::Integer(value)) => {
                        bytes.push(1);
                        write_signed(&mut bytes, value.into());
                    }
                    _ => write(&mut bytes, &column.value(row), sql_type),
                }
            }
            bytes.len()
        };
        let ends = (0..rows).map(end_of).collect();
        Self { bytes, ends }
    }

    #[inline]
    pub fn get(&self, row: usize) -> &[u8] {
        let start = row.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.bytes[start..self.ends[row]]
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    #[inline]
    pub fn push(&mut self, key: &[u8]) {
        self.bytes.extend_from_slice(key);
        self.ends.push(self.bytes.len());
    }

    /// The bytes that [`Self::of`] gives for a row of these values.
    pub fn encode(values: &[Value], types: &[SqlType]) -> Vec<u8> {
        let mut bytes = Vec::new();
        values.iter().zip(types).for_each(|(value, of)| write(&mut bytes, value, of));
        bytes
    }

    pub fn decode(mut key: &[u8], types: &[SqlType]) -> Result<Row, ArrowError> {
        let row: Option<Row> = types.iter().map(|of| read(&mut key, of)).collect();
        row.filter(|_| key.is_empty())
            .ok_or_else(|| ArrowError::ParseError("a stored key is damaged".into()))
    }
}

impl<'a> FromIterator<&'a [u8]> for Keys {
    fn from_iter<I: IntoIterator<Item = &'a [u8]>>(keys: I) -> Self {
        let mut all = Self::default();
        keys.into_iter().for_each(|key| all.push(key));
        all
    }
}

fn entry_types(sql_type: &SqlType) -> Option<[&SqlType; 2]> {
    match sql_type {
        SqlType::Map(key, value) => Some([key, value]),
        SqlType::Multiset(element) => Some([element, &SqlType::Int]),
        _ => None,
    }
}

fn write(out: &mut Vec<u8>, value: &Value, sql_type: &SqlType) {
    out.push(u8::from(!value.is_null()));
    match (value, sql_type) {
        (Value::Boolean(value), _) => out.push(u8::from(*value)),
        (Value::Integer(value), _) => write_signed(out, (*value).into()),
        (Value::Decimal(value), _) => write_signed(out, *value),
        (Value::Float(value), _) => out.extend(canonical(*value).to_le_bytes()),
        (Value::Text(text), _) => write_bytes(out, text.as_bytes()),
        (Value::Bytes(bytes), _) => write_bytes(out, bytes),
        (Value::List(values), SqlType::Array(element)) => {
            write_unsigned(out, values.len() as u128);
            values.iter().for_each(|value| write(out, value, element));
        }
        (Value::List(entries), _) => {
            let encode = |entry: &Value| {
                let mut bytes = Vec::new();
                if let (Value::Row(parts), Some(types)) = (entry, entry_types(sql_type)) {
                    parts.iter().zip(types).for_each(|(part, of)| write(&mut bytes, part, of));
                }
                bytes
            };
            let mut entries: Vec<_> = entries.iter().map(encode).collect();
            entries.sort_unstable();
            write_unsigned(out, entries.len() as u128);
            out.extend(entries.into_iter().flatten());
        }
        (Value::Row(values), SqlType::Row(fields)) => {
            values.iter().zip(fields).for_each(|(value, of)| write(out, value, &of.sql_type));
        }
        (Value::Null | Value::Row(_), _) => {}
    }
}

#[inline]
fn write_bytes(out: &mut Vec<u8>, bytes: &[u8]) {
    write_unsigned(out, bytes.len() as u128);
    out.extend_from_slice(bytes);
}

#[inline]
fn write_signed(out: &mut Vec<u8>, value: i128) {
    write_unsigned(out, ((value << 1) ^ (value >> 127)) as u128);
}

#[inline]
fn write_unsigned(out: &mut Vec<u8>, mut value: u128) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

fn read(key: &mut &[u8], sql_type: &SqlType) -> Option<Value> {
    use SqlType::*;
    if !read_flag(key)? {
        return Some(Value::Null);
    }
    Some(match sql_type {
        Null => return None,
        Boolean => Value::Boolean(read_flag(key)?),
        TinyInt | SmallInt | Int | BigInt | Date | Time(_) | IntervalMonths | IntervalMillis => {
            Value::Integer(read_signed(key)?.try_into().ok()?)
        }
        Float | Double => Value::Float(f64::from_le_bytes(key.split_off(..8)?.try_into().ok()?)),
        Decimal { .. } | Timestamp(_) | TimestampLtz(_) => Value::Decimal(read_signed(key)?),
        Char(_) | Varchar(_) => Value::Text(str::from_utf8(read_bytes(key)?).ok()?.into()),
        Binary(_) | Varbinary(_) | Bitmap => Value::Bytes(read_bytes(key)?.into()),
        Array(element) => Value::List(
            (0..read_unsigned(key)?).map(|_| read(key, element)).collect::<Option<_>>()?,
        ),
        Map(..) | Multiset(_) => {
            let (count, [first, second]) = (read_unsigned(key)?, entry_types(sql_type)?);
            let entry = |_| Some(Value::Row(vec![read(key, first)?, read(key, second)?]));
            Value::List((0..count).map(entry).collect::<Option<_>>()?)
        }
        Row(fields) => {
            Value::Row(fields.iter().map(|it| read(key, &it.sql_type)).collect::<Option<_>>()?)
        }
    })
}

fn read_flag(key: &mut &[u8]) -> Option<bool> {
    key.split_off_first().filter(|flag| **flag <= 1).map(|flag| *flag == 1)
}

fn read_bytes<'a>(key: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length: usize = read_unsigned(key)?.try_into().ok()?;
    key.split_off(..length)
}

fn read_signed(key: &mut &[u8]) -> Option<i128> {
    read_unsigned(key).map(|value| (value >> 1) as i128 ^ -((value & 1) as i128))
}

fn read_unsigned(key: &mut &[u8]) -> Option<u128> {
    let mut value = 0;
    for shift in (0..128).step_by(7) {
        let byte = *key.split_off_first()?;
        value |= u128::from(byte & 0x7F) << shift;
        if byte < 0x80 {
            return Some(value);
        }
    }
    None
}
