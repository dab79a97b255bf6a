//! What a message gives its table's `METADATA` columns.

use mqflow_connector_api::{Column, MetadataSpec, MetadataType};
use mqflow_expr::surroundings;
use mqflow_runtime::failure::Outcome;
use mqflow_runtime::tables::{Endpoint, sql_type_of};
use mqflow_types::{Field, Value};

use crate::commands::test::json::{Reading, members};

const NANOS_PER_MILLI: i128 = 1_000_000;

/// A value for each key that the job reads. `json` may have any of the connector's. `kept_headers`
/// is a further name of its map.
pub fn read(
    endpoint: &Endpoint,
    kept_headers: Option<&str>,
    json: Option<&str>,
) -> Outcome<Vec<Value>> {
    let (specs, wanted) = (&endpoint.registered.descriptor.metadata, &endpoint.request.metadata);
    let keys = Vec::from_iter(specs.iter().map(|spec| spec.key.as_str()));
    let given = members(json.unwrap_or("{}"), &keys, "metadata")?;
    let reading = Reading { zone: endpoint.zone, bytes_are_text: true };
    let value = |(spec, json): (&MetadataSpec, Option<&str>)| match json {
        Some(json) => reading.field(json, &Field::new(&spec.key, sql_type_of(spec.value_type))),
        None => Ok(when_not_given(spec.value_type)),
    };
    let values = specs.iter().zip(given).map(value).collect::<Outcome<Vec<_>>>()?;
    let map = specs.iter().position(|spec| is_map(spec.value_type));
    let of_key = |key: &String| {
        let place = keys.iter().position(|it| it == key);
        Some(values[place.or(map.filter(|_| kept_headers == Some(key)))?].clone())
    };
    Ok(wanted.iter().map(|key| of_key(key).unwrap_or_default()).collect())
}

fn when_not_given(value_type: MetadataType) -> Value {
    match value_type {
        MetadataType::Instant => (i128::from(surroundings::now_millis()) * NANOS_PER_MILLI).into(),
        _ if is_map(value_type) => Value::List(Vec::new()),
        _ => Value::Null,
    }
}

fn is_map(value_type: MetadataType) -> bool {
    matches!(value_type, MetadataType::StringMap | MetadataType::BytesMap)
}

pub fn push(value: &Value, column: &mut Column) {
    match value {
        Value::Boolean(truth) => column.push_integer(Some((*truth).into())),
        Value::Integer(number) => column.push_integer(Some(*number)),
        Value::Decimal(nanos) => {
            column.push_integer(Some(nanos.div_euclid(NANOS_PER_MILLI) as i64))
        }
        Value::List(entries) => column.push_entries(entries.iter().filter_map(|entry| {
            let Value::Row(pair) = entry else { return None };
            Some((bytes(pair.first()?)?, bytes(pair.last()?)))
        })),
        other => column.push(bytes(other)),
    }
}

fn bytes(value: &Value) -> Option<&[u8]> {
    match value {
        Value::Bytes(bytes) => Some(bytes),
        other => other.as_text().map(str::as_bytes),
    }
}
