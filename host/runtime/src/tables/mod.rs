//! Joins the planner's statements to connectors and formats. Everything here is offline.

mod answers;
mod blockers;
mod dead_letters;
mod endpoint;
mod explain;
mod implicit;
mod lookup;
mod lookup_options;
mod metadata;
mod one_sided;
mod options;
mod payload;
mod period;
mod repeats;
mod sharing;
mod shuffles;
mod sink;
mod source;
mod stage;
mod stateful;
mod warnings;
mod watermarks;

use std::collections::BTreeSet;
use std::sync::Arc;

pub use blockers::blockers;
pub use dead_letters::{DeadLetterRoute, LetterColumn, LetterField};
pub use endpoint::Endpoint;
pub use explain::{describe_node, explain};
pub use implicit::RESULT_TABLE;
pub use lookup::{Access, ByKey, LookedUp};
pub use lookup_options::{FullCache, MAX_MB as FULL_CACHE_MAX_MB, PartialCache, RELOAD_AFTER};
pub use lookup_options::{can_look_up, useful_specs as lookup_specs};
pub use metadata::sql_type_of;
use mqflow_connector_api::Side;
use mqflow_expr::user::Overload;
use mqflow_planner::{Job, SqlError, Table};
use mqflow_types::SessionZone;
pub use options::spec_of;
pub use options::specs as option_specs;
pub use payload::{BoundPayload, SKIP_HEADER};
pub use repeats::RepeatRule;
pub use sharing::Sharing;
pub use shuffles::Shuffle;
pub use sink::Sink;
pub use source::{ColumnOrigin, Route, Source};
pub use stage::Stage;
pub use stateful::{Stateful, transforms_after};
pub use watermarks::IDLE_TIMEOUT;

use crate::failure::Outcome;
use crate::registry::Registry;
use crate::settings::Settings;
use crate::{Clock, Lockstep};

pub struct JobPlan {
    pub name: String,
    pub settings: Settings,
    pub sharing: Sharing,
    pub stages: Vec<Stage>,
    pub functions: Vec<Arc<dyn Overload>>,
    /// The planner's warnings, and those about unused tables.
    pub script_warnings: Vec<SqlError>,
    /// What the statements that run nothing print.
    pub answers: String,
    /// That of the lookups.
    pub clock: Clock,
    pub lockstep: Option<Lockstep>,
}

impl JobPlan {
    /// Whether some table's data ends with the process, which makes saved positions meaningless.
    pub fn is_ephemeral(&self) -> bool {
        self.stages.iter().any(|stage| {
            stage.sources.iter().any(|source| source.plan.ephemeral)
                || stage.sinks.iter().any(|sink| sink.plan.ephemeral)
        })
    }

    /// Whether it is one of several replicas with keyed state. Their first stage never ends.
    pub fn shares_state(&self) -> bool {
        self.stages.first().is_some_and(|stage| !stage.shuffles.is_empty())
    }

    /// Tells apart jobs with other consumer groups or sinks, whatever the order of their statements.
    pub fn fingerprint(&self) -> u32 {
        let sources = self.stages.iter().flat_map(|stage| &stage.sources);
        let groups = sources.flat_map(|source| source.plan.shared_as.clone());
        let sinks = self.stages.iter().flat_map(|stage| &stage.sinks).map(Sink::identity);
        let parts: BTreeSet<String> = groups.chain(sinks).collect();
        crc32fast::hash(crate::secrets::redact_whole(&Vec::from_iter(parts).join("\n")).as_bytes())
    }

    pub fn warnings(&self) -> Vec<String> {
        let worded = |warning: &SqlError| match &warning.help {
            Some(help) => format!("{}; {help}", warning.message),
            None => warning.message.clone(),
        };
        let mut warnings = Vec::new();
        let of_script = self.script_warnings.iter().map(worded);
        let of_stages = self.stages.iter().flat_map(Stage::warnings);
        for warning in of_script.chain(of_stages).chain(one_sided::warnings(&self.stages)) {
            if !warnings.contains(&warning) {
                warnings.push(warning);
            }
        }
        let awaited = self.stages.iter().rev().skip(1).rev();
        warnings.extend(awaited.filter_map(Stage::endless_table).take(1).map(|table| {
            format!(
                "table `{}` never ends, so the statements that 'table.dml-sync' makes wait for it \
                 will never start",
                table.name
            )
        }));
        warnings
    }

    fn uses(&self, table: &Table) -> bool {
        self.stages.iter().flat_map(Stage::endpoints).any(|used| used.table.span == table.span)
    }
}

pub fn join(
    job: &Job,
    name: String,
    settings: Settings,
    sharing: Sharing,
    registry: &Registry,
) -> Outcome<JobPlan> {
    let stages = job
        .stages
        .iter()
        .map(|graph| Stage::new(graph, &job.tables, &settings, &sharing, registry));
    let stages = stages.collect::<Outcome<_>>()?;
    let answers = answers::answers(job, &settings, &sharing, registry)?;
    let mut script_warnings = job.warnings.clone();
    for table in
        job.tables.iter().filter(|it| !it.options.is_empty() && !job.bases.contains(&it.span))
    {
        if let Err(failure) = registry.choose(table)
            && !is_blocked(job, table)
            && table.span.start >= job.own_start
        {
            let message = format!("{failure} (no statement uses this table)");
            script_warnings.push(SqlError { span: table.span.clone(), message, help: None });
        }
    }
    let (functions, clock) = (job.functions.clone(), Clock::default());
    Ok(JobPlan {
        name,
        stages,
        functions,
        settings,
        sharing,
        script_warnings,
        answers,
        clock,
        lockstep: None,
    })
}

fn is_blocked(job: &Job, table: &Table) -> bool {
    job.blocked_tables.iter().any(|blocked| blocked.span == table.span)
}

/// Whether a table has options to validate, even if no statement that could be planned uses it.
/// The base of a `LIKE` may have only some of them, and a shared table may be another job's.
fn can_stand_alone(job: &Job, table: &Table, registry: &Registry) -> bool {
    let is_own = table.span.start >= job.own_start && !job.bases.contains(&table.span);
    is_blocked(job, table) || (is_own && registry.choose(table).is_ok())
}

/// Validates each table that no statement uses. It must be sound in one of its possible uses.
pub fn check_unused_tables<'a>(
    job: &'a Job,
    plan: &'a JobPlan,
    registry: &'a Registry,
) -> impl Iterator<Item = Outcome<Endpoint>> + 'a {
    let unused = job.tables.iter().filter(|table| !plan.uses(table));
    unused
        .filter(|table| can_stand_alone(job, table, registry))
        .map(|table| bind_either(table, registry))
}

fn bind_either(table: &Arc<Table>, registry: &Registry) -> Outcome<Endpoint> {
    let descriptor = &registry.choose(table)?.descriptor;
    let likely = options::likely_side(table, descriptor);
    if descriptor.lookup && descriptor.source.is_none() {
        return Endpoint::looked_up(table, SessionZone::UTC, registry);
    }
    let other = if likely == Side::Source { Side::Sink } else { Side::Source };
    let attempt = |side| bind_alone(table, side, registry);
    attempt(likely).or_else(|failure| attempt(other).map_err(|_| failure))
}

fn bind_alone(table: &Arc<Table>, side: Side, registry: &Registry) -> Outcome<Endpoint> {
    let (zone, alone) = (SessionZone::UTC, &Sharing::default());
    let (endpoint, warnings) = match side {
        Side::Source => {
            let used = vec![true; table.columns.len()];
            let source = Source::new(table, zone, &used, 1, alone, registry)?;
            (source.endpoint, source.plan.warnings)
        }
        Side::Sink => {
            let sink = Sink::new(table, zone, alone, registry)?;
            (sink.endpoint, sink.plan.warnings)
        }
    };
    warnings.iter().for_each(|warning| tracing::warn!("table `{}`: {warning}", table.name));
    Ok(endpoint)
}
