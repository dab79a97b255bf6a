//! `mqflow test`: runs a script with files in place of its tables, and checks its sinks' rows.

mod expected;
mod flags;
mod input;
mod json;
mod lines;
mod offline;
mod schemas;
mod stand_ins;

use std::sync::Arc;

use mqflow_runtime::failure::{Failure, Outcome};
use mqflow_runtime::registry::Registry;
use mqflow_runtime::tables::Sharing;
use mqflow_runtime::{Ending, Lockstep, RunningJob, Stop};
use mqflow_state::Store;
use tracing::warn;

use self::expected::Expectations;
pub use self::flags::Args;
use crate::logging::LogFormat;
use crate::results::Collector;
use crate::script::Script;

/// The memory for the rows of each sink.
const SINK_MB: usize = 1024;

/// Returns the exit status.
pub fn run(args: &Args, registry: Registry, format: LogFormat) -> i32 {
    mqflow_expr::surroundings::fix(args.now);
    super::with_script(&args.job, &registry, format, |_, script, registry| {
        test(args, script, registry)
    })
}

fn test(args: &Args, script: &Script, registry: &Registry) -> Outcome<()> {
    let flags = &args.job.flags;
    let (_, mut plan) = super::job::plan(flags, Sharing::default(), script, registry)?;
    if plan.stages.is_empty() {
        let message = format!("{} has nothing to test", script.path.display());
        return Err(Failure::invalid(message).with_help("add an INSERT INTO or a SELECT"));
    }
    // Not refused, as they may come from the live job's environment.
    if flags.state_dir.is_some() || flags.fresh || flags.from_group || flags.replica.is_some() {
        warn!(
            "--state-dir, --fresh, --from-group and --replica have no effect: a test has no state \
             and no broker"
        );
    }
    let collector = Arc::new(Collector::new(&plan, SINK_MB));
    offline::check_inputs(&plan, &args.inputs)?;
    let expectations = Expectations::new(args, &collector.sinks)?;
    offline::cut_off(&mut plan, args)?;
    let order = args.inputs.iter().map(|input| input.table.clone()).collect();
    plan.lockstep = Some(Lockstep { order, tap: collector.clone() });

    let stop = Stop::on_signals(plan.settings.stop_timeout)?;
    match RunningJob::new(plan, stop, None).run(Store::in_memory(), || {})? {
        Ending::Finished => expectations.settle(),
        _ => Err(Failure::fatal("the test was stopped before the end of its input")),
    }
}

/// Whether an input file has this format's messages in Base64.
pub fn is_binary_format(name: &str) -> bool {
    ["avro", "protobuf"].iter().any(|it| name.contains(it))
}
