//! `mqflow state`: shows what a job has saved, or moves one of its sources.

mod moment;
mod positions;
mod report;
mod reset;
mod show;

use mqflow_planner::Job;
use mqflow_runtime::failure::{Failure, Outcome};
use mqflow_runtime::registry::Registry;
use mqflow_runtime::tables::JobPlan;
use mqflow_state::Onlooker;

use super::with_script;
use crate::cli::JobFlags;
use crate::logging::LogFormat;
use crate::script::Script;

#[derive(clap::Args)]
#[group(id = "state")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Show positions, watermarks and state sizes; the job may be running
    Show(show::Args),
    /// Move one source of a stopped job, and leave the rest of its state
    Reset(reset::Args),
}

/// Returns the exit status.
pub fn run(args: &Args, registry: Registry, format: LogFormat) -> i32 {
    match &args.command {
        Command::Show(args) => with_script(&args.job, &registry, format, |_, script, registry| {
            show::run(args, script, registry)
        }),
        Command::Reset(args) => with_script(&args.job, &registry, format, |_, script, registry| {
            reset::run(args, script, registry)
        }),
    }
}

/// Plans the job as `run` would, and finds where it keeps its state.
fn locate(
    flags: &JobFlags,
    script: &Script,
    registry: &Registry,
) -> Outcome<(Job, JobPlan, Onlooker)> {
    let unfit = [(flags.fresh, "--fresh"), (flags.from_group, "--from-group")];
    if let Some((_, flag)) = unfit.into_iter().find(|(is_given, _)| *is_given) {
        return Err(Failure::invalid(format_args!(
            "{flag} is for starting a job, not for `state`"
        ))
        .with_help("leave out the flag, or unset its MQFLOW_ variable"));
    }
    let (job, plan) = super::job::plan(flags, flags.sharing(), script, registry)?;
    check_keeps_state(&plan)?;
    let onlooker = super::sharing::onlooker(flags, &plan)?;
    // A state that cannot be read gets its own error.
    if plan.shares_state() || onlooker.state().is_ok_and(|it| it.is_some_and(|it| it.0.is_shared()))
    {
        return Err(Failure::invalid(
            "`state` cannot reach the state of replicas, which the broker decides on",
        )
        .with_help("stop them all, and run the job once without --replica, which takes it back"));
    }
    Ok((job, plan, onlooker))
}

fn check_keeps_state(plan: &JobPlan) -> Outcome<()> {
    if plan.stages.is_empty() {
        return Err(Failure::invalid("this script runs nothing, so it keeps no state"));
    }
    if plan.sharing.replica.is_some() && !plan.shares_state() {
        let sources = plan.stages.iter().flat_map(|stage| &stage.sources);
        let groups = Vec::from_iter(sources.flat_map(|source| source.plan.shared_as.clone()));
        return Err(Failure::invalid("replicas keep no state: their progress is in the broker")
            .with_help(format_args!(
                "the broker's own tool shows the offsets of {}, and resets them once all replicas \
                 have stopped",
                groups.join(" and ")
            )));
    }
    if plan.is_ephemeral() {
        return Err(Failure::invalid(
            "this job keeps no state: a table's data ends with the process",
        ));
    }
    Ok(())
}
