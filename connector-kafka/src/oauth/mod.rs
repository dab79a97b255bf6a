//! Keeps a fresh token in every client of an OAUTHBEARER login.
//!
//! librdkafka asks for a token only when its client is polled, and a slow sink stops the polls. So a
//! thread of our own hands tokens in, unasked.

mod endpoint;

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use mqflow_connector_api::{Backoff, Error, Host, Result};
use parking_lot::Mutex;

pub use self::endpoint::{Endpoint, Token};
use crate::native::tokens::{Audience, Enrolled, HasClient};

/// The property in which a client's configuration carries its [`Endpoint`], as JSON.
pub const PROPERTY: &str = "sasl.oauthbearer.config";
/// Java's: the share of a token's time after which it is renewed, and how long a login is tried.
const RENEWAL_POINT: f64 = 0.8;
const FIRST_TOKEN_PATIENCE: Duration = Duration::from_secs(10);
/// An endpoint may give the same token until it expires.
const SHORTEST_PAUSE: Duration = Duration::from_millis(250);

static SHARED: Mutex<Vec<Weak<Tokens>>> = Mutex::new(Vec::new());

pub struct Tokens {
    settings: String,
    endpoint: Endpoint,
    state: Mutex<State>,
    audience: Arc<Audience>,
    /// Ends the thread when dropped.
    _alive: Sender<()>,
}

struct State {
    token: Token,
    /// Why the last renewal failed.
    failure: Option<Error>,
    was_renewed: bool,
}

impl Tokens {
    /// Clients with the same settings share their tokens.
    pub fn of(settings: &str, host: &Host) -> Result<Arc<Self>> {
        let mut shared = SHARED.lock();
        shared.retain(|tokens| tokens.strong_count() > 0);
        let mut living = shared.iter().filter_map(Weak::upgrade);
        if let Some(tokens) = living.find(|tokens| tokens.settings == settings) {
            return Ok(tokens);
        }
        let endpoint: Endpoint = serde_json::from_str(settings)
            .map_err(|_| Error::fatal("the login's settings are damaged"))?;
        let token = first_token(&endpoint, host)?;
        let (pause, (alive, ended)) = (pause_before_renewing(&token), mpsc::channel());
        let tokens = Arc::new(Self {
            settings: settings.into(),
            endpoint,
            state: Mutex::new(State { token, failure: None, was_renewed: false }),
            audience: Arc::default(),
            _alive: alive,
        });
        let weak = Arc::downgrade(&tokens);
        shared.push(weak.clone());
        let thread = std::thread::Builder::new().name("kafka-tokens".into());
        (thread.spawn(move || keep_renewing(&weak, pause, &ended)))
            .map_err(|cause| Error::fatal(format_args!("cannot start a thread: {cause}")))?;
        Ok(tokens)
    }

    /// Gives `client` the current token, and each later one.
    pub fn enrol<T: HasClient>(&self, client: T) -> Result<Enrolled<T>> {
        let state = self.state.lock();
        let client = Enrolled::new(client, Some(&self.audience));
        let given = client.give(&state.token, &self.endpoint.extensions);
        given.map(|()| client).map_err(|cause| match &state.failure {
            Some(failure) => Error::retryable(failure),
            None => Error::retryable(cause),
        })
    }

    /// Whether a broker may have refused a token only because it had expired. One that was replaced
    /// in time can still reach a slow broker late, and a client hears of a refusal only when polled.
    pub fn may_have_lapsed(&self) -> bool {
        let state = self.state.lock();
        state.was_renewed || state.token.time_left().is_zero()
    }

    /// Returns the pause until the next try. Even a refusal is retried, as the old token may last.
    fn renew(&self, backoff: &mut Backoff) -> Duration {
        let fetched = self.endpoint.fetch();
        let mut state = self.state.lock();
        match fetched {
            Ok(token) => {
                backoff.reset();
                self.audience.give(&token, &self.endpoint.extensions);
                *state = State { token, failure: None, was_renewed: true };
                pause_before_renewing(&state.token)
            }
            Err(failure) => {
                self.audience.warn(&format!("{failure}; trying again"));
                state.failure = Some(failure);
                backoff.next_pause()
            }
        }
    }
}

fn first_token(endpoint: &Endpoint, host: &Host) -> Result<Token> {
    let (started, mut backoff) = (Instant::now(), Backoff::default());
    loop {
        match endpoint.fetch() {
            Err(error) if error.is_retryable() && started.elapsed() < FIRST_TOKEN_PATIENCE => {
                host.warn(format_args!("{error}; trying again"));
                host.sleep(backoff.next_pause())?;
            }
            outcome => return outcome,
        }
    }
}

fn pause_before_renewing(token: &Token) -> Duration {
    token.time_left().mul_f64(RENEWAL_POINT).max(SHORTEST_PAUSE)
}

fn keep_renewing(tokens: &Weak<Tokens>, mut pause: Duration, ended: &Receiver<()>) {
    let mut backoff = Backoff::default();
    while ended.recv_timeout(pause) == Err(RecvTimeoutError::Timeout)
        && let Some(tokens) = tokens.upgrade()
    {
        pause = tokens.renew(&mut backoff);
    }
}

#[cfg(test)]
mod tests {
    use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};

    use super::*;

    #[test]
    fn only_a_refusal_of_the_first_token_is_final() {
        let folder = mqflow_testkit::Job::new("");
        let claims = BASE64_URL_SAFE_NO_PAD.encode(r#"{"exp":99999999999}"#);
        let url = format!("file://{}", folder.write("token", format!("e30.{claims}.")).display());
        let settings = serde_json::to_string(&Endpoint { url, ..Endpoint::default() }).unwrap();
        let tokens = Tokens::of(&settings, &Host::default()).unwrap();
        assert!(!tokens.may_have_lapsed());
        tokens.renew(&mut Backoff::default());
        assert!(tokens.may_have_lapsed());
    }
}
