//! Brings saved state up to date with what the brokers say.

use mqflow_connector_api::Side;
use mqflow_state::{Checkpoint, SourceState, Store};
use tracing::warn;

use super::beginning;
use super::fit;
use super::operators;
use super::positions::Positions;
use crate::failure::{Failure, Outcome};
use crate::job::attempt::Attempt;
use crate::job::discovery::Discoverer;
use crate::job::writers::Writers;
use crate::metrics::show_time;
use crate::settings::{FORGET_WATERMARKS, REPLAY_IN_DOUBT, Settings};
use crate::tables::{RepeatRule, Source};

/// Asks the commit point whether the checkpoint that was being committed at the crash went through.
pub fn settle_pending(
    store: &mut Store,
    writers: &Writers<'_>,
    settings: &Settings,
) -> Outcome<()> {
    let committed = writers.last_committed()?;
    let completed = store.state().completed.id;
    let Some(pending) = store.state().pending.as_ref().map(|pending| pending.id) else {
        if let Some(ahead) = committed.filter(|committed| *committed > completed) {
            warn!(
                "the sink has checkpoint {ahead} but the state is of {completed}: rows will repeat"
            );
        }
        return Ok(());
    };
    if committed != Some(pending) && committed != Some(completed) && !settings.replay_in_doubt {
        return Err(Failure::invalid(format_args!(
            "checkpoint {pending} is in doubt: the job ended while committing it, and its \
             exactly-once sink no longer says whether that commit happened"
        ))
        .with_help(format_args!(
            "if the sink table was edited, undo that; else run once with --set {REPLAY_IN_DOUBT}=true, \
             which loses nothing but may repeat that checkpoint's rows"
        )));
    }
    store.update(|state| {
        if let Some(checkpoint) = state.pending.take().filter(|_| committed == Some(pending)) {
            state.completed = checkpoint;
        }
    })?;
    Ok(())
}

/// The restored checkpoint with every split that exists now, and the finders that found them.
/// With no `replica`, the splits and their starts are those of one process.
pub fn find_splits<'a>(
    attempt: &Attempt<'a>,
    restored: &Checkpoint,
    replica: Option<&String>,
) -> Outcome<(Checkpoint, Vec<Discoverer<'a>>)> {
    let operators = operators::starting_states(attempt.stage, restored);
    let mut checkpoint = Checkpoint { sources: Default::default(), operators, ..restored.clone() };
    let mut discoverers = Vec::new();
    for (number, source) in attempt.stage.sources.iter().enumerate() {
        let endpoint = &source.endpoint;
        let mut saved = restored.sources.get(&endpoint.state_key).cloned();
        if let Some(saved) = &mut saved {
            for id in fit::unclaimed_splits(source, saved)? {
                saved.splits.remove(&id);
                saved.watermarks.remove(&id);
            }
        }
        let saved = saved.as_ref();
        let context = attempt.context(endpoint, Side::Source, 0, None);
        let mut request = endpoint.request.clone();
        request.replica = replica.cloned();
        let mut discoverer = Discoverer::open(number, source, (&request, &context), saved)?;
        let mut state = saved.cloned().unwrap_or_else(|| SourceState {
            connector: endpoint.registered.descriptor.name.clone(),
            identity: source.plan.identity.clone(),
            ..SourceState::default()
        });
        state.record(discoverer.find()?);
        state.start_mode.clone_from(&source.plan.start_mode);
        let is_real = attempt.turns.is_none() && !attempt.job.plan.sharing.is_gathering;
        if attempt.is_first && !context.is_preview && is_real {
            beginning::log(source, &request, saved, &state);
        }
        discard_foreign_keys(&mut state, source);
        checkpoint.sources.insert(endpoint.state_key.clone(), state);
        discoverers.push(discoverer);
    }
    if attempt.is_first && attempt.job.plan.settings.forget_watermarks {
        forget_watermarks(&mut checkpoint);
    }
    Ok((checkpoint, discoverers))
}

/// The cure for a row from the future, which has made all later ones late.
fn forget_watermarks(checkpoint: &mut Checkpoint) {
    checkpoint.sources.values_mut().for_each(|source| source.watermarks.clear());
    for (name, operator) in &mut checkpoint.operators {
        if let Some(time) = operator.watermark.take().map(show_time) {
            warn!(
                "operator `{name}` forgets its watermark, {time}, as '{FORGET_WATERMARKS}' asks; \
                 a window that has closed can open again"
            );
        }
    }
}

/// Without its keys a source can let a repeat through, but loses nothing.
fn discard_foreign_keys(state: &mut SourceState, source: &Source) {
    let columns = source.repeats.as_ref().map(RepeatRule::columns);
    if state.seen_keys.take_if(|saved| Some(&saved.columns) != columns.as_ref()).is_some() {
        let table = &source.endpoint.table.name;
        warn!("table `{table}` no longer drops repeats by the same key; discarding the saved keys");
    }
}
