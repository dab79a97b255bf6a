//! The registry's header, with the test in the host's place.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use mqflow_formats::registry::{PROTOBUF, Schema};
use mqflow_formats::{DecodeError, Decoder};
use mqflow_types::SqlType;
use prost_reflect::prost::Message;

use super::from_json;
use crate::codec::{Codec, assert_mentions, fields, printed};

const FILES: [(&str, &[u8]); 3] = [
    ("a.proto", b"syntax = 'proto3'; import 'b.proto'; message First { int64 id = 1; string name = 2; }
                  message Second { map<int32, B> m = 1; message Inner { int64 id = 3; string name = 4; } }"),
    ("b.proto", b"syntax = 'proto3'; import 'c.proto'; import 'google/protobuf/any.proto'; message B {}"),
    ("c.proto", b"syntax = 'proto3';"),
];

fn people() -> Codec {
    Codec::new("protobuf-confluent", &fields([("id", SqlType::BigInt), ("name", SqlType::STRING)]))
}

fn of_class(class: &str) -> Codec {
    let codec = people().with("message-class-name", class).with("schema-file", "a.proto");
    codec.with_files(&FILES).unwrap()
}

fn schema(text: &str) -> Schema {
    let text = format!("syntax = 'proto3'; {text}");
    Schema { language: PROTOBUF.into(), text, references: Vec::new() }
}

fn decode(
    decoder: &mut dyn Decoder,
    schema: &Schema,
    message: &[u8],
) -> Result<usize, DecodeError> {
    decoder.decode(Some(message)).or_else(|error| {
        let id = decoder.lacking_schema().ok_or(error)?;
        decoder.learn_schema(id, schema);
        decoder.decode(Some(message))
    })
}

#[test]
fn the_header_places_the_message_in_a_schema_that_has_its_imports() {
    for (class, expected) in [
        ("First", &b"\0\0\0\0\x09\0\x08\x07"[..]),
        ("Second.Inner", b"\0\0\0\0\x09\x04\x02\0\x18\x07"),
    ] {
        let mut encoder = of_class(class).encoder().unwrap();
        let schema = encoder.schema().unwrap();
        let imports = Vec::from_iter(schema.references.iter().map(|it| it.name.as_str()));
        assert_eq!(imports, ["c.proto", "b.proto"]);
        encoder.set_schema_id(9);
        let mut message = Vec::new();
        let columns = from_json(&people(), &[r#"{"id":7,"name":""}"#]);
        encoder.encode(&columns, &[], &mut |it| message = it.unwrap().to_vec()).unwrap();
        assert_eq!(message, expected);

        let mut decoder = people().decoder().unwrap();
        assert_eq!(decode(&mut *decoder, &schema, &message), Ok(1));
        assert_eq!(decoder.finish().columns, columns);
        let only_first = decode(&mut *of_class("First").decoder().unwrap(), &schema, &message);
        assert_eq!(only_first.is_ok(), class == "First");
    }
}

#[test]
fn each_message_is_read_by_its_own_version_of_the_schema() {
    let mut decoder = people().decoder().unwrap();
    let old = schema("message M { uint32 id = 1; }");
    let new = schema("message M { int64 id = 1; bool more = 2; string name = 3; }");
    decode(&mut *decoder, &old, b"\0\0\0\0\x01\0\x08\xff\xff\xff\xff\x0f").unwrap();
    decode(&mut *decoder, &new, b"\0\0\0\0\x02\0\x08\x02\x10\x01\x1a\x01a").unwrap();
    let decoded = decoder.finish();
    assert_eq!(
        printed(&people().fields, &decoded.columns, &[]),
        ["+I[4294967295, null]", "+I[2, a]"]
    );
    assert_mentions(&decoded.warnings[0], "column 'name'");
}

#[test]
fn a_schema_may_be_a_descriptor_whose_indexes_count_the_entries_of_maps() {
    let text =
        schema("message M { map<int32, int32> m = 1; message Inner { int64 id = 3; } }").text;
    let file = protox::file::File::from_source("m.proto", &text).unwrap();
    let text = BASE64_STANDARD.encode(file.file_descriptor_proto().encode_to_vec());
    let mut decoder = people().decoder().unwrap();
    decode(&mut *decoder, &Schema { text, ..schema("") }, b"\0\0\0\0\x01\x04\0\x02\x18\x07")
        .unwrap();
    assert_eq!(printed(&people().fields, &decoder.finish().columns, &[]), ["+I[7, null]"]);
}

#[test]
fn a_fault_of_the_schema_is_never_dropped_as_one_of_the_message() {
    let good = schema("message M { int64 id = 1; }");
    for (schema, message, expected, skippable) in [
        (&good, &b"\0\0\0\0\x01\x02\x02"[..], "no message of schema 1", true),
        (&good, b"\0\0\0\0\x01", "no message of schema 1", true),
        (&good, b"\0\0\0\0\x01\0\x08", "ends too soon", true),
        (&schema("message M { string id = 1; }"), b"\0\0\0\0\x01\0", "does not fit", false),
        (&schema("import 'gone.proto';"), b"\0\0\0\0\x01\0", "gone.proto", false),
        (&Schema { language: "AVRO".into(), ..good.clone() }, b"\0\0\0\0\x01\0", "is AVRO", false),
    ] {
        let mut decoder = people().with("ignore-parse-errors", true).decoder().unwrap();
        let error = decode(&mut *decoder, schema, message).unwrap_err();
        assert_mentions(&error.cause, expected);
        assert_eq!(error.skippable, skippable);
    }
}
