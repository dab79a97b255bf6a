//! Parquet files, laid out as Flink's format does it.

mod arrays;
mod cells;
mod chunks;
mod footer;
mod int96;
pub mod options;
mod reader;
mod schema;
mod writer;

use std::sync::Arc;

use arrow::datatypes::{Fields, Schema};
use mqflow_connector_api::{Error, Options, Result};
use mqflow_types::Field;
use parquet::arrow::arrow_writer::ArrowRowGroupWriterFactory;
use parquet::errors::ParquetError;
use parquet::file::properties::WriterPropertiesPtr;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::SchemaDescriptor;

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
        let properties = Arc::new(int96::plain(options::properties(options)?, &schema).build());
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
