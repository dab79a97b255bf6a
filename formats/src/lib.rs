//! Message formats: bytes to Arrow columns and back. No I/O, and no knowledge of any connector.

pub mod avro;
mod changelog;
mod charset_option;
mod column_builder;
mod column_reader;
mod csv;
mod delimited;
mod diagnostics;
mod format;
pub mod java_text;
mod json;
mod message_size;
pub mod outline;
pub mod parse;
mod protobuf;
mod raw;
pub mod registry;
pub mod rows;
mod runs;
pub mod sql_text;
mod varint;

pub use column_builder::{BatchBuilder, ColumnBuilder, MAX_BATCH_BYTES};
pub use column_reader::{ColumnReader, Value, read_batch};
pub use csv::{CsvRows, OpenField};
pub use diagnostics::excerpt;
pub use format::*;
pub use json::{Json, JsonLayer, JsonTree, MAX_JSON_DEPTH};
pub use message_size::{MAX_ABSENT_VALUES, MAX_MESSAGE_BYTES};
pub use parse::integer_range;
pub use protobuf::ProtobufType;

/// Every format that a table may name.
pub fn formats() -> &'static [&'static dyn Format] {
    &[
        &json::Json,
        &csv::Csv::OneRow,
        &raw::Raw,
        &avro::Avro,
        &avro::AvroConfluent,
        &avro::DebeziumAvroConfluent,
        &changelog::DebeziumJson,
        &changelog::CanalJson,
        &changelog::MaxwellJson,
        &changelog::OggJson,
        &protobuf::Protobuf,
        &protobuf::ProtobufConfluent,
    ]
}

/// The formats that a connector picks for itself, and that no `format` option can name.
pub fn internal_formats() -> &'static [&'static dyn Format] {
    &[&csv::Csv::Lines, &delimited::Delimited, &json::ChunJunJson, &rows::PluginRows::Inserts]
}
