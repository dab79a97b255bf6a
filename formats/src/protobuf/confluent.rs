//! Protobuf behind a schema registry's header: a schema's id, then the place of the message in it.

use arrow::array::ArrayRef;
use mqflow_connector_api::{OptionSpec, Options, Result};
use mqflow_types::{Field, RowKind};
use prost_reflect::{FileDescriptor, MessageDescriptor};

use super::decoder::Rows;
use super::encoder::ProtobufEncoder;
use super::layout::{Layout, Purpose};
use super::message_indexes::{message_at, read_indexes, written_indexes};
use super::schema_files::{Sources, serialized};
use super::wire::Input;
use super::{CLASS_NAME, Protobuf, READ_DEFAULTS, SCHEMA_FILE, fit, named_message};
use crate::registry::{self, PROTOBUF, Plans, Reference, Schema};
use crate::{
    DecodeError, DecodeRequest, Decoded, Decoder, EncodeError, EncodeRequest, Encoder, Format,
    ReadFile,
};

/// A registry keeps no name for a schema's own file.
const FETCHED_FILE: &str = "the registry's schema";

pub struct ProtobufConfluent;

impl Format for ProtobufConfluent {
    fn name(&self) -> &'static str {
        "protobuf-confluent"
    }

    fn options(&self) -> Vec<OptionSpec> {
        [Protobuf.options(), registry::options()].concat()
    }

    fn uses_registry(&self, _options: &Options) -> bool {
        true
    }

    fn with_files(&self, options: Options, read: ReadFile<'_>) -> Result<Options> {
        Protobuf.with_files(options, read)
    }

    fn decoder(&self, request: &DecodeRequest<'_>) -> Result<Box<dyn Decoder>> {
        let options = request.options.clone().with_defaults(&self.options());
        let defaults = options.boolean(READ_DEFAULTS)?;
        let mut wanted = None;
        if options.is_given(CLASS_NAME) || options.is_given(SCHEMA_FILE) {
            let message = named_message(&options)?;
            fit(&message, request.fields, Purpose::Reading { defaults })?;
            wanted = Some(message.full_name().to_owned());
        }
        Ok(Box::new(ConfluentDecoder {
            table: Table { fields: request.fields.to_vec(), defaults, wanted },
            versions: Plans::default(),
            indexes: Vec::new(),
            rows: Rows::new(request, &options)?,
        }))
    }

    fn encoder(&self, request: &EncodeRequest<'_>) -> Result<Box<dyn Encoder>> {
        let options = request.options;
        let message = named_message(options)?;
        let Some(Sources { texts, .. }) = Sources::of(options) else {
            let cause = "must be a .proto file, since the registry is given its text";
            return Err(options.invalid(SCHEMA_FILE, cause));
        };
        let file = message.parent_file();
        let Some(text) = texts.get(file.name()).cloned() else {
            let cause = "names one of Protobuf's own types, which has no text to register";
            return Err(options.invalid(CLASS_NAME, cause).with_help("name a message of your own"));
        };
        let mut imports = Vec::new();
        add_imports(&file, &mut imports);
        let reference = |name: String| Some(Reference { text: texts.get(&name)?.clone(), name });
        let references = imports.into_iter().filter_map(reference).collect();
        Ok(Box::new(ConfluentEncoder {
            messages: ProtobufEncoder::new(&message, request)?,
            schema: Schema { language: PROTOBUF.into(), text, references },
            indexes: written_indexes(&message),
        }))
    }
}

struct ConfluentDecoder {
    table: Table,
    versions: Plans<Version>,
    /// Those of the message at hand.
    indexes: Vec<usize>,
    rows: Rows,
}

struct Table {
    fields: Vec<Field>,
    defaults: bool,
    /// The full name of the one message that it takes.
    wanted: Option<String>,
}

/// One of the registry's schemas, with the layouts of the messages that came under it.
struct Version {
    file: FileDescriptor,
    is_serialized: bool,
    layouts: Vec<(Vec<usize>, Result<Layout, DecodeError>)>,
}

impl Decoder for ConfluentDecoder {
    fn decode(&mut self, message: Option<&[u8]>) -> Result<usize, DecodeError> {
        let Self { table, versions, indexes, rows } = self;
        let Some(message) = message else { return Ok(0) };
        let (id, rest) = registry::split_header(message).map_err(|it| rows.as_asked(it))?;
        let Version { file, is_serialized, layouts } = versions.get(id)?;
        let unplaced = || {
            let cause = format!("the header's indexes name no message of schema {id}");
            fault(cause, "check that the producer uses the registry's Protobuf serializer")
        };
        let mut input = Input(rest);
        read_indexes(&mut input, indexes).ok_or_else(|| rows.as_asked(unplaced()))?;
        let known = layouts.iter().position(|(place, _)| place == indexes).unwrap_or(layouts.len());
        if known == layouts.len() {
            let message = message_at(file, indexes, *is_serialized)
                .ok_or_else(|| rows.as_asked(unplaced()))?;
            layouts.push((indexes.clone(), table.layout(&message, id, rows)));
        }
        let layout = layouts[known].1.as_mut().map_err(|error| error.clone())?;
        rows.append(layout, input.0).map_err(|error| rows.as_asked(error))
    }

    fn finish(&mut self) -> Decoded {
        self.rows.finish()
    }

    fn lacking_schema(&mut self) -> Option<u32> {
        self.versions.lacking()
    }

    fn learn_schema(&mut self, id: u32, schema: &Schema) {
        let is_serialized = serialized(&schema.text).is_some();
        let version =
            compile(id, schema).map(|file| Version { file, is_serialized, layouts: Vec::new() });
        self.versions.learn(id, version);
    }
}

pub fn compile(id: u32, schema: &Schema) -> Result<FileDescriptor, DecodeError> {
    if schema.language != PROTOBUF {
        let cause = format!("schema {id} is {}, not {PROTOBUF}", schema.language);
        return Err(fault(cause, "use the format that the producer writes"));
    }
    let imports = schema.references.iter().map(|it| (it.name.clone(), it.text.clone()));
    let texts = imports.chain([(FETCHED_FILE.into(), schema.text.clone())]).collect();
    Sources { root: FETCHED_FILE.into(), texts }.compile().map_err(|cause| {
        let cause = format!("schema {id} is not valid proto2 or proto3: {cause}");
        fault(cause, "register each file that it imports as one of its references")
    })
}

impl Table {
    #[cold]
    fn layout(
        &self,
        message: &MessageDescriptor,
        id: u32,
        rows: &mut Rows,
    ) -> Result<Layout, DecodeError> {
        let name = message.full_name();
        if let Some(wanted) = self.wanted.as_ref().filter(|wanted| *wanted != name) {
            let cause = format!("the message is a {name} (schema {id}), not a {wanted}");
            let help = format!("remove '{CLASS_NAME}' and '{SCHEMA_FILE}' to read every type");
            return Err(rows.as_asked(fault(cause, &help)));
        }
        let layout =
            Layout::new(message, &self.fields, Purpose::ReadingVersion { defaults: self.defaults });
        let layout = layout
            .map_err(|it| DecodeError { cause: format!("{} in schema {id}", it.cause), ..it })?;
        for path in &layout.unmatched {
            rows.reader.warnings.raise(&format!("{path} is absent"), || {
                format!("column '{path}': {name} has no such field in schema {id}, so it is NULL")
            });
        }
        Ok(layout)
    }
}

fn fault(cause: String, help: &str) -> DecodeError {
    DecodeError { column: None, cause, help: Some(help.into()), skippable: false }
}

/// Each once, after those that it imports.
fn add_imports(file: &FileDescriptor, names: &mut Vec<String>) {
    for import in file.dependencies() {
        if !names.iter().any(|name| name == import.name()) {
            add_imports(&import, names);
            names.push(import.name().into());
        }
    }
}

struct ConfluentEncoder {
    messages: ProtobufEncoder,
    schema: Schema,
    indexes: Vec<u8>,
}

impl Encoder for ConfluentEncoder {
    fn encode(
        &mut self,
        columns: &[ArrayRef],
        kinds: &[RowKind],
        emit: &mut dyn FnMut(Option<&[u8]>),
    ) -> Result<(), EncodeError> {
        self.messages.encode(columns, kinds, emit)
    }

    fn schema(&self) -> Option<Schema> {
        Some(self.schema.clone())
    }

    fn set_schema_id(&mut self, id: u32) {
        self.messages.header = [&registry::header(id)[..], &self.indexes].concat();
    }
}
