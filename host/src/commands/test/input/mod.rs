//! The messages that the lines of a table's files stand for.

mod metadata;
mod part;

use std::path::Path;
use std::sync::Arc;

use mqflow_connector_api::Batch;
use mqflow_formats::JsonLayer;
use mqflow_planner::graph::Changes;
use mqflow_runtime::failure::{Failure, Outcome};
use mqflow_runtime::tables::{BoundPayload, Endpoint, SKIP_HEADER, Source};
use mqflow_types::{RowKind, Value};

use self::part::{Part, line_in};
use super::json::{Reading, members};
use super::lines;
use crate::builtin::framing::{Content, Framing};

/// A line that has one of these fields describes a message, and is not one itself.
const ENVELOPE: [&str; 5] = ["$value", "$row", "$delete", "$key", "$metadata"];

pub struct Message {
    pub value: Option<Vec<u8>>,
    pub key: Option<Vec<u8>>,
    /// One for each key that the job reads.
    metadata: Vec<Value>,
    /// Without its folder, so that a dead letter is the same from wherever the test is run.
    file: Arc<str>,
    line: u64,
}

impl Message {
    pub fn add_to(&self, batch: &mut Batch) {
        batch.set_origin(format_args!("{}, line", self.file));
        batch.push(self.value.as_deref(), Some(self.line));
        batch.keys_mut().push(self.key.as_deref());
        batch
            .metadata_mut()
            .iter_mut()
            .zip(&self.metadata)
            .for_each(|(to, it)| metadata::push(it, to));
    }
}

/// Makes the messages of one use of a table.
pub struct Producer<'a> {
    endpoint: &'a Endpoint,
    value: Part<'a>,
    key: Option<Part<'a>>,
    changes: Changes,
    /// Only a table of files has one.
    framing: Option<Framing>,
    /// The place among the metadata where dead letters look for the key.
    kept_key: Option<usize>,
    /// The metadata key under which they look for the headers.
    kept_headers: Option<&'a str>,
}

/// A message's value and key.
type Parts = [Option<Vec<u8>>; 2];

impl<'a> Producer<'a> {
    pub fn new(
        endpoint: &'a Endpoint,
        value: &'a BoundPayload,
        key: Option<&'a BoundPayload>,
        changes: Changes,
    ) -> Self {
        let is_built_in = endpoint.registered.library.is_none();
        let framing = is_built_in.then(|| Framing::of(&endpoint.request).ok()).flatten();
        let is_base64 = framing.as_ref().is_some_and(|it| matches!(it.content, Content::Base64));
        let key = key.map(|key| Part::new(endpoint, key, false));
        Self {
            endpoint,
            value: Part::new(endpoint, value, is_base64),
            key,
            changes,
            framing,
            kept_key: None,
            kept_headers: None,
        }
    }

    pub fn of_source(source: &'a Source) -> Self {
        let Source { endpoint, plan, value, key, .. } = source;
        let is_offered =
            |name| endpoint.registered.descriptor.metadata.iter().any(|it| it.key == name);
        let name = plan.envelope.key.as_deref().filter(|name| !is_offered(*name));
        let kept_key = endpoint.request.metadata.iter().position(|it| Some(&**it) == name);
        let kept_headers = plan.envelope.headers.as_deref();
        Self {
            kept_key,
            kept_headers,
            ..Self::new(endpoint, value, key.as_ref(), source.changes())
        }
    }

    pub fn read(mut self, paths: &[&Path]) -> Outcome<Vec<Message>> {
        let has_header = self.endpoint.request.options.boolean(SKIP_HEADER).unwrap_or(false);
        let mut messages = Vec::new();
        for path in paths {
            let content = lines::read(path)?;
            let file = Arc::from(path.file_name().unwrap_or_default().to_string_lossy());
            let records = lines::records(&content, self.framing.as_ref());
            for (line, record) in records.into_iter().skip(has_header.into()) {
                let message = self.message(record).map_err(lines::at_line(path, line));
                let ([value, key], mut metadata) = message?;
                if let Some(place) = self.kept_key {
                    metadata[place] = key.clone().map(Value::Bytes).unwrap_or_default();
                }
                messages.push(Message { value, key, metadata, file: Arc::clone(&file), line });
            }
        }
        Ok(messages)
    }

    fn message(&mut self, line: &[u8]) -> Outcome<(Parts, Vec<Value>)> {
        if let Some(envelope) = envelope(line)? {
            return self.unpack(envelope);
        }
        let parts = match self.value.takes_as_row(line) {
            true => self.of_row(lines::text(line)?, RowKind::Insert)?,
            false => [Some(self.value.of_line(line)?), self.absent_key()?],
        };
        Ok((parts, metadata::read(self.endpoint, self.kept_headers, None)?))
    }

    fn unpack(&mut self, envelope: &str) -> Outcome<(Parts, Vec<Value>)> {
        let given = members(envelope, &ENVELOPE, "part of a message named").map_err(|it| {
            let help = it.help.as_deref().map(|help| format!("{help}\n")).unwrap_or_default();
            it.with_help(help + r#"a message with such fields of its own goes in {"$value": …}"#)
        })?;
        let [value, mut key] = match given[..3] {
            [Some(value), None, None] => [self.value.of_json(value)?, self.absent_key()?],
            [None, Some(row), None] => self.of_row(row, RowKind::Insert)?,
            [None, None, Some(row)] => self.of_row(row, RowKind::Delete)?,
            _ => {
                return Err(Failure::invalid("a message needs one of $value, $row and $delete")
                    .with_help(r#"a tombstone has "$value": null"#));
            }
        };
        if let Some(json) = given[3] {
            key = match &mut self.key {
                Some(part) => part.of_json(json).map_err(lines::at("in $key"))?,
                None if self.kept_key.is_some() => line_in(json)?.map(String::into_bytes),
                None => {
                    let name = &self.endpoint.table.name;
                    let failure = Failure::invalid(format_args!("table `{name}` reads no key"));
                    return Err(failure.with_help("remove $key"));
                }
            };
        }
        Ok(([value, key], metadata::read(self.endpoint, self.kept_headers, given[4])?))
    }

    fn absent_key(&mut self) -> Outcome<Option<Vec<u8>>> {
        self.key.as_mut().map_or(Ok(None), Part::absent)
    }

    /// The message that the table's own formats make of a row.
    fn of_row(&mut self, json: &str, kind: RowKind) -> Outcome<Parts> {
        let Endpoint { table, fields, zone, .. } = self.endpoint;
        if kind == RowKind::Delete && self.changes == Changes::Inserts {
            return Err(Failure::invalid(format_args!("table `{}` has only inserts", table.name))
                .with_help("$delete is for a changelog or a table of upserts"));
        }
        let row = Reading::new(*zone).row(json, fields)?;
        let mut cells = fields.iter().zip(&row).filter(|_| kind.is_addition());
        if let Some((field, _)) = cells.find(|(field, it)| it.is_null() && !field.nullable) {
            return Err(Failure::invalid(format_args!("`{}` cannot be NULL", field.name)));
        }
        let is_tombstone =
            kind == RowKind::Delete && self.changes == Changes::Upserts && self.key.is_some();
        let value = if is_tombstone { None } else { self.value.of_row(&row, kind)? };
        let key = self.key.as_mut().map(|key| key.of_row(&row, RowKind::Insert));
        Ok([value, key.transpose()?.flatten()])
    }
}

fn envelope(line: &[u8]) -> Outcome<Option<&str>> {
    let Some(inside) = line.trim_ascii_start().strip_prefix(b"{") else { return Ok(None) };
    let first = inside.trim_ascii_start().split(|byte| *byte == b'"').nth(1).unwrap_or_default();
    // One with a slip in its JSON must not pass for a bad message.
    if ENVELOPE.iter().any(|name| name.as_bytes() == first) {
        return lines::text(line).map(Some);
    }
    let has_part = |json: &&str| match JsonLayer::of(json) {
        Ok(JsonLayer::Object(members)) => members.iter().any(|it| ENVELOPE.contains(&&*it.0)),
        _ => false,
    };
    Ok(str::from_utf8(line).ok().filter(|json| json.contains("\"$")).filter(has_part))
}
