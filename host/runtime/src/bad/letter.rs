//! The values of a dead letter's columns.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::{
    ArrayRef, AsArray, BinaryArray, Decimal128Array, ListArray, StringArray, StructArray,
    new_null_array,
};
use arrow::datatypes::DataType;
use mqflow_connector_api::{Column, MetadataType, Row};
use mqflow_expr::surroundings::now_millis;
use mqflow_types::TIMESTAMP_LAYOUT;

use super::BadMessages;
use crate::flow::metadata;
use crate::shown;
use crate::tables::{LetterColumn, LetterField};

/// One for each bad message, of the field's own type.
pub fn values(column: &LetterColumn, bad: &BadMessages<'_>) -> ArrayRef {
    let messages = Vec::from_iter(bad.faults.keys().copied());
    let each = || messages.iter().copied();
    // A refused row has no envelope, so its batch has no metadata.
    let absent = Column::default();
    let part = column.metadata.and_then(|at| bad.batch().metadata().get(at)).unwrap_or(&absent);
    let part_as = |value_type| metadata::to_array(part, value_type, &messages);
    match column.field {
        LetterField::Payload => Arc::new(BinaryArray::from_iter(each().map(|it| payload(bad, it)))),
        LetterField::Error => texts(bad.faults.values().map(|it| shown::line(&it.at(None)))),
        LetterField::SourceTable => texts(each().map(|_| &bad.source.endpoint.table.name)),
        LetterField::SourcePosition => texts(each().map(|it| shown::line(&bad.position(it)))),
        LetterField::FailedAt => instants(each().map(|_| Some(now_millis()))),
        LetterField::RefusedBy => Arc::new(StringArray::from_iter(each().map(|_| bad.refused_by))),
        LetterField::Key => part_as(MetadataType::Bytes),
        LetterField::Headers => as_headers(&part_as(MetadataType::BytesMap)),
        LetterField::Topic => part_as(MetadataType::String),
        LetterField::Partition => part_as(MetadataType::Int),
        LetterField::Time => instants(each().map(|it| part.integer(it as usize))),
    }
}

fn payload<'a>(bad: &BadMessages<'a>, message: u32) -> Option<Cow<'a, [u8]>> {
    let bytes = bad.batch().values().get(message as usize)?;
    // A refused row is JSON already, and does not read as a row.
    let row = bad.source.value.is_rows().then(|| Row::read(bytes).ok()).flatten();
    let columns = &bad.source.endpoint.request.columns;
    Some(row.map_or(Cow::Borrowed(bytes), |row| row.to_json(columns).into()))
}

fn texts(values: impl Iterator<Item = impl AsRef<str>>) -> ArrayRef {
    Arc::new(StringArray::from_iter_values(values))
}

/// NULL stands for a broker's "no time", and for one past the year 9999, which no format writes.
fn instants(millis: impl Iterator<Item = Option<i64>>) -> ArrayRef {
    const YEAR_10000: i64 = 253_402_300_800_000;
    let known = millis.map(|it| it.filter(|millis| (1..YEAR_10000).contains(millis)));
    let nanos = known.map(|millis| Some(i128::from(millis?) * 1_000_000));
    Arc::new(Decimal128Array::from_iter(nanos).with_data_type(TIMESTAMP_LAYOUT))
}

/// A map is laid out as a list of pairs already, so only the names of their fields change.
fn as_headers(maps: &ArrayRef) -> ArrayRef {
    let layout = LetterField::Headers.sql_type().to_arrow();
    let (_, offsets, pairs, nulls) = maps.as_list::<i32>().clone().into_parts();
    if let DataType::List(item) = &layout
        && let DataType::Struct(fields) = item.data_type()
    {
        let pairs = StructArray::new(fields.clone(), pairs.as_struct().columns().to_vec(), None);
        return Arc::new(ListArray::new(item.clone(), offsets, Arc::new(pairs), nulls));
    }
    new_null_array(&layout, maps.len())
}
