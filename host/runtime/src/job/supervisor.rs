//! Watches the job's thread, so that a stop or a failure ends the process in time, whatever a
//! connector is stuck in.

use std::sync::atomic::Ordering;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use mqflow_connector_api::{Error, ErrorKind};
use mqflow_state::{Store, Tenure};
use parking_lot::Mutex;
use tracing::info;

use super::services::Signals;
use super::stages::{self, Ending};
use super::stop::Stop;
use crate::failure::{Failure, Outcome};
use crate::flow::outlet::Viewer;
use crate::metrics::JobMetrics;
use crate::settings::{CHECKPOINT_TIMEOUT, Settings};
use crate::stalls::{StallLog, Stalled};
use crate::tables::JobPlan;

/// How long connectors get to abort their transactions after a fatal error.
const CLEANUP_TIME: Duration = Duration::from_secs(5);
const WATCH_INTERVAL: Duration = Duration::from_millis(50);

/// What every thread of a job can see.
pub struct RunningJob {
    pub plan: JobPlan,
    pub metrics: JobMetrics,
    /// The first error that ends the job, set before its threads have wound down.
    pub fatal: OnceLock<Failure>,
    pub(crate) viewer: Option<Arc<dyn Viewer>>,
    stop: Stop,
    /// Those of the attempt under way.
    signals: Mutex<Arc<Signals>>,
}

impl RunningJob {
    /// With a viewer, that takes the rows and no sink is opened.
    pub fn new(plan: JobPlan, stop: Stop, viewer: Option<Arc<dyn Viewer>>) -> Arc<Self> {
        let (metrics, fatal, signals) = Default::default();
        Arc::new(Self { plan, metrics, fatal, viewer, stop, signals })
    }

    /// Calls `watch` many times a second.
    pub fn run(self: &Arc<Self>, store: Store, mut watch: impl FnMut()) -> Outcome<Ending> {
        let (sender, result) = mpsc::channel();
        let (job, tenure) = (self.clone(), store.tenure().cloned());
        std::thread::spawn(move || sender.send(stages::run(&job, store)));
        let watch = || {
            tenure.iter().for_each(|tenure| self.note_outage(tenure));
            watch();
        };
        wait(self, &result, watch).inspect_err(|failure| self.stop.note(failure))
    }

    pub(crate) fn is_preview(&self) -> bool {
        self.viewer.is_some()
    }

    pub fn is_stopping(&self) -> bool {
        self.stop.is_asked()
    }

    /// The process goes on, as a shell does.
    pub(crate) fn is_stopping_alone(&self) -> bool {
        self.is_stopping() && !self.stop.ends_the_process
    }

    pub fn is_ready(&self) -> bool {
        self.metrics.is_flowing.load(Ordering::Relaxed)
            && !self.is_stopping()
            && self.stall().is_none()
    }

    /// Why it makes no progress, once that has lasted.
    pub fn stall(&self) -> Option<String> {
        self.metrics.stalls.longer_than(self.plan.settings.stall_timeout)
    }

    pub(crate) fn fail(&self, failure: &Failure) {
        let fatal = || Failure { kind: ErrorKind::Fatal, ..failure.clone() };
        self.stop.note(self.fatal.get_or_init(fatal));
    }

    /// Holds the checkpoints of `attempt`, whose signals these are, to their timeout.
    pub(crate) fn watching<T>(&self, signals: &Arc<Signals>, attempt: impl FnOnce() -> T) -> T {
        *self.signals.lock() = signals.clone();
        let outcome = attempt();
        *self.signals.lock() = Arc::default();
        outcome
    }

    /// Going back to a checkpoint would need the same server, so its outage counts for no timeout.
    fn note_outage(&self, tenure: &Tenure) {
        let Some(cause) = tenure.outage() else { return self.metrics.stalls.clear(Stalled::State) };
        self.metrics.stalls.report(Stalled::State, cause);
        if let Some(began) = &mut *self.signals.lock().checkpoint_began.lock() {
            *began = Instant::now();
        }
    }

    /// Cancels the attempt. If a connector does not heed that, only a new process can help.
    fn check_checkpoint_timeout(&self) {
        let signals = self.signals.lock().clone();
        let Settings { checkpoint_timeout, stop_timeout, .. } = self.plan.settings;
        let began = *signals.checkpoint_began.lock();
        let Some(overdue) = began.and_then(|it| it.elapsed().checked_sub(checkpoint_timeout))
        else {
            return;
        };
        let failure = signals.failure.get_or_init(|| {
            let stall = self.metrics.stalls.longer_than(checkpoint_timeout / 2);
            let stall = stall.map(|stall| format!(" ({stall})")).unwrap_or_default();
            let cause = format!("a checkpoint has taken over {checkpoint_timeout:?}{stall}");
            let help = format!("look at the job's sinks, or raise '{CHECKPOINT_TIMEOUT}'");
            Error::retryable(cause).with_help(help).into()
        });
        if overdue > stop_timeout {
            self.fail(failure);
        }
    }
}

fn wait(
    job: &RunningJob,
    result: &mpsc::Receiver<Outcome<Ending>>,
    mut watch: impl FnMut(),
) -> Outcome<Ending> {
    let (mut stopping_since, mut failing_since) = (None, None);
    let stop_timeout = job.plan.settings.stop_timeout;
    let mut stall_log = StallLog::default();
    loop {
        watch();
        match result.recv_timeout(WATCH_INTERVAL) {
            Ok(ending) => return ending,
            Err(RecvTimeoutError::Disconnected) => return Err(super::attempt::internal_fault()),
            Err(RecvTimeoutError::Timeout) => {}
        }
        job.check_checkpoint_timeout();
        stall_log.update(job.stall());
        if job.is_stopping() {
            stopping_since.get_or_insert_with(|| {
                if job.stop.ends_the_process {
                    info!("stopping; a second signal ends the process at once");
                }
                Instant::now()
            });
        }
        let is_overdue = stopping_since.is_some_and(|since| since.elapsed() > stop_timeout);
        if let Some(failure) = job.fatal.get() {
            if is_overdue || failing_since.get_or_insert_with(Instant::now).elapsed() > CLEANUP_TIME
            {
                return Err(failure.clone());
            }
        } else if is_overdue {
            let cause = format!("'mqflow.stop-timeout' of {stop_timeout:?} has passed");
            return Ok(Ending::Abandoned(cause));
        }
    }
}
