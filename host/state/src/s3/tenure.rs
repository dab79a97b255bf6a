//! Whether this process still owns the state, and whether S3 answers.

use std::thread;
use std::time::{Duration, Instant};

use mqflow_connector_api::{self as api, Backoff};
use parking_lot::{Condvar, Mutex};
use tracing::{info, warn};

use crate::{Error, Result};

const LONGEST_PAUSE: Duration = Duration::from_secs(1);

pub struct Tenure {
    place: String,
    standing: Mutex<Standing>,
    changed: Condvar,
}

struct Standing {
    /// No other process takes over before then.
    safe_until: Instant,
    ended_by: Option<Error>,
    outage: Option<String>,
}

impl Tenure {
    pub(crate) fn new(place: String, safe_until: Instant) -> Self {
        let standing = Mutex::new(Standing { safe_until, ended_by: None, outage: None });
        Self { place, standing, changed: Condvar::new() }
    }

    /// What keeps checkpoints waiting, if anything does.
    pub fn outage(&self) -> Option<String> {
        let standing = self.standing.lock();
        let is_late = standing.ended_by.is_none() && standing.safe_until < Instant::now();
        let silence = || is_late.then(|| format!("the server of {} does not answer", self.place));
        standing.outage.clone().or_else(silence)
    }

    /// Fails once the state is known to be another's.
    pub(crate) fn check(&self) -> Result<()> {
        self.standing.lock().ended_by.clone().map_or(Ok(()), Err)
    }

    /// Waits until the state is known to be ours, as after a freeze or an outage it is not.
    pub(crate) fn confirm(&self) -> Result<()> {
        let mut standing = self.standing.lock();
        self.changed.wait_while(&mut standing, |it| {
            it.ended_by.is_none() && it.safe_until < Instant::now()
        });
        standing.ended_by.clone().map_or(Ok(()), Err)
    }

    /// Whether a call that can be done without is worth trying.
    pub(crate) fn is_untroubled(&self) -> bool {
        let standing = self.standing.lock();
        standing.ended_by.is_none() && standing.outage.is_none()
    }

    pub(crate) fn extend(&self, safe_until: Instant) {
        self.standing.lock().safe_until = safe_until;
        self.changed.notify_all();
    }

    pub(crate) fn end(&self, cause: Error) -> Error {
        let cause = self.standing.lock().ended_by.get_or_insert(cause).clone();
        self.changed.notify_all();
        cause
    }

    pub(crate) fn lose(&self) -> Error {
        let message = format!("another mqflow process has taken over the state in {}", self.place);
        self.end(Error::fatal(message).with_help(
            "this one was frozen or cut off for longer than 'mqflow.state.lease', or the objects \
             there were changed; nothing is lost, and the other goes on from the last checkpoint",
        ))
    }

    /// Waits out an outage, however long.
    pub(crate) fn patiently<T>(&self, mut call: impl FnMut() -> api::Result<T>) -> Result<T> {
        let mut backoff = Backoff::default();
        loop {
            self.check()?;
            if let Some(outcome) = self.note(call()) {
                return outcome;
            }
            thread::sleep(backoff.next_pause().min(LONGEST_PAUSE));
        }
    }

    /// `None` if the call is worth another try.
    pub(crate) fn note<T>(&self, outcome: api::Result<T>) -> Option<Result<T>> {
        let cause = outcome.as_ref().err().filter(|error| error.is_retryable());
        let cause = cause.map(ToString::to_string);
        let earlier = std::mem::replace(&mut self.standing.lock().outage, cause.clone());
        match (earlier, &cause) {
            (None, Some(cause)) => warn!("{cause}; checkpoints wait until S3 is back"),
            (Some(_), None) => info!("S3 answers again"),
            _ => {}
        }
        cause.is_none().then(|| Ok(outcome?))
    }
}
