//! What a reader, writer or finder knows about its job, and its way back to the host.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::{Error, Refusal, Result};

/// Given to each reader, writer and finder when it is opened.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Context {
    /// The job's name.
    pub job_name: String,
    /// Unique to this job, and the same after each restart until its state is cleared.
    pub job_id: String,
    /// New each time the job starts or goes back to a checkpoint.
    pub attempt_id: String,
    /// Which of the table's parallel readers or writers this is, from 0.
    pub index: usize,
    /// How many of them there are.
    pub parallelism: usize,
    /// The most bytes that this one may buffer, its client library's included.
    pub buffer_bytes: usize,
    /// The time between regular checkpoints.
    pub checkpoint_interval: Duration,
    /// Whether this only looks at the data. The live job must not notice: join no group, move no
    /// offset, acknowledge nothing, and use no session of that job.
    pub is_preview: bool,
    /// Whether the host takes what [`Context::refuse`] or [`Context::mark_unreadable`] gives it.
    pub takes_bad_messages: bool,
    /// Whether the host asks this reader for [`crate::SplitNews`]. If not, it need collect none.
    pub follows_splits: bool,
    /// For a reader whose connector [plans shuffles](crate::Connector::plan_shuffle): a line of text
    /// to commit with each position, unless [`crate::Reader::annotate`] gives the split its own.
    pub note: Option<String>,
    /// Logs, metrics and cancellation.
    #[serde(skip)]
    pub host: Host,
}

/// Something that a connector tells the host.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Event {
    /// A log line for whoever looks into a fault.
    Debug(String),
    /// A log line about normal work.
    Info(String),
    /// A log line that an operator should act on.
    Warning(String),
    /// The named counter grew by this much.
    Count(String, u64),
    /// The split of this id has this many messages still to read.
    Lag(String, u64),
    /// A writer's buffer is filling with what only a checkpoint can release.
    NeedsCheckpoint,
    /// The split of this id is no longer read here.
    LagGone(String),
    /// The [`crate::Stall`] of this number has this cause.
    Stalled(u64, String),
    /// The [`crate::Stall`] of this number is over.
    Resumed(u64),
    /// See [`Context::refuse`].
    Refused(Refusal),
    /// The message at this index of the batch being polled is unreadable, for this cause.
    Unreadable(usize, String),
}

/// The host's side of [`Host`]. A test of a connector may implement it too.
pub trait HostServices: Send + Sync {
    /// Takes a log line or a measurement.
    fn notify(&self, event: Event);

    /// Whether the job has given up on this attempt.
    fn is_cancelled(&self) -> bool;
}

/// Logs, metrics and cancellation; usable from any thread. The default one discards and never cancels.
#[derive(Clone, Default)]
pub struct Host(Option<Arc<dyn HostServices>>);

impl Host {
    /// A handle on `services`.
    pub fn new(services: impl HostServices + 'static) -> Self {
        Self(Some(Arc::new(services)))
    }

    pub(crate) fn notify(&self, event: Event) {
        if let Some(services) = &self.0 {
            services.notify(event);
        }
    }

    /// Logs for whoever looks into a fault.
    pub fn debug(&self, message: impl fmt::Display) {
        self.notify(Event::Debug(message.to_string()));
    }

    /// Logs normal work.
    pub fn info(&self, message: impl fmt::Display) {
        self.notify(Event::Info(message.to_string()));
    }

    /// Logs what an operator should act on. The host thins out repeats.
    pub fn warn(&self, message: impl fmt::Display) {
        self.notify(Event::Warning(message.to_string()));
    }

    /// Adds to a counter of the table, such as `retries` or `reconnects`.
    pub fn count(&self, name: &'static str, increase: u64) {
        self.notify(Event::Count(name.into(), increase));
    }

    /// Reports how many messages of a split are still to be read. Polls stop while a sink is
    /// slow, which is when this matters most, so report it from another thread.
    pub fn lag(&self, split: &str, messages: u64) {
        self.notify(Event::Lag(split.into(), messages));
    }

    /// Takes a split that is no longer read here out of the metrics.
    pub fn forget_lag(&self, split: &str) {
        self.notify(Event::LagGone(split.into()));
    }

    /// Asks for a checkpoint before the next regular one. For a writer; a reader says so in `poll`.
    pub fn request_checkpoint(&self) {
        self.notify(Event::NeedsCheckpoint);
    }

    /// Whether the job has given up on this attempt. Any long wait must look at this.
    pub fn is_cancelled(&self) -> bool {
        self.0.as_ref().is_some_and(|services| services.is_cancelled())
    }

    /// Fails once the job has given up on this attempt.
    pub fn check_cancelled(&self) -> Result<()> {
        if self.is_cancelled() { Err(Error::fatal("cancelled")) } else { Ok(()) }
    }

    /// Sleeps, but fails as soon as the job gives up on this attempt.
    pub fn sleep(&self, duration: Duration) -> Result<()> {
        let start = Instant::now();
        while let Some(left) = duration.checked_sub(start.elapsed()) {
            self.check_cancelled()?;
            std::thread::sleep(left.min(Duration::from_millis(20)));
        }
        Ok(())
    }
}

/// Pauses between retries, which double from 100 ms to 5 s.
#[derive(Debug, Clone, Default)]
pub struct Backoff {
    failures: u32,
}

impl Backoff {
    /// Counts a failure and returns how long to wait.
    pub fn next_pause(&mut self) -> Duration {
        let pause = Duration::from_millis(100 << self.failures.min(6));
        self.failures = self.failures.saturating_add(1);
        pause.min(Duration::from_secs(5))
    }

    /// Starts over after a success.
    pub fn reset(&mut self) {
        self.failures = 0;
    }
}
