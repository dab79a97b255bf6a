//! `mqflow run`, and the planning that every command on a script begins with.

use std::collections::BTreeMap;
use std::sync::OnceLock;
use std::time::Instant;

use mqflow_objects::Folder;
use mqflow_planner::{Environment, Job};
use mqflow_runtime::failure::{Failure, Outcome};
use mqflow_runtime::registry::Registry;
use mqflow_runtime::settings::Settings;
use mqflow_runtime::tables::{self, JobPlan, Sharing};
use mqflow_runtime::{Ending, RunningJob, Stop};
use mqflow_state::{Owner, Store};
use tracing::{info, warn};

use super::sharing;
use crate::cli::{JobArgs, JobFlags, RunArgs};
use crate::observe::{self, Status};
use crate::script::Script;
use crate::secrets_folder::SecretsFolder;

pub fn run(args: &RunArgs, script: &Script, registry: &Registry) -> Outcome<()> {
    let RunArgs { job: args, metrics_address } = args;
    if metrics_address.is_some() {
        observe::keep_warnings();
    }
    let (parsed, mut plan) = plan(&args.flags, args.flags.sharing(), script, registry)?;
    super::print(&plan.answers)?;
    if plan.stages.is_empty() && !parsed.answers.is_empty() {
        return Ok(());
    } else if plan.stages.is_empty() {
        return Err(Failure::invalid(format_args!("{} has nothing to run", script.path.display()))
            .with_help("add an INSERT INTO or a SELECT"));
    }
    // Flink never looks at a table that no statement uses, so its faults must not stop the job.
    for failure in tables::check_unused_tables(&parsed, &plan, registry).filter_map(Result::err) {
        warn!("{failure} (no statement uses this table)");
    }
    let mut store = open_store(args, &plan)?;
    let (started, stop) = (Instant::now(), Stop::on_signals(plan.settings.stop_timeout)?);
    // Taking the state back from replicas is a start at the group's offsets.
    plan.sharing.from_group &= args.flags.fresh || !store.state().is_shared();
    let job = RunningJob::new(plan, stop.clone(), None);
    if let Some(address) = metrics_address {
        let bound = observe::serve(address, job.clone()).map_err(|cause| {
            Failure::invalid(format_args!("cannot serve metrics at '{address}': {cause}"))
                .with_help("give --metrics-address a free HOST:PORT, such as 127.0.0.1:9249")
        })?;
        info!("serving metrics at http://{bound}/metrics");
        info!("the job's page is at http://{bound}/");
    }

    if store.state().replicas.is_some()
        && !sharing::take_back(args, (&parsed, &job, registry), &mut store, &stop)?
    {
        info!("stopped; the state is still the replicas'");
        return Ok(());
    }

    let mut status = Status::show(&job);
    match job.run(store, move || status.refresh())? {
        Ending::Finished => {
            info!("finished in {:.1?}: {}", started.elapsed(), job.metrics.summary())
        }
        Ending::Stopped => info!("stopped at a checkpoint: {}", job.metrics.summary()),
        Ending::Abandoned(cause) => warn!(
            "stopped without completing a last checkpoint ({cause}); left uncommitted, to be read \
             again on the next start: {}",
            job.metrics.uncommitted()
        ),
    }
    Ok(())
}

pub fn open_store(args: &JobArgs, plan: &JobPlan) -> Outcome<Store> {
    let flags = &args.flags;
    if plan.shares_state() {
        return Ok(Store::of_replica(sharing::shared_state(args, plan)?));
    }
    if flags.replica.is_some() {
        if flags.state_dir.is_some() || flags.fresh {
            warn!("--state-dir and --fresh have no effect: a replica's progress is in the broker");
        }
        return Ok(Store::in_memory());
    }
    if plan.is_ephemeral() {
        if flags.state_dir.is_some() {
            warn!(
                "--state-dir is not used: a table's data ends with the process, so no state is kept"
            );
        }
        return Ok(Store::in_memory());
    }
    let mut store = match flags.state_on_s3()? {
        Some(at) => Store::open_on_s3(Folder::open(&at)?, plan.settings.state_lease, flags.fresh)?,
        None => {
            let folder = flags.state_dir.as_deref();
            if folder.is_some_and(|folder| folder.to_string_lossy().contains("://")) {
                warn!("--state-dir is taken for a local folder: of URLs, it knows only S3's");
            }
            Store::open(folder, &plan.name, owner(args, plan), flags.fresh)?
        }
    };
    if flags.from_group && !flags.fresh && !store.state().is_shared() {
        store.forget_positions();
    }
    Ok(store)
}

pub fn owner(args: &JobArgs, plan: &JobPlan) -> Owner {
    Owner { script: args.script.display().to_string(), fingerprint: plan.fingerprint() }
}

pub fn plan(
    flags: &JobFlags,
    sharing: Sharing,
    script: &Script,
    registry: &Registry,
) -> Outcome<(Job, JobPlan)> {
    let Parsed { job, faults, overrides } = Parsed::new(script, flags, registry)?;
    if let Some(first) = faults.into_iter().next() {
        return Err(first);
    }
    let (settings, notes) = Settings::new(&job, &overrides)?;
    let plan = tables::join(&job, settings.job_name(&script.path), settings, sharing, registry)?;
    notes.iter().chain(&plan.warnings()).for_each(|warning| warn!("{warning}"));
    Ok((job, plan))
}

/// A script as the planner sees it, with its variables filled in.
pub struct Parsed {
    pub job: Job,
    pub faults: Vec<Failure>,
    /// From `--set`.
    pub overrides: BTreeMap<String, String>,
}

impl Parsed {
    pub fn new(script: &Script, flags: &JobFlags, registry: &Registry) -> Outcome<Self> {
        let variables = pairs("--var", "MQFLOW_VAR", &flags.variables)?;
        let overrides = pairs("--set", "MQFLOW_SET", &flags.settings)?;
        let folder = flags.secrets_dir.as_deref().map(SecretsFolder::open).transpose()?;
        let unreadable = OnceLock::new();
        let secret = |name: &str| {
            let found = folder.as_ref()?.get(name);
            found.map_err(|failure| unreadable.set(failure)).ok().flatten()
        };
        let variable = |name: &str| {
            variables
                .get(name)
                .cloned()
                .or_else(|| secret(name))
                .or_else(|| std::env::var(name).ok())
        };
        let environment = Environment { variable: &variable, overrides: &overrides };
        let (text, own_start) = (&script.text, script.own_start());
        let (job, faults) =
            mqflow_planner::plan_after_shared(text, own_start, &environment, &registry.library());
        let written = job.settings.iter().map(|set| (set.key.clone(), set.value.clone()));
        mqflow_objects::configure(written.chain(overrides.clone()));
        let faults = faults.into_iter().map(Failure::from).collect();
        unreadable.into_inner().map_or(Ok(Self { job, faults, overrides }), Err)
    }
}

/// A flag's pairs over those of its variable. The error quotes none, as it may be a secret.
fn pairs(flag: &str, variable: &str, given: &[String]) -> Outcome<BTreeMap<String, String>> {
    let inherited = std::env::var(variable).unwrap_or_default();
    let inherited = inherited.lines().filter(|line| !line.trim().is_empty());
    let split = |pair: &str| match pair.split_once('=') {
        Some((name, value)) if !name.trim().is_empty() => Ok((name.trim().into(), value.into())),
        _ => Err(Failure::invalid(format_args!("{flag} and {variable} take NAME=VALUE"))),
    };
    inherited.chain(given.iter().map(String::as_str)).map(split).collect()
}
