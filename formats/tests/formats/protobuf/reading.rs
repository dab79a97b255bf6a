use mqflow_types::SqlType;

use super::table_of;
use crate::codec::{Codec, array, assert_mentions, fields, map};

fn one_field(syntax: &str, field: &str, sql_type: SqlType) -> Codec {
    let definitions = format!("enum E {{ A = 0; B = 1; }} message M {{ {field} }}");
    table_of(syntax, &definitions, &fields([("v", sql_type)]))
}

#[test]
fn what_is_absent_is_null_unless_defaults_are_asked_for_or_it_is_a_proto3_scalar() {
    let columns = fields([
        ("n", SqlType::Int),
        ("list", array(SqlType::Int)),
        ("inner", SqlType::Row(fields([("n", SqlType::Int)]))),
    ]);
    for (syntax, default, plain, asked) in [
        ("proto2", "[default = 7]", "+I[null, null, null]", "+I[7, [], +I[7]]"),
        ("proto3", "", "+I[0, null, null]", "+I[0, [], +I[0]]"),
    ] {
        let message = format!(
            "message M {{ optional int32 n = 1 {default}; repeated int32 list = 2; optional M inner = 3; }}"
        );
        let codec = table_of(syntax, &message, &columns);
        assert_eq!(codec.show(&[""]), [plain]);
        assert_eq!(codec.decoder().unwrap().decode(None), Ok(0));
        assert_eq!(codec.with("read-default-values", true).show(&[""]), [asked]);
    }
}

#[test]
fn a_proto3_message_inside_a_proto2_one_keeps_its_zeros() {
    let definitions = "import 'google/protobuf/duration.proto'; \
                       message M { optional google.protobuf.Duration v = 1; }";
    let columns = fields([("v", SqlType::Row(fields([("nanos", SqlType::Int)])))]);
    assert_eq!(table_of("proto2", definitions, &columns).show(&[b"\x0a\x00"]), ["+I[+I[0]]"]);
}

#[test]
fn a_number_that_the_enum_lacks_is_kept_in_proto3_and_passed_over_in_proto2() {
    let (one, many) = ("optional E v = 1;", "repeated E v = 1;");
    let entries = b"\x0a\x04\x08\x01\x10\x09\x0a\x04\x08\x02\x10\x01";
    for (syntax, field, sql_type, message, expected) in [
        ("proto3", one, SqlType::STRING, &b"\x08\x09"[..], "UNRECOGNIZED"),
        ("proto3", one, SqlType::TinyInt, b"\x08\x09", "9"),
        ("proto2", one, SqlType::STRING, b"\x08\x01\x08\x09", "B"),
        ("proto2", many, array(SqlType::Int), b"\x0a\x03\x01\x09\x00", "[1, 0]"),
        ("proto2", "map<int32, E> v = 1;", map(SqlType::Int, SqlType::STRING), entries, "{2=B}"),
    ] {
        let codec = one_field(syntax, field, sql_type);
        assert_eq!(codec.show(&[message]), [format!("+I[{expected}]")]);
        assert_eq!(codec.read(&[message]).warnings.len(), usize::from(expected != "9"));
    }
    let error = one_field("proto3", one, SqlType::TinyInt).fault(b"\x08\x80\x01");
    assert_mentions(&error.cause, "128 is out of range");
}

#[test]
fn only_proto3_refuses_a_string_that_is_not_utf8() {
    let text = |syntax| one_field(syntax, "optional string v = 1;", SqlType::STRING);
    assert_eq!(text("proto2").show(&[b"\x0a\x01\xff"]), ["+I[\u{fffd}]"]);
    assert_eq!(text("proto3").fault(b"\x0a\x01\xff").column.as_deref(), Some("v"));
}

#[test]
fn a_value_of_another_wire_type_is_passed_over_with_a_warning() {
    let codec = one_field("proto2", "optional int32 v = 1;", SqlType::Int);
    assert_eq!(codec.show(&[b"\x0a\x01\x05"]), ["+I[null]"]);
    assert_mentions(&codec.read(&[b"\x0a\x01\x05"]).warnings[0], "wire type");
}

#[test]
fn a_malformed_message_is_named_and_dropped_on_request() {
    let codec = one_field("proto2", "optional int32 v = 1; required bool r = 2;", SqlType::Int);
    for (message, expected) in [
        (&b"\x08"[..], "ends too soon"),
        (b"\x08\x01", "required"),
        (b"\x1a\x05a", "length 5"),
        (b"\x0f", "15 stands where"),
        (b"\x1b\x24", "36 stands where"),
        (&[0x1b; 100_000], "limit of 100"),
        (&[0xff; 11], "over 10 bytes"),
        (b"\0\0\0\0\x01\0\x10\x01", "protobuf-confluent"),
    ] {
        let error = codec.fault(message);
        assert_mentions(&format!("{}; {}", error.cause, error.help.unwrap()), expected);
        assert!(!error.skippable);
        assert!(codec.clone().with("ignore-parse-errors", true).fault(message).skippable);
    }
}

#[test]
fn a_small_message_cannot_stand_for_unbounded_text() {
    let definitions =
        format!("enum E {{ {} = 0; }} message M {{ repeated E v = 1; }}", "A".repeat(1 << 14));
    let mut codec = table_of("proto3", &definitions, &fields([("v", array(SqlType::STRING))]));
    codec.used = vec![false];
    let message = [&b"\x0a\x80\x80\x02"[..], &[0; 1 << 15]].concat();
    assert_mentions(&codec.fault(message).cause, "too much room");
}
