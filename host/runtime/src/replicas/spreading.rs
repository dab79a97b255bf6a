//! Hands a job to its replicas: one process's checkpoint, or the start that one process would make.
//!
//! The first replica does this while it owns the state folder as one process would. The checkpoint
//! stays whole until the last step, so after a crash either kind of process can go on.

use std::collections::BTreeMap;
use std::thread;
use std::time::{Duration, Instant};

use mqflow_connector_api::{Discovery, Split};
use mqflow_state::{Checkpoint, Heard, JobState, Phase, Replicas, SharedState, Store};
use tracing::info;

use super::fleet::partitions_of;
use super::hearing::SILENT;
use super::logs::{Answer, Log, PAUSE, note_of};
use super::{Fleet, side_by_side};
use crate::failure::{Failure, InTable, Outcome};
use crate::job::attempt::Attempt;
use crate::job::supervisor::RunningJob;
use crate::resume::positions::Positions;
use crate::resume::{fit, restore};
use crate::tables::{Shuffle, Stage};
use crate::throttle::Throttle;

/// How long the brokers may take to know a new topic.
const TOPIC_PATIENCE: Duration = Duration::from_secs(60);

/// Gives the job's id once its state is the replicas', or `None` if a stop came first.
pub fn share(job: &RunningJob, shared: &SharedState) -> Outcome<Option<String>> {
    let (mut has_looked, mut warning) = (false, Throttle::default());
    while !job.is_stopping() {
        let seen = match std::mem::replace(&mut has_looked, true) {
            _ if shared.is_discarded => None,
            false => shared.first_look()?,
            true => shared.look()?,
        };
        let phase = Fleet::phase_of(&job.plan);
        if let Some(state) =
            seen.filter(|it| it.replicas.as_ref().is_some_and(|it| it.phase == phase))
        {
            return Ok(Some(state.job_id));
        }
        match shared.own(job.plan.settings.state_lease) {
            Ok(mut store) => {
                spread(job, shared, &mut store)?;
                return Ok(Some(store.state().job_id.clone()));
            }
            Err(error) if !error.is_in_use() || shared.is_discarded => return Err(error.into()),
            Err(error) if warning.is_due() => {
                info!("{}; waiting until it has divided the state, or has stopped", error.message)
            }
            Err(_) => thread::sleep(PAUSE),
        }
    }
    Ok(None)
}

fn spread(job: &RunningJob, shared: &SharedState, store: &mut Store) -> Outcome<()> {
    // Another replica was quicker, or the process that was gathering the state has died.
    if store.state().is_shared() && !shared.is_discarded {
        return set_phase(store, Phase::Shared);
    }
    check_at_rest(store.state())?;
    let is_new = store.resumed_from().is_none() && !shared.is_discarded;
    if store.is_doomed() {
        store.start_over();
    } else if job.plan.sharing.from_group {
        store.forget_positions();
    }
    fit::check_state(&job.plan, store.state(), false)?;

    let attempt = &Attempt::new(job, 0, store);
    let Attempt { stage, job_id, .. } = attempt;
    let mut sources = Vec::new();
    for source in &stage.sources {
        let mut log = Log::of_source(attempt, source, Answer::AtOnce)?;
        check_free(&mut log, is_new, shared)?;
        sources.push(log);
    }
    let (mut checkpoint, _) = restore::find_splits(attempt, &store.state().completed, None)?;
    checkpoint.sinks.clear();
    let mut topics = Vec::new();
    for shuffle in &stage.shuffles {
        let mut log = Log::of_shuffle(attempt, shuffle, Answer::AtOnce)?;
        let ends = provide_topic(&mut log, attempt)?;
        check_free(&mut log, is_new, shared)?;
        topics.push((ends, log));
    }

    let shuffles = stage.shuffles.iter().map(|it| (it.operator.clone(), it.to_state())).collect();
    store.update(|state| {
        state.completed = checkpoint.clone();
        state.replicas = Some(Replicas { phase: Phase::Spreading, shuffles });
    })?;
    shared.remove_partitions(store)?;
    let partitions = partitions_of(&job.plan, shared, job_id)?;
    for (shuffle, (ends, mut log)) in stage.shuffles.iter().zip(topics) {
        let mut whole = checkpoint.operators[&shuffle.operator].clone();
        whole.heard = heard_by(shuffle, stage, &checkpoint);
        let starts = side_by_side(shuffle.plan.splits.iter().enumerate(), |(number, id)| {
            let end = ends.iter().find(|end| end.id == *id).cloned();
            let end = end.ok_or_else(|| Failure::fatal(format_args!("the broker has no {id}")))?;
            let list_name = partitions.spread(store, &whole, shuffle.partition(number))?;
            Ok((end, note_of(job_id, &list_name)))
        })?;
        store.confirm_owned()?;
        log.ask(|finder| finder.set_progress(&starts))?;
    }
    for (source, mut log) in stage.sources.iter().zip(sources) {
        let endpoint = &source.endpoint;
        let splits =
            checkpoint.sources[&endpoint.state_key].to_splits().in_table(&endpoint.table)?;
        // A topic of a pattern may be gone.
        let existing = log.ask(|finder| finder.progress())?;
        let splits = splits.into_iter().filter(|split| existing.iter().any(|it| it.id == split.id));
        let starts = Vec::from_iter(splits.map(|split| (split, job_id.clone())));
        store.confirm_owned()?;
        log.ask(|finder| finder.set_progress(&starts))?;
    }
    store.update(|state| {
        state.completed.operators.values_mut().for_each(|operator| operator.files.clear());
        state.replicas.iter_mut().for_each(|it| it.phase = Phase::Shared);
    })?;
    info!("the state in {} is now the replicas'", shared.place());
    Ok(())
}

pub fn set_phase(store: &mut Store, phase: Phase) -> Outcome<()> {
    if store.state().replicas.as_ref().is_some_and(|it| it.phase != phase) {
        store.update(|state| state.replicas.iter_mut().for_each(|it| it.phase = phase))?;
    }
    Ok(())
}

/// Only one process can finish the commits that it left.
fn check_at_rest(state: &JobState) -> Outcome<()> {
    if state.pending.is_none() && state.completed.sinks.values().all(|it| it.is_dispensable) {
        return Ok(());
    }
    Err(Failure::invalid(
        "the saved state is that of one process, which ended in the midst of a commit",
    )
    .with_help("start it once more without --replica, and stop it with SIGTERM"))
}

/// A job that `is_new` must not take the offsets of another's state.
fn check_free(log: &mut Log, is_new: bool, shared: &SharedState) -> Outcome<()> {
    let progress = log.ask(|finder| finder.progress())?;
    if let Some(noted) = progress.iter().find(|it| is_new && it.note.is_some()) {
        return Err(Failure::invalid(format_args!(
            "the group's offset for {} belongs with replicas' state, but {} has none",
            noted.id,
            shared.place()
        ))
        .with_help(
            "give every replica the job's own --state-dir; to start over, give one --fresh",
        ));
    }
    log.check_no_readers()
}

/// Gives the ends of its partitions: what it holds already is of an earlier life.
fn provide_topic(log: &mut Log, attempt: &Attempt<'_>) -> Outcome<Vec<Split>> {
    let (mut discovery, began) = (Discovery::default(), Instant::now());
    discovery.first_start = true;
    loop {
        match log.ask(|finder| finder.find(&discovery)) {
            Err(failure) if failure.is_retryable() && began.elapsed() < TOPIC_PATIENCE => {
                thread::sleep(PAUSE)
            }
            Err(failure) => {
                let plans = attempt.stage.shuffles.iter().map(|it| &it.plan);
                let topics = Vec::from_iter(plans.map(|it| format!("{} ({})", it.name, it.needs)));
                let own = failure.help.iter().map(|help| format!("{help}. "));
                let help = format!(
                    "{}The job needs these topics: {}",
                    String::from_iter(own),
                    topics.join("; ")
                );
                return Err(failure.with_help(help));
            }
            found => return found,
        }
    }
}

/// A quiet split keeps the watermark that it had. Operators tell theirs at their first barrier.
fn heard_by(
    shuffle: &Shuffle,
    stage: &Stage,
    saved: &Checkpoint,
) -> BTreeMap<String, BTreeMap<String, Heard>> {
    let splits_of = |node| {
        let Some(source) = stage.sources.iter().find(|source| source.node == node) else {
            let sender =
                stage.operators.iter().zip(&stage.shuffles).find(|(it, _)| it.node == node);
            let numbers = 0..sender.map_or(0, |(_, shuffle)| shuffle.partitions());
            return numbers.map(|number| (number.to_string(), SILENT)).collect();
        };
        let saved = &saved.sources[&source.endpoint.state_key];
        let heard =
            |id| saved.watermarks.get(id).map_or(SILENT, |it| Heard { watermark: *it, ..SILENT });
        saved.splits.keys().map(|id| (id.clone(), heard(id))).collect()
    };
    shuffle.senders.iter().map(|node| (stage.sender_name(*node), splits_of(*node))).collect()
}
