//! `mqflow compare`: replays recent input through a job, and holds its rows against those of
//! another script, or against what its sinks have.

mod ledger;
mod lineage;
mod live;
mod output;
mod reach;
mod read_back;
mod recorder;
mod report;
mod scripts;
mod stored;
mod subject;
mod tally;

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use mqflow_connector_api::parse_duration;
use mqflow_runtime::failure::{Failure, Outcome};
use mqflow_runtime::registry::Registry;
use tracing::warn;

use self::report::Report;
use self::subject::Subject;
use crate::cli::{JobArgs, JobFlags};
use crate::logging::LogFormat;
use crate::script::Script;

#[derive(clap::Args)]
#[group(id = "compare")]
pub struct Args {
    #[command(flatten)]
    job: JobArgs,

    /// Compare with this script's rows, and not with what the sinks hold
    #[arg(value_name = "OTHER.sql")]
    other: Option<PathBuf>,

    /// The period of input to replay, such as 30min, 1h or 2d
    #[arg(long, value_name = "DURATION", default_value = "1h", value_parser = duration)]
    last: Duration,

    /// Read this much input before the period, and no more [default: what the job's state needs]
    #[arg(long, value_name = "DURATION", value_parser = duration, conflicts_with = "other")]
    warm_up: Option<Duration>,

    /// How long the live job may take to write a row
    #[arg(long, value_name = "DURATION", value_parser = duration, conflicts_with = "other")]
    #[arg(default_value = "5min")]
    lag: Duration,

    /// Give up if either side's rows for one sink take more memory than this
    #[arg(long, value_name = "N", default_value = "1024")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    memory_mb: u32,
}

/// A bare number would be milliseconds, which nobody means here.
fn duration(text: &str) -> Result<Duration, &'static str> {
    let has_unit = text.contains(char::is_alphabetic);
    (parse_duration(text).filter(|it| has_unit || it.is_zero()))
        .ok_or("give a whole number and a unit, such as 90s, 30min, 1h or 2d")
}

/// A failure, with the script in which it has its place.
type Placed<'a, T> = Result<T, (&'a Script, Failure)>;

/// Returns the exit status.
pub fn run(args: &Args, registry: Registry, format: LogFormat) -> i32 {
    let paths = [&args.job.script].into_iter().chain(&args.other);
    let scripts = paths.map(|path| Script::read_after(&args.job.flags.init, path));
    let scripts = match scripts.collect::<Outcome<Vec<_>>>() {
        Ok(scripts) => scripts,
        Err(failure) => return super::report(&failure, None, format),
    };
    warn_of_idle_flags(&args.job.flags);
    match compare(args, &scripts, &registry) {
        Ok(report) => match super::print(&report.text()) {
            Ok(()) => i32::from(!report.agrees()),
            Err(failure) => super::report(&failure, None, format),
        },
        Err((script, failure)) => super::report_in(Some(script), &failure, &registry, format),
    }
}

fn compare<'a>(args: &Args, scripts: &'a [Script], registry: &'a Registry) -> Placed<'a, Report> {
    let plan = |script| Subject::new(script, args, registry).map_err(|failure| (script, failure));
    let (job, start) = (plan(&scripts[0])?, now() - millis(args.last));
    match scripts.get(1).map(plan).transpose()? {
        Some(other) => scripts::compare([&job, &other], start),
        None => live::compare(&job, start, args).map_err(|failure| (job.script, failure)),
    }
}

/// Not refused, as they may come from the live job's environment.
fn warn_of_idle_flags(flags: &JobFlags) {
    if flags.state_dir.is_some() || flags.fresh {
        warn!(
            "--state-dir and --fresh have no effect: a comparison neither reads nor writes state"
        );
    }
    if flags.replica.is_some() || flags.from_group {
        warn!("--replica and --from-group have no effect: a comparison joins no group");
    }
}

/// All times here are milliseconds since 1970.
fn now() -> i64 {
    millis(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default())
}

fn millis(duration: Duration) -> i64 {
    duration.as_millis().try_into().unwrap_or(i64::MAX)
}
