//! Generated messages, with fields in any order and number, as prost-reflect reads them.

use mqflow_formats::{Value, read_batch};
use mqflow_types::{Field, SqlType};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::Union;
use prost_reflect::prost::encoding::{WireType, encode_key, encode_varint};
use prost_reflect::{
    DescriptorPool, DynamicMessage, FieldDescriptor, Kind, MessageDescriptor, ReflectMessage,
    Value as Dynamic,
};

use super::table_of;
use crate::codec::{Codec, array, map};
use crate::properties::*;

const SCALARS: &str = "bool int32 uint32 sint32 fixed32 sfixed32 int64 uint64 sint64 fixed64 \
                       sfixed64 float double string bytes E";
const TOKENS: &[&str] = &["\x08", "\x0a\x00", "\x0b", "\x0c", "\x12\x02", "\x7f", "\u{80}"];
/// The number of no field.
const UNKNOWN: u32 = 99;

struct Case {
    message: MessageDescriptor,
    codec: Codec,
    is_proto3: bool,
}

impl Case {
    fn new(syntax: &str) -> Self {
        let mut fields = String::new();
        for (at, kind) in SCALARS.split_whitespace().chain(["Inner"]).enumerate() {
            let label = if syntax == "proto2" || at % 5 == 4 { "optional" } else { "" };
            let (one, many) = (at + 1, at * 100 + 101);
            fields +=
                &format!("{label} {kind} one{at} = {one}; repeated {kind} many{at} = {many};");
        }
        let definitions = format!(
            "enum E {{ A = 0; B = 1; C = -7; }}
             message Leaf {{ optional sint32 n = 1; repeated string texts = 2; }}
             message Inner {{ optional Leaf leaf = 1; repeated Leaf leaves = 2; optional E e = 3;
                              oneof pick {{ Leaf x = 4; int32 y = 5; string hidden = 6; }} }}
             message M {{ {fields} map<string, Inner> by_name = 30; map<sint64, E> by_id = 31;
                          map<bool, bytes> by_flag = 32;
                          oneof pick {{ Inner a = 40; Inner b = 41; string c = 42; }} }}"
        );
        let text = format!("syntax = \"{syntax}\"; {definitions}");
        let file = protox::file::File::from_source("m.proto", &text).unwrap();
        let mut pool = DescriptorPool::new();
        pool.add_file_descriptor_proto(file.into()).unwrap();
        let message = pool.get_message_by_name("M").unwrap();
        let codec = table_of(syntax, &definitions, &columns(&message));
        Self { message, codec, is_proto3: syntax == "proto3" }
    }

    fn by_prost(&self, bytes: &[u8]) -> String {
        self.row(&DynamicMessage::decode(self.message.clone(), bytes).unwrap())
    }

    fn row(&self, message: &DynamicMessage) -> String {
        let cell = |field: FieldDescriptor| {
            let is_scalar = !field.is_list() && field.kind().as_message().is_none();
            match message.has_field(&field) || (self.is_proto3 && is_scalar) {
                true => self.value(&message.get_field(&field), &field.kind()),
                false => "null".into(),
            }
        };
        format!("({})", Vec::from_iter(declared(&message.descriptor()).map(cell)).join(", "))
    }

    fn value(&self, value: &Dynamic, kind: &Kind) -> String {
        match value {
            Dynamic::Bool(it) => it.to_string(),
            Dynamic::I32(it) => it.to_string(),
            Dynamic::I64(it) => it.to_string(),
            Dynamic::U32(it) => (*it as i32).to_string(),
            Dynamic::U64(it) => (*it as i64).to_string(),
            Dynamic::F32(it) => format!("{it:?}"),
            Dynamic::F64(it) => format!("{it:?}"),
            Dynamic::String(it) => format!("{it:?}"),
            Dynamic::Bytes(it) => format!("{:?}", &it[..]),
            Dynamic::EnumNumber(it) => {
                format!("{:?}", kind.as_enum().unwrap().get_value(*it).unwrap().name())
            }
            Dynamic::Message(it) => self.row(it),
            Dynamic::List(items) => listed(items.iter().map(|it| self.value(it, kind))),
            Dynamic::Map(entries) => {
                let kind = &kind.as_message().unwrap().map_entry_value_field().kind();
                sorted(entries.iter().map(|(key, value)| {
                    format!("{}={}", self.value(&key.clone().into(), kind), self.value(value, kind))
                }))
            }
        }
    }
}

fn shown(value: Value<'_>) -> String {
    match value {
        Value::Null => "null".into(),
        Value::Boolean(it) => it.to_string(),
        Value::Integer(it) => it.to_string(),
        Value::Float(it) => format!("{it:?}"),
        Value::Double(it) => format!("{it:?}"),
        Value::Text(it) => format!("{it:?}"),
        Value::Bytes(it) => format!("{it:?}"),
        Value::Array { items, rows } => listed(rows.map(|row| shown(items.get(row)))),
        Value::Map { keys, values, rows } => {
            sorted(rows.map(|row| format!("{}={}", shown(keys.get(row)), shown(values.get(row)))))
        }
        Value::Row { fields, row } => {
            format!("({})", Vec::from_iter(fields.iter().map(|it| shown(it.get(row)))).join(", "))
        }
        _ => panic!("Protobuf has no such type"),
    }
}

fn listed(items: impl Iterator<Item = String>) -> String {
    format!("[{}]", Vec::from_iter(items).join(", "))
}

fn sorted(items: impl Iterator<Item = String>) -> String {
    let mut items = Vec::from_iter(items);
    items.sort();
    listed(items.into_iter())
}

fn declared(message: &MessageDescriptor) -> impl Iterator<Item = FieldDescriptor> {
    message.fields().filter(|field| field.name() != "hidden")
}

fn columns(message: &MessageDescriptor) -> Vec<Field> {
    declared(message).map(|field| Field::new(field.name(), sql_type(&field))).collect()
}

fn sql_type(field: &FieldDescriptor) -> SqlType {
    let one = match field.kind() {
        Kind::Message(entry) if field.is_map() => {
            map(sql_type(&entry.map_entry_key_field()), sql_type(&entry.map_entry_value_field()))
        }
        Kind::Message(message) => SqlType::Row(columns(&message)),
        Kind::Bool => SqlType::Boolean,
        Kind::Float => SqlType::Float,
        Kind::Double => SqlType::Double,
        Kind::Bytes => SqlType::BYTES,
        Kind::String | Kind::Enum(_) => SqlType::STRING,
        Kind::Int32 | Kind::Uint32 | Kind::Sint32 | Kind::Fixed32 | Kind::Sfixed32 => SqlType::Int,
        _ => SqlType::BigInt,
    };
    if field.is_list() { array(one) } else { one }
}

fn varint(value: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    encode_varint(value, &mut bytes);
    bytes
}

fn tagged(number: u32, wire_type: WireType, content: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    encode_key(number, wire_type, &mut bytes);
    if wire_type == WireType::LengthDelimited {
        encode_varint(content.len() as u64, &mut bytes);
    }
    [&bytes, content].concat()
}

fn content(kind: &Kind) -> BoxedStrategy<Vec<u8>> {
    match (kind, kind.wire_type()) {
        (Kind::Message(message), _) => encoded(message, 4),
        (Kind::Enum(_), _) => select(&[0, 1, -7i64][..]).prop_map(|it| varint(it as u64)).boxed(),
        (Kind::String, _) => "[ab]?|.{0,80}".prop_map(String::into_bytes).boxed(),
        (_, WireType::Varint) => prop_oneof![0..3u64, any::<u64>()].prop_map(varint).boxed(),
        (_, WireType::ThirtyTwoBit) => vec(any::<u8>(), 4).boxed(),
        (_, WireType::SixtyFourBit) => vec(any::<u8>(), 8).boxed(),
        _ => vec(any::<u8>(), 0..5).boxed(),
    }
}

fn encoded(message: &MessageDescriptor, most_fields: usize) -> BoxedStrategy<Vec<u8>> {
    let group = [
        tagged(UNKNOWN, WireType::StartGroup, b"\x08\x01"),
        tagged(UNKNOWN, WireType::EndGroup, &[]),
    ];
    let unknown = vec![group.concat(), tagged(UNKNOWN, WireType::LengthDelimited, b"\xff")];
    let mut choices = vec![(1, select(unknown).boxed())];
    for field in message.fields() {
        let (number, wire_type, one) =
            (field.number(), field.kind().wire_type(), content(&field.kind()));
        if field.is_list() && wire_type != WireType::LengthDelimited {
            let pack = move |items: Vec<Vec<u8>>| {
                tagged(number, WireType::LengthDelimited, &items.concat())
            };
            choices.push((1, vec(one.clone(), 0..3).prop_map(pack).boxed()));
        }
        let weight = if field.kind().as_message().is_some() { 5 } else { 1 };
        choices.push((weight, one.prop_map(move |it| tagged(number, wire_type, &it)).boxed()));
    }
    vec(Union::new_weighted(choices), 0..=most_fields).prop_map(|fields| fields.concat()).boxed()
}

#[test]
fn messages_are_read_and_written_as_prost_reads_them() {
    for case in ["proto2", "proto3"].map(Case::new) {
        proptest!(seeded(48), |(messages in vec(encoded(&case.message, 30), 1..6))| {
            let columns = case.codec.read(&messages).columns;
            let (fields, rows) = read_batch(&case.codec.fields, &columns).unwrap();
            let ours = Vec::from_iter((0..rows).map(|row| shown(Value::Row { fields: &fields, row })));
            prop_assert_eq!(&ours, &Vec::from_iter(messages.iter().map(|it| case.by_prost(it))));
            // In proto3 every scalar of a `oneof` is read as a value, so its choice is lost.
            if !case.is_proto3 {
                let written = case.codec.write(&columns).into_iter().flatten();
                prop_assert_eq!(ours, Vec::from_iter(written.map(|it| case.by_prost(&it))));
            }
        });
    }
}

#[test]
fn bad_messages_leave_no_trace() {
    for case in ["proto2", "proto3"].map(Case::new) {
        let good = vec(encoded(&case.message, 20).prop_map(Some), 1..4);
        proptest!(seeded(32), |(good in good, noise in arbitrary_messages(), mutations in mutations(TOKENS), defaults in any::<bool>())| {
            let codec = case.codec.clone().with("read-default-values", defaults);
            assert_bad_messages_leave_no_trace(&codec, &[with_mutants(&good, &mutations), noise].concat());
        });
    }
}
