//! The state folder of replicas, and how `run` takes it back for one process.

use std::sync::Arc;

use mqflow_objects::Folder;
use mqflow_planner::Job;
use mqflow_runtime::failure::{Failure, Outcome};
use mqflow_runtime::registry::Registry;
use mqflow_runtime::tables::{self, JobPlan, Sharing};
use mqflow_runtime::{Ending, RunningJob, Stop, check_all_stopped, gather};
use mqflow_state::{Onlooker, SharedState, Store};

use crate::cli::{JobArgs, JobFlags};

/// The name under which one process empties the repartition topics.
const GATHERER: &str = "gathering";

pub fn onlooker(flags: &JobFlags, plan: &JobPlan) -> Outcome<Onlooker> {
    Ok(match flags.state_on_s3()? {
        Some(at) => Onlooker::S3(Folder::open(&at)?),
        None => Onlooker::on_disk(flags.state_dir.as_deref(), &plan.name),
    })
}

pub fn shared_state(args: &JobArgs, plan: &JobPlan) -> Outcome<Arc<SharedState>> {
    let flags = &args.flags;
    let folder = flags.state_dir.as_ref().map(|folder| folder.to_string_lossy());
    let is_usable = folder.is_some_and(|it| mqflow_objects::is_url(&it) || !it.contains("://"));
    if plan.shares_state() && !is_usable {
        return Err(Failure::invalid("replicas of a job with state need one place for it")
            .with_help(
                "give them all the same --state-dir: an s3:// URL, or a folder that they share",
            ));
    }
    Ok(Arc::new(SharedState::new(
        onlooker(flags, plan)?,
        super::job::owner(args, plan),
        flags.fresh,
    )))
}

/// Makes `store` one process's again. Tells whether that was done before a stop came.
pub fn take_back(
    args: &JobArgs,
    (job, plan, registry): (&Job, &JobPlan, &Registry),
    store: &mut Store,
    stop: &Stop,
) -> Outcome<bool> {
    let (shared, mut settings) = (shared_state(args, plan)?, plan.settings.clone());
    let running = |settings, sharing| -> Outcome<_> {
        let plan = tables::join(job, plan.name.clone(), settings, sharing, registry)?;
        Ok(RunningJob::new(plan, stop.clone(), None))
    };
    if store.state().is_shared() && !args.flags.fresh {
        let shuffles = store.state().replicas.iter().flat_map(|it| it.shuffles.values());
        settings.replica_partitions = shuffles.map(|it| it.partitions).max().unwrap_or(1);
        settings.forget_watermarks = false;
        let sharing =
            Sharing { replica: Some(GATHERER.into()), is_gathering: true, ..Sharing::default() };
        let gatherer = running(settings, sharing).map_err(|failure| {
            let message =
                format!("the state must first be taken back from replicas, but {failure}");
            Failure { message, ..failure }.with_help("run the script that they ran, once")
        })?;
        return Ok(matches!(gather(&gatherer, &shared, store)?, Ending::Finished));
    }
    if store.state().is_shared() {
        check_all_stopped(&*running(settings, Sharing::default())?, store)?;
    } else {
        // The checkpoint is still whole.
        store.update(|state| state.replicas = None)?;
    }
    shared.remove_partitions(store)?;
    Ok(true)
}
