//! One SQL value.

use std::borrow::Cow;

/// A value of some [`crate::DataType`]. Text and bytes may borrow from the batch that holds them.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub enum Value<'a> {
    /// `NULL`, of any type.
    #[default]
    Null,
    /// A `BOOLEAN`.
    Boolean(bool),
    /// An integer of any width, or an interval.
    Integer(i64),
    /// A `FLOAT` or a `DOUBLE`.
    Float(f64),
    /// A `DECIMAL`: 12.30 is 1230 at scale 2.
    Decimal {
        /// Its digits.
        unscaled: i128,
        /// How many of them follow the point.
        scale: u8,
    },
    /// A `STRING`.
    Text(Cow<'a, str>),
    /// `BYTES`.
    Bytes(Cow<'a, [u8]>),
    /// Days since 1970.
    Date(i32),
    /// Nanoseconds since midnight.
    Time(i64),
    /// Nanoseconds since 1970. A `TIMESTAMP` counts as if its wall clock were in UTC.
    Timestamp(i128),
    /// An `ARRAY`'s elements.
    Array(Vec<Value<'a>>),
    /// A `MAP`'s keys and values, or a `MULTISET`'s elements and counts.
    Map(Vec<(Value<'a>, Value<'a>)>),
    /// A `ROW`'s fields.
    Row(Vec<Value<'a>>),
}

impl<'a> Value<'a> {
    /// Whether it is `NULL`.
    #[inline]
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// `None` for `NULL` and for any other type, as with each `as_` method.
    #[inline]
    pub fn as_boolean(&self) -> Option<bool> {
        if let Self::Boolean(value) = self { Some(*value) } else { None }
    }

    /// An integer or an interval.
    #[inline]
    pub fn as_integer(&self) -> Option<i64> {
        if let Self::Integer(value) = self { Some(*value) } else { None }
    }

    /// A `FLOAT` or a `DOUBLE`.
    #[inline]
    pub fn as_float(&self) -> Option<f64> {
        if let Self::Float(value) = self { Some(*value) } else { None }
    }

    /// A `STRING`.
    #[inline]
    pub fn as_text(&self) -> Option<&str> {
        if let Self::Text(value) = self { Some(value) } else { None }
    }

    /// `BYTES`.
    #[inline]
    pub fn as_bytes(&self) -> Option<&[u8]> {
        if let Self::Bytes(value) = self { Some(value) } else { None }
    }

    /// An `ARRAY`'s elements, or a `ROW`'s fields.
    #[inline]
    pub fn as_slice(&self) -> Option<&[Value<'a>]> {
        if let Self::Array(values) | Self::Row(values) = self { Some(values) } else { None }
    }

    /// A copy that can outlive its batch.
    pub fn into_owned(self) -> Value<'static> {
        let all = |values: Vec<Self>| values.into_iter().map(Self::into_owned).collect();
        match self {
            Self::Null => Value::Null,
            Self::Boolean(value) => Value::Boolean(value),
            Self::Integer(value) => Value::Integer(value),
            Self::Float(value) => Value::Float(value),
            Self::Decimal { unscaled, scale } => Value::Decimal { unscaled, scale },
            Self::Text(text) => Value::Text(text.into_owned().into()),
            Self::Bytes(bytes) => Value::Bytes(bytes.into_owned().into()),
            Self::Date(days) => Value::Date(days),
            Self::Time(nanos) => Value::Time(nanos),
            Self::Timestamp(nanos) => Value::Timestamp(nanos),
            Self::Array(elements) => Value::Array(all(elements)),
            Self::Map(entries) => Value::Map(
                entries.into_iter().map(|(key, it)| (key.into_owned(), it.into_owned())).collect(),
            ),
            Self::Row(fields) => Value::Row(all(fields)),
        }
    }
}

macro_rules! conversions {
    ($($from:ty => $variant:ident),*) => {$(
        impl<'a> From<$from> for Value<'a> {
            #[inline]
            fn from(value: $from) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

conversions!(
    bool => Boolean, i32 => Integer, i64 => Integer, f32 => Float, f64 => Float, &'a str => Text,
    String => Text, Cow<'a, str> => Text, &'a [u8] => Bytes, Vec<u8> => Bytes
);

impl<'a, T: Into<Value<'a>>> From<Option<T>> for Value<'a> {
    #[inline]
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}
