//! Values as JSON that reads back the same, and that changes only when they do.

use mqflow_types::text::{self, Fraction};
use mqflow_types::{Field, SqlType, Value};

pub fn row(out: &mut Vec<u8>, values: &[Value], fields: &[Field]) {
    joined(out, *b"{}", fields.iter().zip(values), |out, (field, part)| {
        string(out, &field.name);
        out.push(b':');
        value(out, part, &field.sql_type);
    });
}

fn value(out: &mut Vec<u8>, whole: &Value, sql_type: &SqlType) {
    match (whole, sql_type) {
        (Value::Boolean(truth), _) => out.extend(truth.to_string().bytes()),
        (Value::Integer(days), SqlType::Date) => {
            quoted(out, |it| text::write_date(it, *days as i32))
        }
        (Value::Integer(millis), SqlType::Time(_)) => {
            quoted(out, |out| text::write_time(out, *millis as i32, Fraction::Trimmed));
        }
        (Value::Integer(number), _) => text::write_integer(out, *number),
        (Value::Float(number), _) if !number.is_finite() => {
            quoted(out, |out| text::write_double(out, *number));
        }
        (Value::Float(number), SqlType::Float) => text::write_float(out, *number as f32),
        (Value::Float(number), _) => text::write_double(out, *number),
        (Value::Decimal(unscaled), SqlType::Decimal { scale, .. }) => {
            text::write_decimal(out, *unscaled, *scale);
        }
        (Value::Decimal(nanos), _) => quoted(out, |out| {
            text::write_timestamp(out, *nanos, b' ', Fraction::Trimmed);
            out.extend(matches!(sql_type, SqlType::TimestampLtz(_)).then_some(b'Z'));
        }),
        (Value::Text(text), _) => string(out, text),
        (Value::Bytes(bytes), _) => {
            quoted(out, |it| base64_simd::STANDARD.encode_append(bytes, it))
        }
        (Value::Row(values), SqlType::Row(fields)) => row(out, values, fields),
        (Value::List(items), SqlType::Array(element)) => {
            joined(out, *b"[]", items, |out, item| value(out, item, element));
        }
        (Value::List(entries), SqlType::Map(key, value)) => map(out, entries, [key, value]),
        (Value::List(entries), SqlType::Multiset(key)) => map(out, entries, [key, &SqlType::Int]),
        _ => out.extend(b"null"),
    }
}

/// An object if all keys are text, and else pairs.
fn map(out: &mut Vec<u8>, entries: &[Value], types: [&SqlType; 2]) {
    let mut pairs = Vec::from_iter(entries.iter().filter_map(|entry| match entry {
        Value::Row(pair) => pair.first().zip(pair.last()),
        _ => None,
    }));
    pairs.sort_by_key(|(key, _)| *key);
    let is_object = pairs.iter().all(|(key, _)| key.as_text().is_some());
    joined(out, if is_object { *b"{}" } else { *b"[]" }, pairs, |out, (key, part)| {
        out.extend((!is_object).then_some(b'['));
        value(out, key, types[0]);
        out.push(if is_object { b':' } else { b',' });
        value(out, part, types[1]);
        out.extend((!is_object).then_some(b']'));
    });
}

fn joined<T>(
    out: &mut Vec<u8>,
    [open, close]: [u8; 2],
    parts: impl IntoIterator<Item = T>,
    write: impl Fn(&mut Vec<u8>, T),
) {
    out.push(open);
    for (index, part) in parts.into_iter().enumerate() {
        out.extend((index > 0).then_some(b','));
        write(out, part);
    }
    out.push(close);
}

fn quoted(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
    out.push(b'"');
    write(out);
    out.push(b'"');
}

fn string(out: &mut Vec<u8>, text: &str) {
    out.extend(serde_json::Value::from(text).to_string().bytes());
}
