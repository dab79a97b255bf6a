//! The bytes of a value: a tag, then little-endian numbers. They are frozen, and a new kind of value
//! takes a new tag.

use crate::Value;

const NULL: u8 = 0;
const BOOLEAN: u8 = 1;
const INTEGER: u8 = 2;
const FLOAT: u8 = 3;
const DECIMAL: u8 = 4;
const TEXT: u8 = 5;
const BYTES: u8 = 6;
const DATE: u8 = 7;
const TIME: u8 = 8;
const TIMESTAMP: u8 = 9;
const ARRAY: u8 = 10;
const MAP: u8 = 11;
const ROW: u8 = 12;

/// Gives the value's bytes to `put`, in pieces.
#[inline]
pub fn write(value: &Value<'_>, put: &mut impl FnMut(&[u8])) {
    let length = |count: usize| (count as u32).to_le_bytes();
    match value {
        Value::Null => put(&[NULL]),
        Value::Boolean(value) => put(&[BOOLEAN, u8::from(*value)]),
        Value::Integer(value) => tagged(INTEGER, value.to_le_bytes(), put),
        Value::Float(value) => tagged(FLOAT, value.to_le_bytes(), put),
        Value::Decimal { unscaled, scale } => {
            tagged(DECIMAL, unscaled.to_le_bytes(), put);
            put(&[*scale]);
        }
        Value::Text(text) => {
            tagged(TEXT, length(text.len()), put);
            put(text.as_bytes());
        }
        Value::Bytes(bytes) => {
            tagged(BYTES, length(bytes.len()), put);
            put(bytes);
        }
        Value::Date(days) => tagged(DATE, days.to_le_bytes(), put),
        Value::Time(nanos) => tagged(TIME, nanos.to_le_bytes(), put),
        Value::Timestamp(nanos) => tagged(TIMESTAMP, nanos.to_le_bytes(), put),
        Value::Array(parts) | Value::Row(parts) => {
            let tag = if matches!(value, Value::Row(_)) { ROW } else { ARRAY };
            tagged(tag, length(parts.len()), put);
            parts.iter().for_each(|part| write(part, put));
        }
        Value::Map(entries) => {
            tagged(MAP, length(entries.len()), put);
            entries.iter().flat_map(|(key, value)| [key, value]).for_each(|part| write(part, put));
        }
    }
}

#[inline]
fn tagged<const N: usize>(tag: u8, number: [u8; N], put: &mut impl FnMut(&[u8])) {
    let mut both = [tag; 17];
    both[1..=N].copy_from_slice(&number);
    put(&both[..=N]);
}

/// Takes one value off the front of `rest`.
#[inline]
pub fn read<'a>(rest: &mut &'a [u8]) -> Option<Value<'a>> {
    let length = |rest: &mut &'a [u8]| Some(u32::from_le_bytes(take(rest)?) as usize);
    let run = |rest: &mut &'a [u8]| length(rest).and_then(|length| rest.split_off(..length));
    let parts = |rest: &mut &'a [u8]| (0..length(rest)?).map(|_| read(rest)).collect();
    Some(match *rest.split_off_first()? {
        NULL => Value::Null,
        BOOLEAN => Value::Boolean(take(rest)? != [0]),
        INTEGER => Value::Integer(i64::from_le_bytes(take(rest)?)),
        FLOAT => Value::Float(f64::from_le_bytes(take(rest)?)),
        DECIMAL => Value::Decimal {
            unscaled: i128::from_le_bytes(take(rest)?),
            scale: u8::from_le_bytes(take(rest)?),
        },
        TEXT => std::str::from_utf8(run(rest)?).ok()?.into(),
        BYTES => run(rest)?.into(),
        DATE => Value::Date(i32::from_le_bytes(take(rest)?)),
        TIME => Value::Time(i64::from_le_bytes(take(rest)?)),
        TIMESTAMP => Value::Timestamp(i128::from_le_bytes(take(rest)?)),
        ARRAY => return Option::map(parts(rest), Value::Array),
        MAP => {
            let entries = (0..length(rest)?).map(|_| Some((read(rest)?, read(rest)?)));
            Value::Map(entries.collect::<Option<_>>()?)
        }
        ROW => return Option::map(parts(rest), Value::Row),
        _ => return None,
    })
}

#[inline]
fn take<const N: usize>(rest: &mut &[u8]) -> Option<[u8; N]> {
    let (taken, after) = rest.split_first_chunk()?;
    *rest = after;
    Some(*taken)
}
