//! Debezium's dates, times and intervals, in each of its modes.

use std::sync::Arc;

use mqflow_types::calendar::NANOS_PER_DAY;
use mqflow_types::decimal;

use super::connect_schema::Logical;
use super::debezium_values::Modes;
use crate::json::conventions::{Target, ValueReader, Verdict};
use crate::json::{Refusal, ScalarCodec, Spelling};
use crate::parse::DAYS;
use crate::parse::{self, TimestampStandard};

const NANOS_PER_MILLI: i128 = 1_000_000;

pub struct TimeReader {
    pub logical: Logical,
    pub modes: Arc<Modes>,
}

impl ValueReader for TimeReader {
    fn read(&self, spelling: Option<Spelling>, text: &str, target: Target<'_>) -> Verdict {
        match spelling {
            Some(Spelling::Integer) if let Ok(units) = text.parse() => {
                self.read_number(units, target)
            }
            Some(Spelling::Quoted) => self.read_text(text, target).unwrap_or(Verdict::Usual),
            _ => Verdict::Usual,
        }
    }
}

impl TimeReader {
    fn read_number(&self, units: i64, target: Target<'_>) -> Verdict {
        let nanos = |unit: i64| i128::from(units) * i128::from(unit);
        match (self.logical, target.scalar) {
            // PostgreSQL's infinities, which in nanoseconds would pass for the years 1677 and 2262.
            (Logical::Epoch(_), _) if matches!(units, i64::MIN | i64::MAX) => {
                return out_of_range();
            }
            (Logical::Year, _) => {
                return Verdict::Refused(Refusal::Invalid, "declare a YEAR column as INT".into());
            }
            (Logical::Epoch(unit), _) => return self.push_local(nanos(unit), target),
            (Logical::Elapsed(unit), ScalarCodec::Time) => {
                if !(0..NANOS_PER_DAY).contains(&nanos(unit)) {
                    return out_of_range();
                }
                target.column.push_integer((nanos(unit) / NANOS_PER_MILLI) as i64);
            }
            (Logical::Unknown | Logical::Plain, ScalarCodec::Date) if DAYS.contains(&units) => {
                target.column.push_integer(units);
            }
            _ => {
                let cure = format!(
                    "declare the column as BIGINT and convert it, as with TO_TIMESTAMP_LTZ: only a \
                     schema that names a fitting time type, under '{}', tells the number's unit",
                    self.modes.schema_key
                );
                return Verdict::Refused(Refusal::Invalid, cure);
            }
        }
        Verdict::Pushed
    }

    fn read_text(&self, text: &str, target: Target<'_>) -> Option<Verdict> {
        let instant = |text: &str| parse::instant(text.as_bytes(), TimestampStandard::Iso8601);
        match (self.logical, target.scalar) {
            (Logical::IsoTimestamp, _) => return Some(self.push_local(instant(text)?, target)),
            (_, ScalarCodec::Instant(_)) => {
                // What is left has a warning on the usual way.
                target.scalar.substitute(Spelling::Quoted, text).is_none().then_some(())?;
                target.column.push_wide(instant(text)?);
            }
            (Logical::ZonedTimestamp, _) => {
                return Some(self.push_local(self.modes.zone.to_local(instant(text)?), target));
            }
            (_, ScalarCodec::Date) => {
                target.column.push_integer(parse::date(text.strip_suffix('Z')?.as_bytes())?.into());
            }
            (_, ScalarCodec::Time) if text.contains(['Z', '+', '-']) => {
                let nanos = instant(&format!("1970-01-01T{text}"))?.rem_euclid(NANOS_PER_DAY);
                target.column.push_integer((nanos / NANOS_PER_MILLI) as i64);
            }
            _ => return None,
        }
        Some(Verdict::Pushed)
    }

    /// Gives the column what a CAST would make of this time on a clock with no zone.
    fn push_local(&self, nanos: i128, target: Target<'_>) -> Verdict {
        let day = nanos.div_euclid(NANOS_PER_DAY) as i64;
        match target.scalar {
            _ if !DAYS.contains(&day) => return out_of_range(),
            ScalarCodec::Date => target.column.push_integer(day),
            ScalarCodec::Time => {
                target
                    .column
                    .push_integer((nanos.rem_euclid(NANOS_PER_DAY) / NANOS_PER_MILLI) as i64);
            }
            ScalarCodec::Instant(_) => target.column.push_wide(self.modes.zone.to_instant(nanos)),
            _ => target.column.push_wide(nanos),
        }
        Verdict::Pushed
    }
}

fn out_of_range() -> Verdict {
    Verdict::Refused(Refusal::OutOfRange, "declare the column as BIGINT or STRING".into())
}

pub struct IntervalReader {
    pub logical: Logical,
    pub wants_months: bool,
}

impl ValueReader for IntervalReader {
    fn sees_every_value(&self) -> bool {
        true
    }

    fn read(&self, spelling: Option<Spelling>, text: &str, target: Target<'_>) -> Verdict {
        let months_and_millis = match (self.logical, spelling) {
            (Logical::Elapsed(unit), _) => {
                let nanos = text.parse::<i64>().ok().map(|it| i128::from(it) * i128::from(unit));
                nanos.map(|nanos| (0, nanos / NANOS_PER_MILLI))
            }
            (_, Some(Spelling::Quoted)) if text.starts_with('P') => iso_interval(text),
            _ => return Verdict::Usual,
        };
        let amount = match (months_and_millis, self.wants_months) {
            (Some((months, 0)), true) => i32::try_from(months).ok().map(i64::from),
            (Some((0, millis)), false) => i64::try_from(millis).ok(),
            _ => None,
        };
        let Some(amount) = amount else {
            return Verdict::Refused(Refusal::Invalid, "declare the column as STRING".into());
        };
        target.column.push_integer(amount);
        Verdict::Pushed
    }
}

/// `P1Y2M3DT4H5M6.78S` as months and milliseconds. Debezium writes every part, each with its sign.
fn iso_interval(text: &str) -> Option<(i128, i128)> {
    let mut rest = text.strip_prefix('P')?;
    let mut part = |ending: &str, scale: u8| {
        let (number, after) = rest.split_once(ending)?;
        rest = after;
        decimal::parse(number, 18, scale)
    };
    let months = part("Y", 0)? * 12 + part("M", 0)?;
    let minutes = (part("DT", 0)? * 24 + part("H", 0)?) * 60 + part("M", 0)?;
    let millis = minutes * 60_000 + part("S", 6)? / 1000;
    rest.is_empty().then_some((months, millis))
}
