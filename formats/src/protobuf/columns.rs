//! The columns that read a message.

use mqflow_connector_api::{Options, Result};
use mqflow_types::SqlType;
use prost_reflect::{FieldDescriptor, Kind, MessageDescriptor};

use super::confluent::compile;
use super::message_indexes::{message_at, read_indexes};
use super::schema_files::serialized;
use super::wire::Input;
use super::{Protobuf, named_message};
use crate::outline::Outline;
use crate::registry::Schema;
use crate::{Format, ReadFile};

/// A type of message.
pub struct ProtobufType(MessageDescriptor);

impl ProtobufType {
    /// The one that the format's options name.
    pub fn named(options: Options, read: ReadFile<'_>) -> Result<Self> {
        named_message(&Protobuf.with_files(options, read)?).map(Self)
    }

    /// Where in its schema a message's type is. `body` is what follows the schema's id.
    pub fn place(body: &[u8]) -> Option<Vec<usize>> {
        let mut indexes = Vec::new();
        read_indexes(&mut Input(body), &mut indexes).map(|()| indexes)
    }

    /// The one at that place in a registry's schema.
    pub fn registered(id: u32, schema: &Schema, place: &[usize]) -> Result<Self, String> {
        let file = compile(id, schema).map_err(|error| error.cause)?;
        let message = message_at(&file, place, serialized(&schema.text).is_some());
        message.map(Self).ok_or_else(|| format!("the header names no message of schema {id}"))
    }

    /// A table's row.
    pub fn columns(&self, outline: &mut Outline) -> Option<SqlType> {
        row(&self.0, &[], outline)
    }
}

/// `above` are the messages that hold it.
fn row(message: &MessageDescriptor, above: &[&str], outline: &mut Outline) -> Option<SqlType> {
    if above.contains(&message.full_name()) {
        outline.remark("left out, as its type holds itself");
        return None;
    }
    let above = [above, &[message.full_name()]].concat();
    // `fields` goes by number, and the file's order is the one that people know.
    let declared = message.descriptor_proto().field.iter();
    let members =
        declared.filter_map(|it| Some((it.name(), message.get_field_by_name(it.name())?)));
    outline.row(members, |outline, field| {
        let inside = |outline: &mut Outline, part: &FieldDescriptor| {
            outline.inside(|outline| one_value(part, &above, outline)).map(Box::new)
        };
        match field.kind() {
            Kind::Message(entry) if field.is_map() => {
                let key = inside(outline, &entry.map_entry_key_field())?;
                Some(SqlType::Map(key, inside(outline, &entry.map_entry_value_field())?))
            }
            _ if field.is_list() => inside(outline, &field).map(SqlType::Array),
            _ => one_value(&field, &above, outline),
        }
    })
}

fn one_value(field: &FieldDescriptor, above: &[&str], outline: &mut Outline) -> Option<SqlType> {
    match field.kind() {
        Kind::Message(message) => row(&message, above, outline),
        scalar => Some(scalar_type(&scalar)),
    }
}

/// Not for a message.
pub fn scalar_type(kind: &Kind) -> SqlType {
    match kind {
        Kind::Bool => SqlType::Boolean,
        Kind::Int32 | Kind::Uint32 | Kind::Sint32 | Kind::Fixed32 | Kind::Sfixed32 => SqlType::Int,
        Kind::Int64 | Kind::Uint64 | Kind::Sint64 | Kind::Fixed64 | Kind::Sfixed64 => {
            SqlType::BigInt
        }
        Kind::Float => SqlType::Float,
        Kind::Double => SqlType::Double,
        Kind::String | Kind::Enum(_) => SqlType::STRING,
        Kind::Bytes | Kind::Message(_) => SqlType::BYTES,
    }
}
