//! Conversions of values that every database needs.

use std::fmt::{Debug, LowerExp};

use chrono::{DateTime, NaiveDateTime};
use mqflow_connector_api::{DataType, Value};

pub const NANOS_A_SECOND: i128 = 1_000_000_000;

/// Reads digits with an optional sign and point, rounding half up. As in Flink, a number with too
/// many digits before the point is NULL. `None` for other text, such as `NaN`.
pub fn parse_decimal(text: &str, precision: u8, scale: u8) -> Option<Value<'static>> {
    let digits = text.strip_prefix('-').unwrap_or(text);
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    if digits.is_empty() || !whole.bytes().chain(fraction.bytes()).all(|it| it.is_ascii_digit()) {
        return None;
    }
    let kept = fraction.bytes().chain(std::iter::repeat(b'0')).take(scale.into());
    let rounds_up = fraction.as_bytes().get(usize::from(scale)).is_some_and(|it| *it >= b'5');
    let size = (whole.bytes().chain(kept))
        .try_fold(0i128, |sum, digit| sum.checked_mul(10)?.checked_add((digit - b'0').into()))
        .and_then(|size| size.checked_add(rounds_up.into()))
        .filter(|size| *size < 10i128.pow(precision.min(38).into()));
    let sign = if text.starts_with('-') { -1 } else { 1 };
    Some(size.map_or(Value::Null, |size| Value::Decimal { unscaled: sign * size, scale }))
}

/// An integer from the database, if the declared type can hold it.
pub fn fitted_integer(value: i64, data_type: &DataType) -> Result<Value<'static>, String> {
    let fits = match data_type {
        DataType::TinyInt => i8::try_from(value).is_ok(),
        DataType::SmallInt => i16::try_from(value).is_ok(),
        DataType::Int => i32::try_from(value).is_ok(),
        _ => true,
    };
    if fits {
        Ok(Value::Integer(value))
    } else {
        Err(format!("{value} is out of range for {data_type}"))
    }
}

/// Drops the digits of a second beyond `precision`.
pub fn truncated_nanos(nanos: i128, precision: u8) -> i128 {
    nanos - nanos.rem_euclid(10i128.pow(9 - u32::from(precision.min(9))))
}

/// Rounds half up, as the Java drivers do.
pub fn rounded_micros(nanos: i128) -> i64 {
    (nanos + 500).div_euclid(1000) as i64
}

pub fn date_time_of(nanos: i128) -> Option<NaiveDateTime> {
    let seconds = nanos.div_euclid(NANOS_A_SECOND).try_into().ok()?;
    Some(DateTime::from_timestamp(seconds, nanos.rem_euclid(NANOS_A_SECOND) as u32)?.naive_utc())
}

/// As Java prints a `float` or `double`, which is how Flink reads one into a STRING.
pub fn java_float_text<F: Into<f64> + Copy + Debug + LowerExp>(value: F) -> String {
    let size = value.into().abs();
    if size.is_infinite() {
        return if value.into() < 0.0 { "-Infinity" } else { "Infinity" }.into();
    }
    if size.is_nan() || size == 0.0 || (1e-3..1e7).contains(&size) {
        return format!("{value:?}");
    }
    let text = format!("{value:e}");
    text.replace('e', if text.contains('.') { "E" } else { ".0E" })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn decimals_round_half_up_and_overflow_to_null() {
        let read = |text| parse_decimal(text, 4, 2);
        assert_eq!(read("-1.005"), Some(Value::Decimal { unscaled: -101, scale: 2 }));
        assert_eq!(read("7"), Some(Value::Decimal { unscaled: 700, scale: 2 }));
        assert_eq!(read("99.995"), Some(Value::Null));
        assert_eq!(read("NaN"), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_decimal_is_read_back_from_its_text(any: i128, digits in 1..=38u32, scale in 0..=38u8) {
            let unscaled = any % 10i128.pow(digits);
            let read = parse_decimal(&Value::Decimal { unscaled, scale }.to_string(), 38, scale);
            prop_assert_eq!(read, Some(Value::Decimal { unscaled, scale }));
        }
    }
}
