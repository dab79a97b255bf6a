//! Flink's `debezium-avro-confluent`: Debezium's envelope, with its schema in a registry.

use mqflow_connector_api::{OptionSpec, Options, Result};
use mqflow_types::{Field, RowKind, SqlType};

use super::confluent::{self, Schemas, under_schema};
use super::decoder::{AFTER_SCHEMA, WRITER_HELP};
use super::encoder::{self, branch, whole_row};
use super::fault::{Fault, bad_message};
use super::reader::Reader;
use super::schema::{self, Kind, Member, Schema};
use super::skip::skip;
use super::wire::{Flaw, Input};
use crate::changelog::{Changes, incomplete};
use crate::column_builder::ColumnBuilder;
use crate::column_reader::ColumnReader;
use crate::message_size::check_size;
use crate::registry::{self, split_header};
use crate::{DecodeError, DecodeRequest, Decoded, Decoder, EncodeRequest, Encoder, Format};

// The envelope's columns.
const BEFORE: usize = 0;
const AFTER: usize = 1;
const OPERATION: usize = 2;

pub struct DebeziumAvroConfluent;

impl Format for DebeziumAvroConfluent {
    fn name(&self) -> &'static str {
        "debezium-avro-confluent"
    }

    fn options(&self) -> Vec<OptionSpec> {
        confluent::options()
    }

    fn is_changelog(&self) -> bool {
        true
    }

    fn uses_registry(&self, _options: &Options) -> bool {
        true
    }

    fn decoder(&self, request: &DecodeRequest<'_>) -> Result<Box<dyn Decoder>> {
        Ok(Box::new(EventDecoder {
            schemas: Schemas::new(envelope(request.fields)?, request.options)?,
            events: Events {
                changes: Changes::new(request.fields, request.used),
                reader: Reader::default(),
                operation: ColumnBuilder::new(SqlType::STRING.to_arrow(), true),
                rowless: 0,
            },
        }))
    }

    fn encoder(&self, request: &EncodeRequest<'_>) -> Result<Box<dyn Encoder>> {
        Ok(Box::new(confluent::encoder(envelope(request.fields)?, request)?.wrapping(write_event)))
    }
}

/// As in Flink, the whole envelope is a union with null.
fn envelope(fields: &[Field]) -> Result<Schema> {
    // So that a refusal names the column as the table does.
    schema::derive(fields)?;
    let image = |name| Field::new(name, SqlType::Row(fields.to_vec()));
    let parts = [image("before"), image("after"), Field::new("op", SqlType::STRING)];
    Ok(Schema { null_branch: Some(0), ..schema::derive(&parts)? })
}

/// As in Flink, an update is written as a delete and an insert.
fn write_event<'s>(
    out: &mut Vec<u8>,
    envelope: &'s Schema,
    fields: &[ColumnReader<'_>],
    row: usize,
    kind: RowKind,
) -> encoder::Outcome<'s> {
    let (image, operation) = if kind.is_addition() { (AFTER, "c") } else { (BEFORE, "d") };
    branch(out, envelope, false)?;
    for (part, schema) in envelope.members().iter().filter_map(Member::read) {
        if part == image {
            whole_row(out, schema, fields, row)?;
        } else if part == OPERATION {
            branch(out, schema, false)?;
            encoder::text(out, schema, operation)?;
        } else {
            branch(out, schema, true)?;
        }
    }
    Ok(())
}

struct EventDecoder {
    schemas: Schemas,
    events: Events,
}

struct Events {
    changes: Changes,
    reader: Reader,
    /// Holds the "op" of the event at hand.
    operation: ColumnBuilder,
    rowless: u64,
}

impl Events {
    fn add(&mut self, envelope: &Schema, datum: &[u8]) -> Result<(), DecodeError> {
        check_size(datum)?;
        let mut input = Input(datum);
        let [before, after] = (self.read(envelope, &mut input))
            .map_err(|fault| fault.report(datum.len() - input.0.len(), WRITER_HELP))?;
        let changes = &mut self.changes;
        changes.images.append(datum.len() + self.reader.added_bytes, |_| Ok(()))?;
        match (self.operation.bytes_at(0), before, after) {
            (b"c" | b"r", _, Some(after)) => changes.push(RowKind::Insert, after),
            (b"u", Some(before), Some(after)) => changes.push_update(before, after),
            (b"d", Some(before), _) => changes.push(RowKind::Delete, before),
            (b"m", ..) => self.rowless += 1,
            (b"", ..) => {
                let help = "read rows that have no Debezium envelope with avro-confluent";
                return Err(bad_message("the event has no \"op\"".into(), help));
            }
            (other, ..) => {
                let fault = incomplete(&String::from_utf8_lossy(other), before.is_some());
                return Err(DecodeError { help: fault.help, ..bad_message(fault.cause, "") });
            }
        }
        if !input.0.is_empty() {
            self.reader.warnings.raise(AFTER_SCHEMA, || AFTER_SCHEMA.into());
        }
        Ok(())
    }

    /// Returns the indexes of the images before and after.
    fn read<'s>(
        &mut self,
        envelope: &'s Schema,
        input: &mut Input<'_>,
    ) -> Result<[Option<usize>; 2], Fault<'s>> {
        let Self { changes, reader, operation, .. } = self;
        reader.begin_message();
        operation.truncate(0);
        let envelope = Reader::enter(envelope, input)?.ok_or(Flaw::Null)?;
        let Kind::Record(members) = &envelope.kind else { return Err(Fault::unfit(envelope)) };
        let (rows, mut images) = (&mut changes.images.rows, [None; 2]);
        let mut read_part = |part: usize, schema: &'s Schema, input: &mut Input<'_>| {
            if part == OPERATION {
                reader.outlined_value(schema, input, operation)?;
            } else if reader.row(schema, input, rows)? {
                images[part] = Some(rows.len() - 1);
            }
            Ok::<_, Fault<'s>>(())
        };
        for member in members {
            match member {
                Member::Read(part, schema) => read_part(*part, schema, input)?,
                Member::Default(part, schema, bytes) => {
                    read_part(*part, schema, &mut Input(bytes))?
                }
                Member::Skip(written) => skip(written, input)?,
            }
        }
        Ok(images)
    }
}

impl Decoder for EventDecoder {
    fn decode(&mut self, message: Option<&[u8]>) -> Result<usize, DecodeError> {
        // A tombstone follows each delete.
        let Some(message @ [_, ..]) = message else { return Ok(0) };
        let (id, datum) = split_header(message)?;
        let start = self.events.changes.extent();
        let added = self.events.add(self.schemas.plans.get(id)?, datum);
        let rows = self.events.changes.extent().rows - start.rows;
        if rows == 0 {
            self.events.changes.truncate(start);
        }
        added.map(|()| rows).map_err(|error| under_schema(id, error))
    }

    fn finish(&mut self) -> Decoded {
        let Events { changes, reader, rowless, .. } = &mut self.events;
        let (columns, kinds) = changes.finish();
        let (warnings, rowless) = (reader.warnings.take(), std::mem::take(rowless));
        Decoded { columns, kinds, warnings, rowless, ..Decoded::default() }
    }

    fn lacking_schema(&mut self) -> Option<u32> {
        self.schemas.plans.lacking()
    }

    fn learn_schema(&mut self, id: u32, schema: &registry::Schema) {
        self.schemas.learn(id, schema, &mut self.events.reader.warnings);
    }
}
