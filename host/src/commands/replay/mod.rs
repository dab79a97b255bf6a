//! `mqflow replay`: a small job of its own, from a source's dead-letter table back to the source.

mod dry_run;
mod letters;
mod options;
mod progress;
mod query;
mod sorting;
mod target;

use std::sync::Arc;
use std::time::Duration;

use mqflow_connector_api::{ErrorKind, ReplayRequest, Side};
use mqflow_runtime::failure::{Failure, Outcome};
use mqflow_runtime::registry::Registry;
use mqflow_runtime::tables::{JobPlan, Sharing, Sink};
use mqflow_runtime::{Ending, RunningJob, Stop, shown};
use mqflow_state::Store;
use tracing::{debug, info, warn};

use self::dry_run::Listing;
use self::letters::Letters;
use self::progress::Progress;
use self::sorting::Reason;
use self::target::Target;
use crate::cli::JobArgs;
use crate::logging::LogFormat;
use crate::results::counted;
use crate::script::Script;

/// A kill repeats no more than was sent in this time.
const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
#[group(id = "replay")]
pub struct Args {
    #[command(flatten)]
    job: JobArgs,

    /// The source whose dead letters to send, if several have a dead-letter table
    #[arg(long, value_name = "SOURCE")]
    table: Option<String>,

    /// Send them to this table of the script, in place of the source
    #[arg(long, value_name = "TABLE")]
    to: Option<String>,

    /// List the letters that would be sent, and change nothing
    #[arg(long)]
    dry_run: bool,

    /// Forget what was sent before, and send every letter that the table still holds
    #[arg(long)]
    again: bool,

    /// Use no transactions; a kill may then repeat letters
    #[arg(long)]
    at_least_once: bool,

    /// Go on although the source reads its messages' keys, and the letters have none
    #[arg(long)]
    without_keys: bool,
}

/// Returns the exit status.
pub fn run(args: &Args, registry: Registry, format: LogFormat) -> i32 {
    super::with_script(&args.job, &registry, format, |_, script, registry| {
        replay(args, script, registry)
    })
}

fn replay(args: &Args, script: &Script, registry: &Registry) -> Outcome<()> {
    let flags = &args.job.flags;
    let (job, job_plan) = super::job::plan(flags, Sharing::default(), script, registry)?;
    // Not refused, as they may come from the live job's environment.
    if flags.fresh || flags.from_group || flags.replica.is_some() {
        warn!(
            "--fresh, --from-group and --replica have no effect: a replay has its own state, \
             which --again discards"
        );
    }
    let letters = Letters::find(&job_plan, args.table.as_deref())?;
    let mut request = ReplayRequest::default();
    (request.name, request.at_least_once) = (letters.replay_name(&job_plan), args.at_least_once);
    let from = letters.to_read(&request)?;
    let target = Target::find(args.to.as_deref(), &letters, (&job, &job_plan), &request, registry)?;
    let reasons = sorting::reasons(&letters, &target)?;
    target.check_kept_parts(&letters, args.without_keys)?;

    let mut settings = job_plan.settings.clone();
    settings.parallelism = 1;
    settings.checkpoint_interval = settings.checkpoint_interval.min(CHECKPOINT_INTERVAL);
    settings.keeps_state_at_end = true;
    // With no writer, nothing can say whether a killed replay's last commit went through.
    settings.replay_in_doubt |= args.dry_run;
    let query = query::Query { letters: &letters, from, target: &target, reasons: &reasons };
    let plan = query.plan(args.dry_run, request.name, settings, registry)?;
    // The job's own have been shown. These would blame the user for using a table the other way.
    plan.warnings().iter().for_each(|warning| debug!("{warning}"));

    let progress = Progress::of(flags, &job_plan.name, letters.source_name())?;
    // Once a replay has read from it, a folder that is gone is a fault.
    if let Some(folder) = letters.missing_folder()
        && progress.look(false)?.state().completed.sources.is_empty()
    {
        let (table, folder) = (&letters.table().name, folder.display());
        let text =
            format!("nothing to send: the folder of `{table}`, {folder}, does not exist yet");
        return super::print(&(shown::line(&text) + "\n"));
    }
    let store = match args.dry_run {
        true => progress.look(args.again)?,
        false => progress.open(&plan, args.again)?,
    };
    let source = letters.source_name();
    info!("replays of `{source}` keep their progress in {progress}");
    let heading = format!("of `{source}` from `{}` to {}", letters.table().name, place(&plan));
    let counts = if args.dry_run { list(plan, store) } else { send(plan, store) };
    let (sent, left) = counts.map_err(as_advice_for_replay)?;
    let verb = if args.dry_run { "would send" } else { "sent" };
    let mut text = format!("{verb} {} {heading}\n", counted(sent, "dead letter"));
    for (Reason { words, .. }, count) in reasons.iter().zip(left).filter(|(_, count)| *count > 0) {
        text += &format!("left {count}: {words}\n");
    }
    super::print(&text)
}

/// How many letters are sent, and how many are left for each reason.
type Counts = (usize, Vec<usize>);

fn send(plan: JobPlan, store: Store) -> Outcome<Counts> {
    let stop = Stop::on_signals(plan.settings.stop_timeout)?;
    let job = RunningJob::new(plan, stop, None);
    match job.run(store, || {})? {
        Ending::Finished => {}
        Ending::Stopped => warn!("stopped before the last letter; the next call goes on from here"),
        Ending::Abandoned(cause) => {
            return Err(Failure::fatal(format_args!("stopped without a last checkpoint: {cause}"))
                .with_help("no letter is lost: the next call goes on from the checkpoint before"));
        }
    }
    Ok(query::counts(&job.plan, |_, sink| {
        job.metrics.of(&sink.endpoint.table.name, Side::Sink).messages.get() as usize
    }))
}

fn list(plan: JobPlan, store: Store) -> Outcome<Counts> {
    let (listing, stop) = (Listing::new(&plan), Stop::on_signals(plan.settings.stop_timeout)?);
    let listing = Arc::new(listing);
    let job = RunningJob::new(plan, stop, Some(listing.clone()));
    let ending = job.run(store, || {});
    listing.show().and(ending)?;
    Ok(query::counts(&job.plan, |index, _| listing.count(index)))
}

fn place(plan: &JobPlan) -> String {
    let Sink { endpoint, plan, .. } = query::target_of(plan);
    let guarantee = plan.guarantee;
    match plan.identity.as_str() {
        "" => format!("`{}`, {guarantee}", endpoint.table.name),
        identity => format!("`{}` ({identity}), {guarantee}", endpoint.table.name),
    }
}

/// The runtime advises as if this were the job.
fn as_advice_for_replay(mut failure: Failure) -> Failure {
    failure.help = match failure.help {
        Some(help) if failure.kind == ErrorKind::Fatal && help.contains("dead-letter.table") => {
            Some("no letter is lost: mend that, or send the rest elsewhere with --to".into())
        }
        help => help.map(|help| help.replace("--fresh", "--again")),
    };
    failure
}
