//! A message's value or key, with the format that its connector named.

use std::collections::BTreeSet;

use mqflow_connector_api::{Error, Options, Payload, Result};
use mqflow_formats::rows::PluginRows;
use mqflow_formats::{DecodeRequest, Decoder, EncodeRequest, Encoder, Format};
use mqflow_planner::graph::Changes;
use mqflow_types::{Field, SessionZone};

use super::{Endpoint, options};
use crate::failure::suggestion;
use crate::schemas::SchemaRegistry;

/// What a connector of files calls the option that users look for in the format.
pub const SKIP_HEADER: &str = "source.skip-header";

pub struct BoundPayload {
    pub format: &'static dyn Format,
    /// Indexes among the table's physical columns.
    pub columns: Vec<usize>,
    /// Per column, whether the job reads it.
    pub used: Vec<bool>,
    /// The fields of ROW columns that it does not read, each as its column and its place in that.
    pub unread_fields: Vec<(usize, usize)>,
    /// The keys of the format's metadata that the job reads.
    pub metadata: Vec<String>,
    pub registry: Option<SchemaRegistry>,
    fields: Vec<Field>,
    options: Options,
    zone: SessionZone,
    /// Whether every fault must be reported, as the message then goes to the dead letters.
    strict: bool,
}

/// What a connector's plan says of its messages. Their format may have changes of its own.
pub fn planned_changes(has_upserts: bool, has_changes: bool) -> Changes {
    match (has_upserts, has_changes) {
        (true, _) => Changes::Upserts,
        (false, true) => Changes::Retractions,
        (false, false) => Changes::Inserts,
    }
}

impl BoundPayload {
    /// Binds the value and the key, and refuses format options that neither takes.
    pub fn pair(
        endpoint: &Endpoint,
        value: &Payload,
        key: Option<&Payload>,
        changes: Changes,
    ) -> Result<(Option<Self>, Option<Self>)> {
        let bind = |payload: Option<&Payload>| payload.map(|p| Self::new(endpoint, p)).transpose();
        let has_format = !value.format.is_empty() || value.format_option.is_some();
        let mut pair = (bind(has_format.then_some(value))?, bind(key)?);
        if let Some(key) = pair.1.as_ref().filter(|key| key.format.is_changelog()) {
            let name = key.format.name();
            return Err(Error::configuration(format_args!("{name} cannot be a key's format")));
        }
        let payloads: Vec<&Payload> = [value].into_iter().chain(key).collect();
        let descriptor = &endpoint.registered.descriptor;
        options::check_all_claimed(&endpoint.request.options, descriptor, &payloads)?;
        if let Some(rows) = pair.0.as_mut().filter(|value| value.is_rows()) {
            rows.format = match changes {
                Changes::Inserts => &PluginRows::Inserts,
                Changes::Upserts => &PluginRows::Upserts,
                Changes::Retractions => &PluginRows::Changes,
            };
        }
        if changes == Changes::Upserts {
            Self::check_upserts(endpoint, pair.0.as_ref(), pair.1.as_ref())?;
        }
        Ok(pair)
    }

    /// Whether the connector speaks rows, and has no format of the user's.
    pub fn is_rows(&self) -> bool {
        self.format.name() == Payload::ROWS
    }

    /// Holds a plan that has upserts to what that needs.
    fn check_upserts(endpoint: &Endpoint, value: Option<&Self>, key: Option<&Self>) -> Result<()> {
        let wanted = BTreeSet::from_iter(endpoint.request.upsert_key()?);
        let has_key = value.is_some_and(Self::is_rows)
            || key.is_some_and(|key| wanted == key.columns.iter().copied().collect());
        match value.map(|value| value.format).filter(|_| has_key) {
            None => Err(Error::fatal("the connector's upserts lack a value or the primary key")),
            Some(format) if format.is_changelog() => Err(Error::configuration(format_args!(
                "{} cannot be the format of upserts, as it has updates and deletes of its own",
                format.name()
            ))
            .with_help(
                "choose a format of plain rows, such as json, or a connector without upserts",
            )),
            Some(_) => Ok(()),
        }
    }

    pub(super) fn new(endpoint: &Endpoint, payload: &Payload) -> Result<Self> {
        let format = find_format(endpoint, payload)?;
        let specs = format.options();
        crate::secrets::remember_options(&specs, &payload.options);
        // Before any refusal, as it finds the secrets within options.
        let registry = (format.uses_registry(&payload.options))
            .then(|| SchemaRegistry::new(&payload.options, default_subject(endpoint, payload)));
        for (key, _) in payload.options.given() {
            let owner = format!("the {} format", format.name());
            options::spec_of(&specs, key)
                .ok_or_else(|| {
                    let error = options::unknown(&payload.options, key, &specs, &owner);
                    match header_advice(endpoint, key) {
                        Some(advice) => error.with_help(advice),
                        None => error,
                    }
                })?
                .check(&payload.options, key)?;
        }
        let field = |index: &usize| {
            let field = endpoint.fields.get(*index)?;
            let name = field.name.strip_prefix(&payload.name_prefix).unwrap_or(&field.name);
            Some(Field { name: name.into(), ..field.clone() })
        };
        let fields: Option<Vec<Field>> = payload.columns.iter().map(field).collect();
        Ok(Self {
            format,
            columns: payload.columns.clone(),
            used: vec![false; payload.columns.len()],
            unread_fields: Vec::new(),
            metadata: Vec::new(),
            registry: registry.transpose()?,
            fields: fields.ok_or_else(|| Error::fatal("the connector named a column too many"))?,
            options: format.with_files(payload.options.clone().with_defaults(&specs), &|path| {
                std::fs::read(path)
            })?,
            zone: endpoint.zone,
            strict: endpoint.request.options.is_given(options::DEAD_LETTER_TABLE),
        })
    }

    pub fn ignores_parse_errors(&self) -> bool {
        self.options.boolean("ignore-parse-errors").unwrap_or(false)
    }

    pub fn batch_limit(&self) -> usize {
        self.format.batch_limit(&self.fields, &self.options)
    }

    pub fn decoder(&self) -> Result<Box<dyn Decoder>> {
        let Self { fields, used, metadata, options, zone, .. } = self;
        let request =
            DecodeRequest { fields, used, metadata, options, zone: *zone, strict: self.strict };
        let mut decoder = self.format.decoder(&request)?;
        self.unread_fields.iter().for_each(|(column, field)| decoder.leave_out(*column, *field));
        Ok(decoder)
    }

    pub fn encoder(&self) -> Result<Box<dyn Encoder>> {
        let Self { fields, options, zone, .. } = self;
        self.format.encoder(&EncodeRequest { fields, options, zone: *zone })
    }
}

/// What Confluent's serializers call the schema of a topic's keys or values.
fn default_subject(endpoint: &Endpoint, payload: &Payload) -> Option<String> {
    let [topic] = endpoint.request.options.list("topic", ';')[..] else { return None };
    let is_key = payload.format_option.as_ref().is_some_and(|option| option.starts_with("key."));
    Some(format!("{topic}-{}", if is_key { "key" } else { "value" }))
}

/// Other engines skip a header in the format. Here that is the job of the connector that has files.
fn header_advice(endpoint: &Endpoint, key: &str) -> Option<String> {
    let has_files =
        options::spec_of(&endpoint.registered.descriptor.options, SKIP_HEADER).is_some();
    (key.contains("first-line") || key.contains("header")).then(|| match has_files {
        true => format!("set '{SKIP_HEADER}' = 'true' in its place"),
        false => format!("remove it: a message has no header line; files take '{SKIP_HEADER}'"),
    })
}

/// A connector may pick an internal format, but a user may not name one.
pub fn find_format(endpoint: &Endpoint, payload: &Payload) -> Result<&'static dyn Format> {
    let public = mqflow_formats::formats();
    let internal = mqflow_formats::internal_formats().iter().chain(endpoint.built_in_formats);
    let internal = internal.filter(|_| payload.format_option.is_none());
    let found = public.iter().chain(internal).find(|format| format.name() == payload.format);
    found.copied().ok_or_else(|| {
        let key = payload.format_option.as_deref().unwrap_or("format");
        if payload.format == "parquet" {
            return Error::option(
                key,
                "names parquet, a format of whole files and not of messages",
            )
            .with_help("use it with the filesystem connector, or choose one such as avro or json");
        }
        let names = public.iter().map(|format| format.name());
        Error::option(key, format_args!("names the unknown format '{}'", payload.format))
            .with_help(suggestion(&payload.format, names, "the formats are"))
    })
}
