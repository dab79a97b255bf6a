//! Whether saved state fits the job as it is now. All of this is offline, so `check` asks it too.

use mqflow_connector_api::Error;
use mqflow_state::{JobState, SourceState};
use tracing::warn;

use super::operators;
use super::positions::Positions;
use crate::failure::{Failure, InTable, Outcome};
use crate::replicas;
use crate::settings::{IGNORE_UNCLAIMED, Settings};
use crate::tables::{JobPlan, Source, Stage};

/// What `run` would refuse before it contacts a broker.
pub fn check_state(plan: &JobPlan, state: &JobState, is_discarded: bool) -> Outcome<()> {
    let stage = &plan.stages[last_stage(plan, state)];
    if is_discarded {
        return check_sink_claims(stage, state, &plan.settings);
    }
    if state.is_shared() && plan.sharing.replica.is_some() {
        return replicas::check_unedited(stage, state);
    }
    check_finished_stages(&plan.stages, &state.completed.finished_stages)?;
    check_claims(stage, state, &plan.settings)?;
    operators::check(plan, stage, &state.completed)
}

/// The stage that was running. An edit may have left the script with fewer.
pub fn last_stage(plan: &JobPlan, state: &JobState) -> usize {
    state.completed.finished_stages.len().min(plan.stages.len() - 1)
}

/// A step that was added or moved must not be skipped in place of one that ran.
fn check_finished_stages(stages: &[Stage], finished: &[String]) -> Result<(), Error> {
    if finished.len() >= stages.len() {
        return Err(Error::foreign_state(
            "the saved state is of a script with more steps than this one",
        ));
    }
    match stages.iter().map(Stage::label).zip(finished).find(|(now, then)| now != *then) {
        Some((now, then)) => Err(Error::foreign_state(format_args!(
            "an earlier run finished the step {then}, but {now} now stands in its place"
        ))),
        None => Ok(()),
    }
}

/// Every saved position and unfinished commit must still have its table, or rows could be lost.
fn check_claims(stage: &Stage, state: &JobState, settings: &Settings) -> Outcome<()> {
    for (key, saved) in state.checkpoints().flat_map(|checkpoint| &checkpoint.sources) {
        match stage.sources.iter().find(|each| each.endpoint.state_key == *key) {
            Some(source) => check_source(source, saved, settings)?,
            None => unclaimed_table(key, "reads", settings)?,
        }
    }
    check_sink_claims(stage, state, settings)
}

fn check_source(source: &Source, saved: &SourceState, settings: &Settings) -> Outcome<()> {
    let table = &source.endpoint.table;
    let now = (&source.endpoint.registered.descriptor.name, &source.plan.identity);
    if now != (&saved.connector, &saved.identity) {
        let [then, now] = [(&saved.connector, &saved.identity), now]
            .map(|(connector, identity)| format!("{connector} {identity}"));
        let cause = format!("its saved positions are in {}, not {}", then.trim(), now.trim());
        return Err(Error::foreign_state(cause)).in_table(table);
    }
    let ids = unclaimed_splits(source, saved)?;
    if ids.is_empty() {
        return Ok(());
    }
    let cause = format!("it has saved positions in {}, which it no longer reads", ids.join(", "));
    if settings.ignore_unclaimed_state {
        warn!("table `{}`: {cause}; dropping them", table.name);
        return Ok(());
    }
    Err(Error::configuration(cause).with_help(format_args!(
        "undo the edit, or drop just those positions with --set {IGNORE_UNCLAIMED}=true"
    )))
    .in_table(table)
}

pub fn unclaimed_splits(source: &Source, saved: &SourceState) -> Outcome<Vec<String>> {
    let endpoint = &source.endpoint;
    (saved.to_splits())
        .and_then(|saved| endpoint.registered.connector.unclaimed_splits(&endpoint.request, &saved))
        .in_table(&endpoint.table)
}

pub fn check_sink_claims(stage: &Stage, state: &JobState, settings: &Settings) -> Outcome<()> {
    for (key, saved) in state.checkpoints().flat_map(|checkpoint| &checkpoint.sinks) {
        let is_claimed = stage.sinks.iter().map(|sink| &sink.endpoint).any(|endpoint| {
            endpoint.state_key == *key && endpoint.registered.descriptor.name == saved.connector
        });
        if !is_claimed && !saved.is_dispensable {
            unclaimed_table(key, "writes", settings)?;
        }
    }
    Ok(())
}

fn unclaimed_table(key: &str, verb: &str, settings: &Settings) -> Outcome<()> {
    let cause = format!("there is saved state for table `{key}`, which this job no longer {verb}");
    if settings.ignore_unclaimed_state {
        warn!("{cause}; dropping it");
        return Ok(());
    }
    Err(Failure::invalid(cause).with_help(format_args!(
        "if the table was renamed, give it its old name; else drop just that table's state with \
         --set {IGNORE_UNCLAIMED}=true"
    )))
}
