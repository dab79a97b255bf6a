//! Which declared types fit which of PostgreSQL's.

use mqflow_connector_api::{DataType, Error, TableColumn};
use tokio_postgres::types::Type;

use super::catalog::RealColumn;
use crate::target::Target;

/// From 1970 to 2000, where PostgreSQL counts from.
pub const EPOCH_DAYS: i32 = 10_957;
pub const EPOCH_MICROS: i64 = EPOCH_DAYS as i64 * 86_400_000_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Bool,
    Int2,
    Int4,
    Int8,
    Float4,
    Float8,
    Numeric,
    Text,
    /// `char(n)`, which a cast to `text` would trim.
    Padded,
    Bytea,
    Date,
    Time,
    Timestamp,
    Timestamptz,
    /// Known only by its text, as are `uuid`, `jsonb` and enums.
    Other,
}

impl Kind {
    pub fn of(oid: u32, is_string: bool) -> Self {
        match Type::from_oid(oid) {
            Some(Type::BOOL) => Self::Bool,
            Some(Type::INT2) => Self::Int2,
            Some(Type::INT4) => Self::Int4,
            Some(Type::INT8) => Self::Int8,
            Some(Type::FLOAT4) => Self::Float4,
            Some(Type::FLOAT8) => Self::Float8,
            Some(Type::NUMERIC) => Self::Numeric,
            Some(Type::BPCHAR) => Self::Padded,
            Some(Type::BYTEA) => Self::Bytea,
            Some(Type::DATE) => Self::Date,
            Some(Type::TIME) => Self::Time,
            Some(Type::TIMESTAMP) => Self::Timestamp,
            Some(Type::TIMESTAMPTZ) => Self::Timestamptz,
            _ if is_string => Self::Text,
            _ => Self::Other,
        }
    }

    pub fn is_number(self) -> bool {
        matches!(
            self,
            Self::Int2 | Self::Int4 | Self::Int8 | Self::Float4 | Self::Float8 | Self::Numeric
        )
    }

    fn flink_type(self) -> &'static str {
        match self {
            Self::Bool => "BOOLEAN",
            Self::Int2 => "SMALLINT",
            Self::Int4 => "INT",
            Self::Int8 => "BIGINT",
            Self::Float4 => "FLOAT",
            Self::Float8 => "DOUBLE",
            Self::Numeric => "DECIMAL(p, s)",
            Self::Text | Self::Padded | Self::Other => "STRING",
            Self::Bytea => "BYTES",
            Self::Date => "DATE",
            Self::Time => "TIME",
            Self::Timestamp => "TIMESTAMP",
            Self::Timestamptz => "TIMESTAMP_LTZ",
        }
    }

    /// Whether every value reads as `declared`; or for the narrowest integers, as in Flink, may.
    fn reads_as(self, declared: &DataType) -> bool {
        match declared {
            DataType::String => self != Self::Bytea,
            DataType::Boolean => self == Self::Bool,
            DataType::TinyInt | DataType::SmallInt | DataType::Int => {
                matches!(self, Self::Int2 | Self::Int4)
            }
            DataType::BigInt => matches!(self, Self::Int2 | Self::Int4 | Self::Int8),
            DataType::Decimal { .. } => {
                matches!(self, Self::Int2 | Self::Int4 | Self::Int8 | Self::Numeric)
            }
            DataType::Float => self == Self::Float4,
            DataType::Double => matches!(self, Self::Float4 | Self::Float8),
            DataType::Bytes => self == Self::Bytea,
            DataType::Date => self == Self::Date,
            DataType::Time(_) => self == Self::Time,
            DataType::Timestamp(_) | DataType::TimestampLtz(_) => {
                matches!(self, Self::Timestamp | Self::Timestamptz)
            }
            _ => false,
        }
    }

    /// Whether PostgreSQL converts a value of `declared` on assignment.
    fn takes(self, declared: &DataType) -> bool {
        match declared {
            DataType::Bytes => self == Self::Bytea,
            _ if matches!(self, Self::Text | Self::Padded) => true,
            DataType::String => self == Self::Other,
            DataType::Boolean => self == Self::Bool,
            DataType::Date => matches!(self, Self::Date | Self::Timestamp | Self::Timestamptz),
            // Such as `timetz` and `money`, on which the server has the last word.
            _ if self == Self::Other => true,
            DataType::Time(_) => self == Self::Time,
            DataType::Timestamp(_) | DataType::TimestampLtz(_) => {
                matches!(self, Self::Date | Self::Time | Self::Timestamp | Self::Timestamptz)
            }
            _ => self.is_number(),
        }
    }
}

/// The type in which values of a declared one travel, and the array of that.
pub fn wire_types(declared: &DataType) -> Option<(Type, Type)> {
    Some(match declared {
        DataType::Boolean => (Type::BOOL, Type::BOOL_ARRAY),
        DataType::TinyInt | DataType::SmallInt | DataType::Int | DataType::BigInt => {
            (Type::INT8, Type::INT8_ARRAY)
        }
        DataType::Float => (Type::FLOAT4, Type::FLOAT4_ARRAY),
        DataType::Double => (Type::FLOAT8, Type::FLOAT8_ARRAY),
        DataType::String | DataType::Decimal { .. } => (Type::TEXT, Type::TEXT_ARRAY),
        DataType::Bytes => (Type::BYTEA, Type::BYTEA_ARRAY),
        DataType::Date => (Type::DATE, Type::DATE_ARRAY),
        DataType::Time(_) => (Type::TIME, Type::TIME_ARRAY),
        DataType::Timestamp(_) => (Type::TIMESTAMP, Type::TIMESTAMP_ARRAY),
        DataType::TimestampLtz(_) => (Type::TIMESTAMPTZ, Type::TIMESTAMPTZ_ARRAY),
        _ => return None,
    })
}

/// The type of an array's elements, or else the type itself.
pub fn element_of(declared: &DataType) -> &DataType {
    if let DataType::Array(element) = declared { element } else { declared }
}

pub fn is_supported(declared: &DataType) -> bool {
    wire_types(element_of(declared)).is_some()
}

fn fits(declared: &DataType, real: &RealColumn, rule: fn(Kind, &DataType) -> bool) -> bool {
    matches!(declared, DataType::Array(_)) == real.is_array && rule(real.kind, element_of(declared))
}

pub fn check_read(target: &Target, declared: &TableColumn, real: &RealColumn) -> Result<(), Error> {
    let is_array_as_text = real.is_array && declared.data_type == DataType::String;
    if is_array_as_text || fits(&declared.data_type, real, Kind::reads_as) {
        return Ok(());
    }
    Err(unfit(target, declared, real, ""))
}

pub fn check_written(
    target: &Target,
    declared: &TableColumn,
    real: &RealColumn,
    parses_strings: bool,
) -> Result<(), Error> {
    let is_string = declared.data_type == DataType::String;
    if (is_string && parses_strings) || fits(&declared.data_type, real, Kind::takes) {
        return Ok(());
    }
    Err(unfit(
        target,
        declared,
        real,
        if is_string { ", or add stringtype=unspecified to the URL" } else { "" },
    ))
}

fn unfit(target: &Target, declared: &TableColumn, real: &RealColumn, other_fix: &str) -> Error {
    let (start, end) = if real.is_array { ("ARRAY<", ">") } else { ("", "") };
    let fitting = format!("{start}{}{end}{other_fix}", real.kind.flink_type());
    target.unfit_column(declared, &real.shown_type, &fitting)
}
