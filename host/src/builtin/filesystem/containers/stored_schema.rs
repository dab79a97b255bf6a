//! The schema that a file holds, for a caller that has no table yet.

use std::sync::Arc;

use arrow::datatypes::Fields;
use mqflow_connector_api::Result;

use super::RangedRead;
use super::avro::Blocks;
use super::parquet::Footer;

pub enum StoredSchema {
    /// Its JSON.
    Avro(String),
    /// An `INT96` timestamp is 12 bytes here.
    Parquet(Fields),
}

impl StoredSchema {
    pub fn read(file: Arc<dyn RangedRead>, format: &str) -> Result<Self> {
        Ok(match format {
            "avro" => Self::Avro(Blocks::new(file).header()?.schema),
            _ => Self::Parquet(Footer::read(&*file)?.metadata.schema().fields().clone()),
        })
    }
}
