//! How the values of a table lie in Avro's bytes. It is derived from the table as Flink derives a
//! schema, and `resolve` makes one for the bytes of any other.

use std::sync::Arc;

use mqflow_connector_api::{Error, Result};
use mqflow_types::{Field, SqlType};

use super::logical::{NANOS_PER_MICRO, NANOS_PER_MILLI};
use super::writer_schema::WriterSchema;
use crate::message_size::width;

pub struct Schema {
    /// The column's path, such as `address.lines[]`. Empty for a whole row.
    pub path: String,
    pub sql_type: Arc<SqlType>,
    /// Whether the column may be NULL.
    pub nullable: bool,
    /// For a union of null and `kind`: which of the two branches is null.
    pub null_branch: Option<u8>,
    /// How many values a NULL here stands for.
    pub width: usize,
    pub kind: Kind,
}

pub enum Kind {
    Null,
    Boolean,
    /// An `int`, for a column of this many bits.
    Int {
        bits: u32,
    },
    Long,
    /// An `int` or `long`, for a FLOAT or DOUBLE.
    Promoted {
        is_double: bool,
    },
    Float,
    Double,
    /// `size` is that of a `fixed`.
    Decimal {
        precision: u8,
        scale: u8,
        written_scale: u8,
        size: Option<usize>,
    },
    String,
    /// `None` for a symbol that the table's own schema lacks.
    Enum(Vec<Option<String>>),
    Uuid,
    Bytes,
    Fixed(usize),
    Date,
    Time {
        nanos_per_unit: i64,
    },
    /// The column keeps whole multiples of `nanos_kept`.
    Timestamp {
        nanos_per_unit: i64,
        nanos_kept: i64,
    },
    Array(Box<Schema>),
    Map(Box<Schema>),
    Record(Vec<Member>),
    Union(Vec<Schema>),
    /// What the column cannot take, and why. As in Avro, it fails only where a message has it.
    Unfit(String),
}

/// A step through a record. Each number is a column's index among the record's columns.
pub enum Member {
    Read(usize, Schema),
    /// A column that was not written: its value is read from these bytes.
    Default(usize, Schema, Vec<u8>),
    /// A field that the table lacks.
    Skip(WriterSchema),
}

impl Member {
    pub fn read(&self) -> Option<(usize, &Schema)> {
        if let Self::Read(column, schema) = self { Some((*column, schema)) } else { None }
    }
}

/// The record that holds a table's row.
pub fn derive(fields: &[Field]) -> Result<Schema> {
    Schema::new(String::new(), &SqlType::Row(fields.to_vec()), 1)
}

fn record(path: &str, fields: &[Field]) -> Result<Vec<Member>> {
    let dot = if path.is_empty() { "" } else { "." };
    let member = |(column, it): (usize, &Field)| {
        let required = it.required_parts << 1 | u64::from(!it.nullable);
        let schema = Schema::new(format!("{path}{dot}{}", it.name), &it.sql_type, required)?;
        Ok(Member::Read(column, schema))
    };
    fields.iter().enumerate().map(member).collect()
}

impl Schema {
    /// The same column, in other bytes.
    pub fn with_kind(&self, kind: Kind) -> Self {
        let (path, sql_type) = (self.path.clone(), self.sql_type.clone());
        Self { path, sql_type, null_branch: None, kind, ..*self }
    }

    /// Empty unless it is a record.
    pub fn members(&self) -> &[Member] {
        if let Kind::Record(members) = &self.kind { members } else { &[] }
    }

    /// The columns of a derived record, with their names.
    pub fn columns(&self) -> impl Iterator<Item = (&str, &Self)> {
        let fields = if let SqlType::Row(fields) = &*self.sql_type { &fields[..] } else { &[] };
        let columns = self.members().iter().filter_map(Member::read);
        columns.map(|(column, schema)| (fields[column].name.as_str(), schema))
    }

    /// The lowest bit of `required` is for this value, and the others for what it holds.
    fn new(path: String, sql_type: &SqlType, required: u64) -> Result<Self> {
        let nullable = required & 1 == 0;
        let inner =
            |sql_type| Self::new(format!("{path}[]"), sql_type, required >> 1).map(Box::new);
        let refuse = |reason: &str, help: &str| {
            let message = format!("column '{path}' is {sql_type}, but {reason}");
            Err(Error::configuration(message).with_help(help))
        };
        let timestamp = |nanos| Kind::Timestamp { nanos_per_unit: nanos, nanos_kept: nanos };
        let kind = match sql_type {
            SqlType::Boolean => Kind::Boolean,
            SqlType::TinyInt => Kind::Int { bits: i8::BITS },
            SqlType::SmallInt => Kind::Int { bits: i16::BITS },
            SqlType::Int => Kind::Int { bits: i32::BITS },
            SqlType::BigInt => Kind::Long,
            SqlType::Float => Kind::Float,
            SqlType::Double => Kind::Double,
            &SqlType::Decimal { precision, scale } => {
                Kind::Decimal { precision, scale, written_scale: scale, size: None }
            }
            SqlType::Char(_) | SqlType::Varchar(_) => Kind::String,
            SqlType::Binary(_) | SqlType::Varbinary(_) => Kind::Bytes,
            SqlType::Date => Kind::Date,
            SqlType::Time(..=3) => Kind::Time { nanos_per_unit: NANOS_PER_MILLI },
            SqlType::Time(_) => {
                return refuse("the avro format holds times in milliseconds", "declare TIME(3)");
            }
            SqlType::Timestamp(digits) | SqlType::TimestampLtz(digits) => match digits {
                ..=3 => timestamp(NANOS_PER_MILLI),
                4..=6 => timestamp(NANOS_PER_MICRO),
                _ => {
                    let reason = "the avro format holds nothing finer than microseconds";
                    return refuse(reason, "declare a precision of 6 or less");
                }
            },
            SqlType::Map(key, _) | SqlType::Multiset(key) if !key.is_text() => {
                return refuse("the keys of an Avro map are strings", "declare the keys as STRING");
            }
            SqlType::Array(element) => Kind::Array(inner(element)?),
            SqlType::Map(_, value) => Kind::Map(inner(value)?),
            SqlType::Multiset(_) => {
                Kind::Map(Box::new(Self::new(format!("{path}[]"), &SqlType::Int, 0)?))
            }
            SqlType::Row(fields) => Kind::Record(record(&path, fields)?),
            SqlType::Null | SqlType::IntervalMonths | SqlType::IntervalMillis | SqlType::Bitmap => {
                return refuse("the avro format has no such type", "declare another type");
            }
        };
        let (null_branch, width) = (nullable.then_some(0), width(sql_type));
        Ok(Self { path, sql_type: sql_type.clone().into(), nullable, null_branch, width, kind })
    }
}
