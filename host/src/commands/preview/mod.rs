//! `mqflow preview`: runs a job with views in place of its sinks.

mod screen;
mod view;

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::{Duration, Instant};

use mqflow_runtime::failure::{Failure, Outcome};
use mqflow_runtime::registry::Registry;
use mqflow_runtime::tables::{JobPlan, Sharing};
use mqflow_runtime::{RunningJob, Stop};
use mqflow_state::Store;
use tracing::warn;

use self::screen::Screen;
use self::view::Style;
use crate::cli::JobArgs;
use crate::script::Script;

/// Rows gather for this long, so that they are aligned together.
const GATHERING_TIME: Duration = Duration::from_millis(500);
/// After a signal, a connector that is stuck gets no longer than this.
const STOPPING_TIME: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
#[group(id = "preview")]
pub struct Args {
    #[command(flatten)]
    pub job: JobArgs,

    /// Show at most this many rows for each sink table or SELECT
    #[arg(long, env = "MQFLOW_LIMIT", value_name = "N", default_value = "20")]
    limit: NonZeroUsize,

    /// How to show the rows
    #[arg(long, env = "MQFLOW_OUTPUT", value_name = "STYLE", default_value = "table")]
    #[arg(ignore_case = true)]
    output: Style,
}

pub fn run(args: &Args, script: &Script, registry: &Registry) -> Outcome<()> {
    let flags = &args.job.flags;
    let (_, plan) =
        super::job::plan(flags, Sharing { replica: None, ..flags.sharing() }, script, registry)?;
    if plan.stages.is_empty() {
        return Err(Failure::invalid(format_args!(
            "{} has nothing to show",
            script.path.display()
        ))
        .with_help("add an INSERT INTO or a SELECT"));
    }
    // Not refused, as they may come from the live job's environment.
    if flags.state_dir.is_some() || flags.fresh {
        warn!("--state-dir and --fresh have no effect: a preview neither reads nor writes state");
    }
    if flags.replica.is_some() {
        warn!("--replica has no effect: a preview joins no group");
    }
    show(plan, args)
}

fn show(mut plan: JobPlan, args: &Args) -> Outcome<()> {
    plan.settings.stop_timeout = STOPPING_TIME;
    for stage in &mut plan.stages {
        stage.sources.iter_mut().for_each(|source| source.endpoint.parallelism = 1);
        stage.operators.iter_mut().for_each(|operator| operator.threads = 1);
    }
    let screen = Arc::new(Screen::new(&plan, args.limit.get(), args.output));
    let stop = Stop::on_signals(STOPPING_TIME)?;
    let job = RunningJob::new(plan, stop.clone(), Some(screen.clone()));
    let (mut shown, mut shown_at) = (Ok(true), Instant::now());
    let ending = job.run(Store::in_memory(), || {
        if !matches!(shown, Ok(true)) {
            stop.ask();
        } else if shown_at.elapsed() > GATHERING_TIME {
            (shown, shown_at) = (screen.show(), Instant::now());
        }
    });
    // The rows before a failure are worth seeing too.
    shown.and_then(|_| screen.show()).and(ending)?;
    screen.log_counts(&job.plan);
    Ok(())
}
