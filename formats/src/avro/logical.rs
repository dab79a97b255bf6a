//! What an Avro number or byte string stands for.

use mqflow_types::decimal::MAX_PRECISION;
use serde_json::{Map, Value};

pub const NANOS_PER_MILLI: i64 = 1_000_000;
pub const NANOS_PER_MICRO: i64 = 1_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Logical {
    Plain,
    Decimal { precision: u64, scale: u64 },
    Date,
    Time { nanos_per_unit: i64 },
    Timestamp { nanos_per_unit: i64 },
    Uuid,
}

impl Logical {
    /// Of the type `base` that `object` declares. As in Avro, one that does not suit is ignored.
    /// Debezium names its units in `connect.name` alone.
    pub fn of(base: &str, object: &Map<String, Value>) -> Self {
        let text = |key| object.get(key).and_then(Value::as_str);
        let number = |key| object.get(key).and_then(Value::as_u64);
        let debezium = || text("connect.name")?.strip_prefix("io.debezium.time.");
        let name = text("logicalType").or_else(debezium).unwrap_or_default();
        match (base, name.strip_prefix("local-").unwrap_or(name)) {
            ("int", "date" | "Date") => Self::Date,
            ("int", "time-millis" | "Time") => Self::Time { nanos_per_unit: NANOS_PER_MILLI },
            ("long", "time-micros" | "MicroTime") => Self::Time { nanos_per_unit: NANOS_PER_MICRO },
            ("long", "NanoTime") => Self::Time { nanos_per_unit: 1 },
            ("long", "timestamp-millis" | "Timestamp") => {
                Self::Timestamp { nanos_per_unit: NANOS_PER_MILLI }
            }
            ("long", "timestamp-micros" | "MicroTimestamp") => {
                Self::Timestamp { nanos_per_unit: NANOS_PER_MICRO }
            }
            ("long", "timestamp-nanos" | "NanoTimestamp") => Self::Timestamp { nanos_per_unit: 1 },
            ("bytes" | "fixed", "decimal") => Self::Decimal {
                precision: number("precision").unwrap_or(MAX_PRECISION.into()),
                scale: number("scale").unwrap_or(0),
            },
            ("fixed", "uuid") if number("size") == Some(16) => Self::Uuid,
            _ => Self::Plain,
        }
    }

    pub fn describe(self) -> Option<String> {
        Some(match self {
            Self::Plain => return None,
            Self::Decimal { precision, scale } => {
                format!("a decimal of precision {precision} and scale {scale}")
            }
            Self::Date => "a date".into(),
            Self::Time { .. } => "a time".into(),
            Self::Timestamp { .. } => "a timestamp".into(),
            Self::Uuid => "a UUID".into(),
        })
    }
}
