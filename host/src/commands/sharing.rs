//! The state folder of replicas, and how `run` takes it back for one process.

use std::sync::Arc;

use mqflow_objects::Folder;
use mqflow_planner::Job;
use mqflow_runtime::failure::{Failure, Outcome};
use mqflow_runtime::registry::Registry;
use mqflow_runtime::tables::{self, JobPlan, Sharing};
use mqflow_runtime::{Ending, RunningJob, Stop, check_all_stopped, gather};
use mqflow_state::{JobState, Onlooker, SharedState, Store};

use crate::cli::{JobArgs, JobFlags};

/// The name under which one process empties the repartition topics.
const GATHERER: &str = "gathering";

pub fn onlooker(flags: &JobFlags, plan: &JobPlan) -> Outcome<Onlooker> {
    Ok(match flags.state_on_s3()? {
        Some(at) => Onlooker::S3(Folder::open(&at)?),
        None => Onlooker::on_disk(flags.state_dir.as_deref(), &plan.name),
    })
}

pub fn check_place(flags: &JobFlags, plan: &JobPlan) -> Outcome<()> {
    let folder = flags.state_dir.as_ref().map(|folder| folder.to_string_lossy());
    let is_usable = folder.is_some_and(|it| mqflow_objects::is_url(&it) || !it.contains("://"));
    if is_usable || !plan.shares_state() {
        return Ok(());
    }
    Err(Failure::invalid("replicas of a job with state need one place for it")
        .with_help("give them all the same --state-dir: an s3:// URL, or a folder that they share"))
}

pub fn shared_state(args: &JobArgs, plan: &JobPlan) -> Outcome<Arc<SharedState>> {
    let (flags, owner) = (&args.flags, super::job::owner(args, plan));
    check_place(flags, plan)?;
    Ok(Arc::new(SharedState::new(onlooker(flags, plan)?, owner, flags.fresh)))
}

/// The job as the lone replica that takes `state` back for the one process of `plan`.
pub fn gatherers_plan(
    job: &Job,
    plan: &JobPlan,
    state: &JobState,
    registry: &Registry,
) -> Outcome<JobPlan> {
    let mut settings = plan.settings.clone();
    let shuffles = state.replicas.iter().flat_map(|it| it.shuffles.values());
    settings.replica_partitions = shuffles.map(|it| it.partitions).max().unwrap_or(1);
    settings.forget_watermarks = false;
    let sharing =
        Sharing { replica: Some(GATHERER.into()), is_gathering: true, ..Sharing::default() };
    tables::join(job, plan.name.clone(), settings, sharing, registry).map_err(|failure| {
        let message = format!("the state must first be taken back from replicas, but {failure}");
        Failure { message, ..failure }.with_help("run the script that they ran, once")
    })
}

/// Makes `store` that of `alone` again. Tells whether that was done before a stop came.
pub fn take_back(
    args: &JobArgs,
    (job, alone, registry): (&Job, &RunningJob, &Registry),
    store: &mut Store,
    stop: &Stop,
) -> Outcome<bool> {
    let shared = shared_state(args, &alone.plan)?;
    if !store.state().is_shared() {
        // The checkpoint is still whole.
        store.update(|state| state.replicas = None)?;
    } else if args.flags.fresh {
        check_all_stopped(alone, store)?;
    } else {
        let plan = gatherers_plan(job, &alone.plan, store.state(), registry)?;
        let ending = gather(&RunningJob::new(plan, stop.clone(), None), &shared, store)?;
        return Ok(matches!(ending, Ending::Finished));
    }
    shared.remove_partitions(store)?;
    Ok(true)
}
