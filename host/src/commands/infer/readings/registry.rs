//! Messages that name their schema in a registry. The columns are those of all these schemas.

use std::collections::{BTreeMap, BTreeSet};

use mqflow_formats::avro::WriterSchema;
use mqflow_formats::outline::Outline;
use mqflow_formats::registry::{self, AVRO, PROTOBUF, Schema, URL};
use mqflow_formats::{ProtobufType, excerpt};
use mqflow_runtime::SchemaRegistry;
use mqflow_runtime::failure::{Failure, Outcome};
use mqflow_types::{Field, SqlType};

use super::super::part::Part;
use super::super::sample::Message;
use super::Reading;

const PLAIN_AVRO: &str = "avro-confluent";
const DEBEZIUM_AVRO: &str = "debezium-avro-confluent";
const PROTOBUF_FORMAT: &str = "protobuf-confluent";
/// Bytes that only look like headers would each cost a request.
const MOST_SCHEMAS: usize = 100;

/// The registry's answers, by id.
#[derive(Default)]
pub struct Schemas(BTreeMap<u32, Option<Schema>>);

impl Schemas {
    pub fn get(&self, id: u32) -> Option<&Schema> {
        self.0.get(&id)?.as_ref()
    }

    fn fetch(&mut self, messages: &[Message], part: &Part) -> Outcome<()> {
        if registry::either_spelling(&part.options, URL)?.is_none() {
            let key = part.options.full_key(URL);
            return Err(Failure::invalid(format_args!(
                "the messages name their schema in a registry, but the option '{key}' is missing"
            ))
            .with_help(format_args!(
                "add --option {key}=http://HOST:8081, which serves to find Protobuf too; \
                 --option format=raw reads them as bytes"
            )));
        }
        let client = SchemaRegistry::new(&part.options, None)?;
        for id in messages.iter().filter_map(|message| schema_id(&message.value)) {
            if self.0.len() < MOST_SCHEMAS && !self.0.contains_key(&id) {
                self.0.insert(id, client.fetch(id)?);
            }
        }
        Ok(())
    }
}

/// A registry counts from 1, in Java's `int`.
pub fn schema_id(message: &[u8]) -> Option<u32> {
    let (id, _) = registry::split_header(message).ok()?;
    (1..=i32::MAX as u32).contains(&id).then_some(id)
}

pub fn read(messages: &[Message], part: &Part, schemas: &mut Schemas) -> Outcome<Reading> {
    schemas.fetch(messages, part)?;
    let known = known(messages, schemas);
    let Some((_, newest, _)) = known.first() else {
        let message = match schemas.0.keys().next() {
            Some(id) => format!("the registry has none of the messages' schemas, such as id {id}"),
            None => "no sampled message has the header of a schema registry".into(),
        };
        return Err(Failure::fatal(message)
            .with_help("check the format, and that the URL is that of the producer's registry"));
    };
    let is_change =
        |it: WriterSchema| ["before", "after", "op"].iter().all(|name| it.field(name).is_some());
    let format = match (part.format.as_deref(), newest.language.as_str()) {
        (Some(given), _) => given,
        (None, AVRO) if avro(newest).is_ok_and(is_change) => DEBEZIUM_AVRO,
        (None, AVRO) => PLAIN_AVRO,
        (None, PROTOBUF) => PROTOBUF_FORMAT,
        (None, other) => {
            let message = format!("no format reads a registry's {} schemas", excerpt(other));
            return Err(Failure::fatal(message).with_help("Avro and Protobuf are supported"));
        }
    };
    let mut outline = Outline::default();
    let row = row(&known, format, &mut outline);
    Reading::new(format, Vec::new()).with_row(row, outline)
}

/// Those of keys in the registry of their `value`. Empty if it does not tell them.
pub fn key_columns(keys: &[Message], value: &Part, schemas: &mut Schemas) -> Vec<Field> {
    let fetched = schemas.fetch(keys, value).ok();
    match fetched.and_then(|()| row(&known(keys, schemas), PLAIN_AVRO, &mut Outline::default())) {
        Some(SqlType::Row(fields)) => fields,
        _ => Vec::new(),
    }
}

/// A schema's id, the schema, and for Protobuf the place of the message in it.
type Known<'a> = (u32, &'a Schema, Vec<usize>);

/// The newest comes first, so that it decides the order and the types.
fn known<'a>(messages: &[Message], schemas: &'a Schemas) -> Vec<Known<'a>> {
    let named = messages.iter().filter_map(|message| {
        let (id, body) = registry::split_header(&message.value).ok()?;
        let is_protobuf = schemas.get(id)?.language == PROTOBUF;
        Some((id, if is_protobuf { ProtobufType::place(body)? } else { Vec::new() }))
    });
    let newest_first = BTreeSet::from_iter(named).into_iter().rev().take(MOST_SCHEMAS);
    newest_first.filter_map(|(id, place)| Some((id, schemas.get(id)?, place))).collect()
}

fn row(known: &[Known<'_>], format: &str, outline: &mut Outline) -> Option<SqlType> {
    let mut rows = Vec::new();
    for (id, schema, place) in known {
        let row = match format {
            PROTOBUF_FORMAT => {
                ProtobufType::registered(*id, schema, place).map(|it| it.columns(outline))
            }
            DEBEZIUM_AVRO => avro(schema).map(|it| it.field("after")?.columns(outline)),
            _ => avro(schema).map(|it| it.columns(outline)),
        };
        match row {
            Ok(row) => rows.extend(row.filter(|row| matches!(row, SqlType::Row(_)))),
            Err(cause) => outline.remark(format!("Schema {id} is left out: {cause}")),
        }
    }
    if rows.iter().any(|row| *row != rows[0]) {
        outline.remark(format!("The columns are those of {} schemas together.", rows.len()));
    }
    outline.widest(rows)
}

fn avro(schema: &Schema) -> Result<WriterSchema, String> {
    if schema.language != AVRO {
        return Err(format!("it is {}, not {AVRO}", excerpt(&schema.language)));
    }
    WriterSchema::parse_after(schema.references.iter().map(|it| &*it.text), &schema.text)
}
