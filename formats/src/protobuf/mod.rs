//! Flink's `protobuf` format, and the same messages behind a schema registry's header.

mod class_names;
mod columns;
mod confluent;
mod decoder;
mod encoder;
mod kinds;
mod layout;
mod message_indexes;
mod misfits;
mod reader;
mod schema_files;
mod wire;

use mqflow_connector_api::{Error, OptionSpec, Options, Result};
use mqflow_types::Field;
use prost_reflect::MessageDescriptor;

pub use self::columns::ProtobufType;
pub use self::confluent::ProtobufConfluent;
use self::decoder::{ProtobufDecoder, Rows};
use self::encoder::ProtobufEncoder;
use self::layout::{Layout, Purpose};
use crate::{DecodeRequest, Decoder, EncodeRequest, Encoder, Format, ReadFile};

const CLASS_NAME: &str = "message-class-name";
const SCHEMA_FILE: &str = "schema-file";
const IMPORT_PATHS: &str = "import-paths";
const IGNORE_PARSE_ERRORS: &str = "ignore-parse-errors";
const READ_DEFAULTS: &str = "read-default-values";
const NULL_STRING: &str = "write-null-string-literal";

pub struct Protobuf;

impl Format for Protobuf {
    fn name(&self) -> &'static str {
        "protobuf"
    }

    fn options(&self) -> Vec<OptionSpec> {
        let flag = |key, doc| OptionSpec::boolean(key, doc).default("false").source();
        vec![
            OptionSpec::text(CLASS_NAME, "The message's Java class, or its full Protobuf name."),
            OptionSpec::text(SCHEMA_FILE, "The .proto file or descriptor set that defines it."),
            OptionSpec::text(IMPORT_PATHS, "Folders that hold imported files, separated by ';'."),
            flag(IGNORE_PARSE_ERRORS, "Drop a malformed message, instead of failing."),
            flag(READ_DEFAULTS, "Read an absent field as its default value, not as NULL."),
            OptionSpec::text(NULL_STRING, "What is written for a NULL string in an array or map.")
                .default("")
                .sink(),
        ]
    }

    fn with_files(&self, options: Options, read: ReadFile<'_>) -> Result<Options> {
        schema_files::attach(options, read)
    }

    fn decoder(&self, request: &DecodeRequest<'_>) -> Result<Box<dyn Decoder>> {
        let options = request.options.clone().with_defaults(&self.options());
        let purpose = Purpose::Reading { defaults: options.boolean(READ_DEFAULTS)? };
        let layout = fit(&named_message(&options)?, request.fields, purpose)?;
        Ok(Box::new(ProtobufDecoder { layout, rows: Rows::new(request, &options)? }))
    }

    fn encoder(&self, request: &EncodeRequest<'_>) -> Result<Box<dyn Encoder>> {
        let message = named_message(request.options)?;
        Ok(Box::new(ProtobufEncoder::new(&message, request)?))
    }
}

/// The message that the options name, in the files that they name.
fn named_message(options: &Options) -> Result<MessageDescriptor> {
    let Some(name) = options.get(CLASS_NAME) else {
        let help = "give the message's Java class, or its full name, such as 'shop.Order'";
        return Err(options.invalid(CLASS_NAME, "is required").with_help(help));
    };
    let pool = schema_files::pool(options)?;
    class_names::find(&pool, name).ok_or_else(|| {
        let file = options.full_key(SCHEMA_FILE);
        let cause = format!("names '{name}', which is no message in '{file}'");
        options.invalid(CLASS_NAME, cause).with_help(class_names::advice(&pool, name))
    })
}

fn fit(message: &MessageDescriptor, fields: &[Field], purpose: Purpose) -> Result<Layout> {
    Layout::new(message, fields, purpose).map_err(|misfit| {
        let error = match &misfit.column {
            Some(column) => {
                Error::configuration(format_args!("column '{column}': {}", misfit.cause))
            }
            None => Error::configuration(&misfit.cause),
        };
        misfit.help.iter().fold(error, Error::with_help)
    })
}
