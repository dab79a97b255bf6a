//! One SQL value, for the state of operators.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};

use arrow::array::ArrayRef;
use get_size2::GetSize;
use serde::{Deserialize, Serialize};

use crate::Cells;

pub type Row = Vec<Value>;

/// A value by its Arrow layout: only its column's type says what it means.
///
/// Checkpoints store it, so new variants go last.
#[derive(Debug, Clone, Default, Serialize, Deserialize, GetSize)]
pub enum Value {
    #[default]
    Null,
    Boolean(bool),
    /// Also a date, a time of day or an interval.
    Integer(i64),
    /// A DOUBLE, or a FLOAT made wider.
    Float(f64),
    /// Unscaled. Also a timestamp, in nanoseconds.
    Decimal(i128),
    Text(String),
    Bytes(Vec<u8>),
    /// Also a map or a multiset, as rows of a key and a value.
    List(Vec<Value>),
    Row(Row),
}

impl Value {
    /// For more than a few rows of a column, use [`Cells`].
    pub fn at(column: &ArrayRef, row: usize) -> Self {
        Cells::of(column).value(row)
    }

    #[inline]
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    #[inline]
    pub fn as_boolean(&self) -> Option<bool> {
        if let Self::Boolean(value) = self { Some(*value) } else { None }
    }

    #[inline]
    pub fn as_integer(&self) -> Option<i64> {
        if let Self::Integer(value) = self { Some(*value) } else { None }
    }

    #[inline]
    pub fn as_float(&self) -> Option<f64> {
        if let Self::Float(value) = self { Some(*value) } else { None }
    }

    #[inline]
    pub fn as_decimal(&self) -> Option<i128> {
        if let Self::Decimal(value) = self { Some(*value) } else { None }
    }

    #[inline]
    pub fn as_text(&self) -> Option<&str> {
        if let Self::Text(value) = self { Some(value) } else { None }
    }

    fn rank(&self) -> u8 {
        match self {
            Self::Null => 0,
            Self::Boolean(_) => 1,
            Self::Integer(_) => 2,
            Self::Float(_) => 3,
            Self::Decimal(_) => 4,
            Self::Text(_) => 5,
            Self::Bytes(_) => 6,
            Self::List(_) => 7,
            Self::Row(_) => 8,
        }
    }
}

/// Java's order, by UTF-16 units: U+E000 to U+FFFF come after all else.
pub fn text_order(left: &str, right: &str) -> Ordering {
    bytes_order(left.as_bytes(), right.as_bytes())
}

pub(crate) fn bytes_order(left: &[u8], right: &[u8]) -> Ordering {
    let rank = |byte: u8| (matches!(byte, 0xEE | 0xEF), byte);
    match left.iter().zip(right).find(|(a, b)| a != b) {
        Some((a, b)) => rank(*a).cmp(&rank(*b)),
        None => left.len().cmp(&right.len()),
    }
}

/// Java's one NaN for any, as processors differ in which they make.
#[inline]
pub(crate) fn canonical(number: f64) -> f64 {
    if number.is_nan() { f64::from_bits(0x7FF8 << 48) } else { number }
}

/// NULL is lowest. Floats are in the order of Java's `Double.compare`: -0.0 is below 0.0, and NaN
/// is highest and equals itself.
impl Ord for Value {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Boolean(a), Self::Boolean(b)) => a.cmp(b),
            (Self::Integer(a), Self::Integer(b)) => a.cmp(b),
            (Self::Float(a), Self::Float(b)) => canonical(*a).total_cmp(&canonical(*b)),
            (Self::Decimal(a), Self::Decimal(b)) => a.cmp(b),
            (Self::Text(a), Self::Text(b)) => text_order(a, b),
            (Self::Bytes(a), Self::Bytes(b)) => a.cmp(b),
            (Self::List(a), Self::List(b)) | (Self::Row(a), Self::Row(b)) => a.cmp(b),
            _ => self.rank().cmp(&other.rank()),
        }
    }
}

impl PartialOrd for Value {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Value {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Integer(a), Self::Integer(b)) => a == b,
            (Self::Text(a), Self::Text(b)) => a == b,
            (Self::List(a), Self::List(b)) | (Self::Row(a), Self::Row(b)) => a == b,
            _ => self.cmp(other).is_eq(),
        }
    }
}

impl Eq for Value {}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Self::Null => state.write_u8(0),
            Self::Boolean(value) => value.hash(state),
            Self::Integer(value) => value.hash(state),
            Self::Float(value) => canonical(*value).to_bits().hash(state),
            Self::Decimal(value) => value.hash(state),
            Self::Text(value) => value.hash(state),
            Self::Bytes(value) => value.hash(state),
            Self::List(values) | Self::Row(values) => values.hash(state),
        }
    }
}

macro_rules! values {
    ($($from:ty => $variant:ident),*) => {$(
        impl From<$from> for Value {
            #[inline]
            fn from(value: $from) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

values!(
    bool => Boolean, i32 => Integer, i64 => Integer, f64 => Float, i128 => Decimal, &str => Text,
    String => Text
);

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}
