//! One field's text into its column. Times are read in SQL's form and as the numbers and ISO text
//! that Aliyun's own sink writes.

use mqflow_types::calendar::NANOS_PER_DAY;
use mqflow_types::{SessionZone, SqlType, decimal};

use crate::column_builder::ColumnBuilder;
use crate::parse::{self, DAYS, TimestampStandard};

const NANOS_PER_MILLI: i128 = 1_000_000;
const STANDARDS: [TimestampStandard; 2] = [TimestampStandard::Sql, TimestampStandard::Iso8601];

/// `None`, with nothing pushed, if `text` is no value of the type.
pub fn push(
    text: &str,
    sql_type: &SqlType,
    zone: SessionZone,
    column: &mut ColumnBuilder,
) -> Option<()> {
    match *sql_type {
        _ if sql_type.is_text() || sql_type.is_binary() => column.push_text(text),
        // This is how a sink writes NULL.
        _ if text.is_empty() => column.push_null(),
        SqlType::Boolean => column.push_integer(parse::boolean(text)?.into()),
        SqlType::Float => column.push_float(parse::floating::<f32>(text)?.into()),
        SqlType::Double => column.push_float(parse::floating(text)?),
        SqlType::Decimal { precision, scale } => {
            column.push_wide(decimal::parse(text, precision, scale)?);
        }
        SqlType::Date => column.push_integer(date(text)?.into()),
        SqlType::Time(_) => column.push_integer(time(text, zone)?.into()),
        SqlType::Timestamp(_) => {
            column.push_wide(epoch(text).map(|it| zone.to_local(it)).or_else(|| local(text))?);
        }
        SqlType::TimestampLtz(_) => column.push_wide(instant(text, zone)?),
        _ => column.push_integer(parse::integer(text, sql_type)?),
    }
    Some(())
}

fn date(text: &str) -> Option<i32> {
    parse::jdbc_date(text)
        .or_else(|| text.parse().ok().filter(|days| DAYS.contains(&i64::from(*days))))
}

/// A number below one day counts from midnight; any other is an instant.
fn time(text: &str, zone: SessionZone) -> Option<i32> {
    let Some(nanos) = epoch(text) else { return parse::jdbc_time(text) };
    let local = if (0..NANOS_PER_DAY).contains(&nanos) { nanos } else { zone.to_local(nanos) };
    Some((local.rem_euclid(NANOS_PER_DAY) / NANOS_PER_MILLI) as i32)
}

/// Milliseconds since 1970, as nanoseconds.
fn epoch(text: &str) -> Option<i128> {
    let nanos = i128::from(text.parse::<i64>().ok()?) * NANOS_PER_MILLI;
    let day = i32::try_from(nanos.div_euclid(NANOS_PER_DAY)).ok()?;
    DAYS.contains(&day.into()).then_some(nanos)
}

fn local(text: &str) -> Option<i128> {
    parse::jdbc_timestamp(text)
        .or_else(|| parse::timestamp(text.as_bytes(), TimestampStandard::Iso8601))
}

fn instant(text: &str, zone: SessionZone) -> Option<i128> {
    epoch(text)
        .or_else(|| local(text).map(|nanos| zone.to_instant(nanos)))
        .or_else(|| STANDARDS.into_iter().find_map(|it| parse::instant(text.as_bytes(), it)))
}
