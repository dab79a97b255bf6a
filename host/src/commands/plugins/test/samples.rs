//! Values of each type, and what a job makes of a plugin's values.

use mqflow_connector_api::Value;
use mqflow_formats::integer_range;
use mqflow_formats::rows::{ValueBuilder, ValueReader};
use mqflow_types::SqlType;

const SECOND: i128 = 1_000_000_000;
/// 2024-02-29 23:59:59.
const LEAP_DAY_END: i128 = 1_709_251_199 * SECOND;
const TEXTS: [&str; 4] = ["plain", "", "tea 茶 🍵", "it's \"so\", \\ ;\t%\nthen"];

pub type Values = Vec<Value<'static>>;

/// Up to nine values that any store of this type should keep exactly. None is NULL.
pub fn storable(sql_type: &SqlType) -> Values {
    use SqlType as T;
    let cut =
        |nanos: i128, digits: u8| nanos - nanos.rem_euclid(10_i128.pow(9 - u32::from(digits)));
    let moments = |early: i128, digits| {
        [LEAP_DAY_END + 123_456_789, early].map(|it| Value::Timestamp(cut(it, digits))).into()
    };
    match sql_type {
        T::Null | T::Bitmap => vec![Value::Null],
        T::Boolean => vec![true.into(), false.into()],
        T::TinyInt | T::SmallInt | T::Int | T::BigInt => {
            let range = integer_range(sql_type);
            [7, 0, -1, *range.start(), *range.end()].map(Value::Integer).into()
        }
        T::IntervalMonths | T::IntervalMillis => [14, 0, -1].map(Value::Integer).into(),
        T::Float => [0.25, 0.0, -1024.5].map(Value::Float).into(),
        T::Double => [0.1, 0.0, -1.5e300, std::f64::consts::PI].map(Value::Float).into(),
        &T::Decimal { precision, scale } => {
            let most = 10_i128.pow(precision.into()) - 1;
            [1, 0, most, -most].map(|unscaled| Value::Decimal { unscaled, scale }).into()
        }
        // Stores pad fixed lengths in ways of their own, so these fill them.
        T::Char(length) => ["x", "茶"].map(|it| it.repeat(*length as usize).into()).into(),
        T::Binary(length) => [1, 255].map(|it| vec![it; *length as usize].into()).into(),
        T::Varchar(length) => {
            TEXTS.map(|it| String::from_iter(it.chars().take(*length as usize)).into()).into()
        }
        T::Varbinary(length) => [&[0, 255, b'\n', b'\'', b'\\'][..], &[]]
            .map(|it| Vec::from_iter(it.iter().copied().take(*length as usize)).into())
            .into(),
        T::Date => [19_782, 0, -1, 2_932_896].map(Value::Date).into(),
        T::Time(digits) => {
            [86_399_999_000_000, 0].map(|it| Value::Time(cut(it, *digits) as i64)).into()
        }
        T::Timestamp(digits) => moments(-1, *digits),
        // Some stores have no instants before 1970.
        T::TimestampLtz(digits) => moments(86_400 * SECOND, *digits),
        T::Array(element) => {
            let mut elements = storable(element);
            elements.push(Value::Null);
            vec![Value::Array(elements), Value::Array(Vec::new())]
        }
        // With one entry, a map has no order.
        T::Map(key, value) => map_of(key, storable(value).swap_remove(0)),
        T::Multiset(element) => map_of(element, 2.into()),
        T::Row(fields) => {
            let firsts = fields.iter().map(|field| storable(&field.sql_type).swap_remove(0));
            vec![Value::Row(firsts.collect())]
        }
    }
}

fn map_of(key: &SqlType, value: Value<'static>) -> Values {
    vec![Value::Map(vec![(storable(key).swap_remove(0), value)]), Value::Map(Vec::new())]
}

/// The value once it is in a column of this type, or why it does not fit there.
pub fn as_a_job_sees(value: &Value<'_>, sql_type: &SqlType) -> Result<Value<'static>, String> {
    let mut builder = ValueBuilder::new(sql_type);
    builder.push(value)?;
    let column = builder.finish();
    Ok(ValueReader::of(&column, sql_type).map(|it| it.get(0).into_owned()).unwrap_or_default())
}

/// On one short line, with text in quotes.
pub fn shown(value: &Value<'_>) -> String {
    const MOST: usize = 60;
    let text = value.to_string();
    let start: String = text.chars().take(MOST).collect();
    let rest = if start.len() < text.len() { "…" } else { "" };
    match value {
        Value::Text(_) => format!("'{}{rest}'", start.escape_debug()),
        Value::Bytes(_) => format!("x'{start}{rest}'"),
        _ => format!("{}{rest}", start.escape_debug()),
    }
}
