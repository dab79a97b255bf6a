//! Gives the sources that were planned with a period new positions in the saved state.

use mqflow_connector_api::{Moment, Side};
use mqflow_state::{Checkpoint, SourceState, Store};

use super::fit;
use super::positions::Positions;
use crate::failure::Outcome;
use crate::job::attempt::Attempt;
use crate::job::discovery::Discoverer;
use crate::job::supervisor::RunningJob;
use crate::tables::{Source, Stage};

/// One write stores concrete positions, so the next start is like any other. No sink is opened: a
/// pending checkpoint gets them too, and that start still asks whether it was committed.
pub fn move_sources(job: &RunningJob, store: &mut Store) -> Outcome<()> {
    let attempt = Attempt::new(job, fit::last_stage(&job.plan, store.state()), store);
    let mut state = store.state().clone();
    for (number, source) in attempt.stage.sources.iter().enumerate() {
        let Some(period) = source.endpoint.request.period else { continue };
        let context = attempt.context(&source.endpoint, Side::Source, 0, None);
        let mut moved = SourceState {
            connector: source.endpoint.registered.descriptor.name.clone(),
            identity: source.plan.identity.clone(),
            ..SourceState::default()
        };
        moved.record(
            Discoverer::open(number, source, (&source.endpoint.request, &context), None)?.find()?,
        );
        for checkpoint in [&mut state.completed].into_iter().chain(&mut state.pending) {
            let may_go_back = period.start != Moment::Latest;
            replace(checkpoint, source, moved.clone(), may_go_back);
            if may_go_back {
                forget_watermarks_after(checkpoint, attempt.stage, source);
            }
        }
    }
    fit::check_state(&job.plan, &state, false)?;
    Ok(store.update(|stored| *stored = state)?)
}

/// Rows that are read again must count neither as late nor as repeats.
fn replace(
    checkpoint: &mut Checkpoint,
    source: &Source,
    mut moved: SourceState,
    may_go_back: bool,
) {
    let key = &source.endpoint.state_key;
    if let Some(saved) = checkpoint.sources.remove(key) {
        moved.start_mode = saved.start_mode;
        if !may_go_back {
            (moved.watermarks, moved.seen_keys) = (saved.watermarks, saved.seen_keys);
        }
    }
    checkpoint.sources.insert(key.clone(), moved);
}

fn forget_watermarks_after(checkpoint: &mut Checkpoint, stage: &Stage, source: &Source) {
    for operator in stage.operators_after(source) {
        if let Some(saved) = checkpoint.operators.get_mut(&operator.plan.name) {
            saved.watermark = None;
        }
    }
}
