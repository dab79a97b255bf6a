//! When a reader is polled next, and what becomes of its errors and wishes.

use std::time::{Duration, Instant};

use mqflow_connector_api::{Backoff, Host, Polled, Result, Stall};

pub struct Polling {
    host: Host,
    failing: Stall,
    backoff: Backoff,
    next_at: Instant,
    awaits_checkpoint: bool,
}

impl Polling {
    pub fn new(host: &Host) -> Self {
        Self {
            host: host.clone(),
            failing: Stall::new(host),
            backoff: Backoff::default(),
            next_at: Instant::now(),
            awaits_checkpoint: false,
        }
    }

    pub fn time_to_next(&self) -> Duration {
        self.next_at.saturating_duration_since(Instant::now())
    }

    pub fn rest(&mut self, time: Duration) {
        self.next_at = Instant::now() + time;
    }

    pub fn note_messages(&mut self) {
        self.backoff.reset();
    }

    /// Turns an error that may pass into a pause, and a repeated wish for a checkpoint into none.
    pub fn judge(&mut self, polled: Result<Polled>) -> Result<Polled> {
        match &polled {
            Ok(_) => self.failing.clear(),
            Err(error) => self.failing.report(error),
        }
        match polled {
            Ok(Polled::NeedsCheckpoint) if std::mem::replace(&mut self.awaits_checkpoint, true) => {
                Ok(Polled::More)
            }
            Err(error) if error.is_retryable() => {
                self.next_at = Instant::now() + self.backoff.next_pause();
                self.host.count("retries", 1);
                self.host.warn(format_args!("{error}; trying again"));
                Ok(Polled::More)
            }
            other => other,
        }
    }

    pub fn note_checkpoint(&mut self) {
        self.awaits_checkpoint = false;
    }

    /// An acknowledgement that does not reach the broker can repeat messages, but loses none.
    pub fn tolerate_outage(&self, result: Result<()>) -> Result<()> {
        match result {
            Err(error) if error.is_retryable() => {
                self.host.warn(error);
                Ok(())
            }
            other => other,
        }
    }
}
