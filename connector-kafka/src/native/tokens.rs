//! Hands OAUTHBEARER tokens to clients from another thread, for as long as they live.

use std::ffi::{CString, c_char};
use std::ops::Deref;
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use mqflow_connector_api::Host;
use parking_lot::Mutex;
use rdkafka::bindings as c;
use rdkafka::client::Client;
use rdkafka::consumer::{BaseConsumer, Consumer as _};
use rdkafka::producer::{BaseProducer, Producer as _};
use rdkafka::types::{RDKafka, RDKafkaRespErr};

use super::text;
use crate::client::Callbacks;
use crate::oauth::Token;

pub trait HasClient {
    fn own_client(&self) -> &Client<Callbacks>;
}

impl HasClient for BaseConsumer<Callbacks> {
    fn own_client(&self) -> &Client<Callbacks> {
        self.client()
    }
}

impl HasClient for BaseProducer<Callbacks> {
    fn own_client(&self) -> &Client<Callbacks> {
        self.client()
    }
}

/// The living clients of one login.
#[derive(Default)]
pub struct Audience(Mutex<Vec<Member>>);

struct Member(*mut RDKafka, Host);

// SAFETY: any thread may call a librdkafka client.
unsafe impl Send for Member {}

impl Audience {
    pub fn give(&self, token: &Token, extensions: &[(String, String)]) {
        for Member(client, host) in self.0.lock().iter() {
            // SAFETY: a client leaves the list, under this lock, before it is destroyed.
            if let Err(cause) = unsafe { set_token(*client, token, extensions) } {
                host.warn(cause);
            }
        }
    }

    pub fn warn(&self, message: &str) {
        self.0.lock().iter().for_each(|Member(_, host)| host.warn(message));
    }
}

/// A client, which is in its login's audience if that has tokens.
pub struct Enrolled<T: HasClient> {
    client: T,
    audience: Option<Arc<Audience>>,
}

impl<T: HasClient> Enrolled<T> {
    pub fn new(client: T, audience: Option<&Arc<Audience>>) -> Self {
        if let Some(audience) = audience {
            let own = client.own_client();
            audience.0.lock().push(Member(own.native_ptr(), own.context().host.clone()));
        }
        Self { client, audience: audience.cloned() }
    }

    pub fn give(&self, token: &Token, extensions: &[(String, String)]) -> Result<(), String> {
        // SAFETY: the client outlives this call.
        unsafe { set_token(self.client.own_client().native_ptr(), token, extensions) }
    }
}

impl<T: HasClient> Deref for Enrolled<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.client
    }
}

impl<T: HasClient> Drop for Enrolled<T> {
    fn drop(&mut self) {
        if let Some(audience) = &self.audience {
            let own = self.client.own_client().native_ptr();
            audience.0.lock().retain(|Member(client, _)| *client != own);
        }
    }
}

/// # Safety
/// `client` is alive.
unsafe fn set_token(
    client: *mut RDKafka,
    token: &Token,
    extensions: &[(String, String)],
) -> Result<(), String> {
    // Neither a token nor an extension passes its checks with a NUL.
    let c_string = |text: &String| CString::new(text.as_str()).unwrap_or_default();
    let value = c_string(&token.text);
    let words = Vec::from_iter(extensions.iter().flat_map(|(key, it)| [key, it]).map(c_string));
    let mut pointers = Vec::from_iter(words.iter().map(|word| word.as_ptr()));
    let expires = token.expires.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis();
    let mut cause = [0 as c_char; 256];
    // SAFETY: the caller's promise. librdkafka copies the strings, and ends `cause` with a NUL.
    unsafe {
        let code = c::rd_kafka_oauthbearer_set_token(
            client,
            value.as_ptr(),
            expires as i64,
            c"mqflow".as_ptr(),
            pointers.as_mut_ptr(),
            pointers.len(),
            cause.as_mut_ptr(),
            cause.len(),
        );
        match code {
            RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR => Ok(()),
            _ => Err(format!("cannot use the token: {}", text(cause.as_ptr()))),
        }
    }
}
