//! Turns the server's values into what Flink reads through Connector/J.

use chrono::{NaiveDate, NaiveDateTime, Timelike};
use mqflow_connector_api::{DataType, Error, Value};
use mysql_async::Value as Wire;

use super::clock::Clock;
use super::encode::{NANOS_A_DAY, big_endian, fraction};
use super::real_table::Column;
use super::types::Kind;
use crate::database::Outcome;
use crate::values::{NANOS_A_SECOND, fitted_integer, java_float_text, parse_decimal};

#[derive(Clone, Copy)]
pub enum ZeroDates {
    Fail,
    Null,
    /// To the first day of year 1.
    Round,
}

#[derive(Clone, Copy)]
pub struct Reading {
    pub zero_dates: ZeroDates,
    pub tinyint1_is_boolean: bool,
    pub year_is_date: bool,
    /// Otherwise a FLOAT has the six digits of the server's text.
    pub floats_are_whole: bool,
}

pub struct Decoder {
    pub columns: Vec<Column>,
    pub reading: Reading,
    pub clock: Clock,
}

type Decoded<'a> = Result<Value<'a>, String>;

impl Decoder {
    /// The declared columns, which come first in `row`.
    pub fn row<'a>(&self, row: &'a [Wire]) -> Outcome<Vec<Value<'a>>> {
        let mut values = Vec::with_capacity(self.columns.len());
        for (wire, column) in row.iter().zip(&self.columns) {
            values.push(self.value(wire, column).map_err(|cause| {
                Error::fatal(format_args!("cannot read column `{}`: {cause}", column.real.name))
            })?);
        }
        Ok(values)
    }

    fn value<'a>(&self, wire: &'a Wire, column: &Column) -> Decoded<'a> {
        let (kind, declared) = (column.real.kind, &column.declared);
        match *wire {
            Wire::NULL => Ok(Value::Null),
            Wire::Int(number) => self.integer(number.into(), column),
            Wire::UInt(number) => self.integer(number.into(), column),
            Wire::Float(number) => self.float(number, column),
            Wire::Double(number) => match declared {
                DataType::Double => Ok(Value::Float(number)),
                DataType::String => Ok(java_float_text(number).into()),
                _ => Err(changed()),
            },
            Wire::Bytes(ref bytes) => match (declared, kind) {
                (DataType::Bytes, _) => Ok(bytes.as_slice().into()),
                (_, Kind::Bit { .. }) => self.integer(big_endian(bytes).into(), column),
                _ => text(bytes, declared),
            },
            Wire::Date(0, 0, 0, 0, 0, 0, 0) => self.zero_date(column),
            Wire::Date(year, month, day, hour, minute, second, micros) => {
                let time = NaiveDate::from_ymd_opt(year.into(), month.into(), day.into())
                    .and_then(|it| {
                        it.and_hms_micro_opt(hour.into(), minute.into(), second.into(), micros)
                    })
                    .and_then(|it| {
                        if kind == Kind::Timestamp { self.clock.in_job(it) } else { Some(it) }
                    });
                date_time(time.ok_or_else(|| format!("{} is no date", wire.as_sql(true)))?, column)
            }
            Wire::Time(false, 0, hour, minute, second, micros) => match declared {
                DataType::Time(_) => {
                    let seconds =
                        (i64::from(hour) * 60 + i64::from(minute)) * 60 + i64::from(second);
                    Ok(Value::Time((seconds * 1_000_000 + i64::from(micros)) * 1000))
                }
                DataType::String => Ok(format!("{hour:02}:{minute:02}:{second:02}").into()),
                _ => Err(changed()),
            },
            Wire::Time(..) => Err(format!("{} is no time of day", wire.as_sql(true))),
        }
    }

    fn integer(&self, number: i128, column: &Column) -> Decoded<'static> {
        let (kind, declared) = (column.real.kind, &column.declared);
        let is_true = number > 0 || number == -1;
        let is_boolean = kind == Kind::Bit { is_single: true }
            || (kind == Kind::Flag && self.reading.tinyint1_is_boolean);
        let is_date = *declared == DataType::Date
            || (*declared == DataType::String && self.reading.year_is_date);
        match declared {
            _ if kind == Kind::Year && is_date => match NaiveDate::from_yo_opt(number as i32, 1) {
                Some(date) if number > 0 => date_time(date.into(), column),
                _ => self.zero_date(column),
            },
            DataType::TinyInt | DataType::SmallInt | DataType::Int | DataType::BigInt => {
                let beyond = |_| format!("{number} is out of range for {declared}");
                fitted_integer(number.try_into().map_err(beyond)?, declared)
            }
            DataType::Boolean => Ok(is_true.into()),
            DataType::String if is_boolean => Ok(is_true.to_string().into()),
            _ => text(number.to_string().as_bytes(), declared).map(Value::into_owned),
        }
    }

    fn float(&self, number: f32, column: &Column) -> Decoded<'static> {
        let digits = match column.real.kind {
            _ if self.reading.floats_are_whole => number.to_string(),
            Kind::Float { decimals: Some(decimals) } => format!("{number:.decimals$}"),
            _ => format!("{number:.5e}"),
        };
        match column.declared {
            DataType::Float => Ok(digits.parse().unwrap_or(number).into()),
            DataType::Double => Ok(digits.parse().unwrap_or(f64::from(number)).into()),
            DataType::String => Ok(java_float_text(digits.parse().unwrap_or(number)).into()),
            _ => Err(changed()),
        }
    }

    fn zero_date(&self, column: &Column) -> Decoded<'static> {
        match (self.reading.zero_dates, NaiveDate::from_yo_opt(1, 1)) {
            (ZeroDates::Null, _) => Ok(Value::Null),
            (ZeroDates::Round, Some(first)) => date_time(first.into(), column),
            _ => Err("it holds a zero date; to read NULL, add zeroDateTimeBehavior=CONVERT_TO_NULL to the URL".into()),
        }
    }
}

fn text<'a>(bytes: &'a [u8], declared: &DataType) -> Decoded<'a> {
    let text = std::str::from_utf8(bytes).or(Err("its bytes are not text; declare it as BYTES"))?;
    match *declared {
        DataType::String => Ok(text.into()),
        DataType::Decimal { precision, scale } => {
            parse_decimal(text, precision, scale).ok_or_else(changed)
        }
        _ => Err(changed()),
    }
}

/// As text, each kind looks like the Java class that it is read into.
fn date_time(time: NaiveDateTime, column: &Column) -> Decoded<'static> {
    let nanos =
        i128::from(time.and_utc().timestamp()) * NANOS_A_SECOND + i128::from(time.nanosecond());
    Ok(match (&column.declared, column.real.kind) {
        (DataType::Timestamp(_), _) => Value::Timestamp(nanos),
        (DataType::Date, _) => Value::Date(nanos.div_euclid(NANOS_A_DAY) as i32),
        (DataType::String, Kind::DateTime) => {
            let has_seconds = time.second() > 0 || time.nanosecond() > 0;
            time.format(if has_seconds { "%FT%T%.f" } else { "%FT%R" }).to_string().into()
        }
        (DataType::String, Kind::Timestamp) => {
            let fraction = if time.nanosecond() == 0 { ".0".into() } else { fraction(time) };
            format!("{}{fraction}", time.format("%F %T")).into()
        }
        (DataType::String, _) => time.date().to_string().into(),
        _ => return Err(changed()),
    })
}

fn changed() -> String {
    "its type in the database has changed; start the job again".into()
}

#[cfg(test)]
mod tests {
    use mqflow_zone::Zone;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::super::encode::encode;
    use super::super::real_table::RealColumn;
    use super::*;

    fn read_back(value: &Value, declared: DataType, spelling: &str) -> Value<'static> {
        let (name, kind) = ("v".into(), Kind::of(spelling));
        let real = RealColumn {
            name,
            spelling: spelling.into(),
            kind,
            collation: None,
            is_nullable: true,
            is_needed: false,
        };
        let column = Column { real, declared };
        let clock =
            Clock { own: Zone::UTC, server: Zone::parse("+08:00").unwrap(), sends_fractions: true };
        let reading = Reading {
            zero_dates: ZeroDates::Fail,
            tinyint1_is_boolean: true,
            year_is_date: true,
            floats_are_whole: true,
        };
        let wire = encode(value, &column, &clock).unwrap();
        Decoder { columns: Vec::new(), reading, clock }.value(&wire, &column).unwrap().into_owned()
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn values_are_read_back_as_they_were_written(
            micros in -62_000_000_000_000_000..253_000_000_000_000_000_i128,
            number: i64,
            text: String,
        ) {
            for (value, declared, spelling) in [
                (Value::Timestamp(micros * 1000), DataType::Timestamp(6), "timestamp(6)"),
                (Value::Integer(number), DataType::BigInt, "bigint unsigned"),
                (Value::Decimal { unscaled: micros, scale: 7 }, DataType::Decimal { precision: 30, scale: 7 }, "decimal(30,7)"),
                (text.as_str().into(), DataType::String, "longtext"),
            ] {
                prop_assert_eq!(read_back(&value, declared, spelling), value);
            }
        }
    }
}
