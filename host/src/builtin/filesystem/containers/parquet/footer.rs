//! Reads a file's schema and the places of its columns.

use std::sync::Arc;

use arrow::datatypes::{DataType, FieldRef, Fields, Schema};
use bytes::Bytes;
use mqflow_connector_api::Result;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::arrow::parquet_to_arrow_schema;
use parquet::file::metadata::{
    FooterTail, ParquetMetaDataOptions, ParquetMetaDataReader, ParquetStatisticsPolicy,
};
use parquet::schema::types::SchemaDescriptor;

use super::super::RangedRead;
use super::reader::unreadable;
use super::{int96, limits};

/// A small file then takes one request.
const TAIL_BYTES: u64 = 256 << 10;
const MOST_FOOTER_BYTES: u64 = 256 << 20;

pub struct Footer {
    pub metadata: ArrowReaderMetadata,
    /// The file's last bytes.
    pub tail: Bytes,
}

impl Footer {
    pub fn read(file: &dyn RangedRead) -> Result<Self> {
        let size = file.size();
        let cut =
            || unreadable("it does not end with `PAR1`, so it is cut short or of another format");
        if size == 0 {
            return Err(cut());
        }
        let tail = file.read(size.saturating_sub(TAIL_BYTES)..size)?;
        let (before, last) = tail.split_last_chunk().ok_or_else(cut)?;
        let end = FooterTail::try_new(last).map_err(|_| cut())?;
        if end.is_encrypted_footer() {
            return Err(unreadable("it is encrypted, which is not supported"));
        }
        let (length, until) = (end.metadata_length() as u64, size - last.len() as u64);
        if length > until.min(MOST_FOOTER_BYTES) {
            return Err(unreadable(format_args!(
                "its footer of {length} bytes exceeds the file, or the limit of {} MiB",
                MOST_FOOTER_BYTES >> 20
            )));
        }
        let footer = match before.len().checked_sub(length as usize) {
            Some(start) => tail.slice(start..before.len()),
            None => file.read(until - length..until)?,
        };
        limits::check_footer(&footer)?;
        Ok(Self { metadata: decode(&footer).map_err(unreadable)?, tail })
    }
}

fn decode(footer: &[u8]) -> parquet::errors::Result<ArrowReaderMetadata> {
    let schema = ParquetMetaDataReader::decode_schema(footer)?.root_schema_ptr();
    let schema = SchemaDescriptor::new(int96::as_bytes(&schema)?);
    let fields = parquet_to_arrow_schema(&schema, None)?.fields;
    let options = ParquetMetaDataOptions::new()
        .with_schema(schema.into())
        .with_column_stats_policy(ParquetStatisticsPolicy::SkipAll)
        .with_size_stats_policy(ParquetStatisticsPolicy::SkipAll);
    let metadata = ParquetMetaDataReader::decode_metadata_with_options(footer, Some(&options))?;
    let layout = Schema::new(Fields::from_iter(fields.iter().map(with_views)));
    ArrowReaderMetadata::try_new(
        metadata.into(),
        ArrowReaderOptions::new().with_schema(layout.into()),
    )
}

/// A view points into its page, so a long string of a dictionary is not copied for each row.
fn with_views(field: &FieldRef) -> FieldRef {
    let data_type = match field.data_type() {
        DataType::Utf8 => DataType::Utf8View,
        DataType::Binary => DataType::BinaryView,
        DataType::List(item) => DataType::List(with_views(item)),
        DataType::Map(entry, sorted) => DataType::Map(with_views(entry), *sorted),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(with_views).collect()),
        _ => return field.clone(),
    };
    Arc::new(field.as_ref().clone().with_data_type(data_type))
}
