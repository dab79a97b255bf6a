//! `INT96` timestamps: the nanosecond of the day, and the Julian day.
//!
//! The library's Arrow writer lacks them, and its reader cannot give both nine digits and all
//! years. Their pages are those of any value of 12 bytes, so the library is told that they are such.

use std::sync::Arc;

use mqflow_types::calendar::{NANOS_PER_DAY, split_timestamp};
use parquet::basic::{Encoding, Type as Physical};
use parquet::errors::Result;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::properties::{EnabledStatistics, WriterPropertiesBuilder};
use parquet::schema::types::{ColumnDescPtr, SchemaDescriptor, Type, TypePtr};

pub const LENGTH: usize = 12;
const JULIAN_DAY_OF_1970: i32 = 2_440_588;

#[inline]
pub fn encode(nanos: i128) -> [u8; LENGTH] {
    let (day, of_day) = split_timestamp(nanos);
    let mut bytes = [0; LENGTH];
    bytes[..8].copy_from_slice(&of_day.to_le_bytes());
    bytes[8..].copy_from_slice(&day.wrapping_add(JULIAN_DAY_OF_1970).to_le_bytes());
    bytes
}

/// Before 1970, Flink writes the next day and a negative nanosecond.
#[inline]
pub fn decode(&[of_day @ .., a, b, c, d]: &[u8; LENGTH]) -> i128 {
    let day = i128::from(i32::from_le_bytes([a, b, c, d])) - i128::from(JULIAN_DAY_OF_1970);
    day * NANOS_PER_DAY + i128::from(i64::from_le_bytes(of_day))
}

/// `schema` with 12 bytes in place of each `INT96`.
pub fn as_bytes(schema: &TypePtr) -> Result<TypePtr> {
    Ok(Arc::new(match &**schema {
        Type::GroupType { basic_info, fields } => Type::GroupType {
            basic_info: basic_info.clone(),
            fields: fields.iter().map(as_bytes).collect::<Result<_>>()?,
        },
        Type::PrimitiveType { basic_info, physical_type: Physical::INT96, .. } => {
            Type::primitive_type_builder(basic_info.name(), Physical::FIXED_LEN_BYTE_ARRAY)
                .with_length(LENGTH as i32)
                .with_repetition(basic_info.repetition())
                .build()?
        }
        Type::PrimitiveType { .. } => return Ok(schema.clone()),
    }))
}

/// The order of bytes is not that of times, and only the plain encoding is the same for both.
pub fn plain(
    properties: WriterPropertiesBuilder,
    schema: &SchemaDescriptor,
) -> WriterPropertiesBuilder {
    let columns = schema.columns().iter().filter(|it| it.physical_type() == Physical::INT96);
    columns.fold(properties, |properties, column| {
        properties
            .set_column_statistics_enabled(column.path().clone(), EnabledStatistics::None)
            .set_column_encoding(column.path().clone(), Encoding::PLAIN)
    })
}

/// A chunk that was written as bytes, described as one of `column`.
pub fn relabel(chunk: &ColumnChunkMetaData, column: ColumnDescPtr) -> Result<ColumnChunkMetaData> {
    ColumnChunkMetaData::builder(column)
        .set_compression_codec(chunk.compression_codec())
        .set_encodings_mask(*chunk.encodings_mask())
        .set_total_compressed_size(chunk.compressed_size())
        .set_total_uncompressed_size(chunk.uncompressed_size())
        .set_num_values(chunk.num_values())
        .set_data_page_offset(chunk.data_page_offset())
        .build()
}
