//! Functions of dates and times. They work on nanoseconds since 1970, whatever the type.

mod clock;
mod fields;
mod from_epoch;
mod from_text;
pub mod pattern;
mod prepared;
mod rounding;
mod spans;
mod to_text;
mod unit;

use arrow::array::Array;
use arrow::datatypes::{DataType, Date32Type, Decimal128Type, Time32MillisecondType};
use mqflow_types::calendar::{NANOS_PER_DAY, split_timestamp};
use mqflow_types::decimal::POWERS_OF_TEN;
use mqflow_types::{SessionZone, SqlType};

use self::fields::field;
use self::rounding::{Direction, round};
pub use self::spans::overlaps;
use self::unit::Unit;
use super::{Call, Function};
use crate::coercion::{is_numeric, is_temporal};
use crate::{Arg, Checked, Evaluated, Typed, decimals, numbers};

const INSTANT: SqlType = SqlType::TimestampLtz(3);
const MILLISECOND: i128 = 1_000_000;
const DEFAULT_PATTERN: &str = "yyyy-MM-dd HH:mm:ss";

/// The parser gives a unit as the first argument, in text.
pub const FUNCTIONS: &[Function] = &[
    Function("CEIL TO", 2..=2, |call| round(call, Direction::Up)),
    Function("CONVERT_TZ", 3..=3, to_text::convert_tz),
    Function("CURRENT_DATE", 0..=0, |call| clock::read(call, SqlType::Date)),
    Function("CURRENT_ROW_TIMESTAMP", 0..=0, |call| clock::read(call, INSTANT)),
    Function("CURRENT_TIME", 0..=0, |call| clock::read(call, SqlType::Time(0))),
    Function("CURRENT_TIMESTAMP", 0..=0, |call| clock::read(call, INSTANT)),
    Function("DATE_FORMAT", 2..=2, to_text::date_format),
    Function("DAYOFMONTH", 1..=1, |call| field(call, Unit::Day)),
    Function("DAYOFWEEK", 1..=1, |call| field(call, Unit::DayOfWeek)),
    Function("DAYOFYEAR", 1..=1, |call| field(call, Unit::DayOfYear)),
    Function("EXTRACT", 2..=2, fields::extract),
    Function("FLOOR TO", 2..=2, |call| round(call, Direction::Down)),
    Function("FROM_UNIXTIME", 1..=2, to_text::from_unixtime),
    Function("HOUR", 1..=1, |call| field(call, Unit::Hour)),
    Function("LOCALTIME", 0..=0, |call| clock::read(call, SqlType::Time(0))),
    Function("LOCALTIMESTAMP", 0..=0, |call| clock::read(call, SqlType::Timestamp(3))),
    Function("MINUTE", 1..=1, |call| field(call, Unit::Minute)),
    Function("MONTH", 1..=1, |call| field(call, Unit::Month)),
    Function("NOW", 0..=0, |call| clock::read(call, INSTANT)),
    Function("PROCTIME", 0..=0, |call| clock::read(call, INSTANT)),
    Function("QUARTER", 1..=1, |call| field(call, Unit::Quarter)),
    Function("SECOND", 1..=1, |call| field(call, Unit::Second)),
    Function("TIMESTAMPADD", 3..=3, spans::add),
    Function("TIMESTAMPDIFF", 3..=3, spans::difference),
    Function("TO_DATE", 1..=2, from_text::to_date),
    Function("TO_TIMESTAMP", 1..=2, from_text::to_timestamp),
    Function("TO_TIMESTAMP_LTZ", 1..=3, to_timestamp_ltz),
    Function("UNIX_TIMESTAMP", 0..=2, from_text::unix_timestamp),
    Function("WEEK", 1..=1, |call| field(call, Unit::Week)),
    Function("YEAR", 1..=1, |call| field(call, Unit::Year)),
];

fn to_timestamp_ltz(call: Call) -> Checked {
    if call.arguments.iter().take(2).any(|argument| is_numeric(&argument.sql_type)) {
        from_epoch::to_timestamp_ltz(call)
    } else {
        from_text::to_timestamp_ltz(call)
    }
}

fn temporal(call: &Call, index: usize) -> Checked {
    let value = call.arguments[index].clone().or_typed(&SqlType::Timestamp(3));
    if is_temporal(&value.sql_type) {
        return Ok(value);
    }
    Err(format!("{} needs a date, time or timestamp, not {}", call.name, value.sql_type))
}

fn pattern_argument(call: &Call) -> Checked {
    match call.arguments.len() {
        1 => Ok(Typed::literal(DEFAULT_PATTERN.into(), SqlType::STRING)),
        _ => call.text(1),
    }
}

/// The zone that turns a value of this type into a clock reading.
fn zone_of(sql_type: &SqlType, session: SessionZone) -> SessionZone {
    if matches!(sql_type, SqlType::TimestampLtz(_)) { session } else { SessionZone::UTC }
}

fn cut(nanos: i128, digits: u8) -> i128 {
    let within_day = split_timestamp(nanos).1;
    nanos - i128::from(within_day % POWERS_OF_TEN[9 - usize::from(digits)] as u64)
}

fn nanos_of(argument: &Arg) -> Box<dyn Fn(usize) -> Option<i128> + '_> {
    match argument.array.data_type() {
        DataType::Date32 => {
            let day = argument.values::<Date32Type>();
            Box::new(move |row| Some(i128::from(day(row)?) * NANOS_PER_DAY))
        }
        DataType::Time32(_) => {
            let millis = argument.values::<Time32MillisecondType>();
            Box::new(move |row| Some(i128::from(millis(row)?) * MILLISECOND))
        }
        _ => Box::new(argument.values::<Decimal128Type>()),
    }
}

fn column_of(rows: usize, of: &SqlType, mut nanos: impl FnMut(usize) -> Option<i128>) -> Evaluated {
    match of {
        SqlType::Date => numbers::<Date32Type>(rows, |row| Some(split_timestamp(nanos(row)?).0)),
        SqlType::Time(_) => numbers::<Time32MillisecondType>(rows, |row| {
            Some((split_timestamp(nanos(row)?).1 / MILLISECOND as u64) as i32)
        }),
        _ => decimals(rows, of, nanos),
    }
}
