//! Avro. In Flink's `avro` format a message is one binary datum, and the table is its schema.
//! A registry's messages and the datums of a container file come with their writer's schema.

mod columns;
mod confluent;
mod debezium;
mod decoder;
mod defaults;
mod encoder;
mod fault;
mod logical;
mod reader;
mod resolve;
mod scalars;
mod schema;
mod schema_json;
mod skip;
mod wire;
mod writer_schema;

use mqflow_connector_api::{OptionSpec, Options, Result};

pub use self::confluent::AvroConfluent;
pub use self::debezium::DebeziumAvroConfluent;
pub use self::decoder::DatumDecoder;
pub use self::schema_json::{schema_json, schema_json_with};
pub use self::wire::{Input, write_bytes, write_long};
pub use self::writer_schema::WriterSchema;
use crate::{DecodeRequest, Decoder, EncodeRequest, Encoder, Format};

const ENCODING: &str = "encoding";
const LEGACY_TIMESTAMPS: &str = "timestamp_mapping.legacy";
const CODEC: &str = "codec";

pub struct Avro;

impl Format for Avro {
    fn name(&self) -> &'static str {
        "avro"
    }

    fn options(&self) -> Vec<OptionSpec> {
        vec![
            OptionSpec::choice(ENCODING, &["binary", "json"], "Only binary is supported.")
                .default("binary"),
            OptionSpec::boolean(
                LEGACY_TIMESTAMPS,
                "Flink's choice of logical types for timestamps. Both give the same bytes.",
            )
            .default("true"),
            OptionSpec::text(CODEC, "Refused: only container files are compressed."),
        ]
    }

    fn decoder(&self, request: &DecodeRequest<'_>) -> Result<Box<dyn Decoder>> {
        let options = self.supported(request.options)?;
        // Only under the newer mapping does Flink write columns of microseconds, and wrongly.
        let suspects_millis = !options.boolean(LEGACY_TIMESTAMPS)?;
        Ok(Box::new(decoder::AvroDecoder::new(request, suspects_millis)?))
    }

    fn encoder(&self, request: &EncodeRequest<'_>) -> Result<Box<dyn Encoder>> {
        self.supported(request.options)?;
        Ok(Box::new(encoder::AvroEncoder::new(request.fields, schema::derive(request.fields)?)))
    }
}

impl Avro {
    /// `given` with its defaults, unless it asks for what this format cannot do.
    fn supported(&self, given: &Options) -> Result<Options> {
        let options = given.clone().with_defaults(&self.options());
        if options.choice(ENCODING, &[("binary", false), ("json", true)])? {
            return Err(options
                .invalid(ENCODING, "asks for Avro's JSON encoding, which is not supported")
                .with_help("use 'binary', or the json format for plain JSON"));
        }
        if options.is_given(CODEC) {
            return Err(options
                .invalid(CODEC, "is for Avro container files, and a message is a bare datum")
                .with_help("remove it"));
        }
        Ok(options)
    }
}
