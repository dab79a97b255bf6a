//! Flink's `avro-confluent`: a message names its schema by an id in a schema registry.

use mqflow_connector_api::{OptionSpec, Options, Result};

use super::decoder::Rows;
use super::encoder::AvroEncoder;
use super::fault::bad_message;
use super::resolve::{resolve, resolve_exactly};
use super::schema::{self, Schema};
use super::schema_json::json_of;
use super::writer_schema::WriterSchema;
use crate::diagnostics::{Warnings, excerpt};
use crate::registry::{self, Plans, split_header};
use crate::{DecodeError, DecodeRequest, Decoded, Decoder, EncodeRequest, Encoder, Format};

const SCHEMA: &str = "schema";

pub struct AvroConfluent;

impl Format for AvroConfluent {
    fn name(&self) -> &'static str {
        "avro-confluent"
    }

    fn options(&self) -> Vec<OptionSpec> {
        options()
    }

    fn uses_registry(&self, _options: &Options) -> bool {
        true
    }

    fn decoder(&self, request: &DecodeRequest<'_>) -> Result<Box<dyn Decoder>> {
        let schemas = Schemas::new(schema::derive(request.fields)?, request.options)?;
        let rows = Rows::of_writers(request.fields, request.used);
        Ok(Box::new(ConfluentDecoder { schemas, rows }))
    }

    fn encoder(&self, request: &EncodeRequest<'_>) -> Result<Box<dyn Encoder>> {
        Ok(Box::new(encoder(schema::derive(request.fields)?, request)?))
    }
}

pub fn options() -> Vec<OptionSpec> {
    let doc = "The Avro schema to register, in place of the one derived from the table. For \
               reading, it gives aliases and defaults.";
    let stated = registry::with_old_spelling(OptionSpec::text(SCHEMA, doc));
    registry::options().into_iter().chain(stated).collect()
}

pub fn encoder(table: Schema, request: &EncodeRequest<'_>) -> Result<AvroEncoder> {
    let (json, schema) = match Stated::of(&table, request.options)? {
        Some(stated) => (stated.json, stated.resolved),
        None => (json_of(&table, true)?, table),
    };
    Ok(AvroEncoder::new(request.fields, schema).registering(json))
}

/// The schema in a table's options.
struct Stated {
    json: String,
    parsed: WriterSchema,
    resolved: Schema,
}

impl Stated {
    fn of(table: &Schema, options: &Options) -> Result<Option<Self>> {
        let Some((key, json)) = registry::either_spelling(options, SCHEMA)? else {
            return Ok(None);
        };
        let parsed = WriterSchema::parse(json)
            .map_err(|it| options.invalid(&key, format_args!("is not an Avro schema: {it}")))?;
        let resolved = resolve_exactly(table, &parsed).map_err(|misfit| {
            options
                .invalid(&key, format_args!("does not match the table: {misfit}"))
                .with_help("give both the same fields and types, or remove the option")
        })?;
        Ok(Some(Self { json: json.trim().into(), parsed, resolved }))
    }
}

/// The writers' schemas, each resolved with the table's.
pub struct Schemas {
    table: Schema,
    own: Option<WriterSchema>,
    pub plans: Plans<Schema>,
}

impl Schemas {
    pub fn new(table: Schema, options: &Options) -> Result<Self> {
        let own = Stated::of(&table, options)?.map(|stated| stated.parsed);
        Ok(Self { table, own, plans: Plans::default() })
    }

    pub fn learn(&mut self, id: u32, schema: &registry::Schema, warnings: &mut Warnings) {
        let references = schema.references.iter().map(|it| it.text.as_str());
        let writer = match schema.language.as_str() {
            registry::AVRO => WriterSchema::parse_after(references, &schema.text),
            other => Err(format!("the registry says that it is {}", excerpt(other))),
        };
        let plan = writer.map(|it| resolve(&self.table, self.own.as_ref(), &it, warnings));
        let help = "check that the table names its producer's registry and format";
        let not_avro = |cause| bad_message(format!("schema {id} is not Avro: {cause}"), help);
        self.plans.learn(id, plan.map_err(not_avro));
    }
}

#[cold]
pub fn under_schema(id: u32, error: DecodeError) -> DecodeError {
    DecodeError { cause: format!("{} (schema {id})", error.cause), ..error }
}

struct ConfluentDecoder {
    schemas: Schemas,
    rows: Rows,
}

impl Decoder for ConfluentDecoder {
    fn decode(&mut self, message: Option<&[u8]>) -> Result<usize, DecodeError> {
        let Some(message) = message else { return Ok(0) };
        let (id, datum) = split_header(message)?;
        let schema = self.schemas.plans.get(id)?;
        self.rows.add_whole(schema, datum).map_err(|error| under_schema(id, error))
    }

    fn finish(&mut self) -> Decoded {
        self.rows.finish()
    }

    fn lacking_schema(&mut self) -> Option<u32> {
        self.schemas.plans.lacking()
    }

    fn learn_schema(&mut self, id: u32, schema: &registry::Schema) {
        self.schemas.learn(id, schema, &mut self.rows.reader.warnings);
    }
}
