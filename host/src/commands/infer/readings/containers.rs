//! Parquet files and Avro containers, which hold their schema.

use arrow::datatypes::{DataType, Fields, TimeUnit};
use mqflow_connector_api::Table;
use mqflow_formats::avro::WriterSchema;
use mqflow_formats::outline::{Outline, decimal_type};
use mqflow_runtime::failure::{Failure, Outcome};
use mqflow_types::SqlType;

use super::super::part::Part;
use super::Reading;
use crate::builtin::{StoredSchema, stored_schema};

const MAGIC: [(&str, &[u8]); 2] = [("parquet", b"PAR1\x15"), ("avro", b"Obj\x01")];
const INT96_BYTES: i32 = 12;

/// `start` is that of a file.
pub fn format_of(start: &[u8], part: &Part) -> Option<&'static str> {
    let fits = |(name, magic): &(&str, &[u8])| match &part.format {
        Some(given) => given == name,
        None => start.starts_with(magic),
    };
    MAGIC.into_iter().find(fits).map(|(name, _)| name)
}

pub fn read(table: &Table, file: &str, format: &str) -> Outcome<Reading> {
    let mut outline = Outline::default();
    let row = match stored_schema(table, file, format)? {
        StoredSchema::Parquet(fields) => row(&fields, &mut outline),
        StoredSchema::Avro(json) => WriterSchema::parse(&json)
            .map_err(|cause| Failure::fatal(format_args!("{file} has a bad schema: {cause}")))?
            .columns(&mut outline),
    };
    let reading = Reading { cuts_files_its_own_way: true, ..Reading::new(format, Vec::new()) };
    reading.with_row(row, outline)
}

fn row(fields: &Fields, outline: &mut Outline) -> Option<SqlType> {
    let members = fields.iter().map(|field| (field.name(), field.data_type()));
    outline.row(members, |outline, data_type| type_of(data_type, outline))
}

fn type_of(data_type: &DataType, outline: &mut Outline) -> Option<SqlType> {
    use DataType::*;
    let mut inside = |part| outline.inside(|outline| type_of(part, outline)).map(Box::new);
    Some(match data_type {
        Boolean => SqlType::Boolean,
        Int8 => SqlType::TinyInt,
        Int16 | UInt8 => SqlType::SmallInt,
        Int32 | UInt16 => SqlType::Int,
        Int64 | UInt32 => SqlType::BigInt,
        UInt64 => decimal_type(20, 0)?,
        Float16 | Float32 => SqlType::Float,
        Float64 => SqlType::Double,
        Decimal128(precision, scale @ 0..) => decimal_type((*precision).into(), *scale as u64)?,
        Null | Utf8View => SqlType::STRING,
        FixedSizeBinary(INT96_BYTES) => SqlType::Timestamp(9),
        BinaryView | FixedSizeBinary(_) => SqlType::BYTES,
        Date32 => SqlType::Date,
        Time32(_) | Time64(_) => SqlType::Time(3),
        Timestamp(unit, zone) => {
            let digits = match unit {
                TimeUnit::Second | TimeUnit::Millisecond => 3,
                TimeUnit::Microsecond => 6,
                TimeUnit::Nanosecond => 9,
            };
            if zone.is_some() { SqlType::TimestampLtz(digits) } else { SqlType::Timestamp(digits) }
        }
        List(item) => SqlType::Array(inside(item.data_type())?),
        Map(entry, _) if let Struct(parts) = entry.data_type() => {
            SqlType::Map(inside(parts.first()?.data_type())?, inside(parts.get(1)?.data_type())?)
        }
        Struct(fields) => row(fields, outline)?,
        other => {
            outline.remark(format!("left out, as SQL has no type for {other}"));
            return None;
        }
    })
}
