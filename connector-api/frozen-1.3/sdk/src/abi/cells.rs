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

/// Gives the value's bytes to `put`, in pieces. Here and in `read_into`, the recursion has a function
/// of its own, so that a loop over plain values has no call.
#[inline(always)]
pub fn write(value: &Value<'_>, put: &mut impl FnMut(&[u8])) {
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
        Value::Array(parts) => write_parts(ARRAY, parts.len(), parts.iter(), put),
        Value::Row(parts) => write_parts(ROW, parts.len(), parts.iter(), put),
        Value::Map(entries) => {
            write_parts(MAP, entries.len(), entries.iter().flat_map(|(key, it)| [key, it]), put);
        }
    }
}

#[inline(never)]
fn write_parts<'a>(
    tag: u8,
    count: usize,
    parts: impl Iterator<Item = &'a Value<'a>>,
    put: &mut impl FnMut(&[u8]),
) {
    tagged(tag, length(count), put);
    parts.for_each(|part| write(part, put));
}

#[inline]
fn length(count: usize) -> [u8; 4] {
    (count as u32).to_le_bytes()
}

#[inline(always)]
fn tagged<const N: usize>(tag: u8, number: [u8; N], put: &mut impl FnMut(&[u8])) {
    let mut both = [tag; 17];
    both[1..=N].copy_from_slice(&number);
    put(&both[..=N]);
}

/// Takes one value off the front of `rest`. Each arm stores its own: moving a value that was just
/// written in pieces stalls the processor for longer than all else here takes.
#[inline(always)]
pub fn read_into<'a>(rest: &mut &'a [u8], into: &mut Value<'a>) -> Option<()> {
    let run = |rest: &mut &'a [u8]| count(rest).and_then(|length| rest.split_off(..length));
    match *rest.split_off_first()? {
        NULL => *into = Value::Null,
        BOOLEAN => *into = Value::Boolean(take(rest)? != [0]),
        INTEGER => *into = Value::Integer(i64::from_le_bytes(take(rest)?)),
        FLOAT => *into = Value::Float(f64::from_le_bytes(take(rest)?)),
        DECIMAL => {
            let (unscaled, [scale]) = (i128::from_le_bytes(take(rest)?), take(rest)?);
            *into = Value::Decimal { unscaled, scale };
        }
        TEXT => *into = std::str::from_utf8(run(rest)?).ok()?.into(),
        BYTES => *into = run(rest)?.into(),
        DATE => *into = Value::Date(i32::from_le_bytes(take(rest)?)),
        TIME => *into = Value::Time(i64::from_le_bytes(take(rest)?)),
        TIMESTAMP => *into = Value::Timestamp(i128::from_le_bytes(take(rest)?)),
        tag => *into = read_parts(tag, rest)?,
    }
    Some(())
}

fn read<'a>(rest: &mut &'a [u8]) -> Option<Value<'a>> {
    let mut value = Value::Null;
    read_into(rest, &mut value).map(|()| value)
}

#[inline(never)]
fn read_parts<'a>(tag: u8, rest: &mut &'a [u8]) -> Option<Value<'a>> {
    let parts = 0..count(rest)?;
    Some(match tag {
        ARRAY => Value::Array(parts.map(|_| read(rest)).collect::<Option<_>>()?),
        ROW => Value::Row(parts.map(|_| read(rest)).collect::<Option<_>>()?),
        MAP => Value::Map(parts.map(|_| Some((read(rest)?, read(rest)?))).collect::<Option<_>>()?),
        _ => return None,
    })
}

#[inline]
fn count(rest: &mut &[u8]) -> Option<usize> {
    Some(u32::from_le_bytes(take(rest)?) as usize)
}

#[inline]
fn take<const N: usize>(rest: &mut &[u8]) -> Option<[u8; N]> {
    let (taken, after) = rest.split_first_chunk()?;
    *rest = after;
    Some(*taken)
}
