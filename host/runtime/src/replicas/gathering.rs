//! Takes the state back from stopped replicas, for one process.
//!
//! It first runs as a lone replica that reads no source, until the repartition topics are empty.
//! Then the partitions' keys and the sources' offsets make an ordinary checkpoint.

use std::collections::BTreeMap;
use std::sync::Arc;

use mqflow_state::{Checkpoint, Heard, Phase, SharedState, Store};
use tracing::info;

use super::fleet::{check_unedited, partitions_of};
use super::logs::{Answer, Log, committed_lists};
use super::spreading::set_phase;
use crate::failure::Outcome;
use crate::job::attempt::Attempt;
use crate::job::stages::Ending;
use crate::job::supervisor::RunningJob;
use crate::resume::positions::stored;

/// `job` is planned for gathering, and `store` owns the folder of `shared`. It is one process's
/// if this ends as finished.
pub fn gather(
    job: &Arc<RunningJob>,
    shared: &Arc<SharedState>,
    store: &mut Store,
) -> Outcome<Ending> {
    let attempt = Attempt::new(job, 0, store);
    check_unedited(attempt.stage, store.state())?;
    check_all_stopped(job, store)?;
    set_phase(store, Phase::Gathering)?;
    if let Err(failure) = check_all_stopped(job, store) {
        return set_phase(store, Phase::Shared).and(Err(failure));
    }
    info!("taking the state in {} back from the replicas", shared.place());
    let ending = job.run(Store::of_replica(shared.clone()), || {})?;
    if matches!(ending, Ending::Finished) {
        let checkpoint = collect(&attempt, shared, store)?;
        store.update(|state| (state.completed, state.replicas) = (checkpoint, None))?;
        shared.remove_partitions(store)?;
    }
    Ok(ending)
}

pub fn check_all_stopped(job: &RunningJob, store: &Store) -> Outcome<()> {
    let attempt = &Attempt::new(job, 0, store);
    let Attempt { stage, .. } = attempt;
    let grouped = stage.sources.iter().filter(|source| source.plan.transaction_scope.is_some());
    let sources = grouped.map(|source| Log::of_source(attempt, source, Answer::AtOnce));
    let shuffles = stage.shuffles.iter().map(|it| Log::of_shuffle(attempt, it, Answer::AtOnce));
    sources.chain(shuffles).try_for_each(|log| log?.check_no_readers())
}

fn collect(attempt: &Attempt<'_>, shared: &SharedState, store: &Store) -> Outcome<Checkpoint> {
    let Attempt { job, stage, job_id, .. } = attempt;
    let partitions = partitions_of(&job.plan, shared, job_id)?;
    let mut checkpoint = store.state().completed.clone();
    let mut heard = BTreeMap::<String, BTreeMap<String, Heard>>::new();
    for shuffle in &stage.shuffles {
        let operator = checkpoint.operators.entry(shuffle.operator.clone()).or_default();
        let lists = committed_lists(attempt, shuffle, Answer::Settled)?;
        let files = store.gather(lists.iter().enumerate().map(|(number, list_name)| {
            let partition =
                partitions.open(shuffle.partition(number), list_name, Arc::default())?;
            // Idleness can leave partitions apart. A lower one would reopen another's windows.
            operator.watermark = operator.watermark.max(partition.state().watermark);
            heard.extend(partition.state().heard.clone());
            Ok(partition)
        }))?;
        operator.files = files;
    }
    for source in &stage.sources {
        let saved = checkpoint.sources.entry(source.endpoint.state_key.clone()).or_default();
        let mut log = Log::of_source(attempt, source, Answer::Settled)?;
        let progress = log.own_progress(job_id, |id| saved.splits.contains_key(id))?.into_iter();
        saved.splits = progress.filter_map(|it| Some((it.id, stored(&it.position?)))).collect();
        let times = heard.remove(&stage.sender_name(source.node)).into_iter().flatten();
        let times =
            times.filter(|(id, it)| saved.splits.contains_key(id) && it.watermark > i64::MIN);
        saved.watermarks = times.map(|(id, it)| (id, it.watermark)).collect();
    }
    Ok(checkpoint)
}
