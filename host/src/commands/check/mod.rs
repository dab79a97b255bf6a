//! `mqflow check`: every blocker of every script, with no network but for a `--state-dir` on S3.

mod report;

use std::path::{Path, PathBuf};

use mqflow_objects::Folder;
use mqflow_planner::Job;
use mqflow_runtime as runtime;
use mqflow_runtime::failure::{Failure, Outcome};
use mqflow_runtime::registry::Registry;
use mqflow_runtime::settings::Settings;
use mqflow_runtime::tables::{self, JobPlan};
use mqflow_state::Store;
use walkdir::WalkDir;

pub use self::report::Format;
use self::report::Verdict;
use super::job::Parsed;
use super::sharing;
use crate::cli::JobFlags;
use crate::logging::LogFormat;
use crate::script::Script;

#[derive(clap::Args)]
#[group(id = "check")]
pub struct Args {
    /// Scripts, or folders to search for *.sql
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,

    #[command(flatten)]
    flags: JobFlags,

    /// How to report
    #[arg(long, value_name = "FORMAT", default_value = "text", ignore_case = true)]
    format: Format,
}

/// Returns the exit status.
pub fn run(args: &Args, registry: &Registry, log_format: LogFormat) -> Outcome<i32> {
    let paths = args.paths.iter().map(|path| scripts_in(path, &args.flags.init));
    let paths = paths.collect::<Outcome<Vec<_>>>()?.concat();
    if paths.len() > 1 && args.flags.state_dir.is_some() {
        return Err(Failure::invalid(
            "--state-dir is one job's folder, but there are several scripts",
        )
        .with_help("check each script with its own folder"));
    }
    let verdicts: Vec<Verdict> =
        paths.into_iter().map(|path| judge(path, &args.flags, registry)).collect();
    match args.format {
        Format::Text => report::as_text(&verdicts, registry, log_format)?,
        Format::Json => report::as_json(&verdicts)?,
    }
    let blockers = verdicts.iter().flat_map(|verdict| &verdict.blockers);
    Ok(blockers.map(Failure::exit_status).max().unwrap_or(0))
}

/// In a folder, the files of `--init` are no jobs.
fn scripts_in(path: &Path, init: &[PathBuf]) -> Outcome<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let is_visible = |entry: &walkdir::DirEntry| {
        entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
    };
    let mut scripts = Vec::new();
    for entry in WalkDir::new(path).sort_by_file_name().into_iter().filter_entry(is_visible) {
        let path = entry.map_err(Failure::invalid)?.into_path();
        if path.extension().is_some_and(|it| it.eq_ignore_ascii_case("sql")) && !path.is_dir() {
            scripts.push(path);
        }
    }
    let init = Vec::from_iter(init.iter().filter_map(|path| path.canonicalize().ok()));
    scripts.retain(|path| !path.canonicalize().is_ok_and(|path| init.contains(&path)));
    if scripts.is_empty() {
        return Err(Failure::invalid(format_args!("there is no *.sql file in {}", path.display())));
    }
    Ok(scripts)
}

fn judge(path: PathBuf, flags: &JobFlags, registry: &Registry) -> Verdict {
    let mut verdict = Verdict { path, ..Verdict::default() };
    let outcome = Script::read_after(&flags.init, &verdict.path).and_then(|script| {
        let outcome = examine(&script, flags, registry, &mut verdict);
        verdict.script = Some(script);
        outcome
    });
    verdict.blockers.extend(outcome.err());
    let place =
        |it: &Failure| (it.span.clone().map(|span| (span.start, span.end)), it.message.clone());
    verdict.blockers.sort_by_key(place);
    verdict.blockers.dedup_by_key(|it| place(it));
    verdict
}

/// Fails with a blocker past which nothing can be checked.
fn examine(
    script: &Script,
    flags: &JobFlags,
    registry: &Registry,
    verdict: &mut Verdict,
) -> Outcome<()> {
    let Parsed { job, faults, overrides } = Parsed::new(script, flags, registry)?;
    verdict.blockers = faults;
    let (settings, notes) = Settings::new(&job, &overrides).unwrap_or_else(|failure| {
        verdict.blockers.push(failure);
        (Settings::default(), Vec::new())
    });
    let (name, sharing) = (settings.job_name(&script.path), flags.sharing());
    let bound =
        tables::join(&job, name, settings.clone(), sharing.clone(), registry).and_then(|plan| {
            let unused =
                tables::check_unused_tables(&job, &plan, registry).collect::<Outcome<Vec<_>>>()?;
            Ok((plan, unused))
        });
    if bound.is_err() || !verdict.blockers.is_empty() {
        verdict.blockers.extend(tables::blockers(&job, &settings, &sharing, registry));
    }
    let (plan, unused) = bound?;
    verdict.warnings = [notes, plan.warnings()].concat();
    if verdict.blockers.is_empty() {
        let state = flags
            .state_dir
            .as_ref()
            .map(|folder| check_state((&job, &plan, registry), folder, flags));
        verdict.state = state.transpose()?;
        verdict.plan = Some(tables::explain(&plan, &unused));
    }
    Ok(())
}

fn check_state(
    (job, plan, registry): (&Job, &JobPlan, &Registry),
    folder: &Path,
    flags: &JobFlags,
) -> Outcome<String> {
    let (on_s3, place) = (flags.state_on_s3()?, folder.display());
    let is_stateless_replica = flags.replica.is_some() && !plan.shares_state();
    if is_stateless_replica || plan.is_ephemeral() || plan.stages.is_empty() {
        return Ok(format!("This job keeps no state, so {place} is not used"));
    }
    sharing::check_place(flags, plan)?;
    let saved = match on_s3 {
        Some(at) => Store::look_at_s3(&Folder::open(&at)?, flags.fresh)?,
        None => Store::look_at(folder, flags.fresh)?,
    };
    let Some(mut store) = saved else {
        return Ok(format!("There is no saved state to resume from in {place}"));
    };
    if store.state().is_shared() && !plan.shares_state() && !flags.fresh {
        let gatherer = sharing::gatherers_plan(job, plan, store.state(), registry)?;
        runtime::check_state(&gatherer, store.state(), false)?;
        return Ok(format!(
            "The saved state in {place} fits, and is to be taken back from replicas"
        ));
    } else if flags.from_group && !flags.fresh && !store.state().is_shared() {
        store.forget_positions();
    }
    runtime::check_state(plan, store.state(), flags.fresh)?;
    Ok(match flags.fresh {
        true => format!("The saved state in {place} can be discarded"),
        false => format!("The saved state in {place} fits"),
    })
}
