//! `mqflow state reset`.

use std::collections::BTreeSet;

use chrono::Utc;
use mqflow_connector_api::{Moment, Period};
use mqflow_runtime::failure::{Failure, Outcome, suggestion};
use mqflow_runtime::registry::Registry;
use mqflow_runtime::tables::{self, JobPlan, Sharing, Source, Stage};
use mqflow_runtime::{RunningJob, Stop, last_stage, move_sources, shown};
use mqflow_state::{Checkpoint, Holder, Onlooker, Store};
use tracing::warn;

use super::{moment, positions};
use crate::cli::JobArgs;
use crate::commands::{job, print};
use crate::script::Script;

#[derive(clap::Args)]
#[group(id = "reset")]
pub struct Args {
    #[command(flatten)]
    pub job: JobArgs,

    /// The source to move
    #[arg(long, value_name = "TABLE")]
    table: String,

    /// Where it goes on. A time is in the job's zone, unless it has an offset
    #[arg(long, value_name = "earliest|latest|TIME")]
    to: String,
}

pub fn run(args: &Args, script: &Script, registry: &Registry) -> Outcome<()> {
    let (job, plan, onlooker) = super::locate(&args.job.flags, script, registry)?;
    let table = args.table.as_str();
    let zone = find_source(&plan, table)?.endpoint.zone;
    let to = moment::parse(&args.to, zone, Utc::now().timestamp_millis())?;
    let sharing = Sharing::for_periods([(table.into(), Period::starting_at(to))]);
    let plan = tables::join(&job, plan.name, plan.settings, sharing, registry)?;

    let mut store = take_over(&args.job, &plan, &onlooker)?;
    let job = RunningJob::new(plan, Stop::default(), None);
    let stage = &job.plan.stages[last_stage(&job.plan, store.state())];
    if uses(stage, table).next().is_none() {
        return Err(Failure::invalid(format_args!(
            "table `{table}` is not read by the step at which the job stopped, {}",
            stage.label()
        ))
        .with_help("a later step begins as its tables say, and --fresh repeats the earlier ones"));
    }
    let before = store.state().completed.clone();
    move_sources(&job, &mut store)?;

    let mut lines = vec![shown::line(&format!("Moved `{table}` to {}", moment::describe(to)))];
    for source in uses(stage, table) {
        let saved = &store.state().completed.sources[&source.endpoint.state_key];
        lines.extend(positions::lines(&positions::of(saved, Some(source))));
    }
    print(&(lines.join("\n") + "\n"))?;
    consequences(stage, table, to, &before).iter().for_each(|it| warn!("{it}"));
    Ok(())
}

/// There are several where hints give one table other options.
fn uses<'a>(stage: &'a Stage, table: &'a str) -> impl Iterator<Item = &'a Source> {
    stage.sources.iter().filter(move |source| source.endpoint.table.name == table)
}

fn find_source<'a>(plan: &'a JobPlan, table: &str) -> Outcome<&'a Source> {
    let sources = || {
        let all = plan.stages.iter().flat_map(|stage| &stage.sources);
        all.filter(|source| !source.endpoint.table.span.is_empty())
    };
    sources().find(|source| source.endpoint.table.name == table).ok_or_else(|| {
        let names = sources().map(|source| source.endpoint.table.name.as_str());
        Failure::invalid(format_args!("--table names `{table}`, which is no source of this job"))
            .with_help(suggestion(table, names, "its sources are"))
    })
}

fn take_over(args: &JobArgs, plan: &JobPlan, onlooker: &Onlooker) -> Outcome<Store> {
    let place = onlooker.place();
    let no_state = || {
        Failure::invalid(format_args!("there is no saved state in {place}")).with_help(
            "name the job's folder with --state-dir; a job with no state begins as its tables say",
        )
    };
    // Opening would make the folder, even where its name is a slip.
    onlooker.state()?.ok_or_else(no_state)?;
    let store = job::open_store(args, plan).map_err(|failure| match onlooker.holder() {
        Ok(Holder::Running) => {
            failure.with_help("stop the job first: only a stopped job's source can be moved")
        }
        _ => failure,
    })?;
    // The job may have finished in between.
    store.resumed_from().map(|_| store).ok_or_else(no_state)
}

fn consequences(stage: &Stage, table: &str, to: Moment, before: &Checkpoint) -> Vec<String> {
    let operators = uses(stage, table).flat_map(|source| stage.operators_after(source));
    let operators = BTreeSet::from_iter(operators.map(|operator| &operator.plan.name));
    if to == Moment::Latest {
        let misses =
            |name| format!("operator `{name}` keeps its state, and misses the skipped rows");
        return operators.into_iter().map(misses).collect();
    }
    let routes = stage.routes().filter(|(source, ..)| source.endpoint.table.name == table);
    let sinks =
        BTreeSet::from_iter(routes.map(|(.., sink)| format!("`{}`", sink.endpoint.table.name)));
    let sinks = Vec::from_iter(sinks).join(", ");
    let mut warnings = vec![format!("rows that are read again are written again, to {sinks}")];
    for name in operators {
        warnings.push(format!(
            "operator `{name}` keeps its state, so a row that it still holds and that is read \
             again counts twice; to work everything out anew, run with --fresh"
        ));
        let saved = before.operators.get(name).and_then(|saved| saved.watermark);
        warnings.extend(positions::watermark(saved).map(|time| {
            format!(
                "operator `{name}` forgets its watermark, {time}, so that those rows are not late; \
                 a window that has closed can open again, and give a second row"
            )
        }));
    }
    warnings
}
