//! Values as Flink prints them, appended to a buffer as ASCII.

use std::fmt::LowerExp;
use std::iter::repeat_n;

use crate::calendar;

const ZEROS: u64 = u64::from_le_bytes([b'0'; 8]);

/// How to print the fraction of a second.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fraction {
    /// Exactly this many digits, cutting off the rest.
    Digits(u8),
    /// Without trailing zeros, and nothing for a whole second.
    Trimmed,
    /// Without trailing zeros, but with at least this many digits.
    AtLeast(u8),
}

#[inline]
pub fn write_integer(out: &mut Vec<u8>, value: impl itoa::Integer) {
    out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
}

/// As [`write_integer`], with eight digits at a time.
#[inline]
pub fn write_long(out: &mut Vec<u8>, value: i64) {
    const NINE_DIGITS: u64 = 100_000_000;
    if value < 0 {
        out.push(b'-');
    }
    match value.unsigned_abs() {
        short @ ..NINE_DIGITS => write_short(out, short as u32),
        long if long < NINE_DIGITS * NINE_DIGITS => {
            write_short(out, (long / NINE_DIGITS) as u32);
            out.extend_from_slice(
                &(eight_digits((long % NINE_DIGITS) as u32) | ZEROS).to_le_bytes(),
            );
        }
        longest => write_integer(out, longest),
    }
}

/// Of up to eight digits.
#[inline(always)]
fn write_short(out: &mut Vec<u8>, value: u32) {
    let digits = eight_digits(value);
    let leading_zeros = (digits | 1 << 56).trailing_zeros() as usize / 8;
    let end = out.len() + 8 - leading_zeros;
    out.extend_from_slice(&((digits | ZEROS) >> (8 * leading_zeros)).to_le_bytes());
    out.truncate(end);
}

/// A digit's value in each byte, the first in the lowest. Each step halves all parts at once.
#[inline(always)]
fn eight_digits(value: u32) -> u64 {
    let fours = u64::from(value / 10_000) | u64::from(value % 10_000) << 32;
    let hundreds = ((fours * 10_486) >> 20) & 0x0000_007F_0000_007F;
    let pairs = (fours - 100 * hundreds) << 16 | hundreds;
    let tens = ((pairs * 103) >> 10) & 0x000F_000F_000F_000F;
    (pairs - 10 * tens) << 8 | tens
}

/// Java 17's `Double.toString`.
#[inline]
pub fn write_double(out: &mut Vec<u8>, value: f64) {
    let ten_thousandths = (value.abs() * 1e4 + 0.5) as i64;
    // No two numbers of up to 15 digits share a double, so these digits are the shortest.
    if (10..100_000_000_000).contains(&ten_thousandths)
        && ten_thousandths as f64 / 1e4 == value.abs()
    {
        return write_four_places(out, value < 0.0, ten_thousandths as u64);
    }
    write_floating(out, value, value, value.is_subnormal(), f64::MANTISSA_DIGITS);
}

/// Prices and the like, at a fraction of the cost of a search for the shortest digits.
#[inline]
fn write_four_places(out: &mut Vec<u8>, is_negative: bool, ten_thousandths: u64) {
    if is_negative {
        out.push(b'-');
    }
    write_short(out, (ten_thousandths / 10_000) as u32);
    let places = (ten_thousandths % 10_000) as u32;
    let ([a, b], [c, d]) = (two_digits(places / 100), two_digits(places));
    out.extend_from_slice(&[b'.', a, b, c, d]);
    let trailing_zeros = u32::from_le_bytes([1, b - b'0', c - b'0', d - b'0']).leading_zeros() / 8;
    out.truncate(out.len() - trailing_zeros as usize);
}

/// Java 17's `Float.toString`.
#[inline]
pub fn write_float(out: &mut Vec<u8>, value: f32) {
    write_floating(out, value, value.into(), value.is_subnormal(), f32::MANTISSA_DIGITS);
}

fn write_floating(
    out: &mut Vec<u8>,
    value: impl ryu::Float + LowerExp,
    wide: f64,
    tiny: bool,
    bits: u32,
) {
    if wide.is_nan() {
        return out.extend_from_slice(b"NaN");
    }
    if wide.is_infinite() {
        return out.extend_from_slice(if wide < 0.0 { b"-Infinity" } else { b"Infinity" });
    }
    let mut buffer = ryu::Buffer::new();
    let shortest = buffer.format_finite(value);
    if wide == 0.0 || (1e-3..1e7).contains(&wide.abs()) {
        out.extend_from_slice(shortest.as_bytes());
    } else if wide.abs() < i64::MAX as f64 && wide.fract() == 0.0 {
        // Of a whole number, Java 17 rounds away only the digits below a quarter of the last bit.
        let whole = wide.abs() as u64;
        let unit = 10_u64.pow((1_u64 << whole.ilog2().saturating_sub(bits + 1)).ilog10());
        out.extend(repeat_n(b'-', usize::from(wide < 0.0)));
        write_scientific(out, itoa::Buffer::new().format((whole + unit / 2) / unit * unit));
    } else if tiny && !shortest.contains('.') {
        // Java prints two digits at least, and here the nearest second digit need not be zero.
        write_scientific(out, &format!("{value:.1e}"));
    } else {
        write_scientific(out, shortest);
    }
}

/// Rewrites a nonzero number, plain or with an exponent, as `d.dddEn`.
fn write_scientific(out: &mut Vec<u8>, number: &str) {
    let unsigned = number.trim_start_matches('-');
    if unsigned.len() < number.len() {
        out.push(b'-');
    }
    let (mantissa, exponent) = unsigned.split_once('e').unwrap_or((unsigned, "0"));
    let whole_digits = mantissa.find('.').unwrap_or(mantissa.len());
    let significant = mantissa.trim_matches(['0', '.']);
    let is_digit = |byte: &u8| *byte != b'.';
    let leading_zeros = mantissa.bytes().filter(is_digit).take_while(|&byte| byte == b'0').count();
    let mut digits = significant.bytes().filter(is_digit);
    out.extend([digits.next().unwrap_or(b'0'), b'.', digits.next().unwrap_or(b'0')]);
    out.extend(digits);
    out.push(b'E');
    let shift = whole_digits as i32 - leading_zeros as i32 - 1;
    write_integer(out, exponent.parse().unwrap_or(0) + shift);
}

/// Java's `BigDecimal.toPlainString`: every digit of the scale, and no exponent.
pub fn write_decimal(out: &mut Vec<u8>, unscaled: i128, scale: u8) {
    let mut buffer = itoa::Buffer::new();
    let digits = magnitude_digits(out, &mut buffer, unscaled);
    write_plain(out, digits, scale.into());
}

/// Java's `BigDecimal.toString`, which uses an exponent for tiny values and for a negative scale.
/// With `strip_zeros` it follows `stripTrailingZeros`, so that 100.00 is `1E+2`; with `plain` it
/// is `toPlainString`.
pub fn write_big_decimal(
    out: &mut Vec<u8>,
    unscaled: i128,
    scale: u8,
    strip_zeros: bool,
    plain: bool,
) {
    if strip_zeros && unscaled == 0 {
        return out.push(b'0');
    }
    let mut buffer = itoa::Buffer::new();
    let mut digits = magnitude_digits(out, &mut buffer, unscaled);
    let mut scale = i32::from(scale);
    while let (true, [rest @ .., b'0']) = (strip_zeros, digits) {
        digits = rest;
        scale -= 1;
    }
    let exponent = digits.len() as i32 - 1 - scale;
    if plain || (scale >= 0 && exponent >= -6) {
        return write_plain(out, digits, scale);
    }
    write_plain(out, digits, digits.len() as i32 - 1);
    out.extend_from_slice(if exponent > 0 { b"E+" } else { b"E" });
    write_integer(out, exponent);
}

/// Writes the sign and returns the digits.
#[inline]
fn magnitude_digits<'a>(out: &mut Vec<u8>, buffer: &'a mut itoa::Buffer, value: i128) -> &'a [u8] {
    if value < 0 {
        out.push(b'-');
    }
    match u64::try_from(value.unsigned_abs()) {
        Ok(narrow) => buffer.format(narrow).as_bytes(),
        Err(_) => buffer.format(value.unsigned_abs()).as_bytes(),
    }
}

fn write_plain(out: &mut Vec<u8>, digits: &[u8], scale: i32) {
    let places = scale.unsigned_abs() as usize;
    if scale <= 0 {
        out.extend_from_slice(digits);
        out.extend(repeat_n(b'0', places));
        return;
    }
    let (whole, fraction) = digits.split_at(digits.len().saturating_sub(places));
    out.extend_from_slice(if whole.is_empty() { b"0" } else { whole });
    out.push(b'.');
    out.extend(repeat_n(b'0', places - fraction.len()));
    out.extend_from_slice(fraction);
}

#[inline]
fn two_digits(value: u32) -> [u8; 2] {
    const PAIRS: [[u8; 2]; 100] = {
        let (mut pairs, mut at) = ([[0; 2]; 100], 0);
        while at < 100 {
            pairs[at as usize] = [b'0' + at / 10, b'0' + at % 10];
            at += 1;
        }
        pairs
    };
    PAIRS[(value % 100) as usize]
}

/// `yyyy-MM-dd`. Years outside 0000 to 9999 get a sign, as in ISO 8601.
#[inline(always)]
pub fn write_date(out: &mut Vec<u8>, days: i32) {
    let (year, month, day) = calendar::ymd_from_days(days);
    let magnitude = year.unsigned_abs();
    if !(0..=9999).contains(&year) {
        out.push(if year < 0 { b'-' } else { b'+' });
        if magnitude > 9999 {
            write_integer(out, magnitude / 10_000);
        }
    }
    let [[y0, y1], [y2, y3], [m0, m1], [d0, d1]] =
        [magnitude / 100, magnitude, month, day].map(two_digits);
    out.extend_from_slice(&[y0, y1, y2, y3, b'-', m0, m1, b'-', d0, d1]);
}

/// `HH:mm:ss` and the fraction, from milliseconds since midnight.
pub fn write_time(out: &mut Vec<u8>, millis: i32, fraction: Fraction) {
    write_clock(out, millis.rem_euclid(86_400_000) as u64 * 1_000_000, fraction);
}

/// The date, `separator` (a blank or `T`), the time and the fraction.
#[inline]
pub fn write_timestamp(out: &mut Vec<u8>, nanos: i128, separator: u8, fraction: Fraction) {
    let (days, nanos_of_day) = calendar::split_timestamp(nanos);
    write_date(out, days);
    out.push(separator);
    write_clock(out, nanos_of_day, fraction);
}

#[inline]
fn write_clock(out: &mut Vec<u8>, nanos_of_day: u64, fraction: Fraction) {
    let seconds = (nanos_of_day / 1_000_000_000) as u32;
    let [[h0, h1], [m0, m1], [s0, s1]] =
        [seconds / 3600, seconds / 60 % 60, seconds % 60].map(two_digits);
    out.extend_from_slice(&[h0, h1, b':', m0, m1, b':', s0, s1]);

    let nanos = (nanos_of_day % 1_000_000_000) as u32;
    let (first, others) = (nanos / 100_000_000, eight_digits(nanos % 100_000_000));
    let significant = || match others {
        0 => usize::from(first > 0),
        _ => 9 - others.leading_zeros() as usize / 8,
    };
    let length = match fraction {
        Fraction::Digits(count) => count.into(),
        Fraction::Trimmed => significant(),
        Fraction::AtLeast(count) => significant().max(count.into()),
    };
    if length > 0 {
        // A copy of a fixed length needs no call.
        out.extend_from_slice(&[b'.', b'0' + first as u8]);
        out.extend_from_slice(&(others | ZEROS).to_le_bytes());
        out.truncate(out.len() - (9 - length.min(9)));
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn printed(write: impl FnOnce(&mut Vec<u8>)) -> String {
        let mut out = Vec::new();
        write(&mut out);
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn floating_point_looks_like_java() {
        for (value, expected) in [
            (-0.0, "-0.0"),
            (0.001, "0.001"),
            (0.000_12, "1.2E-4"),
            (9_999_999.0, "9999999.0"),
            (1e7, "1.0E7"),
            (-123_456_789.5, "-1.234567895E8"),
            (1e300, "1.0E300"),
            (5e-324, "4.9E-324"),
            (f64::NEG_INFINITY, "-Infinity"),
        ] {
            assert_eq!(printed(|out| write_double(out, value)), expected);
        }
        assert_eq!(printed(|out| write_float(out, 0.1)), "0.1");
        assert_eq!(printed(|out| write_float(out, -1.5e10)), "-1.50000005E10");
        assert_eq!(printed(|out| write_float(out, 1e-45)), "1.4E-45");
    }

    #[test]
    fn decimals_look_like_java() {
        assert_eq!(printed(|out| write_decimal(out, -5, 3)), "-0.005");
        for (unscaled, scale, expected) in
            [(10_000, 2, "1E+2"), (1250, 0, "1.25E+3"), (150, 2, "1.5"), (-12, 8, "-1.2E-7")]
        {
            assert_eq!(
                printed(|out| write_big_decimal(out, unscaled, scale, true, false)),
                expected
            );
        }
        assert_eq!(printed(|out| write_big_decimal(out, 10_000, 2, true, true)), "100");
    }

    #[test]
    fn fractions_are_cut_trimmed_or_padded() {
        let show = |fraction| printed(|out| write_timestamp(out, -880_000_000, b' ', fraction));
        assert_eq!(show(Fraction::Digits(0)), "1969-12-31 23:59:59");
        assert_eq!(show(Fraction::Digits(1)), "1969-12-31 23:59:59.1");
        assert_eq!(show(Fraction::Trimmed), "1969-12-31 23:59:59.12");
        assert_eq!(show(Fraction::AtLeast(3)), "1969-12-31 23:59:59.120");
        assert_eq!(printed(|out| write_time(out, 3_723_000, Fraction::Trimmed)), "01:02:03");
        assert_eq!(printed(|out| write_date(out, 2_932_897)), "+10000-01-01");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn short_doubles_get_the_shortest_digits(digits: i64, cut in 0..64, places in 0..7) {
            let value = (digits >> cut) as f64 / 10_f64.powi(places);
            let general = printed(|out| write_floating(out, value, value, false, 53));
            prop_assert_eq!(printed(|out| write_double(out, value)), general);
        }

        #[test]
        fn a_long_is_its_digits(digits: i64, power in 0..19_u32) {
            let round = 10_i64.pow(power);
            for value in (0..64).map(|cut| digits >> cut).chain([round, round - 1, i64::MIN]) {
                prop_assert_eq!(printed(|out| write_long(out, value)), value.to_string());
            }
        }

        #[test]
        fn a_fraction_is_its_digits(digits in 0..1_000_000_000_u64, power in 0..10_u32) {
            let nanos = digits - digits % 10_u64.pow(power);
            let whole = format!("00:00:00.{nanos:09}");
            let show = |fraction| printed(|out| write_clock(out, nanos, fraction));
            prop_assert_eq!(show(Fraction::Trimmed), whole.trim_end_matches('0').strip_suffix('.').unwrap_or(whole.trim_end_matches('0')));
            prop_assert_eq!(show(Fraction::Digits(9)), whole);
        }

        #[test]
        fn floating_point_reads_back(double: f64, float: f32) {
            prop_assert_eq!(printed(|out| write_double(out, double)).parse(), Ok(double));
            prop_assert_eq!(printed(|out| write_float(out, float)).parse(), Ok(float));
        }
    }
}
