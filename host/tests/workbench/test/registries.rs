//! The formats of a schema registry, with no registry.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::*;

/// A line for a message under schema 42.
fn line(body: &[u8]) -> String {
    BASE64_STANDARD.encode([&[0, 0, 0, 0, 42], body].concat())
}

fn avro_copy() -> Job {
    let options = "'format' = 'avro-confluent', 'avro-confluent.url' = 'http://NOWHERE'";
    let [from, to] = ["t", "copied"].map(|name| kafka(name, "n INT NOT NULL", options));
    Job::new(&(from + &to + "INSERT INTO copied SELECT * FROM t"))
}

#[test]
fn a_tables_own_schema_serves_rows_and_unknown_ids() {
    let (job, lines) = (avro_copy(), line(&[14]) + "\n{\"n\": 8}");
    assert_eq!(rows_with(&job, &[("t", &lines)], "copied", &[]), [r#"{"n":7}"#, r#"{"n":8}"#]);
    test(&job, &[("t", &lines)], &[]).success().stderr_has("--schema 42=FILE");
}

#[test]
fn a_producers_avro_schema_comes_from_a_file() {
    let job = avro_copy();
    let fields = r#"[{"name": "other", "type": "string"}, {"name": "n", "type": "int"}]"#;
    job.write("v2.avsc", format!(r#"{{"type": "record", "name": "r", "fields": {fields}}}"#));
    let (line, flags) = (line(&[2, b'x', 14]), ["--schema", "42=v2.avsc"]);
    assert_eq!(rows_with(&job, &[("t", &line)], "copied", &flags), [r#"{"n":7}"#]);
    test(&job, &[("t", "")], &flags).success().stderr_has("--schema 42 has no effect");
}

#[test]
fn a_protobuf_schema_comes_with_its_imports() {
    let options = "'format' = 'protobuf-confluent', 'protobuf-confluent.url' = 'http://NOWHERE'";
    let job = Job::new(&(kafka("t", "part ROW<n INT>", options) + "SELECT * FROM t"));
    let whole = r#"syntax = "proto3"; import "part.proto"; message Whole { Part part = 1; }"#;
    job.write("protos/whole.proto", whole);
    job.write("protos/part.proto", r#"syntax = "proto3"; message Part { int32 n = 1; }"#);
    let line = line(&[0, 0x0a, 2, 0x08, 7]);
    let flags = ["--schema=42=protos/whole.proto", "--schema=42=protos/part.proto"];
    assert_eq!(rows_with(&job, &[("t", &line)], FIRST_SELECT, &flags), [r#"{"part":{"n":7}}"#]);
    test(&job, &[("t", &line)], &[]).exit_code(1).stderr_has("--schema 42=FILE");
}
