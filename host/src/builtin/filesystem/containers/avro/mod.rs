//! Avro's container files: a header with the schema, then compressed blocks of datums.

mod blocks;
mod codec;
mod reader;
mod writer;

use mqflow_connector_api::{Options, Payload, Result};
use mqflow_formats::avro::schema_json_with;
use mqflow_types::Field;

pub use self::blocks::Blocks;
use self::codec::Codec;
pub use self::reader::AvroReader;
pub use self::writer::AvroWriter;

const CODEC: &str = "avro.codec";
const LEGACY_TIMESTAMPS: &str = "avro.timestamp_mapping.legacy";

const MAGIC: &[u8] = b"Obj\x01";
const SCHEMA_KEY: &[u8] = b"avro.schema";
const CODEC_KEY: &[u8] = b"avro.codec";
/// The marker after the header and after each block.
type Marker = [u8; 16];
const MOST_BLOCK_BYTES: usize = 256 << 20;

/// What all files of a table share.
pub struct Avro {
    fields: Vec<Field>,
    schema: String,
    codec: Codec,
}

impl Avro {
    pub fn new(fields: Vec<Field>, options: &Options) -> Result<Self> {
        let legacy_timestamps = options.optional(LEGACY_TIMESTAMPS, Options::boolean)?;
        let codec = options.optional(CODEC, |it, key| it.choice(key, &codec::NAMES))?;
        Ok(Self {
            schema: schema_json_with(&fields, legacy_timestamps.unwrap_or(true))?,
            codec: codec.unwrap_or(Codec::Snappy),
            fields,
        })
    }
}

/// A message is a datum of the table's schema. The format of datums knows no codec.
pub fn datums(mut named: Payload, options: &Options) -> Payload {
    named.options = Options::new(options.given().filter(|(key, _)| *key != CODEC)).under("avro.");
    named
}
