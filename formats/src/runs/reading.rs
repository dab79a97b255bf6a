//! The plainest spellings of scalars, which JSON and CSV read alike. Digits go eight at a time.

use mqflow_types::calendar::{self, SECONDS_PER_DAY};
use mqflow_types::{NANOS_PER_SECOND, decimal};

use super::Cell;
use crate::json::ScalarCodec;
use crate::parse;

const WINDOW: usize = 48;
/// A value and whatever follows it.
pub type Window = [u8; WINDOW];

const ZEROS: u64 = u64::from_le_bytes([b'0'; 8]);
const HIGH_BITS: u64 = u64::from_le_bytes([0x80; 8]);

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum Reading {
    /// No value at all.
    Nothing,
    /// Each format finds its end.
    Text,
    Boolean,
    Integer {
        min: i64,
        max: i64,
    },
    Float,
    Double,
    Decimal {
        precision: u8,
        scale: u8,
    },
    /// A number whose value is not wanted.
    Number,
    Date,
    Timestamp {
        separator: u8,
        is_instant: bool,
    },
}

impl Reading {
    pub fn of(scalar: &ScalarCodec) -> Option<Self> {
        Some(match *scalar {
            ScalarCodec::Text => Self::Text,
            ScalarCodec::Boolean => Self::Boolean,
            ScalarCodec::Integer { ref range, .. } => {
                Self::Integer { min: *range.start(), max: *range.end() }
            }
            ScalarCodec::Float => Self::Float,
            ScalarCodec::Double => Self::Double,
            ScalarCodec::Decimal { precision, scale } => Self::Decimal { precision, scale },
            ScalarCodec::Date => Self::Date,
            ScalarCodec::Timestamp(standard) | ScalarCodec::Instant(standard) => Self::Timestamp {
                separator: standard.separator(),
                is_instant: matches!(scalar, ScalarCodec::Instant(_)),
            },
            ScalarCodec::Null | ScalarCodec::Bytes | ScalarCodec::Time => return None,
        })
    }

    /// The value that `window` starts with, and its length. The caller must see that it ends there.
    #[inline(always)]
    pub fn read(&self, window: &Window) -> Option<(Cell, usize)> {
        match *self {
            Self::Nothing => Some((0, 0)),
            Self::Text => None,
            Self::Boolean => {
                let start = word(window, 0)?;
                let is_true = start as u32 == u32::from_le_bytes(*b"true");
                let is_false = start << 24 == u64::from_le_bytes(*b"\0\0\0false");
                // One test, as which of the two it is cannot be foreseen.
                (is_true != is_false).then_some((is_true.into(), 5 - usize::from(is_true)))
            }
            Self::Integer { min, max } => {
                let (is_negative, magnitude, length) = whole_part(window)?;
                let magnitude = i64::try_from(magnitude).ok()?;
                let value = if is_negative { -magnitude } else { magnitude };
                (min..=max).contains(&value).then_some((value.into(), length))
            }
            Self::Double => double(window).map(|(value, length)| (value.to_bits().into(), length)),
            Self::Float => {
                let text = number(window)?;
                let value: f32 = str::from_utf8(text).ok()?.parse().ok()?;
                Some((f64::from(value).to_bits().into(), text.len()))
            }
            Self::Decimal { precision, scale } => {
                let text = number(window)?;
                Some((decimal::parse(text, precision, scale)?, text.len()))
            }
            Self::Number => Some((0, number(window)?.len())),
            Self::Date => Some((parse::date(&window[..10])?.into(), 10)),
            Self::Timestamp { separator, is_instant } => {
                let (nanos, length) = timestamp(window, separator)?;
                (!is_instant || window.get(length) == Some(&b'Z'))
                    .then_some((nanos, length + usize::from(is_instant)))
            }
        }
    }
}

#[inline(always)]
fn word(window: &Window, at: usize) -> Option<u64> {
    Some(u64::from_le_bytes(*window.get(at..)?.first_chunk()?))
}

/// The eight bytes at `at` as digits, and how many of the first ones are that.
#[inline(always)]
fn leading_digits(window: &Window, at: usize) -> Option<(u64, usize)> {
    let digits = word(window, at)? ^ ZEROS;
    let others = (digits.wrapping_add(u64::from_le_bytes([0x76; 8])) | digits) & HIGH_BITS;
    Some((digits, others.trailing_zeros() as usize / 8))
}

/// Joins neighbours three times. The lowest byte is the first digit.
#[inline(always)]
fn value_of(digits: u64) -> u64 {
    let pairs = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00FF_00FF_00FF_00FF;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_FFFF_0000_FFFF;
    fours.wrapping_mul(10_000 << 32 | 1) >> 32
}

#[inline(always)]
fn power_of_ten(exponent: usize) -> u64 {
    decimal::POWERS_OF_TEN[exponent] as u64
}

/// The value and the count of 1 to 19 digits.
#[inline(always)]
fn digits(window: &Window, at: usize) -> Option<(u64, usize)> {
    let first_few = |digits: u64, count: usize| value_of(digits << 1 << (63 - 8 * count));
    let (first, count) = leading_digits(window, at)?;
    if count < 8 {
        return (count > 0).then(|| (first_few(first, count), count));
    }
    let (second, count) = leading_digits(window, at + 8)?;
    if count < 8 {
        return Some((value_of(first) * power_of_ten(count) + first_few(second, count), 8 + count));
    }
    let (third, count) = leading_digits(window, at + 16).filter(|(_, count)| *count <= 3)?;
    let sixteen = value_of(first) * power_of_ten(8) + value_of(second);
    Some((sixteen * power_of_ten(count) + first_few(third, count), 16 + count))
}

/// As [`digits`], with no leading zero.
#[inline(always)]
fn unsigned(window: &Window, at: usize) -> Option<(u64, usize)> {
    let (magnitude, count) = digits(window, at)?;
    (window[at] != b'0' || count == 1).then_some((magnitude, count))
}

/// Whether it is negative, its magnitude, and its length.
#[inline(always)]
fn whole_part(window: &Window) -> Option<(bool, u64, usize)> {
    // A branch, so that finding the end need not wait for the sign.
    if window[0] == b'-' {
        return unsigned(window, 1).map(|(magnitude, count)| (true, magnitude, 1 + count));
    }
    unsigned(window, 0).map(|(magnitude, count)| (false, magnitude, count))
}

/// A number with no exponent.
fn number(window: &Window) -> Option<&[u8]> {
    let (_, _, whole) = whole_part(window)?;
    let fraction = if window[whole] == b'.' { 1 + digits(window, whole + 1)?.1 } else { 0 };
    Some(&window[..whole + fraction])
}

#[inline(always)]
fn double(window: &Window) -> Option<(f64, usize)> {
    let (is_negative, whole, point) = whole_part(window)?;
    let (fraction, places) =
        if window[point] == b'.' { digits(window, point + 1)? } else { (0, 0) };
    let length = point + usize::from(places > 0) + places;
    if point + places > 15 {
        return Some((str::from_utf8(&window[..length]).ok()?.parse().ok()?, length));
    }
    // Both are exact as doubles, so the one division rounds correctly.
    let unit = power_of_ten(places);
    let magnitude = (whole * unit + fraction) as i64 as f64 / unit as i64 as f64;
    Some((if is_negative { -magnitude } else { magnitude }, length))
}

/// Each byte as the number that it and the next one make, if `word` has a digit for each zero of
/// `pattern`, and equals it elsewhere.
#[inline(always)]
fn digit_pairs(word: u64, pattern: u64, room: u64) -> Option<[u8; 8]> {
    let digits = word ^ pattern;
    ((digits.wrapping_add(room) | digits) & HIGH_BITS == 0)
        .then(|| (digits * 10 + (digits >> 8)).to_le_bytes())
}

/// The pattern as a word, and what makes each byte overflow if it differs too much from that.
const fn layout(pattern: [u8; 8]) -> (u64, u64) {
    let (mut room, mut at) = ([0x7F; 8], 0);
    while at < 8 {
        if pattern[at] == b'0' {
            room[at] = 0x76;
        }
        at += 1;
    }
    (u64::from_le_bytes(pattern), u64::from_le_bytes(room))
}

#[inline(always)]
fn timestamp(window: &Window, separator: u8) -> Option<(i128, usize)> {
    let pairs = |at, (pattern, room)| digit_pairs(word(window, at)?, pattern, room);
    let [century, ..] = pairs(0, const { layout(*b"0000-00-") })?;
    let [year, _, _, month, _, _, day, _] = pairs(2, const { layout(*b"00-00-00") })?;
    let [hour, _, _, minute, _, _, second, _] = pairs(11, const { layout(*b"00:00:00") })?;
    if window[10] != separator || hour > 23 || minute > 59 || second > 59 {
        return None;
    }
    let year = u16::from(century) * 100 + u16::from(year);
    let days = calendar::existing_day(year, month.into(), day.into())?;
    let clock = i64::from(hour) * 3600 + i64::from(minute) * 60 + i64::from(second);
    let (nanos, length) = match (window[19], leading_digits(window, 20)?, window[28]) {
        (b'.', (digits, count @ 1..8), _) => {
            (value_of(digits & !(u64::MAX << (8 * count))) * 10, 20 + count)
        }
        (b'.', (digits, 8), ninth @ b'0'..=b'9') => {
            (value_of(digits) * 10 + u64::from(ninth - b'0'), 29)
        }
        (b'.', (digits, 8), _) => (value_of(digits) * 10, 28),
        _ => (0, 19),
    };
    let seconds = i64::from(days) * SECONDS_PER_DAY + clock;
    Some((i128::from(seconds) * NANOS_PER_SECOND + i128::from(nanos), length))
}
