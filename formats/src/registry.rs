//! What the formats of a schema registry share: the options, a message's header, and what a decoder
//! has learnt. The host talks to the registry.

use std::collections::HashMap;

use mqflow_connector_api::{OptionSpec, Options, Result};

use crate::DecodeError;
use crate::diagnostics::excerpt;

pub const AVRO: &str = "AVRO";
pub const PROTOBUF: &str = "PROTOBUF";

pub const URL: &str = "url";
pub const SUBJECT: &str = "subject";
pub const PROPERTIES: &str = "properties";
/// Before an option's key, it gives the spelling of Flink 1.12.
pub const OLD_PREFIX: &str = "schema-registry.";

/// The options that stand for a property of Confluent's client, whose name has dots for dashes.
pub const CLIENT_OPTIONS: [(&str, &str); 8] = [
    ("basic-auth.credentials-source", "USER_INFO, or URL for a login that is part of the URL."),
    ("basic-auth.user-info", "The login, as `user:password`."),
    ("bearer-auth.credentials-source", "STATIC_TOKEN, or OAUTHBEARER for a token endpoint."),
    ("bearer-auth.token", "The static token."),
    ("ssl.keystore.location", "The file with the client's key and certificate."),
    ("ssl.keystore.password", "The key store's password."),
    ("ssl.truststore.location", "The file with the certificates to trust."),
    ("ssl.truststore.password", "The trust store's password."),
];

/// How many schemas one decoder keeps compiled.
const MAX_PLANS: usize = 1024;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Schema {
    /// [`AVRO`], [`PROTOBUF`], or whatever else the registry says.
    pub language: String,
    pub text: String,
    /// All that it needs at any depth, each once and after those that it needs itself.
    pub references: Vec<Reference>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Reference {
    /// An Avro type's full name, or the path of a Protobuf import.
    pub name: String,
    pub text: String,
}

/// The options of the host's client.
pub fn options() -> Vec<OptionSpec> {
    let subject = "The subject under which a sink registers its schema. With one topic, the \
                   default is that topic and `-value` or `-key`.";
    let named = [
        OptionSpec::text(URL, "The registry's URL, or several with commas between them."),
        OptionSpec::text(SUBJECT, subject).sink(),
    ];
    let client = CLIENT_OPTIONS.map(|(key, doc)| match OptionSpec::text(key, doc) {
        spec if is_secret(key) => spec.secret(),
        spec => spec,
    });
    let properties = [
        OptionSpec::text(PROPERTIES, "Properties of Confluent's client, as `name:value,…`."),
        OptionSpec::text("properties.*", "One property of Confluent's client."),
    ];
    named.into_iter().flat_map(with_old_spelling).chain(client).chain(properties).collect()
}

/// Whether an option or a property of the client holds a secret.
pub fn is_secret(key: &str) -> bool {
    ["password", "info", "token", "secret", "jaas.config"].iter().any(|end| key.ends_with(end))
}

pub(crate) fn with_old_spelling(spec: OptionSpec) -> [OptionSpec; 2] {
    let mut old = spec.clone();
    old.key = format!("{OLD_PREFIX}{}", spec.key);
    old.doc = format!("The older spelling of `{}`.", spec.key);
    [spec, old]
}

/// The key as the user spelt it, and its value.
pub fn either_spelling<'a>(options: &'a Options, key: &str) -> Result<Option<(String, &'a str)>> {
    let old_key = format!("{OLD_PREFIX}{key}");
    match (options.get(key), options.get(&old_key)) {
        (Some(new), Some(old)) if new != old => {
            let cause = format!("differs from '{}'", options.full_key(key));
            Err(options.invalid(&old_key, cause).with_help("remove one"))
        }
        (Some(new), _) => Ok(Some((key.into(), new))),
        (None, old) => Ok(old.map(|old| (old_key, old))),
    }
}

/// Whether any of the client's options is given.
pub fn is_named(given: &Options) -> bool {
    let specs = options();
    given.given().any(|(key, _)| specs.iter().any(|spec| spec.matches(key)))
}

pub fn header(id: u32) -> [u8; 5] {
    let [a, b, c, d] = id.to_be_bytes();
    [0, a, b, c, d]
}

/// The id of a message's schema, and what follows it.
#[inline]
pub fn split_header(message: &[u8]) -> Result<(u32, &[u8]), DecodeError> {
    match message.split_first_chunk() {
        Some((&[0, a, b, c, d], rest)) => Ok((u32::from_be_bytes([a, b, c, d]), rest)),
        _ => Err(no_header(message)),
    }
}

#[cold]
fn no_header(message: &[u8]) -> DecodeError {
    let start = message[..message.len().min(256)].utf8_chunks().next();
    let start = start.map_or("", |chunk| chunk.valid());
    let is_text = start.len() + 3 >= message.len().min(256)
        && !start.is_empty()
        && start.chars().all(|it| !it.is_control() || it.is_whitespace());
    let other_format = "name the format that its producer writes";
    let (looks, help) = match message {
        [] => ("it is empty".into(), "have the producer send a null message for a delete"),
        [0, ..] => (format!("it has only {} bytes", message.len()), other_format),
        [b'O', b'b', b'j', 1, ..] => ("it is an Avro container file".into(), other_format),
        [0xc3, 1, ..] => ("it has Avro's header for single objects".into(), other_format),
        _ if is_text && start.trim_start().starts_with(['{', '[']) => {
            (format!("it looks like JSON: `{}`", excerpt(start)), "read it with a JSON format")
        }
        _ if is_text => (
            format!("it looks like text: `{}`", excerpt(start)),
            "read it with the raw or csv format",
        ),
        [first, ..] => (
            format!("it starts with byte 0x{first:02x}, as plain Avro or Protobuf may"),
            other_format,
        ),
    };
    DecodeError {
        column: None,
        cause: format!(
            "the message lacks a schema registry's header, which is a zero byte and four of a \
             schema's id: {looks}"
        ),
        help: Some(help.into()),
        skippable: false,
    }
}

/// What a decoder has compiled for each schema's id. When it is full, the oldest makes way.
pub struct Plans<T> {
    slots: Vec<(u32, Result<T, DecodeError>)>,
    places: HashMap<u32, usize>,
    /// Most messages have the schema of the one before.
    latest: usize,
    oldest: usize,
    lacking: Option<u32>,
}

impl<T> Default for Plans<T> {
    fn default() -> Self {
        Self { slots: Vec::new(), places: HashMap::new(), latest: 0, oldest: 0, lacking: None }
    }
}

impl<T> Plans<T> {
    /// Fails for an id that was not learnt, and notes it for [`Self::lacking`].
    #[inline]
    pub fn get(&mut self, id: u32) -> Result<&mut T, DecodeError> {
        if self.slots.get(self.latest).is_none_or(|(known, _)| *known != id) {
            let place = self.places.get(&id).copied();
            self.latest = place.ok_or_else(|| self.lack(id))?;
        }
        self.slots[self.latest].1.as_mut().map_err(|error| error.clone())
    }

    #[cold]
    fn lack(&mut self, id: u32) -> DecodeError {
        self.lacking = Some(id);
        let cause = format!("the schema with id {id} is not known");
        DecodeError { column: None, cause, help: None, skippable: false }
    }

    /// Takes the id for want of which [`Self::get`] has just failed.
    pub fn lacking(&mut self) -> Option<u32> {
        self.lacking.take()
    }

    /// An error is what each message with that id gets.
    pub fn learn(&mut self, id: u32, plan: Result<T, DecodeError>) {
        if let Some(&place) = self.places.get(&id) {
            self.slots[place].1 = plan;
        } else if self.slots.len() < MAX_PLANS {
            self.places.insert(id, self.slots.len());
            self.slots.push((id, plan));
        } else {
            let (replaced, _) = std::mem::replace(&mut self.slots[self.oldest], (id, plan));
            self.places.remove(&replaced);
            self.places.insert(id, self.oldest);
            self.oldest = (self.oldest + 1) % MAX_PLANS;
        }
    }
}
