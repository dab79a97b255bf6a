//! Finding the message, and fitting the table to it.

use mqflow_connector_api::Error;
use mqflow_types::SqlType;
use prost_reflect::prost::Message;
use prost_reflect::prost_types::FileDescriptorSet;

use super::table_of;
use crate::codec::{Codec, array, assert_mentions, fields};

fn said(error: Error) -> String {
    format!("{error}; {}", error.help.as_deref().unwrap_or_default())
}

fn named(class: &str, path: &str) -> Codec {
    let codec = Codec::single("protobuf", SqlType::Int);
    codec.with("message-class-name", class).with("schema-file", path)
}

fn refusal(codec: Codec, files: &[(&str, &[u8])]) -> String {
    said(codec.with_files(files).and_then(|it| it.decoder()).err().unwrap())
}

#[test]
fn a_message_is_found_by_the_name_of_its_java_class() {
    for (path, options, class) in [
        ("web_2shop-v1.proto", "", "p.Web2ShopV1$Order$Line"),
        ("in/line.proto", "", "p.LineOuterClass$Order$Line"),
        (
            "a.proto",
            r#"option java_package = "x.y"; option java_outer_classname = "O";"#,
            "x.y.O$Order$Line",
        ),
        (
            "a.proto",
            r#"option java_package = "x"; option java_multiple_files = true;"#,
            "x.Order$Line",
        ),
    ] {
        let text = format!(
            "syntax = 'proto3'; package p; {options} message Order {{ message Line {{ int32 v = 2; }} }}"
        );
        let files = [(path, text.as_bytes())];
        for name in [class, &class.replace('$', "."), "p.Order.Line"] {
            assert_eq!(
                named(name, path).with_files(&files).unwrap().show(&[b"\x10\x07"]),
                ["+I[7]"]
            );
        }
        assert_mentions(&refusal(named("wrong.Line", path), &files), class);
    }
}

#[test]
fn imports_come_from_the_import_paths_the_files_folder_and_protobuf_itself() {
    let files: [(&str, &[u8]); 3] = [
        ("main/a.proto", b"\xef\xbb\xbfsyntax = 'proto3'; import 'b.proto';"),
        ("main/b.proto", b"syntax = 'proto3'; import 'shop/c.proto';"),
        (
            "lib/shop/c.proto",
            b"syntax = 'proto3'; import 'google/protobuf/timestamp.proto';
                               message C { int32 v = 1; google.protobuf.Timestamp at = 2; }",
        ),
    ];
    let codec = named("C", "main/a.proto");
    assert_mentions(&refusal(codec.clone(), &files), "'shop/c.proto', which b.proto imports");
    let codec = codec.with("import-paths", "none;lib").with_files(&files).unwrap();
    assert_eq!(codec.show(&[b"\x08\x07"]), ["+I[7]"]);
}

#[test]
fn a_descriptor_set_serves_as_well() {
    let file = protox::file::File::from_source("m.proto", "message M { optional int32 v = 1; }");
    let set = FileDescriptorSet { file: vec![file.unwrap().into()] }.encode_to_vec();
    let (codec, files) = (named("MOuterClass$M", "m.desc"), [("m.desc", &set[..])]);
    assert_eq!(codec.clone().with_files(&files).unwrap().show(&[b"\x08\x07"]), ["+I[7]"]);
    assert_mentions(&refusal(codec.clone().with("import-paths", "lib"), &files), "needs a .proto");
    assert_mentions(&refusal(codec, &[("m.desc", b"message M {}")]), "--include_imports");
}

#[test]
fn what_is_missing_or_malformed_is_named() {
    let bare = Codec::single("protobuf", SqlType::Int);
    assert_mentions(&refusal(bare.clone(), &[]), "message-class-name");
    let lacks_file = refusal(bare.with("message-class-name", "M"), &[]);
    assert_mentions(&lacks_file, "schema-file");
    assert_mentions(&lacks_file, "path of the .proto");
    for (text, expected) in [
        ("message M {\n  oops }", "m.proto:2:"),
        ("message M { optional Other v = 1; }", "Other"),
        ("import 'm.proto';", "cycle"),
    ] {
        assert_mentions(&refusal(named("M", "m.proto"), &[("m.proto", text.as_bytes())]), expected);
    }
    assert_mentions(&refusal(named("M", "m.proto"), &[]), "cannot read 'm.proto'");
}

#[test]
fn a_column_that_does_not_fit_is_named_with_what_would() {
    let definitions = "enum E { A = 0; B = 300; } message M { int32 user_id = 1; repeated M parts = 2; \
                       map<string, int64> counts = 3; E e = 4; }";
    let parts = array(SqlType::Row(fields([("user_id", SqlType::STRING)])));
    for (name, sql_type, column, cure) in [
        ("userId", SqlType::Int, "userId", "'user_id'"),
        ("user_id", SqlType::BigInt, "user_id", "as INT"),
        ("parts", parts, "parts[].user_id", "as INT"),
        ("counts", SqlType::STRING, "counts", "as MAP<STRING, BIGINT>"),
        ("e", SqlType::TinyInt, "e", "as STRING"),
    ] {
        let codec = table_of("proto3", definitions, &fields([(name, sql_type)]));
        for error in [codec.decoder().err(), codec.encoder().err()] {
            let text = said(error.unwrap());
            assert_mentions(&text, &format!("column '{column}'"));
            assert_mentions(&text, cure);
        }
    }
}
