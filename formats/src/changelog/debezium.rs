//! Debezium's envelope: one change, with the whole row before and after it.

use std::sync::Arc;

use mqflow_connector_api::{OptionSpec, Result};
use mqflow_types::{Field, RowKind, SqlType};

use super::connect_schema::Schemas;
use super::debezium_values::{Described, Modes, SCHEMA_INCLUDE};
use super::decoder::{Batch, ChangelogDecoder, Envelope, text, truncation};
use super::encoder::ChangelogEncoder;
use super::image::{enter, read_image};
use super::metadata::INSTANT;
use crate::diagnostics::excerpt;
use crate::json::fault::{Fault, Outcome};
use crate::json::members::{Member, Members};
use crate::json::row::RowCodec;
use crate::json::scanner::Scanner;
use crate::{DecodeRequest, Decoder, EncodeRequest, Encoder, Format};

// Indexes in `DebeziumJson::metadata`.
const SCHEMA: usize = 0;
const INGESTION_TIMESTAMP: usize = 1;
const SOURCE_TIMESTAMP: usize = 2;
const SOURCE_DATABASE: usize = 3;
const SOURCE_SCHEMA: usize = 4;
const SOURCE_TABLE: usize = 5;
const SOURCE_PROPERTIES: usize = 6;

#[derive(Clone, Copy)]
enum Part {
    Before,
    After,
    Operation,
    Source,
    Payload,
    /// A member that only a change of schema or a transaction's boundary has.
    Notice,
    Metadata(usize),
}

const WRAPPER: &[(&str, Part)] = &[("schema", Part::Metadata(SCHEMA)), ("payload", Part::Payload)];

const EVENT: &[(&str, Part)] = &[
    ("before", Part::Before),
    ("after", Part::After),
    ("op", Part::Operation),
    ("source", Part::Source),
    ("ts_ms", Part::Metadata(INGESTION_TIMESTAMP)),
    ("schema", Part::Metadata(SCHEMA)),
    ("payload", Part::Payload),
    ("ddl", Part::Notice),
    ("tableChanges", Part::Notice),
    ("databaseName", Part::Notice),
    ("status", Part::Notice),
    ("event_count", Part::Notice),
    ("data_collections", Part::Notice),
];

const SOURCE: &[(&str, usize)] = &[
    ("ts_ms", SOURCE_TIMESTAMP),
    ("db", SOURCE_DATABASE),
    ("schema", SOURCE_SCHEMA),
    ("table", SOURCE_TABLE),
];

pub struct DebeziumJson;

impl Format for DebeziumJson {
    fn name(&self) -> &'static str {
        "debezium-json"
    }

    fn options(&self) -> Vec<OptionSpec> {
        let doc = "Each event is the \"payload\" of an object that also holds its \"schema\".";
        let mut options = super::json_options();
        options.push(OptionSpec::boolean(SCHEMA_INCLUDE, doc).default("false").source());
        options.extend(Modes::options());
        options
    }

    fn metadata(&self) -> Vec<Field> {
        let properties = SqlType::Map(SqlType::STRING.into(), SqlType::STRING.into());
        vec![
            Field::new("schema", SqlType::STRING),
            Field::new("ingestion-timestamp", INSTANT),
            Field::new("source.timestamp", INSTANT),
            Field::new("source.database", SqlType::STRING),
            Field::new("source.schema", SqlType::STRING),
            Field::new("source.table", SqlType::STRING),
            Field::new("source.properties", properties),
        ]
    }

    fn is_changelog(&self) -> bool {
        true
    }

    fn decoder(&self, request: &DecodeRequest<'_>) -> Result<Box<dyn Decoder>> {
        let options = request.options.clone().with_defaults(&self.options());
        let standard = crate::json::timestamp_standard(&options)?;
        let mut envelope = DebeziumEnvelope {
            is_wrapped: options.boolean(SCHEMA_INCLUDE)?,
            modes: Modes::new(&options, request.zone)?,
            schemas: Schemas::default(),
            wrapper: Members::new(WRAPPER.iter().map(|(name, _)| *name)),
            event: Members::new(EVENT.iter().map(|(name, _)| *name)),
            source: Members::new(SOURCE.iter().map(|(name, _)| *name)),
            image: RowCodec::new("", request.fields, request.used, standard),
            operation: String::new(),
        };
        envelope.follow_schema();
        Ok(Box::new(ChangelogDecoder::new(envelope, request, options, &self.metadata())?))
    }

    fn encoder(&self, request: &EncodeRequest<'_>) -> Result<Box<dyn Encoder>> {
        let options = request.options.clone().with_defaults(&self.options());
        if options.boolean(SCHEMA_INCLUDE)? {
            return Err(options
                .invalid(SCHEMA_INCLUDE, "cannot be true for a table that is written")
                .with_help("remove it: events are written without a schema"));
        }
        let operations = [r#""op":"c""#, r#""op":"d""#];
        Ok(Box::new(ChangelogEncoder::before_and_after(request, operations)?))
    }
}

struct DebeziumEnvelope {
    is_wrapped: bool,
    modes: Arc<Modes>,
    schemas: Schemas,
    wrapper: Members,
    event: Members,
    source: Members,
    image: RowCodec,
    /// The last "op" that was read.
    operation: String,
}

/// What was found in a message.
#[derive(Default)]
struct Event {
    before: Option<usize>,
    after: Option<usize>,
    has_operation: bool,
    has_payload: bool,
    has_time: bool,
    members: usize,
    notice_members: usize,
}

impl Event {
    /// Whether one with no "op" is Debezium's all the same, and not a row without an envelope.
    fn is_notice(&self) -> bool {
        let is_heartbeat = self.has_time && self.members == 1;
        is_heartbeat || (self.notice_members > 1 && self.before.or(self.after).is_none())
    }
}

impl Envelope for DebeziumEnvelope {
    fn read(&mut self, scanner: &mut Scanner<'_>, batch: &mut Batch) -> Outcome {
        let event = if self.is_wrapped {
            self.read_wrapper(scanner, batch)?
        } else {
            Some(self.read_event(scanner, batch)?)
        };
        let Some(event) = event else { return Ok(()) };
        let changes = &mut batch.changes;
        match (self.operation.as_str(), event.before, event.after) {
            _ if !event.has_operation && event.is_notice() => batch.rowless += 1,
            _ if !event.has_operation => return Err(self.no_operation(&event)),
            ("c" | "r", _, Some(after)) => changes.push(RowKind::Insert, after),
            ("u", Some(before), Some(after)) => changes.push_update(before, after),
            ("d", Some(before), _) => changes.push(RowKind::Delete, before),
            ("m", ..) => batch.rowless += 1,
            (operation, before, _) => return Err(incomplete(operation, before.is_some())),
        }
        Ok(())
    }

    fn rows(&mut self) -> &mut RowCodec {
        &mut self.image
    }
}

impl DebeziumEnvelope {
    fn follow_schema(&mut self) {
        self.image
            .follow(&Described { schema: self.schemas.current().image(), modes: &self.modes });
    }

    /// `None` for a null payload, which is how Kafka Connect wraps a tombstone.
    fn read_wrapper(
        &mut self,
        scanner: &mut Scanner<'_>,
        batch: &mut Batch,
    ) -> Outcome<Option<Event>> {
        let (mut position, mut payload) = (0, None);
        let (mut has_schema, mut early_payload) = (false, None);
        while let Some(member) = self.wrapper.next(position, scanner, &mut batch.context.scratch)? {
            position += 1;
            match member {
                Member::Undeclared => scanner.skip_value(&mut batch.context.scratch)?,
                Member::Field(index) => match WRAPPER[index].1 {
                    Part::Metadata(_) => {
                        self.read_schema(scanner, batch)?;
                        has_schema = true;
                    }
                    _ if has_schema => {
                        payload = Some(self.read_payload(scanner, batch)?);
                        early_payload = None;
                    }
                    _ => {
                        early_payload = Some(scanner.mark());
                        scanner.skip_value(&mut batch.context.scratch)?;
                    }
                },
            }
        }
        if let Some(start) = early_payload {
            if !has_schema && self.schemas.clear() {
                self.follow_schema();
            }
            let end = scanner.mark();
            scanner.rewind(start);
            payload = Some(self.read_payload(scanner, batch)?);
            scanner.rewind(end);
        }
        payload.ok_or_else(|| {
            let help =
                format!("set '{}' = 'false' if events have no schema", self.modes.schema_key);
            Fault::unfit("the message has no \"payload\"".into(), Some(help))
        })
    }

    fn read_schema(&mut self, scanner: &mut Scanner<'_>, batch: &mut Batch) -> Outcome {
        if batch.metadata.wants(SCHEMA) {
            let start = scanner.mark();
            batch.metadata.read(SCHEMA, "schema", scanner, &mut batch.context)?;
            scanner.rewind(start);
        }
        if self.schemas.read(scanner, &mut batch.context.scratch)? {
            self.follow_schema();
        }
        Ok(())
    }

    fn read_payload(
        &mut self,
        scanner: &mut Scanner<'_>,
        batch: &mut Batch,
    ) -> Outcome<Option<Event>> {
        let is_there = enter(b'{', "payload", scanner, &mut batch.context)?;
        is_there.then(|| self.read_event(scanner, batch)).transpose()
    }

    fn read_event(&mut self, scanner: &mut Scanner<'_>, batch: &mut Batch) -> Outcome<Event> {
        let (mut position, mut event) = (0, Event::default());
        while let Some(member) = self.event.next(position, scanner, &mut batch.context.scratch)? {
            position += 1;
            let Batch { changes, metadata, context, .. } = batch;
            let Member::Field(index) = member else {
                scanner.skip_value(&mut context.scratch)?;
                continue;
            };
            let (name, part) = EVENT[index];
            match part {
                Part::Before => {
                    event.before = read_image(&mut self.image, name, scanner, changes, context)?
                }
                Part::After => {
                    event.after = read_image(&mut self.image, name, scanner, changes, context)?
                }
                Part::Operation => {
                    text(scanner, &mut context.scratch)?.clone_into(&mut self.operation);
                    event.has_operation = true;
                }
                Part::Source => self.read_source(scanner, batch)?,
                Part::Metadata(SCHEMA) if self.is_wrapped => {
                    scanner.skip_value(&mut context.scratch)?;
                }
                Part::Metadata(key) => {
                    metadata.read(key, name, scanner, context)?;
                    event.has_time |= key == INGESTION_TIMESTAMP;
                }
                Part::Notice => {
                    scanner.skip_value(&mut context.scratch)?;
                    event.notice_members += 1;
                }
                Part::Payload => {
                    scanner.skip_value(&mut context.scratch)?;
                    event.has_payload = true;
                }
            }
        }
        Ok(Event { members: position, ..event })
    }

    /// Goes by `Members` even when nothing is wanted, as that is faster than skipping.
    fn read_source(&mut self, scanner: &mut Scanner<'_>, batch: &mut Batch) -> Outcome {
        let Batch { metadata, context, .. } = batch;
        let is_wanted = || SOURCE.iter().any(|(_, key)| metadata.wants(*key));
        let wants_properties = metadata.wants(SOURCE_PROPERTIES);
        if (wants_properties || scanner.peek() != Some(b'{')) && !is_wanted() {
            return metadata.read(SOURCE_PROPERTIES, "source", scanner, context);
        }
        if wants_properties {
            let start = scanner.mark();
            metadata.read(SOURCE_PROPERTIES, "source", scanner, context)?;
            scanner.rewind(start);
        }
        if !enter(b'{', "source", scanner, context)? {
            return Ok(());
        }
        let mut position = 0;
        while let Some(member) = self.source.next(position, scanner, &mut context.scratch)? {
            position += 1;
            match member {
                Member::Field(at) => metadata.read(SOURCE[at].1, SOURCE[at].0, scanner, context)?,
                Member::Undeclared => scanner.skip_value(&mut context.scratch)?,
            }
        }
        Ok(())
    }

    #[cold]
    fn no_operation(&self, event: &Event) -> Box<Fault> {
        let help = if event.has_payload && !self.is_wrapped {
            format!("set '{}' = 'true' to read the event in \"payload\"", self.modes.schema_key)
        } else {
            "read rows that have no Debezium envelope with the json format".into()
        };
        Fault::unfit("the event has no \"op\"".into(), Some(help))
    }
}

#[cold]
pub fn incomplete(operation: &str, has_before: bool) -> Box<Fault> {
    match operation {
        "u" | "d" if !has_before => {
            let event = if operation == "u" { "an update" } else { "a delete" };
            let help = "in PostgreSQL, set the table's REPLICA IDENTITY to FULL";
            Fault::unfit(format!("{event} has no \"before\" row"), Some(help.into()))
        }
        "u" => Fault::unfit("an update has no \"after\" row".into(), None),
        "c" | "r" => Fault::unfit("an insert has no \"after\" row".into(), None),
        "t" => truncation("\"op\" is `t`"),
        other => Fault::unfit(format!("\"op\" is `{}`, not c, r, u, d or m", excerpt(other)), None),
    }
}
