//! Dates and times as people type them, in nanoseconds since 1970.

use chrono::{DateTime, FixedOffset, NaiveDate, NaiveDateTime, NaiveTime};
use mqflow_types::{NANOS_PER_SECOND, SessionZone};

/// A blank or a `T` comes before the time, which may be left out.
pub fn timestamp(text: &str) -> Option<i128> {
    let time = match text.split_once([' ', 'T']) {
        Some((date, time)) => NaiveDateTime::new(date.parse().ok()?, time.parse().ok()?),
        None => text.parse::<NaiveDate>().ok()?.and_time(NaiveTime::MIN),
    };
    Some(nanos(time))
}

/// With no `Z` and no offset, it is what a clock in `zone` reads.
pub fn instant(text: &str, zone: SessionZone) -> Option<i128> {
    let no_seconds = |_| DateTime::parse_from_str(&text.replacen('T', " ", 1), "%F %R%#z");
    match text.parse::<DateTime<FixedOffset>>().or_else(no_seconds) {
        Ok(instant) => Some(nanos(instant.naive_utc())),
        Err(_) => timestamp(text).map(|reading| zone.to_instant(reading)),
    }
}

fn nanos(time: NaiveDateTime) -> i128 {
    let time = time.and_utc();
    i128::from(time.timestamp()) * NANOS_PER_SECOND + i128::from(time.timestamp_subsec_nanos())
}
