//! Turns the host's columns into those that the column writers take.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, Decimal128Array, FixedSizeBinaryArray, ListArray, StructArray,
};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{DataType, Field, Int64Type};
use mqflow_connector_api::{Error, Result};
use parquet::basic::TimeUnit;

use super::int96;
use super::options::{Settings, UNIT};

/// `parent` tells which values lie in a NULL row, and so may be NULL whatever `field` says.
pub fn for_file(
    array: &ArrayRef,
    field: &Field,
    parent: Option<&NullBuffer>,
    settings: &Settings,
) -> Result<ArrayRef> {
    let nulls = NullBuffer::union(array.nulls(), parent);
    let count = |nulls: Option<&NullBuffer>| nulls.map_or(0, NullBuffer::null_count);
    if !field.is_nullable() && count(nulls.as_ref()) > count(parent) {
        return Err(Error::fatal(format_args!("its `{}` is NULL", field.name())).with_help(
            "filter such rows out; Parquet holds no NULL as a map's key, or where the table says \
             NOT NULL",
        ));
    }
    let instant = |nanos| settings.zone.to_later_instant(nanos);
    Ok(match field.data_type() {
        DataType::List(item) => {
            let list = array.as_list::<i32>();
            let items = for_file(list.values(), item, None, settings)?;
            let list = ListArray::try_new(item.clone(), list.offsets().clone(), items, nulls);
            Arc::new(list.map_err(Error::fatal)?)
        }
        DataType::Struct(fields) => {
            let parts = array.as_struct().columns().iter().zip(fields);
            let parts = parts.map(|(part, field)| for_file(part, field, nulls.as_ref(), settings));
            let row = StructArray::try_new(fields.clone(), parts.collect::<Result<_>>()?, nulls);
            Arc::new(row.map_err(Error::fatal)?)
        }
        same if same == array.data_type() => array.clone(),
        &DataType::FixedSizeBinary(length) => {
            let times: &Decimal128Array = array.as_primitive();
            let values =
                Vec::from_iter(times.values().iter().map(|it| int96::encode(instant(*it))));
            Arc::new(FixedSizeBinaryArray::new(length, values.into_flattened().into(), nulls))
        }
        _ => {
            let times: &Decimal128Array = array.as_primitive();
            let nanos_per_unit = match settings.int64_unit {
                Some(TimeUnit::MILLIS) => 1_000_000,
                Some(TimeUnit::MICROS) => 1_000,
                _ => 1,
            };
            Arc::new(times.try_unary::<_, Int64Type, _>(|nanos| {
                i64::try_from(instant(nanos).div_euclid(nanos_per_unit)).map_err(|_| {
                    Error::fatal("nanoseconds in 64 bits hold only the years 1678 to 2261")
                        .with_help(format_args!("set '{UNIT}' = 'micros'"))
                })
            })?)
        }
    })
}
