//! The metadata columns of every dialect.

use mqflow_connector_api::{Envelope, Error, MetadataSpec, MetadataType, Result, Table};

use crate::{MetadataReader, SinkConfig};

pub const KEYS: &str = "keys";
pub const TAGS: &str = "tags";
const PROPERTIES: &str = "properties";

pub fn specs() -> Vec<MetadataSpec> {
    use MetadataType::{BigInt, Int, String, StringMap};
    vec![
        MetadataSpec::new("topic", String, "The topic, without its namespace."),
        MetadataSpec::new("msg_id", String, "The id that the producer gave the message."),
        MetadataSpec::new("store_timestamp", BigInt, "When it was stored, in ms since 1970."),
        MetadataSpec::new("born_timestamp", BigInt, "When it was sent, in ms since 1970."),
        MetadataSpec::new("queue_id", Int, "The queue's number on its broker."),
        MetadataSpec::new("queue_offset", BigInt, "The offset in the queue."),
        MetadataSpec::new(KEYS, String, "The keys, separated by spaces.").writable(),
        MetadataSpec::new(TAGS, String, "The tag.").writable(),
        MetadataSpec::new(PROPERTIES, StringMap, "The message's properties.").writable(),
    ]
}

pub fn envelope() -> Envelope {
    let mut envelope = Envelope::default();
    envelope.key = Some(KEYS.into());
    envelope.headers = Some(PROPERTIES.into());
    envelope.topic = Some("topic".into());
    envelope
}

/// One reader per metadata column. `others` reads the columns that only the caller's dialect has.
pub fn readers(
    table: &Table,
    others: fn(&str) -> Option<MetadataReader>,
) -> Result<Vec<MetadataReader>> {
    let find = |key: &String| {
        let reader = reader(key).or_else(|| others(key));
        reader.ok_or_else(|| Error::configuration(format_args!("there is no metadata '{key}'")))
    };
    table.metadata.iter().map(find).collect()
}

/// Has a sink take its messages' keys, tag and properties from the table's metadata columns.
pub fn set_written(config: &mut SinkConfig, table: &Table) {
    let index_of = |key| table.metadata.iter().position(|each| each == key);
    config.key_columns.extend(index_of(KEYS));
    config.tag_column = index_of(TAGS);
    config.properties_column = index_of(PROPERTIES);
}

fn reader(key: &str) -> Option<MetadataReader> {
    Some(match key {
        "topic" => |message, into| into.push_text(Some(message.topic)),
        "msg_id" => |message, into| into.push_text(Some(&message.id())),
        "store_timestamp" => |message, into| into.push_integer(Some(message.store_millis)),
        "born_timestamp" => |message, into| into.push_integer(Some(message.born_millis)),
        "queue_id" => |message, into| into.push_integer(Some(message.queue_id.into())),
        "queue_offset" => |message, into| into.push_integer(message.queue_offset.try_into().ok()),
        KEYS => |message, into| into.push_text(message.property("KEYS")),
        TAGS => |message, into| into.push_text(message.property("TAGS")),
        PROPERTIES => |message, into| {
            let entries = message.properties().into_iter();
            into.push_entries(
                entries.map(|(name, value)| (name.as_bytes(), Some(value.as_bytes()))),
            );
        },
        _ => return None,
    })
}
