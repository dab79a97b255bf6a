//! Reads the declared columns from binary results.

use std::error::Error as StdError;

use mqflow_connector_api::{DataType, Error, Value};
use postgres_protocol::types as wire;
use tokio_postgres::Row;
use tokio_postgres::fallible_iterator::FallibleIterator;
use tokio_postgres::types::{FromSql, Type};

use super::catalog::{RealColumn, RealTable};
use super::types::{EPOCH_DAYS, EPOCH_MICROS, Kind, check_read, element_of, wire_types};
use crate::database::Outcome;
use crate::values::{
    date_time_of, fitted_integer, java_float_text, parse_decimal, truncated_nanos,
};

type Fault = Box<dyn StdError + Sync + Send>;

/// The years 0000 to 9999, in days since 1970.
const DAYS: std::ops::RangeInclusive<i64> = -719_528..=2_932_896;
const MICROS_A_DAY: i64 = 86_400_000_000;

struct Output {
    name: String,
    declared: DataType,
    /// The type in which it arrives, or its elements do.
    wire: Type,
}

/// All declared columns, of the table `t`.
pub struct Outputs {
    pub select_list: String,
    table: String,
    columns: Vec<Output>,
}

impl Outputs {
    pub fn of(table: &RealTable<'_>) -> Outcome<Self> {
        let (mut selected, mut columns) = (Vec::new(), Vec::new());
        for index in 0..table.target.columns.len() {
            let (column, real) = table.pair(index)?;
            check_read(table.target, column, real)?;
            let declared = column.data_type.clone();
            let wire = wire_type(&declared, real);
            let brackets = if matches!(declared, DataType::Array(_)) { "[]" } else { "" };
            selected.push(match real.cast.as_str() {
                // Its cast to text adds a mask that its own text lacks.
                "pg_catalog.inet" => format!("abbrev(t.{})", real.quoted),
                _ => format!("t.{}::{}{brackets}", real.quoted, wire.name()),
            });
            columns.push(Output { name: column.name.clone(), declared, wire });
        }
        Ok(Self { select_list: selected.join(", "), table: table.target.shown_name(), columns })
    }

    /// Where the result's further columns start.
    pub fn count(&self) -> usize {
        self.columns.len()
    }

    pub fn values<'a>(&self, row: &'a Row) -> Outcome<Vec<Value<'a>>> {
        let mut values = Vec::with_capacity(self.columns.len());
        for (index, Output { name, declared, wire }) in self.columns.iter().enumerate() {
            let bytes = row.try_get::<_, Option<Raw<'a>>>(index)?.map(|raw| raw.0);
            values.push(read(bytes, declared, wire).map_err(|cause| {
                Error::fatal(format_args!(
                    "cannot read column `{name}` of table {}: {cause}",
                    self.table
                ))
                .with_help("declare it with a type that holds the value, such as STRING")
            })?);
        }
        Ok(values)
    }
}

fn wire_type(declared: &DataType, real: &RealColumn) -> Type {
    match (element_of(declared), real.kind) {
        _ if real.is_array && *declared == DataType::String => Type::TEXT,
        // Flink gives these in Java's text.
        (DataType::String, Kind::Float4) => Type::FLOAT4,
        (DataType::String, Kind::Float8) => Type::FLOAT8,
        (DataType::String, Kind::Timestamp | Kind::Timestamptz) => Type::TIMESTAMP,
        (DataType::String, Kind::Padded) => Type::BPCHAR,
        (element, _) => wire_types(element).map_or(Type::TEXT, |(wire, _)| wire),
    }
}

struct Raw<'a>(&'a [u8]);

impl<'a> FromSql<'a> for Raw<'a> {
    fn from_sql(_: &Type, bytes: &'a [u8]) -> Result<Self, Fault> {
        Ok(Self(bytes))
    }

    fn accepts(_: &Type) -> bool {
        true
    }
}

fn read<'a>(bytes: Option<&'a [u8]>, declared: &DataType, wire: &Type) -> Result<Value<'a>, Fault> {
    let Some(bytes) = bytes else { return Ok(Value::Null) };
    Ok(match declared {
        DataType::Boolean => Value::Boolean(wire::bool_from_sql(bytes)?),
        DataType::Float => Value::Float(wire::float4_from_sql(bytes)?.into()),
        DataType::Double => Value::Float(wire::float8_from_sql(bytes)?),
        DataType::Decimal { precision, scale } => {
            let text = wire::text_from_sql(bytes)?;
            parse_decimal(text, *precision, *scale)
                .ok_or_else(|| format!("{text} is no {declared}"))?
        }
        DataType::String => match *wire {
            Type::FLOAT4 => java_float_text(wire::float4_from_sql(bytes)?).into(),
            Type::FLOAT8 => java_float_text(wire::float8_from_sql(bytes)?).into(),
            Type::TIMESTAMP => timestamp_text(bytes)?.into(),
            _ => wire::text_from_sql(bytes)?.into(),
        },
        DataType::Bytes => bytes.into(),
        DataType::Date => {
            let days = wire::date_from_sql(bytes)?.saturating_add(EPOCH_DAYS);
            check_years(days.into())?;
            Value::Date(days)
        }
        DataType::Time(precision) => {
            // As in Flink, 24:00:00 is midnight.
            let nanos = wire::time_from_sql(bytes)? % MICROS_A_DAY * 1000;
            Value::Time(truncated_nanos(nanos.into(), *precision) as i64)
        }
        DataType::Timestamp(_) | DataType::TimestampLtz(_) => Value::Timestamp(nanos(bytes)?),
        DataType::Array(element) => {
            let array = wire::array_from_sql(bytes)?;
            if array.dimensions().count()? > 1 {
                return Err("an array has more than one dimension".into());
            }
            Value::Array(array.values().map(|bytes| read(bytes, element, wire)).collect()?)
        }
        _ => fitted_integer(wire::int8_from_sql(bytes)?, declared)?,
    })
}

fn check_years(days: i64) -> Result<(), Fault> {
    if DAYS.contains(&days) {
        Ok(())
    } else {
        Err("a value is infinite, or outside the years 0000 to 9999".into())
    }
}

fn nanos(bytes: &[u8]) -> Result<i128, Fault> {
    let micros = wire::timestamp_from_sql(bytes)?.saturating_add(EPOCH_MICROS);
    check_years(micros.div_euclid(MICROS_A_DAY))?;
    Ok(i128::from(micros) * 1000)
}

/// As `java.sql.Timestamp` prints it, with at least one digit after the point.
fn timestamp_text(bytes: &[u8]) -> Result<String, Fault> {
    let micros = match wire::timestamp_from_sql(bytes)? {
        i64::MAX => return Ok("infinity".into()),
        i64::MIN => return Ok("-infinity".into()),
        micros => i128::from(micros) + i128::from(EPOCH_MICROS),
    };
    let time = date_time_of(micros * 1000).ok_or("a year is out of range")?;
    let text = time.format("%Y-%m-%d %H:%M:%S%.6f").to_string();
    Ok(text[..text.trim_end_matches('0').len().max(text.len() - 5)].into())
}
