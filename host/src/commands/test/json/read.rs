//! JSON into values of given types. What is not exactly such a value is refused.

use chrono::{NaiveDate, NaiveTime};
use mqflow_formats::{JsonLayer, integer_range};
use mqflow_runtime::failure::{Failure, Outcome, suggestion};
use mqflow_types::{Field, Row, SessionZone, SqlType, Value, decimal};

use crate::commands::times;

const CHARACTERS_QUOTED: usize = 60;

#[derive(Clone, Copy)]
pub struct Reading {
    /// That of an instant with no offset.
    pub zone: SessionZone,
    /// Whether a string for bytes is their text, and not Base64.
    pub bytes_are_text: bool,
}

/// An object's value for each of `names`. It may lack some, but have no others.
pub fn members<'a>(json: &'a str, names: &[&str], noun: &str) -> Outcome<Vec<Option<&'a str>>> {
    let JsonLayer::Object(given) = layer(json)? else {
        return Err(Failure::invalid(format_args!("{} is not a JSON object", quoted(json))));
    };
    let mut values = vec![None; names.len()];
    for (place, (name, value)) in given.into_iter().enumerate() {
        let in_order = Some(place).filter(|place| names.get(*place) == Some(&&*name));
        let index = in_order.or_else(|| names.iter().position(|known| *known == name));
        let index = index.ok_or_else(|| {
            Failure::invalid(format_args!("there is no {noun} {}", quoted(&name)))
                .with_help(suggestion(&name, names.iter().copied(), "there are"))
        })?;
        if values[index].replace(value).is_some() {
            return Err(Failure::invalid(format_args!("the {noun} `{name}` comes twice")));
        }
    }
    Ok(values)
}

impl Reading {
    pub fn new(zone: SessionZone) -> Self {
        Self { zone, bytes_are_text: false }
    }

    /// A field that is left out is NULL.
    pub fn row(self, json: &str, fields: &[Field]) -> Outcome<Row> {
        let names = Vec::from_iter(fields.iter().map(|field| field.name.as_str()));
        let values = members(json, &names, "field")?.into_iter().zip(fields);
        values
            .map(|(json, field)| json.map_or(Ok(Value::Null), |it| self.field(it, field)))
            .collect()
    }

    pub fn field(self, json: &str, Field { name, sql_type, .. }: &Field) -> Outcome<Value> {
        self.value(json, sql_type)
            .map_err(|it| Failure { message: format!("in `{name}`: {it}"), ..it })
    }

    fn value(self, json: &str, sql_type: &SqlType) -> Outcome<Value> {
        let value = match (layer(json)?, sql_type) {
            (JsonLayer::Null, _) => Some(Value::Null),
            (JsonLayer::Object(_), SqlType::Row(fields)) => {
                Some(Value::Row(self.row(json, fields)?))
            }
            (JsonLayer::Array(items), SqlType::Array(element)) => {
                let items = items.into_iter().map(|item| self.value(item, element));
                Some(Value::List(items.collect::<Outcome<_>>()?))
            }
            (entries, SqlType::Map(key, value)) => self.map(entries, key, value)?,
            (entries, SqlType::Multiset(element)) => self.map(entries, element, &SqlType::Int)?,
            (JsonLayer::Object(tagged), _) if sql_type.is_binary() => tagged_bytes(&tagged),
            (JsonLayer::Bare(_), _) if sql_type.is_text() || sql_type.is_binary() => None,
            (JsonLayer::Bare(text) | JsonLayer::Text(text), _) => self.scalar(text, sql_type),
            _ => None,
        };
        value.ok_or_else(|| misfit(json, sql_type))
    }

    /// From an object, or from pairs, as not every key can be a name.
    fn map(self, entries: JsonLayer<'_>, key: &SqlType, value: &SqlType) -> Outcome<Option<Value>> {
        let entry = |key, json| Ok(Value::Row(vec![key, self.value(json, value)?]));
        let member = |(name, json): (String, _)| {
            entry(self.scalar(name.clone(), key).ok_or_else(|| misfit(&name, key))?, json)
        };
        let pair = |json| match layer(json)? {
            JsonLayer::Array(pair) if pair.len() == 2 => entry(self.value(pair[0], key)?, pair[1]),
            _ => Err(Failure::invalid(format_args!("{} is not [KEY, VALUE]", quoted(json)))),
        };
        let entries: Outcome<_> = match entries {
            JsonLayer::Object(members) => members.into_iter().map(member).collect(),
            JsonLayer::Array(pairs) => pairs.into_iter().map(pair).collect(),
            _ => return Ok(None),
        };
        Ok(Some(Value::List(entries?)))
    }

    fn scalar(self, text: String, sql_type: &SqlType) -> Option<Value> {
        Some(match *sql_type {
            SqlType::Char(_) | SqlType::Varchar(_) => text.into(),
            SqlType::Binary(_) | SqlType::Varbinary(_) | SqlType::Bitmap => {
                bytes(text, self.bytes_are_text)?
            }
            SqlType::Boolean => text.parse::<bool>().ok()?.into(),
            SqlType::TinyInt | SqlType::SmallInt | SqlType::Int | SqlType::BigInt => {
                let number = i64::try_from(exact(&text, 38, 0)?).ok();
                number.filter(|it| integer_range(sql_type).contains(it))?.into()
            }
            SqlType::IntervalMonths => text.parse::<i32>().ok()?.into(),
            SqlType::IntervalMillis => text.parse::<i64>().ok()?.into(),
            SqlType::Float => f64::from(text.parse::<f32>().ok()?).into(),
            SqlType::Double => text.parse::<f64>().ok()?.into(),
            SqlType::Decimal { precision, scale } => exact(&text, precision, scale)?.into(),
            SqlType::Date => text.parse::<NaiveDate>().ok()?.to_epoch_days().into(),
            SqlType::Time(_) => {
                let time = text.parse::<NaiveTime>().ok()? - NaiveTime::MIN;
                (time.subsec_nanos() % 1_000_000 == 0).then_some(time.num_milliseconds())?.into()
            }
            SqlType::Timestamp(_) => times::timestamp(&text)?.into(),
            SqlType::TimestampLtz(_) => times::instant(&text, self.zone)?.into(),
            _ => return None,
        })
    }
}

fn layer(json: &str) -> Outcome<JsonLayer<'_>> {
    JsonLayer::of(json).map_err(Failure::invalid)
}

/// Unscaled, if no digit but zeros is lost.
fn exact(text: &str, precision: u8, scale: u8) -> Option<i128> {
    let unscaled = decimal::parse(text, precision, scale)?;
    let mantissa = text.split(['e', 'E']).next()?.replace(['.', '-', '+'], "");
    let kept = unscaled.unsigned_abs().to_string();
    (mantissa.trim_matches('0') == kept.trim_matches('0')).then_some(unscaled)
}

fn bytes(text: String, is_text: bool) -> Option<Value> {
    let bytes = match is_text {
        true => text.into_bytes(),
        false => base64_simd::STANDARD.decode_to_vec(text).ok()?,
    };
    Some(Value::Bytes(bytes))
}

fn tagged_bytes(members: &[(String, &str)]) -> Option<Value> {
    let [(tag, json)] = members else { return None };
    let JsonLayer::Text(text) = JsonLayer::of(json).ok()? else { return None };
    bytes(text, tag == "text").filter(|_| ["text", "base64"].contains(&tag.as_str()))
}

fn misfit(json: &str, sql_type: &SqlType) -> Failure {
    let form = match sql_type {
        SqlType::Char(_) | SqlType::Varchar(_) => "a string, in quotes",
        SqlType::Binary(_) | SqlType::Varbinary(_) => r#"{"text": "…"} or {"base64": "…"}"#,
        SqlType::Boolean => "true or false",
        SqlType::Date => r#"it like "2025-06-30""#,
        SqlType::Time(_) => r#"it like "12:00:00.5""#,
        SqlType::Timestamp(_) => r#"it like "2025-06-30 12:00:00.5", with no zone"#,
        SqlType::TimestampLtz(_) => r#"it like "2025-06-30 12:00:00.5Z""#,
        SqlType::Array(_) => "an array",
        SqlType::Map(..) | SqlType::Multiset(_) | SqlType::Row(_) => "an object",
        _ => "a number that the type holds without rounding",
    };
    Failure::invalid(format_args!("{} is no {sql_type}", quoted(json)))
        .with_help(format_args!("write {form}"))
}

fn quoted(text: &str) -> String {
    match text.char_indices().nth(CHARACTERS_QUOTED) {
        Some((end, _)) => format!("`{}…`", &text[..end]),
        None => format!("`{text}`"),
    }
}
