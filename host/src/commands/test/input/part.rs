//! The bytes of a message's value or key.

use std::sync::Arc;

use arrow::array::NullArray;
use mqflow_formats::{Encoder, JsonLayer};
use mqflow_runtime::failure::{Failure, Outcome};
use mqflow_runtime::tables::{BoundPayload, Endpoint};
use mqflow_types::{RowKind, Value};

use crate::commands::test::json::Reading;
use crate::commands::test::schemas::OWN_ID;
use crate::results::Shape;

pub struct Part<'a> {
    payload: &'a BoundPayload,
    shape: Shape,
    is_base64: bool,
    /// Made only for a row, as not every table that can be read can be written.
    encoder: Option<Box<dyn Encoder>>,
}

impl<'a> Part<'a> {
    /// Lines are Base64 if `is_base64` says so, or if the format is binary.
    pub fn new(endpoint: &Endpoint, payload: &'a BoundPayload, is_base64: bool) -> Self {
        let fields = payload.columns.iter().map(|at| endpoint.fields[*at].clone()).collect();
        let is_binary = crate::commands::test::is_binary_format(payload.format.name());
        let shape = Shape { fields, key: Vec::new(), zone: endpoint.zone };
        Self { payload, shape, is_base64: is_base64 || is_binary, encoder: None }
    }

    /// Whether `text` is a row in JSON, and not a message.
    pub fn takes_as_row(&self, text: &[u8]) -> bool {
        self.payload.is_rows() || (self.is_base64 && text.trim_ascii_start().starts_with(b"{"))
    }

    pub fn of_line(&self, line: &[u8]) -> Outcome<Vec<u8>> {
        if !self.is_base64 {
            return Ok(line.into());
        }
        base64_simd::forgiving_decode_to_vec(line).map_err(|_| {
            let format = self.payload.format.name();
            Failure::invalid("not Base64").with_help(format_args!(
                "write each {format} message in Base64, or its row as a JSON object"
            ))
        })
    }

    pub fn of_json(&mut self, json: &str) -> Outcome<Option<Vec<u8>>> {
        if self.takes_as_row(json.as_bytes()) {
            let values = Reading::new(self.shape.zone).row(json, &self.shape.fields)?;
            return self.encode(values, RowKind::Insert);
        }
        line_in(json)?.map(|line| self.of_line(line.as_bytes())).transpose()
    }

    /// For a key that is not given. One that is a row, as of a file's folders, cannot be null.
    pub fn absent(&mut self) -> Outcome<Option<Vec<u8>>> {
        if self.payload.is_rows() { self.of_json("{}") } else { Ok(None) }
    }

    /// `row` has all physical columns.
    pub fn of_row(&mut self, row: &[Value], kind: RowKind) -> Outcome<Option<Vec<u8>>> {
        self.encode(self.payload.columns.iter().map(|at| row[*at].clone()).collect(), kind)
    }

    fn encode(&mut self, values: Vec<Value>, kind: RowKind) -> Outcome<Option<Vec<u8>>> {
        let refusal = |cause: String| {
            let format = self.payload.format.name();
            Failure::invalid(format_args!("this row cannot be made a {format} message: {cause}"))
                .with_help("give the message itself")
        };
        let encoder = match &mut self.encoder {
            Some(encoder) => encoder,
            none => {
                let mut encoder = self.payload.encoder().map_err(|it| refusal(it.message))?;
                if self.payload.registry.is_some() {
                    encoder.set_schema_id(OWN_ID);
                }
                none.insert(encoder)
            }
        };
        let mut columns = self.shape.columns([&values])?;
        // A format counts the rows by their first column.
        columns.extend(values.is_empty().then(|| Arc::new(NullArray::new(1)) as _));
        let mut message = None;
        let encoded = encoder.encode(&columns, &[kind], &mut |it| message = it.map(<[u8]>::to_vec));
        encoded.map(|()| message).map_err(|error| {
            let column = error.column.map(|name| format!("column `{name}`: ")).unwrap_or_default();
            refusal(column + &error.cause)
        })
    }
}

/// A string holds what a line would. Other JSON is the text itself.
pub fn line_in(json: &str) -> Outcome<Option<String>> {
    Ok(match JsonLayer::of(json).map_err(Failure::invalid)? {
        JsonLayer::Null => None,
        JsonLayer::Text(line) => Some(line),
        _ => Some(json.into()),
    })
}
