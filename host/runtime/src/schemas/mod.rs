//! The client of a schema registry, for all formats that use one.

mod calls;
mod http;
mod known;
mod login;
mod properties;
mod settings;
mod tls;
mod waiting;

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use mqflow_connector_api::{Error, Options, Result};
use mqflow_formats::registry::{SUBJECT, Schema, either_spelling};
use mqflow_formats::{DecodeError, Decoder, Encoder};
use parking_lot::Mutex;

use self::http::Http;
use self::known::Known;
use self::settings::Settings;
pub use self::waiting::Waiting;

/// The registry of a table's keys or values. All of the table's threads share it.
pub struct SchemaRegistry {
    settings: Arc<Settings>,
    /// The option's key, and its value or default.
    subject: (String, Option<String>),
    http: OnceLock<Result<Arc<Http>>>,
    known: Mutex<Known>,
    own_id: OnceLock<u32>,
    /// All that it has, by id, where it is never to be asked.
    pub(crate) given: Option<HashMap<u32, Arc<Schema>>>,
}

impl SchemaRegistry {
    /// Opens no file and no connection. `options` are the format's.
    pub fn new(options: &Options, default_subject: Option<String>) -> Result<Self> {
        let settings = Settings::new(options)?.into();
        let subject = match either_spelling(options, SUBJECT)? {
            Some((key, subject)) => (options.full_key(&key), Some(subject.into())),
            None => (options.full_key(SUBJECT), default_subject),
        };
        let (http, known, own_id) = Default::default();
        Ok(Self { settings, subject, http, known, own_id, given: None })
    }

    /// From here on it makes no call: it has `schemas` alone, and an encoder's schema gets `own_id`.
    pub fn go_offline(&mut self, schemas: HashMap<u32, Arc<Schema>>, own_id: u32) {
        (self.given, self.own_id) = (Some(schemas), own_id.into());
    }

    /// Where a sink registers its schema.
    pub fn subject(&self) -> Result<&str> {
        match &self.subject {
            (_, Some(subject)) if calls::is_subject(subject) => Ok(subject),
            (key, Some(_)) => {
                Err(Error::option(key, "is empty, is `.` or `..`, or has a control character"))
            }
            (key, None) => Err(Error::option(key, "is required to write this table")
                .with_help("only a table with one topic has a default")),
        }
    }

    /// Reads the key stores, so that a fault in them does not wait for the first message.
    pub fn open(&self) -> Result<Arc<Http>> {
        self.http.get_or_init(|| Http::new(self.settings.clone()).map(Arc::new)).clone()
    }

    /// One try, outside any job. `None` if the registry has no such id.
    pub fn fetch(&self, id: u32) -> Result<Option<Schema>> {
        calls::fetch(&*self.open()?, id)
    }

    /// Gives `encoder` the id of its schema.
    pub fn register(&self, encoder: &mut dyn Encoder, waiting: &Waiting<'_>) -> Result<()> {
        let Some(schema) = encoder.schema() else { return Ok(()) };
        let id = match self.own_id.get() {
            Some(id) => *id,
            None => {
                let (http, subject) = (self.open()?, self.subject()?.to_owned());
                let id = waiting.until_done(move || calls::register(&http, &subject, &schema))?;
                *self.own_id.get_or_init(|| id)
            }
        };
        encoder.set_schema_id(id);
        Ok(())
    }

    /// After `error`: decodes `message` again if a schema was all that it lacked. The outer error
    /// is no fault of the message.
    #[cold]
    pub fn decode_again(
        &self,
        decoder: &mut dyn Decoder,
        message: Option<&[u8]>,
        error: DecodeError,
        waiting: &Waiting<'_>,
    ) -> Result<Result<usize, DecodeError>> {
        let Some(id) = decoder.lacking_schema() else { return Ok(Err(error)) };
        let Some(schema) = self.schema(id, waiting)? else {
            let help = "check that the table names the registry of the message's producer; to set \
                        such messages aside, give the table a 'dead-letter.table'";
            let cause = format!("the schema registry has no schema with id {id}");
            return Ok(Err(DecodeError { cause, help: Some(help.into()), ..error }));
        };
        decoder.learn_schema(id, &schema);
        Ok(decoder.decode(message))
    }

    fn schema(&self, id: u32, waiting: &Waiting<'_>) -> Result<Option<Arc<Schema>>> {
        if let Some(given) = &self.given {
            return Ok(given.get(&id).cloned());
        }
        // A registry's ids are Java's, and it takes a larger one for a wrong path.
        if i32::try_from(id).is_err() {
            return Ok(None);
        }
        if let Some(known) = self.known.lock().get(id, Instant::now()) {
            return Ok(known);
        }
        let http = self.open()?;
        let schema = waiting.until_done(move || calls::fetch(&http, id))?.map(Arc::new);
        self.known.lock().insert(id, schema.clone(), Instant::now());
        Ok(schema)
    }
}
