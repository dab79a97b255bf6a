//! Whether the saved state of operators fits the job's, and what each then starts from.

use std::collections::BTreeMap;

use mqflow_state::{Checkpoint, OperatorState};
use tracing::warn;

use crate::failure::{Failure, Outcome};
use crate::settings::{ALLOW_NEW_STATE, IGNORE_UNCLAIMED, Settings};
use crate::tables::{JobPlan, Stage, Stateful};

/// A pending checkpoint has the same operators as the completed one, which is `saved`.
pub fn check(plan: &JobPlan, stage: &Stage, saved: &Checkpoint) -> Outcome<()> {
    let settings = &plan.settings;
    let is_claimed = |name: &&String| stage.operators.iter().any(|it| it.plan.name == **name);
    let mut unclaimed = saved.operators.keys().filter(|name| !is_claimed(name));
    unclaimed.try_for_each(|name| check_unclaimed(name, stage, saved, settings))?;
    for operator in &stage.operators {
        match saved.operators.get(&operator.plan.name) {
            None => check_new(operator, stage, saved, settings)?,
            Some(state) => match difference(&state.traits, &operator.traits()) {
                Some(difference) => check_changed(operator, &difference, settings)?,
                None if plan.sharing.from_group => return Err(out_of_step(operator)),
                None => {}
            },
        }
    }
    Ok(())
}

/// What `check` let pass without fitting is dropped here, or starts empty.
pub fn starting_states(stage: &Stage, saved: &Checkpoint) -> BTreeMap<String, OperatorState> {
    let states = stage.operators.iter().map(|operator| {
        let (name, traits) = (&operator.plan.name, operator.traits());
        let kept = saved.operators.get(name).filter(|state| state.traits == traits).cloned();
        (name.clone(), kept.unwrap_or(OperatorState { traits, ..OperatorState::default() }))
    });
    states.collect()
}

fn check_unclaimed(
    name: &str,
    stage: &Stage,
    saved: &Checkpoint,
    settings: &Settings,
) -> Outcome<()> {
    let cause = format!("there is saved state for operator `{name}`, which this job no longer has");
    if settings.ignore_unclaimed_state {
        warn!("{cause}; dropping it");
        return Ok(());
    }
    let has_new = stage.operators.iter().any(|it| !saved.operators.contains_key(&it.plan.name));
    let also = if has_new { format!(" --set {ALLOW_NEW_STATE}=true") } else { String::new() };
    Err(Failure::invalid(cause).with_help(format_args!(
        "an operator is named by its sink, kind and place, so undo the edit of those; else drop \
         the rows that it holds with --set {IGNORE_UNCLAIMED}=true{also}"
    )))
}

fn check_new(
    operator: &Stateful,
    stage: &Stage,
    saved: &Checkpoint,
    settings: &Settings,
) -> Outcome<()> {
    let mut sources = stage.sources_of(operator).map(|source| &source.endpoint);
    let Some(source) = sources.find(|it| saved.sources.contains_key(&it.state_key)) else {
        return Ok(());
    };
    let cause = format!(
        "operator `{}` is new, and would miss all that was read from `{}` before the saved positions",
        operator.plan.name, source.table.name
    );
    if settings.allow_new_state {
        warn!("{cause}; starting it empty");
        return Ok(());
    }
    Err(Failure::invalid(cause).marked_at(&operator.plan.span).with_help(format_args!(
        "start it empty from there with --set {ALLOW_NEW_STATE}=true, or run its statement as a \
         job of its own"
    )))
}

fn check_changed(operator: &Stateful, difference: &str, settings: &Settings) -> Outcome<()> {
    let name = &operator.plan.name;
    let cause = format!("the saved state of operator `{name}` does not fit: {difference}");
    if settings.ignore_unclaimed_state && settings.allow_new_state {
        warn!("{cause}; starting it empty");
        return Ok(());
    }
    Err(Failure::invalid(cause).marked_at(&operator.plan.span).with_help(format_args!(
        "undo that edit, or run the new query as a job of its own; else drop the rows that this \
         operator holds, and keep the positions, with --set {IGNORE_UNCLAIMED}=true \
         --set {ALLOW_NEW_STATE}=true"
    )))
}

pub fn difference(
    then: &BTreeMap<String, String>,
    now: &BTreeMap<String, String>,
) -> Option<String> {
    let subject = now.keys().chain(then.keys()).find(|it| then.get(*it) != now.get(*it))?;
    let [then, now] = [then, now]
        .map(|traits| traits.get(subject).filter(|it| !it.is_empty()).map_or("none", |it| it));
    Some(format!("its {subject} changed from {then} to {now}"))
}

fn out_of_step(operator: &Stateful) -> Failure {
    Failure::invalid(format_args!(
        "the saved state of operator `{}` belongs to the saved positions, so from the group's \
         offsets it could count rows twice or miss some",
        operator.plan.name
    ))
    .with_help(
        "leave out --from-group to resume; or add --fresh, which drops the rows that it holds",
    )
}
