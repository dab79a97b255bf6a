//! One value that borrows its content, and its bytes in a packed row.
//!
//! Those bytes are a tag and the content. Equal values have equal bytes. Replicas leave them in
//! their repartition topics, so they are a stored format.

use std::cmp::Ordering;

use serde::{Serialize, Serializer};

use crate::Value;
use crate::value::{bytes_order, canonical};

const NULL: u8 = 0;
const FALSE: u8 = 1;
const TRUE: u8 = 2;
const SHORT_INTEGER: u8 = 3;
const INTEGER: u8 = 4;
const FLOAT: u8 = 5;
const SHORT_DECIMAL: u8 = 6;
const DECIMAL: u8 = 7;
const TEXT: u8 = 8;
const BYTES: u8 = 9;
const LIST: u8 = 10;
const ROW: u8 = 11;

/// In the place of a length, it says that eight bytes of length follow.
const LONG: u8 = u8::MAX;

/// It has the variants of [`Value`] in their order, and so is stored as one.
#[derive(Clone, Copy, Serialize)]
pub enum Cell<'a> {
    Null,
    Boolean(bool),
    Integer(i64),
    Float(f64),
    Decimal(i128),
    Text(#[serde(serialize_with = "at_once")] &'a [u8]),
    Bytes(#[serde(serialize_with = "at_once")] &'a [u8]),
    List(Unpacking<'a>),
    Row(Unpacking<'a>),
}

fn at_once<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_bytes(bytes)
}

impl Cell<'_> {
    #[inline]
    pub fn is_null(self) -> bool {
        matches!(self, Self::Null)
    }

    pub fn to_value(self) -> Value {
        match self {
            Self::Null => Value::Null,
            Self::Boolean(value) => Value::Boolean(value),
            Self::Integer(value) => Value::Integer(value),
            Self::Float(value) => Value::Float(value),
            Self::Decimal(value) => Value::Decimal(value),
            Self::Text(text) => Value::Text(String::from_utf8_lossy(text).into_owned()),
            Self::Bytes(bytes) => Value::Bytes(bytes.into()),
            Self::List(cells) => Value::List(cells.map(Cell::to_value).collect()),
            Self::Row(cells) => Value::Row(cells.map(Cell::to_value).collect()),
        }
    }

    /// The order of [`Value`].
    #[inline]
    pub fn order(self, other: Cell<'_>) -> Ordering {
        match (self, other) {
            (Self::Integer(a), Cell::Integer(b)) => a.cmp(&b),
            (Self::Decimal(a), Cell::Decimal(b)) => a.cmp(&b),
            (Self::Text(a), Cell::Text(b)) => bytes_order(a, b),
            _ => self.to_value().cmp(&other.to_value()),
        }
    }

    #[inline(always)]
    pub(crate) fn pack(self, out: &mut Vec<u8>) {
        match self {
            Self::Null => out.push(NULL),
            Self::Boolean(value) => out.push(if value { TRUE } else { FALSE }),
            Self::Integer(value) => match i32::try_from(value) {
                Ok(short) => put(out, SHORT_INTEGER, &short.to_le_bytes()),
                Err(_) => put(out, INTEGER, &value.to_le_bytes()),
            },
            Self::Float(value) => put(out, FLOAT, &canonical(value).to_le_bytes()),
            Self::Decimal(value) => match i64::try_from(value) {
                Ok(short) => put(out, SHORT_DECIMAL, &short.to_le_bytes()),
                Err(_) => put(out, DECIMAL, &value.to_le_bytes()),
            },
            Self::Text(text) => put_counted(out, TEXT, text),
            Self::Bytes(bytes) => put_counted(out, BYTES, bytes),
            Self::List(cells) => put_counted(out, LIST, cells.0),
            Self::Row(cells) => put_counted(out, ROW, cells.0),
        }
    }
}

pub(crate) fn pack_value(value: &Value, out: &mut Vec<u8>) {
    let packed = |values: &[Value]| {
        let mut inner = Vec::new();
        values.iter().for_each(|value| pack_value(value, &mut inner));
        inner
    };
    match value {
        Value::Null => Cell::Null.pack(out),
        Value::Boolean(value) => Cell::Boolean(*value).pack(out),
        Value::Integer(value) => Cell::Integer(*value).pack(out),
        Value::Float(value) => Cell::Float(*value).pack(out),
        Value::Decimal(value) => Cell::Decimal(*value).pack(out),
        Value::Text(text) => Cell::Text(text.as_bytes()).pack(out),
        Value::Bytes(bytes) => Cell::Bytes(bytes).pack(out),
        Value::List(values) => put_counted(out, LIST, &packed(values)),
        Value::Row(values) => put_counted(out, ROW, &packed(values)),
    }
}

#[inline(always)]
fn put(out: &mut Vec<u8>, tag: u8, content: &[u8]) {
    out.push(tag);
    out.extend_from_slice(content);
}

#[inline]
fn put_counted(out: &mut Vec<u8>, tag: u8, content: &[u8]) {
    match u8::try_from(content.len()) {
        Ok(length) if length < LONG => out.extend_from_slice(&[tag, length]),
        _ => {
            out.push(tag);
            put(out, LONG, &(content.len() as u64).to_le_bytes());
        }
    }
    out.extend_from_slice(content);
}

/// The cells that are left of a packed row.
#[derive(Clone, Copy)]
pub struct Unpacking<'a>(pub(crate) &'a [u8]);

impl<'a> Unpacking<'a> {
    pub fn of(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }

    #[inline(always)]
    fn fixed<const N: usize>(&mut self) -> Option<[u8; N]> {
        let (bytes, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(*bytes)
    }

    #[inline(always)]
    fn counted(&mut self) -> Option<&'a [u8]> {
        let length = match self.fixed()? {
            [LONG] => u64::from_le_bytes(self.fixed()?) as usize,
            [short] => short.into(),
        };
        let (bytes, rest) = self.0.split_at_checked(length)?;
        self.0 = rest;
        Some(bytes)
    }
}

impl<'a> Iterator for Unpacking<'a> {
    type Item = Cell<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Cell<'a>> {
        let [tag] = self.fixed()?;
        Some(match tag {
            FALSE => Cell::Boolean(false),
            TRUE => Cell::Boolean(true),
            SHORT_INTEGER => Cell::Integer(i32::from_le_bytes(self.fixed()?).into()),
            INTEGER => Cell::Integer(i64::from_le_bytes(self.fixed()?)),
            FLOAT => Cell::Float(f64::from_le_bytes(self.fixed()?)),
            SHORT_DECIMAL => Cell::Decimal(i64::from_le_bytes(self.fixed()?).into()),
            DECIMAL => Cell::Decimal(i128::from_le_bytes(self.fixed()?)),
            TEXT => Cell::Text(self.counted()?),
            BYTES => Cell::Bytes(self.counted()?),
            LIST => Cell::List(Self(self.counted()?)),
            ROW => Cell::Row(Self(self.counted()?)),
            _ => Cell::Null,
        })
    }
}
