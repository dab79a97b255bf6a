//! Scalars from text, by the rules of the Java parsers that Flink's formats call.

use std::borrow::Cow;
use std::ops::RangeInclusive;
use std::str::FromStr;

use mqflow_types::calendar::{self, SECONDS_PER_DAY};
use mqflow_types::{NANOS_PER_SECOND, SqlType};

/// 0000-01-01 to 9999-12-31, in days since 1970.
pub const DAYS: RangeInclusive<i64> = -719_528..=2_932_896;
const NANOS_PER_DAY: i64 = calendar::NANOS_PER_DAY as i64;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TimestampStandard {
    Sql,
    Iso8601,
}

impl TimestampStandard {
    /// What stands between date and time.
    pub fn separator(self) -> u8 {
        match self {
            Self::Sql => b' ',
            Self::Iso8601 => b'T',
        }
    }
}

/// The values of an integer or interval type.
pub fn integer_range(sql_type: &SqlType) -> RangeInclusive<i64> {
    match sql_type {
        SqlType::TinyInt => i8::MIN.into()..=i8::MAX.into(),
        SqlType::SmallInt => i16::MIN.into()..=i16::MAX.into(),
        SqlType::Int | SqlType::IntervalMonths => i32::MIN.into()..=i32::MAX.into(),
        _ => i64::MIN..=i64::MAX,
    }
}

/// Java's `Integer.parseInt` and its kin: a sign and digits, within the type's range.
pub fn integer(text: &str, sql_type: &SqlType) -> Option<i64> {
    text.parse().ok().filter(|value| integer_range(sql_type).contains(value))
}

/// Java's `String.trim`.
#[inline]
pub fn trim(text: &str) -> &str {
    match text.as_bytes() {
        [b'!'..=u8::MAX, .., b'!'..=u8::MAX] => text,
        _ => text.trim_matches(|character| character <= ' '),
    }
}

/// The words that SQL's CAST takes, or a number, which is true unless it is zero, as in MySQL.
#[inline]
pub fn boolean(text: &str) -> Option<bool> {
    let text = trim(text);
    let is_among = |words: [&str; 5]| words.iter().any(|word| text.eq_ignore_ascii_case(word));
    if is_among(["true", "1", "t", "yes", "y"]) {
        Some(true)
    } else if is_among(["false", "0", "f", "no", "n"]) {
        Some(false)
    } else {
        text.parse::<f64>().ok().filter(|number| number.is_finite()).map(|number| number != 0.0)
    }
}

/// Java's `Double.parseDouble`, without hexadecimal.
pub fn floating<T: FromStr>(text: &str) -> Option<T> {
    let text = trim(text);
    if matches!(text.strip_prefix(['+', '-']).unwrap_or(text), "NaN" | "Infinity") {
        return text.parse().ok();
    }
    let number = text.strip_suffix(['d', 'D', 'f', 'F']).unwrap_or(text);
    // Rust would take `inf` and `nan` as well.
    number.ends_with(|last: char| last.is_ascii_digit() || last == '.').then_some(())?;
    number.parse().ok()
}

/// `yyyy-MM-dd`, as days since 1970.
#[inline]
pub fn date(text: &[u8]) -> Option<i32> {
    calendar_day(text.try_into().ok()?, false)
}

/// `HH:mm:ss[.fraction]`, as milliseconds since midnight.
pub fn time(text: &[u8]) -> Option<i32> {
    let (nanos, []) = clock(text, false)? else { return None };
    Some((nanos % NANOS_PER_DAY / 1_000_000) as i32)
}

/// A timestamp without a zone, as nanoseconds.
#[inline]
pub fn timestamp(text: &[u8], standard: TimestampStandard) -> Option<i128> {
    let (nanos, []) = date_and_clock(text, standard, standard == TimestampStandard::Sql)? else {
        return None;
    };
    Some(nanos)
}

/// As [`date`], but JDBC's `valueOf` methods also take parts of one digit: `2024-3-7`.
pub fn jdbc_date(text: &str) -> Option<i32> {
    date(&with_two_digit_parts(text))
}

pub fn jdbc_time(text: &str) -> Option<i32> {
    time(&with_two_digit_parts(text))
}

pub fn jdbc_timestamp(text: &str) -> Option<i128> {
    timestamp(&with_two_digit_parts(text), TimestampStandard::Sql)
}

fn with_two_digit_parts(text: &str) -> Cow<'_, [u8]> {
    let (whole, fraction) = text.as_bytes().split_at(text.find('.').unwrap_or(text.len()));
    let parts = whole.chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit());
    let is_short = |part: &[u8]| matches!(part, [b'0'..=b'9']);
    if !parts.clone().any(is_short) {
        return text.as_bytes().into();
    }
    let padded = parts.flat_map(|part| is_short(part).then_some(&b'0').into_iter().chain(part));
    padded.chain(fraction).copied().collect()
}

/// A timestamp that ends in `Z` or an offset, as nanoseconds since 1970.
#[inline]
pub fn instant(text: &[u8], standard: TimestampStandard) -> Option<i128> {
    let (nanos, zone) = date_and_clock(text, standard, true)?;
    let (sign, hours, minutes) = match *zone {
        [b'Z'] => return Some(nanos),
        [sign, h0, h1] => (sign, two_digits(h0, h1)?, 0),
        [sign, h0, h1, m0, m1] | [sign, h0, h1, b':', m0, m1] => {
            (sign, two_digits(h0, h1)?, two_digits(m0, m1)?)
        }
        _ => return None,
    };
    let offset = i128::from(hours * 3600 + minutes * 60) * NANOS_PER_SECOND;
    match sign {
        _ if hours > 18 || minutes > 59 => None,
        b'+' => Some(nanos - offset),
        b'-' => Some(nanos + offset),
        _ => None,
    }
}

/// `lenient` is Java's SMART resolver: February 30 is the month's last day, 24:00 the next day.
#[inline]
pub fn date_and_clock(
    text: &[u8],
    standard: TimestampStandard,
    lenient: bool,
) -> Option<(i128, &[u8])> {
    let (day, [separator, rest @ ..]) = text.split_first_chunk()? else { return None };
    let (nanos, rest) = clock(rest, standard == TimestampStandard::Iso8601)?;
    if separator.to_ascii_uppercase() != standard.separator()
        || (nanos == NANOS_PER_DAY && !lenient)
    {
        return None;
    }
    let midnight = i64::from(calendar_day(day, lenient)?) * SECONDS_PER_DAY;
    Some((i128::from(midnight) * NANOS_PER_SECOND + i128::from(nanos), rest))
}

#[inline(always)]
fn calendar_day(text: &[u8; 10], clamp: bool) -> Option<i32> {
    let [y0, y1, y2, y3, b'-', m0, m1, b'-', d0, d1] = *text else { return None };
    let year = (two_digits(y0, y1)? * 100 + two_digits(y2, y3)?) as u16;
    let (month, day) = (two_digits(m0, m1)?, two_digits(d0, d1)?);
    calendar::existing_day(year, month, day).or_else(|| {
        (clamp && (29..=31).contains(&day)).then_some(())?;
        (28..day).rev().find_map(|day| calendar::existing_day(year, month, day))
    })
}

/// Nanoseconds since midnight, up to 24:00 inclusive, and the text that follows.
#[inline(always)]
fn clock(text: &[u8], seconds_optional: bool) -> Option<(i64, &[u8])> {
    let [h0, h1, b':', m0, m1, ref rest @ ..] = *text else { return None };
    let (seconds, (fraction, rest)) = match *rest {
        [b':', s0, s1, b'.', ref rest @ ..] => (two_digits(s0, s1)?, fraction(rest)),
        [b':', s0, s1, ref rest @ ..] => (two_digits(s0, s1)?, (0, rest)),
        _ if seconds_optional => (0, (0, rest)),
        _ => return None,
    };
    let (hours, minutes) = (two_digits(h0, h1)?, two_digits(m0, m1)?);
    let nanos = i64::from(hours * 3600 + minutes * 60 + seconds) * 1_000_000_000 + fraction;
    (minutes < 60 && seconds < 60 && nanos <= NANOS_PER_DAY).then_some((nanos, rest))
}

#[inline]
fn fraction(mut text: &[u8]) -> (i64, &[u8]) {
    let (mut nanos, mut unit) = (0, 1_000_000_000);
    while let (2.., [digit @ b'0'..=b'9', rest @ ..]) = (unit, text) {
        unit /= 10;
        nanos += i64::from(digit - b'0') * unit;
        text = rest;
    }
    (nanos, text)
}

#[inline]
fn two_digits(tens: u8, ones: u8) -> Option<u32> {
    let (tens, ones) = (tens.wrapping_sub(b'0'), ones.wrapping_sub(b'0'));
    (tens < 10 && ones < 10).then(|| u32::from(tens * 10 + ones))
}
