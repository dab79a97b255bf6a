//! Between the values that operators keep and those of the SDK.

use mqflow_connector_api::Value as PluginValue;
use mqflow_formats::rows::ValueBuilder;
use mqflow_types::{SqlType, Value};

const NANOS_PER_MILLI: i64 = 1_000_000;

pub fn to_plugin<'a>(value: &'a Value, sql_type: &SqlType) -> PluginValue<'a> {
    let entries = |pairs: &'a [Value], key: &SqlType, value: &SqlType| {
        let entry = |pair: &'a Value| match pair {
            Value::Row(pair) => Some((to_plugin(&pair[0], key), to_plugin(&pair[1], value))),
            _ => None,
        };
        PluginValue::Map(pairs.iter().filter_map(entry).collect())
    };
    match (value, sql_type) {
        (&Value::Boolean(value), _) => value.into(),
        (&Value::Integer(days), SqlType::Date) => PluginValue::Date(days as i32),
        (&Value::Integer(millis), SqlType::Time(_)) => PluginValue::Time(millis * NANOS_PER_MILLI),
        (&Value::Integer(value), _) => value.into(),
        (&Value::Float(value), _) => value.into(),
        (&Value::Decimal(unscaled), &SqlType::Decimal { scale, .. }) => {
            PluginValue::Decimal { unscaled, scale }
        }
        (&Value::Decimal(nanos), _) => PluginValue::Timestamp(nanos),
        (Value::Text(text), _) => text.as_str().into(),
        (Value::Bytes(bytes), _) => bytes.as_slice().into(),
        (Value::List(pairs), SqlType::Map(key, value)) => entries(pairs, key, value),
        (Value::List(pairs), SqlType::Multiset(key)) => entries(pairs, key, &SqlType::Int),
        (Value::List(elements), SqlType::Array(element)) => {
            PluginValue::Array(elements.iter().map(|it| to_plugin(it, element)).collect())
        }
        (Value::Row(values), SqlType::Row(fields)) => PluginValue::Row(
            values.iter().zip(fields).map(|(it, field)| to_plugin(it, &field.sql_type)).collect(),
        ),
        _ => PluginValue::Null,
    }
}

/// The commonest values need no check, and so no column is built for them.
pub fn from_plugin(value: &PluginValue<'_>, sql_type: &SqlType) -> Result<Value, String> {
    Ok(match (value, sql_type) {
        (PluginValue::Null, _) => Value::Null,
        (&PluginValue::Boolean(value), SqlType::Boolean) => value.into(),
        (&PluginValue::Integer(value), SqlType::BigInt) => value.into(),
        (&PluginValue::Integer(value), SqlType::Int) if i32::try_from(value).is_ok() => {
            value.into()
        }
        (&PluginValue::Float(value), SqlType::Double) => value.into(),
        (PluginValue::Text(text), SqlType::Varchar(_)) => text.as_ref().into(),
        _ => {
            let mut column = ValueBuilder::new(sql_type);
            column.push(value)?;
            Value::at(&column.finish(), 0)
        }
    })
}
