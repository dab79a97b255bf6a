//! What one attempt of a replica knows of the job that it shares.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use mqflow_planner::graph::NodeId;
use mqflow_state::{JobState, Partitions, Phase, SharedState};
use parking_lot::Mutex;

use super::logs::{Answer, Log, committed_lists};
use super::message::Times;
use crate::failure::{Failure, Outcome};
use crate::job::attempt::Attempt;
use crate::resume::{fit, operators};
use crate::tables::{JobPlan, Shuffle, Stage};

pub struct Fleet {
    shared: Arc<SharedState>,
    job_id: String,
    /// The only one in which it may commit.
    phase: Phase,
    pub(super) partitions: Partitions,
    /// The ids of each read's splits, and the numbers of each operator's partitions.
    splits: BTreeMap<NodeId, Vec<String>>,
    /// While the state is gathered: the reads and operators that will send no more.
    drained: Mutex<BTreeSet<NodeId>>,
}

impl Fleet {
    pub fn phase_of(plan: &JobPlan) -> Phase {
        if plan.sharing.is_gathering { Phase::Gathering } else { Phase::Shared }
    }

    /// Comes before all that could set an offset.
    pub fn enter(attempt: &Attempt<'_>, shared: &Arc<SharedState>) -> Outcome<Self> {
        let Attempt { job, stage, job_id, .. } = attempt;
        let is_gathering = job.plan.sharing.is_gathering;
        let reads = stage.sources.iter().map(|source| source.node);
        let mut fleet = Self {
            shared: shared.clone(),
            job_id: job_id.clone(),
            phase: Self::phase_of(&job.plan),
            partitions: partitions_of(&job.plan, shared, job_id)?,
            splits: BTreeMap::new(),
            drained: Mutex::new(reads.filter(|_| is_gathering).collect()),
        };
        let state = fleet.confirm()?;
        check_unedited(stage, &state)?;
        for source in &stage.sources {
            let first = &state.completed.sources[&source.endpoint.state_key].splits;
            let mut log = Log::of_source(attempt, source, Answer::AtOnce)?;
            let progress = log.own_progress(job_id, |id| first.contains_key(id))?;
            fleet.splits.insert(source.node, progress.into_iter().map(|it| it.id).collect());
        }
        for (operator, shuffle) in stage.operators.iter().zip(&stage.shuffles) {
            let numbers = 0..committed_lists(attempt, shuffle, Answer::AtOnce)?.len();
            fleet.splits.insert(operator.node, numbers.map(|it| it.to_string()).collect());
        }
        Ok(fleet)
    }

    /// Before each commit. One who gathers the state first says so here, and then looks for members,
    /// so of the two at least one sees the other.
    pub fn confirm(&self) -> Outcome<JobState> {
        let is_ours = |state: &JobState| {
            state.job_id == self.job_id
                && state.replicas.as_ref().is_some_and(|it| it.phase == self.phase)
        };
        self.shared.look()?.filter(is_ours).ok_or_else(|| {
            Failure::fatal(format_args!(
                "the state in {} is no longer the replicas'",
                self.shared.place()
            ))
            .with_help("one process has taken it back, or it was discarded or deleted")
        })
    }

    pub fn splits_of(&self, node: NodeId) -> &[String] {
        &self.splits[&node]
    }

    /// What a reader of this source says at its first barrier, beside its own splits' times.
    pub fn first_times(&self, stage: &Stage, read: NodeId) -> Times {
        let all_splits = Some(self.splits_of(read).into());
        Times { sender: stage.sender_name(read), all_splits, ..Times::default() }
    }

    pub fn has_drained(&self, node: NodeId) -> bool {
        self.drained.lock().contains(&node)
    }

    pub fn set_drained(&self, node: NodeId) {
        self.drained.lock().insert(node);
    }
}

pub fn partitions_of(plan: &JobPlan, shared: &SharedState, job_id: &str) -> Outcome<Partitions> {
    let replica = plan.sharing.replica.as_deref().unwrap_or_default();
    Ok(Partitions::new(shared, job_id, replica, plan.settings.state_memory_bytes)?)
}

/// No replica could drop or add state for all the others, or read rows of another shape.
pub fn check_unedited(stage: &Stage, state: &JobState) -> Outcome<()> {
    let Some(edit) = edit_of_tables(stage, state)?.or_else(|| edit_of_operators(stage, state))
    else {
        return Ok(());
    };
    Err(Failure::invalid(format_args!("the replicas' state does not fit this job: {edit}")).with_help(
        "to make that edit, stop all replicas, and run the old script once without --replica, which \
         takes the state back; then start the replicas with the new one",
    ))
}

fn edit_of_tables(stage: &Stage, state: &JobState) -> Outcome<Option<String>> {
    let mut saved = BTreeMap::from_iter(&state.completed.sources);
    for source in &stage.sources {
        let key = &source.endpoint.state_key;
        let Some(saved) = saved.remove(key) else {
            return Ok(Some(format!("table `{key}` is new")));
        };
        if let Some(id) = fit::unclaimed_splits(source, saved)?.first() {
            return Ok(Some(format!("table `{key}` no longer reads {id}")));
        }
    }
    Ok(saved.pop_first().map(|(key, _)| format!("it no longer reads table `{key}`")))
}

fn edit_of_operators(stage: &Stage, state: &JobState) -> Option<String> {
    let mut saved = BTreeMap::from_iter(state.replicas.iter().flat_map(|it| &it.shuffles));
    for (operator, shuffle @ Shuffle { operator: name, .. }) in
        stage.operators.iter().zip(&stage.shuffles)
    {
        let (Some(then), Some(was)) = (saved.remove(name), state.completed.operators.get(name))
        else {
            return Some(format!("operator `{name}` is new"));
        };
        let now = shuffle.to_state();
        if then.topic_digest != now.topic_digest {
            return Some(format!("operator `{name}` has another topic, as the group was renamed"));
        }
        let [then, now] = [then, &now].map(|it| {
            [("partitions".into(), it.partitions.to_string()), ("rows".into(), it.layout.clone())]
                .into()
        });
        let edit = operators::difference(&was.traits, &operator.traits());
        if let Some(edit) = edit.or_else(|| operators::difference(&then, &now)) {
            return Some(format!("in operator `{name}`, {edit}"));
        }
    }
    saved.pop_first().map(|(name, _)| format!("it no longer has operator `{name}`"))
}
