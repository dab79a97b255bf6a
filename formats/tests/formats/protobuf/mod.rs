mod against_prost;
mod confluent;
mod reading;
mod schemas;
mod writing;

use mqflow_types::Field;

use crate::codec::Codec;

/// A table of the message `M`, which `definitions` define.
fn table_of(syntax: &str, definitions: &str, fields: &[Field]) -> Codec {
    let text = format!("syntax = \"{syntax}\"; {definitions}");
    let codec = Codec::new("protobuf", fields).with("message-class-name", "M");
    codec.with("schema-file", "m.proto").with_files(&[("m.proto", text.as_bytes())]).unwrap()
}

/// The columns that the `json` format reads from `rows`.
fn from_json(codec: &Codec, rows: &[&str]) -> Vec<arrow::array::ArrayRef> {
    Codec::new("json", &codec.fields).read(rows).columns
}
