//! A script that can be replayed on any stretch of its input.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use mqflow_connector_api::{Moment, Period};
use mqflow_planner::Job;
use mqflow_planner::graph::Changes;
use mqflow_runtime::failure::{Failure, Outcome};
use mqflow_runtime::registry::Registry;
use mqflow_runtime::tables::{self, JobPlan, Sharing, Source};

use super::Args;
use super::ledger::Keep;
use super::output::Output;
use super::recorder::{Recording, Wanted, record};
use super::stored::Stored;
use crate::commands::job;
use crate::script::Script;

pub struct Subject<'a> {
    pub script: &'a Script,
    pub registry: &'a Registry,
    /// As it would run.
    pub plan: JobPlan,
    pub memory_mb: u32,
    job: Job,
    /// The tables that can be read for a period, each with whether it is a changelog.
    timed: BTreeMap<String, bool>,
}

pub fn has_times(source: &Source) -> bool {
    source.can_follow(Period::between(Moment::Time(0), Moment::Time(1)))
}

impl<'a> Subject<'a> {
    pub fn new(script: &'a Script, args: &Args, registry: &'a Registry) -> Outcome<Self> {
        let (job, plan) = job::plan(&args.job.flags, Sharing::default(), script, registry)?;
        if plan.stages.is_empty() {
            let message = format!("{} has nothing to compare", script.path.display());
            return Err(Failure::invalid(message).with_help("add an INSERT INTO or a SELECT"));
        }
        let mut timed = BTreeMap::new();
        for source in plan.stages.iter().flat_map(|stage| &stage.sources) {
            let (table, kind) = (&source.endpoint.table, &source.endpoint.registered.descriptor);
            if has_times(source) {
                timed.insert(table.name.clone(), source.changes() != Changes::Inserts);
            } else if !source.plan.bounded {
                return Err(Failure::invalid(format_args!(
                    "table `{}` is a {kind} source that cannot be replayed: it has no past to go \
                     back to, and no end",
                    table.name
                ))
                .with_help(
                    "copy its messages to a topic or to files and compare on those, or check a \
                     sample with `mqflow test`",
                )
                .marked_at(&table.span));
            }
        }
        Ok(Self { script, registry, plan, memory_mb: args.memory_mb, job, timed })
    }

    fn sources_of(&self, output: &Output) -> impl Iterator<Item = ((usize, usize), &Source)> {
        output.sources.iter().map(|at| (*at, &self.plan.stages[at.0].sources[at.1]))
    }

    pub fn is_timed(&self, output: &Output) -> bool {
        self.sources_of(output).any(|(_, it)| self.timed.contains_key(&it.endpoint.table.name))
    }

    /// Says which of its sources are not cut to the period.
    pub fn notes_on_input(&self, output: &Output) -> impl Iterator<Item = String> {
        let tables = self.sources_of(output).map(|(_, source)| &source.endpoint.table);
        tables.filter(|table| !table.span.is_empty()).filter_map(|table| {
            let cause = match self.timed.get(&table.name) {
                None => "its messages have no times",
                Some(true) => "it is a changelog",
                Some(false) => return None,
            };
            Some(format!("`{}` was read whole, as {cause}", table.name))
        })
    }

    /// No row is late: the only watermark before the end is the last that the input gives.
    pub fn replay(&self, output: &Arc<Output>, period: Period, keep: Keep) -> Outcome<Recording> {
        self.run(self.plan_for(period, false)?, output, Some(keep))
    }

    /// Each row moves the watermark at once, so that all rows are late that can be.
    pub fn replay_eagerly(&self, output: &Arc<Output>, period: Period) -> Outcome<Recording> {
        self.run(self.plan_for(period, true)?, output, Some(Keep::Prints))
    }

    pub fn has_input(&self, output: &Arc<Output>, period: Period) -> Outcome<bool> {
        let timed = self.timed.keys().map(|table| (table.clone(), period));
        let plan = self.join(Sharing::for_periods(timed))?;
        Ok(self.is_timed(output) && self.run(plan, output, None)?.tally.messages() > 0)
    }

    fn join(&self, sharing: Sharing) -> Outcome<JobPlan> {
        let (name, settings) = (self.plan.name.clone(), self.plan.settings.clone());
        tables::join(&self.job, name, settings, sharing, self.registry)
    }

    /// With the script's settings, and no statement.
    pub fn empty_plan(&self) -> Outcome<JobPlan> {
        let (name, settings) = (self.plan.name.clone(), self.plan.settings.clone());
        tables::join(&Job::default(), name, settings, Sharing::default(), self.registry)
    }

    fn plan_for(&self, period: Period, is_eager: bool) -> Outcome<JobPlan> {
        // A change means little without those before it.
        let mut whole = period;
        whole.start = Moment::Earliest;
        let periods = (self.timed.iter()).map(|(table, is_changelog)| {
            (table.clone(), if *is_changelog { whole } else { period })
        });
        let mut plan = self.join(Sharing::for_periods(periods))?;
        (plan.settings.watermark_interval, plan.settings.idle_timeout) = Default::default();
        for source in plan.stages.iter_mut().flat_map(|stage| &mut stage.sources) {
            source.watermark_options.is_on_event = is_eager;
            source.watermark_options.idle_timeout = Some(Duration::ZERO);
        }
        Ok(plan)
    }

    fn run(
        &self,
        mut plan: JobPlan,
        output: &Arc<Output>,
        keep: Option<Keep>,
    ) -> Outcome<Recording> {
        let (stage, sink) = output.sinks[0];
        Stored::prepare(&mut plan.stages[stage].sinks[sink]);
        let stored = Stored::new(output.sink(&plan));
        let sources = self.sources_of(output).filter_map(|(place, source)| {
            let is_timed = self.timed.contains_key(&source.endpoint.table.name);
            // Compaction drops only upserts that no longer count.
            (is_timed || keep.is_some()).then_some((place, is_timed && !source.plan.has_upserts))
        });
        let (sinks, sources, memory_mb) = (output.sinks.clone(), sources.collect(), self.memory_mb);
        let wanted = Wanted { output: output.clone(), sinks, sources, keep, memory_mb };
        record(plan, wanted, Some(stored))
    }
}
