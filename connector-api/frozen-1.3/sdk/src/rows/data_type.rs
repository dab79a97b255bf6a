//! The SQL types of columns, arguments and results.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A SQL type. Each variant says which [`crate::Value`] it holds, beside `Null`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum DataType {
    /// The type of a bare `NULL`.
    #[default]
    Null,
    /// `Boolean`.
    Boolean,
    /// `Integer`, of 8 bits.
    TinyInt,
    /// `Integer`, of 16 bits.
    SmallInt,
    /// `Integer`, of 32 bits.
    Int,
    /// `Integer`.
    BigInt,
    /// `Float`, of 32 bits.
    Float,
    /// `Float`.
    Double,
    /// `Decimal`. The host rounds one of another scale, half up.
    Decimal {
        /// The number of digits, up to 38.
        precision: u8,
        /// How many of them follow the point.
        scale: u8,
    },
    /// `Text`. Also `CHAR` and `VARCHAR` of any length.
    String,
    /// `Bytes`. Also `BINARY` and `VARBINARY` of any length.
    Bytes,
    /// `Date`.
    Date,
    /// `Time`, with this many digits of a second. The host keeps milliseconds.
    Time(u8),
    /// `Timestamp`: a wall clock's reading, with this many digits of a second.
    Timestamp(u8),
    /// `Timestamp`: an instant, with this many digits of a second.
    TimestampLtz(u8),
    /// `Integer`: a number of months.
    IntervalMonths,
    /// `Integer`: a number of milliseconds.
    IntervalMillis,
    /// `Array` of this type.
    Array(Box<DataType>),
    /// `Map` from the first type to the second.
    Map(Box<DataType>, Box<DataType>),
    /// `Map` from this type to a count.
    Multiset(Box<DataType>),
    /// `Row`, with these fields' names and types.
    Row(Vec<(String, DataType)>),
}

impl fmt::Display for DataType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Decimal { precision, scale } => write!(f, "DECIMAL({precision}, {scale})"),
            Self::Time(digits) => write!(f, "TIME({digits})"),
            Self::Timestamp(digits) => write!(f, "TIMESTAMP({digits})"),
            Self::TimestampLtz(digits) => write!(f, "TIMESTAMP_LTZ({digits})"),
            Self::IntervalMonths => f.write_str("INTERVAL YEAR TO MONTH"),
            Self::IntervalMillis => f.write_str("INTERVAL DAY TO SECOND"),
            Self::Array(element) => write!(f, "ARRAY<{element}>"),
            Self::Map(key, value) => write!(f, "MAP<{key}, {value}>"),
            Self::Multiset(element) => write!(f, "MULTISET<{element}>"),
            Self::Row(fields) => {
                let fields = fields.iter().map(|(name, data_type)| format!("{name} {data_type}"));
                write!(f, "ROW<{}>", Vec::from_iter(fields).join(", "))
            }
            plain => f.write_str(&format!("{plain:?}").to_uppercase()),
        }
    }
}
