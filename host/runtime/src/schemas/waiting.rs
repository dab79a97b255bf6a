//! Waits for a registry through its outages, and holds up neither a stop nor the end of an attempt.

use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use mqflow_connector_api::{Backoff, Error, Host, Result, Stall};

use crate::RunningJob;

const STOP_CHECK_INTERVAL: Duration = Duration::from_millis(20);
/// What a request gets during a stop, so that a sound registry does not cost the last checkpoint.
const GRACE: Duration = Duration::from_secs(2);
const SILENT: &str = "the schema registry has not answered";

pub struct Waiting<'a> {
    job: &'a RunningJob,
    host: Host,
}

impl<'a> Waiting<'a> {
    pub fn new(job: &'a RunningJob, host: &Host) -> Self {
        Self { job, host: host.clone() }
    }

    /// A preview has someone waiting for it, and so tries once.
    pub(super) fn until_done<T: Send + 'static>(
        &self,
        call: impl Fn() -> Result<T> + Send + Sync + 'static,
    ) -> Result<T> {
        let (call, mut stall) = (Arc::new(call), Stall::new(&self.host));
        let mut backoff = Backoff::default();
        stall.report(SILENT);
        loop {
            let call = call.clone();
            let error = match self.on_a_thread(move || call()) {
                Err(error) if error.is_retryable() && !self.must_give_up() => error,
                outcome => return outcome,
            };
            if self.job.is_preview() {
                return Err(Error::fatal(error.message));
            }
            stall.report(&error.message);
            self.host.warn(format_args!("{}; trying again", error.message));
            self.host.count("retries", 1);
            let next_try = Instant::now() + backoff.next_pause();
            while Instant::now() < next_try {
                if self.must_give_up() {
                    return Err(error);
                }
                thread::sleep(STOP_CHECK_INTERVAL);
            }
        }
    }

    fn must_give_up(&self) -> bool {
        self.job.is_stopping() || self.host.is_cancelled()
    }

    /// A request cannot be interrupted, but its thread can be left behind.
    fn on_a_thread<T: Send + 'static>(
        &self,
        call: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (sender, answer) = mpsc::channel();
        thread::spawn(move || drop(sender.send(call())));
        let patient_until = Instant::now() + GRACE.min(self.job.plan.settings.stop_timeout / 2);
        loop {
            match answer.recv_timeout(STOP_CHECK_INTERVAL) {
                Ok(outcome) => return outcome,
                Err(RecvTimeoutError::Timeout) => self.host.check_cancelled()?,
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(Error::fatal("a request to the schema registry panicked"));
                }
            }
            if self.job.is_stopping() && Instant::now() > patient_until {
                return Err(Error::retryable(SILENT));
            }
        }
    }
}
