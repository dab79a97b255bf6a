//! `mqflow state show`.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::SystemTime;

use chrono::{DateTime, SecondsFormat, Utc};
use mqflow_runtime::failure::Outcome;
use mqflow_runtime::registry::Registry;
use mqflow_runtime::tables::{JobPlan, Stage};
use mqflow_runtime::{WHOLE_SOURCE, check_state, last_stage, shown};
use mqflow_state::{Holder, JobState, Onlooker, OperatorState, Owner, SourceState};
use tracing::warn;

use super::positions;
use super::report::{self, Commits, Misfit, Report, Saved};
use crate::cli::JobArgs;
use crate::commands::check::Format;
use crate::commands::write_stdout;
use crate::script::Script;

#[derive(clap::Args)]
#[group(id = "show")]
pub struct Args {
    #[command(flatten)]
    pub job: JobArgs,

    /// How to report
    #[arg(long, value_name = "FORMAT", default_value = "text", ignore_case = true)]
    format: Format,
}

pub fn run(args: &Args, script: &Script, registry: &Registry) -> Outcome<()> {
    let (_, plan, onlooker) = super::locate(&args.job.flags, script, registry)?;
    let holder = onlooker.holder()?;
    let state = onlooker.state()?.map(|(state, stored_at)| {
        let survey = Survey { plan: &plan, onlooker: &onlooker, holder, state: &state };
        survey.saved(stored_at, &args.job)
    });
    let holder = match holder {
        Holder::Nobody => report::Holder::None,
        Holder::Running => report::Holder::Running,
        Holder::Silent => report::Holder::Silent,
    };
    let report = Report { place: shown::line(&onlooker.place()), holder, state };
    let text = match args.format {
        Format::Text => report.text(),
        Format::Json => format!("{:#}\n", serde_json::json!(report)),
    };
    write_stdout(text.as_bytes())
}

struct Survey<'a> {
    plan: &'a JobPlan,
    onlooker: &'a Onlooker,
    holder: Holder,
    state: &'a JobState,
}

impl Survey<'_> {
    fn saved(&self, stored_at: Option<SystemTime>, args: &JobArgs) -> Saved {
        let completed = &self.state.completed;
        let stage = &self.plan.stages[last_stage(self.plan, self.state)];
        let misfit = self.check_fit(args).err().map(|failure| Misfit {
            message: shown::line(&failure.message),
            help: failure.help.as_deref().map(shown::line),
        });
        let in_utc = |time| DateTime::<Utc>::from(time).to_rfc3339_opts(SecondsFormat::Secs, true);
        Saved {
            checkpoint: completed.id,
            stored_at: stored_at.map(in_utc),
            age_seconds: stored_at.map(|time| time.elapsed().unwrap_or_default().as_secs()),
            pending_checkpoint: self.state.pending.as_ref().map(|pending| pending.id),
            finished_steps: completed.finished_stages.iter().map(|it| shown::line(it)).collect(),
            sources: completed.sources.iter().map(|(key, it)| source(stage, key, it)).collect(),
            operators: completed.operators.iter().map(|(key, it)| self.operator(key, it)).collect(),
            pending_commits: self.pending_commits(),
            fits: misfit.is_none(),
            misfit,
        }
    }

    fn check_fit(&self, args: &JobArgs) -> Outcome<()> {
        if let Some(earlier) = self.state.owner.as_ref().filter(|_| args.flags.state_dir.is_none())
        {
            let script = args.script.display().to_string();
            let next = Owner { script, fingerprint: self.plan.fingerprint() };
            earlier.check_successor(&next, Path::new(&self.onlooker.place()))?;
        }
        check_state(self.plan, self.state, false)
    }

    fn operator(&self, name: &str, saved: &OperatorState) -> report::Operator {
        let counted = self.onlooker.count_keys(&saved.files).unwrap_or_else(|error| {
            // A running job deletes the files that it has merged.
            if self.holder != Holder::Running {
                warn!("operator `{name}`: {}", error.message);
            }
            None
        });
        report::Operator {
            name: shown::line(name),
            keys: counted.unwrap_or_else(|| saved.files.iter().map(|file| file.rows).sum()),
            keys_are_exact: counted.is_some(),
            bytes: saved.files.iter().map(|file| file.bytes).sum(),
            files: saved.files.len(),
            watermark: positions::watermark(saved.watermark),
        }
    }

    fn pending_commits(&self) -> Vec<Commits> {
        let sinks = self.state.checkpoints().flat_map(|checkpoint| &checkpoint.sinks);
        let newest = BTreeMap::from_iter(sinks.filter(|(_, saved)| !saved.is_dispensable));
        (newest.into_iter())
            .map(|(table, it)| Commits { table: shown::line(table), writers: it.writers.len() })
            .collect()
    }
}

fn source(stage: &Stage, key: &str, saved: &SourceState) -> report::Source {
    let source = stage.sources.iter().find(|source| source.endpoint.state_key == key);
    report::Source {
        table: shown::line(key),
        connector: shown::line(&saved.connector),
        reads: Some(shown::line(&saved.identity)).filter(|it| !it.is_empty()),
        watermark: positions::watermark(saved.watermarks.get(WHOLE_SOURCE).copied()),
        splits: positions::of(saved, source),
    }
}
