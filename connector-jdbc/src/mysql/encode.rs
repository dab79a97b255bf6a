//! Turns values into parameters that store what Connector/J's literals do.

use chrono::{Datelike, NaiveDateTime, Timelike};
use mqflow_connector_api::{DataType, Value};
use mysql_async::Value as Wire;

use super::clock::Clock;
use super::real_table::Column;
use super::types::Kind;
use crate::values::{NANOS_A_SECOND, date_time_of, rounded_micros};

pub const NANOS_A_DAY: i128 = 86_400 * NANOS_A_SECOND;

/// Fails for a value that MySQL cannot hold.
pub fn encode(value: &Value<'_>, column: &Column, clock: &Clock) -> Result<Wire, String> {
    let kind = column.real.kind;
    let beyond = || format!("column `{}` cannot hold {value}", column.real.name);
    let within_years = |time: &NaiveDateTime| (0..=9999).contains(&time.year());
    Ok(match value {
        Value::Null => Wire::NULL,
        Value::Boolean(flag) => integer((*flag).into(), kind),
        Value::Integer(number) => integer(*number, kind),
        Value::Float(number) if number.is_finite() => float(*number, &column.declared, kind),
        Value::Decimal { .. } => value.to_string().into(),
        Value::Text(text) => text.as_bytes().into(),
        Value::Bytes(bytes) if matches!(kind, Kind::Bit { .. }) && bytes.len() <= 8 => {
            Wire::UInt(big_endian(bytes))
        }
        Value::Bytes(bytes) => bytes.as_ref().into(),
        Value::Date(days) => {
            let time = date_time_of(i128::from(*days) * NANOS_A_DAY);
            let date = time.filter(within_years).ok_or_else(beyond)?.date();
            if kind == Kind::Year { date.year().into() } else { date.to_string().into() }
        }
        Value::Time(nanos) => {
            let time = sent((*nanos).into(), clock).ok_or_else(beyond)?;
            format!("{}{}", time.format("%T"), fraction(time)).into()
        }
        Value::Timestamp(nanos) => {
            let time = sent(*nanos, clock).and_then(|time| clock.on_server(time));
            timestamp(time.filter(within_years).ok_or_else(beyond)?, kind)
        }
        _ => return Err(beyond()),
    })
}

/// For [`Column::key_slot`].
pub fn encode_key(value: &Value<'_>, column: &Column, clock: &Clock) -> Result<Wire, String> {
    Ok(match encode(value, column, clock)? {
        Wire::Bytes(bytes) if column.real.kind == Kind::Binary => hex(&bytes).into(),
        other => other,
    })
}

pub fn hex(bytes: &[u8]) -> String {
    let digits = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
    digits.filter_map(|digit| char::from_digit(digit.into(), 16)).collect()
}

pub fn big_endian(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0, |number, byte| number << 8 | u64::from(*byte))
}

/// MySQL prepares a statement again whenever a parameter's type or sign is not its column's.
fn integer(number: i64, kind: Kind) -> Wire {
    match kind {
        Kind::Text | Kind::Binary | Kind::Other => number.to_string().into(),
        Kind::Integer { is_unsigned: true, .. } if number >= 0 => Wire::UInt(number as u64),
        _ => Wire::Int(number),
    }
}

fn float(number: f64, declared: &DataType, kind: Kind) -> Wire {
    // The literal -0.0 is a decimal, which has no sign.
    let number = number + 0.0;
    // A FLOAT stands for its shortest digits, so 0.1 stays 0.1 in a wider column.
    let shortest = match declared {
        DataType::Float => (number as f32).to_string().parse().unwrap_or(number),
        _ => number,
    };
    let is_plain = shortest == 0.0 || (1e-3..1e7).contains(&shortest.abs());
    match kind {
        Kind::Float { .. } => Wire::Double(number),
        Kind::Double | Kind::Bit { .. } => Wire::Double(shortest),
        // The server rounds digits half up, and a double to the even number.
        _ if is_plain => format!("{shortest:?}").into(),
        _ => shortest.to_string().into(),
    }
}

fn sent(nanos: i128, clock: &Clock) -> Option<NaiveDateTime> {
    date_time_of(match clock.sends_fractions {
        true => i128::from(rounded_micros(nanos)) * 1000,
        false => nanos - nanos.rem_euclid(NANOS_A_SECOND),
    })
}

fn timestamp(time: NaiveDateTime, kind: Kind) -> Wire {
    if !matches!(kind, Kind::DateTime | Kind::Timestamp) {
        return format!("{}{}", time.format("%F %T"), fraction(time)).into();
    }
    let [month, day, hour, minute, second] =
        [time.month(), time.day(), time.hour(), time.minute(), time.second()].map(|it| it as u8);
    Wire::Date(time.year() as u16, month, day, hour, minute, second, time.nanosecond() / 1000)
}

/// Such as `.25`, or nothing.
pub fn fraction(time: NaiveDateTime) -> String {
    format!(".{:09}", time.nanosecond()).trim_end_matches('0').trim_end_matches('.').into()
}
