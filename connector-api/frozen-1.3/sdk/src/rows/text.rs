//! Values as people read them, in errors and dead letters.

use std::fmt;

use chrono::{DateTime, NaiveDateTime};
use serde::ser::{Serialize, Serializer};

use crate::{Row, TableColumn, Value};

const NANOS_PER_SECOND: i128 = 1_000_000_000;

/// Text has no quotes, bytes are in hexadecimal, and an instant is in UTC.
impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let joined = |parts: &[Value<'_>]| Vec::from_iter(parts.iter().map(Value::to_string));
        let mut time = |nanos: i128, part: fn(NaiveDateTime) -> String| {
            let seconds = i64::try_from(nanos.div_euclid(NANOS_PER_SECOND)).unwrap_or(i64::MAX);
            match DateTime::from_timestamp(seconds, nanos.rem_euclid(NANOS_PER_SECOND) as u32) {
                Some(instant) => f.write_str(&part(instant.naive_utc())),
                None => write!(f, "{nanos} ns after 1970"),
            }
        };
        match self {
            Self::Date(days) => {
                time(i128::from(*days) * 86_400 * NANOS_PER_SECOND, |it| it.date().to_string())
            }
            Self::Time(nanos) => time((*nanos).into(), |it| it.time().to_string()),
            Self::Timestamp(nanos) => time(*nanos, |it| it.to_string()),
            Self::Null => f.write_str("NULL"),
            Self::Boolean(value) => value.fmt(f),
            Self::Integer(value) => value.fmt(f),
            Self::Float(value) => value.fmt(f),
            Self::Decimal { unscaled, scale: 0 } => unscaled.fmt(f),
            Self::Decimal { unscaled, scale } => {
                let scale = usize::from(*scale);
                let digits = format!("{:01$}", unscaled.unsigned_abs(), scale + 1);
                let (whole, fraction) = digits.split_at(digits.len() - scale);
                write!(f, "{}{whole}.{fraction}", if *unscaled < 0 { "-" } else { "" })
            }
            Self::Text(text) => f.write_str(text),
            Self::Bytes(bytes) => bytes.iter().try_for_each(|byte| write!(f, "{byte:02x}")),
            Self::Array(elements) => write!(f, "[{}]", joined(elements).join(", ")),
            Self::Map(entries) => {
                let entries = entries.iter().map(|(key, value)| format!("{key}={value}"));
                write!(f, "{{{}}}", Vec::from_iter(entries).join(", "))
            }
            Self::Row(fields) => write!(f, "({})", joined(fields).join(", ")),
        }
    }
}

impl Row<'_> {
    /// A JSON object of these columns. What JSON has no exact type for is text, as `Display` has it.
    pub fn to_json(&self, columns: &[TableColumn]) -> Vec<u8> {
        let names = columns.iter().map(|column| &column.name);
        let mut json = serde_json::Serializer::new(Vec::new());
        // Writing to memory cannot fail, and every key is text.
        let _ = json.collect_map(names.zip(self.values.iter().map(Json)));
        json.into_inner()
    }
}

struct Json<'a>(&'a Value<'a>);

impl Serialize for Json<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Null => to.serialize_none(),
            Value::Boolean(value) => to.serialize_bool(*value),
            Value::Integer(value) => to.serialize_i64(*value),
            Value::Float(value) if value.is_finite() => to.serialize_f64(*value),
            Value::Array(parts) | Value::Row(parts) => to.collect_seq(parts.iter().map(Json)),
            Value::Map(entries) => {
                to.collect_map(entries.iter().map(|(key, value)| (key.to_string(), Json(value))))
            }
            other => to.collect_str(other),
        }
    }
}
