//! Parquet files, laid out as Flink's format does it.

mod arrays;
mod cells;
mod chunks;
mod footer;
mod int96;
mod limits;
pub mod options;
mod reader;
mod schema;
mod writer;

use std::sync::Arc;

use arrow::datatypes::{Fields, Schema};
use mqflow_connector_api::{Error, Options, Result};
use mqflow_types::Field;
use parquet::arrow::arrow_writer::ArrowRowGroupWriterFactory;
use parquet::basic::Type as Physical;
use parquet::errors::ParquetError;
use parquet::file::properties::WriterPropertiesPtr;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::SchemaDescriptor;

pub use self::footer::Footer;
use self::options::Settings;
pub use self::reader::ParquetReader;
pub use self::writer::ParquetWriter;

/// What all files of a table share.
pub struct Parquet {
    fields: Vec<Field>,
    /// Per field, whether the job reads it.
    used: Vec<bool>,
    settings: Settings,
    schema: SchemaDescriptor,
    /// The arrays that the column writers take.
    layout: Fields,
    properties: WriterPropertiesPtr,
    column_writers: ArrowRowGroupWriterFactory,
}

impl Parquet {
    pub fn new(fields: Vec<Field>, used: Vec<bool>, options: &Options) -> Result<Self> {
        let settings = Settings::of(options)?;
        let (schema, layout) = schema::derive(&fields, settings.int64_unit)?;
        let mut properties = int96::plain(options::properties(options)?, &schema);
        // Flink fails on a dictionary of short decimals, and one of timestamps seldom pays.
        for column in schema.columns() {
            if matches!(column.physical_type(), Physical::FIXED_LEN_BYTE_ARRAY | Physical::INT96) {
                properties = properties.set_column_dictionary_enabled(column.path().clone(), false);
            }
        }
        let properties = Arc::new(properties.build());
        let as_bytes = int96::as_bytes(&schema.root_schema_ptr()).map_err(cannot_encode)?;
        let column_writers = SerializedFileWriter::new(Vec::new(), as_bytes, properties.clone())
            .and_then(|twin| {
                ArrowRowGroupWriterFactory::try_new(&twin, Schema::new(layout.clone()).into())
            })
            .map_err(cannot_encode)?;
        Ok(Self { fields, used, settings, schema, layout, properties, column_writers })
    }
}

fn cannot_encode(cause: ParquetError) -> Error {
    Error::fatal(format_args!("cannot encode Parquet: {cause}"))
}
