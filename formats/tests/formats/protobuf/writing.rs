use mqflow_types::SqlType;

use super::{from_json, table_of};
use crate::codec::{Codec, array, assert_mentions, fields};

fn written(codec: &Codec, row: &str) -> Vec<u8> {
    codec.write(&from_json(codec, &[row])).remove(0).unwrap()
}

#[test]
fn a_null_in_a_list_is_the_literal_or_a_default() {
    let columns = fields([("texts", array(SqlType::STRING)), ("es", array(SqlType::STRING))]);
    let definitions =
        "enum E { B = 2; A = 1; } message M { repeated string texts = 1; repeated E es = 2; }";
    let codec = table_of("proto2", definitions, &columns);
    let row = r#"{"texts":[null],"es":[null,"A","other"]}"#;
    assert_eq!(written(&codec, row), b"\x0a\x00\x10\x02\x10\x01\x10\x02");
    assert!(written(&codec.with("write-null-string-literal", "-"), row).starts_with(b"\x0a\x01-"));
}

#[test]
fn the_last_column_of_a_oneof_wins_and_only_a_field_with_presence_writes_its_zero() {
    let columns = fields(["b", "a", "plain"].map(|name| (name, SqlType::Int)));
    let definitions = "message M { oneof o { int32 a = 1; int32 b = 2; } int32 plain = 3; }";
    let codec = table_of("proto3", definitions, &columns);
    assert_eq!(written(&codec, r#"{"b":5,"a":0,"plain":0}"#), b"\x08\x00");
    assert_eq!(written(&codec, r#"{"b":5}"#), b"\x10\x05");
}

#[test]
fn a_required_field_needs_a_column_and_a_value() {
    let definitions = "message M { required int32 a = 1; optional int32 b = 2; }";
    let table = |name| table_of("proto2", definitions, &fields([(name, SqlType::Int)]));
    assert_mentions(&table("b").encoder().err().unwrap().to_string(), "M.a is required");
    let (messages, error) =
        table("a").try_write(&from_json(&table("a"), &[r#"{"a":1}"#, "{}"]), &[]);
    let error = error.unwrap();
    assert_eq!((messages.len(), error.row, error.column.as_deref()), (1, 1, Some("a")));
}

#[test]
fn groups_and_long_nested_messages_survive_a_round_trip() {
    let row = SqlType::Row(fields([("text", SqlType::STRING)]));
    let definitions = "message M { optional group G = 1 { optional string text = 1; } \
                       optional M inner = 2; optional string text = 3; }";
    let codec = table_of("proto2", definitions, &fields([("g", row.clone()), ("inner", row)]));
    assert_eq!(written(&codec, r#"{"g":{"text":"a"}}"#), b"\x0b\x0a\x01a\x0c");
    for length in [125, 126, 16_380, 16_381] {
        let row = format!(r#"{{"g":{{"text":"a"}},"inner":{{"text":"{}"}}}}"#, "x".repeat(length));
        assert_eq!(codec.read(&[written(&codec, &row)]).columns, from_json(&codec, &[&row]));
    }
}
