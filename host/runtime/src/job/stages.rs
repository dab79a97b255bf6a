//! Runs the stages in order, and goes back to the last checkpoint after an error that may pass.

use std::sync::Arc;
use std::time::{Duration, Instant};

use mqflow_connector_api::{Backoff, ErrorKind};
use mqflow_state::Store;
use tracing::{info, warn};

use super::attempt::Attempt;
use super::supervisor::RunningJob;
use crate::failure::{Failure, Outcome};
use crate::replicas;
use crate::resume::fit;
use crate::resume::fresh;
use crate::stalls::Stalled;

pub enum Ending {
    /// All input was read.
    Finished,
    /// A signal came, and the last checkpoint is complete.
    Stopped,
    /// A signal came, but this kept the last checkpoint from completing.
    Abandoned(String),
}

pub fn run(job: &Arc<RunningJob>, store: Store) -> Outcome<Ending> {
    let (functions, parameters) = (&job.plan.functions, &job.plan.settings.job_parameters);
    let opened = functions.iter().try_for_each(|function| function.open(parameters));
    let ending = opened.map_err(|cause| Failure::fatal(cause.0)).and_then(|()| run_all(job, store));
    functions.iter().for_each(|function| function.close());
    ending
}

fn run_all(job: &Arc<RunningJob>, mut store: Store) -> Outcome<Ending> {
    if let Some(shared) = store.shared().cloned() {
        let Some(job_id) = replicas::share(job, &shared)? else { return Ok(Ending::Stopped) };
        store.update(|state| state.job_id = job_id)?;
    }
    if store.is_doomed() {
        fresh::discard_state(job, &mut store)?;
    }
    if let Some(folder) = store.resumed_from() {
        info!("resuming from checkpoint {} in {folder}", store.state().completed.id);
    }
    let stages = &job.plan.stages;
    fit::check_state(&job.plan, store.state(), false)?;
    let done = store.state().completed.finished_stages.len();
    if done > 0 {
        let all = stages.len();
        info!(
            "skipping {done} of {all} steps, which an earlier run finished; --fresh repeats them"
        );
    }
    let mut has_run = false;
    for (index, stage) in stages.iter().enumerate().skip(done) {
        let ending = run_stage(job, index, &mut store, &mut has_run)?;
        if !matches!(ending, Ending::Finished) {
            return Ok(ending);
        }
        if index + 1 < stages.len() {
            store.update(|state| {
                state.completed.finished_stages.push(stage.label());
                state.completed.sources.clear();
                state.completed.sinks.clear();
                state.completed.operators.clear();
            })?;
        }
    }
    if !job.plan.settings.keeps_state_at_end {
        store.clear()?;
    }
    Ok(Ending::Finished)
}

fn run_stage(
    job: &Arc<RunningJob>,
    stage: usize,
    store: &mut Store,
    has_run: &mut bool,
) -> Outcome<Ending> {
    let mut backoff = Backoff::default();
    let mut is_first = true;
    job.metrics.stage.set(stage as u64);
    job.metrics.setbacks.set(0);
    loop {
        let before = job.metrics.checkpoints().completed;
        let mut attempt = Attempt::new(job, stage, store);
        attempt.is_first = std::mem::take(&mut is_first);
        let failure = match job.watching(&attempt.signals, || attempt.run(store, has_run)) {
            Ok(ending) => return Ok(ending),
            Err(failure) => failure,
        };
        if failure.is_retryable() && job.is_stopping() {
            return Ok(Ending::Abandoned(failure.message));
        }
        // A broker that was never reached is more likely a wrong address than an outage.
        if !*has_run {
            return Err(failure);
        }
        if !failure.is_retryable() {
            return Err(Failure { kind: ErrorKind::Fatal, ..failure });
        }
        if job.metrics.checkpoints().completed > before {
            backoff.reset();
        } else if !attempt.is_first {
            job.metrics.stalls.report(Stalled::Job, failure.message.clone());
        }
        job.metrics.setbacks.add(1);
        let pause = backoff.next_pause();
        warn!("{failure}; going back to the last checkpoint in {pause:?}");
        let paused_at = Instant::now();
        while paused_at.elapsed() < pause {
            if job.is_stopping() {
                return Ok(Ending::Abandoned(failure.message));
            }
            std::thread::sleep(Duration::from_millis(20));
        }
    }
}
