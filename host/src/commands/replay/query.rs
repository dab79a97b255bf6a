//! The replay as a job. Its SQL is planned on stand-ins, which then give way to the real tables,
//! so that no option or name of the user's becomes SQL text.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::SystemTime;

use mqflow_connector_api::{Moment, Period};
use mqflow_planner::graph::{Operation, Read, Write};
use mqflow_planner::{Environment, Table};
use mqflow_runtime::failure::{Failure, Outcome};
use mqflow_runtime::registry::Registry;
use mqflow_runtime::settings::Settings;
use mqflow_runtime::tables::{self, JobPlan, LetterField, Sharing, Sink};

use super::Counts;
use super::letters::Letters;
use super::sorting::Reason;
use super::target::Target;

/// The target's stand-in. It is also its name in the state, which so outlasts a change of `--to`.
const TARGET: &str = "(target)";
/// What a dry run shows.
pub const LISTED: &str = "(listed)";
const LISTED_FIELDS: [LetterField; 5] = [
    LetterField::SourcePosition,
    LetterField::Key,
    LetterField::Headers,
    LetterField::Payload,
    LetterField::Error,
];

pub struct Query<'a> {
    pub letters: &'a Letters<'a>,
    /// The dead-letter table as a source.
    pub from: Table,
    pub target: &'a Target,
    pub reasons: &'a [Reason],
}

impl Query<'_> {
    pub fn plan(
        &self,
        is_dry: bool,
        name: String,
        settings: Settings,
        registry: &Registry,
    ) -> Outcome<JobPlan> {
        let variable = |_: &str| Some(self.letters.source_name().to_owned());
        let environment = Environment { variable: &variable, overrides: &BTreeMap::new() };
        let mut job = mqflow_planner::plan(&self.script(is_dry), &environment)
            .map_err(|error| Failure::fatal(format_args!("cannot replay: {}", error.message)))?;
        for node in job.stages.iter_mut().flat_map(|graph| &mut graph.nodes) {
            match &mut node.operation {
                Operation::Read(Read { table, .. }) => *table = Some(Arc::new(self.from.clone())),
                Operation::Write(Write { table: Some(table), .. }) if table.name == TARGET => {
                    *table = Arc::new(self.target.table.clone());
                }
                _ => {}
            }
        }
        let join = |sharing| tables::join(&job, name.clone(), settings.clone(), sharing, registry);
        // A letter that fails again comes after the end, and so waits for the next call.
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as i64;
        let until_now = Period::between(Moment::Earliest, Moment::Time(now));
        let read_for = |period| Sharing::for_periods([(self.from.name.clone(), period)]);
        let mut plan = join(read_for(Period::FROM_EARLIEST))?;
        if plan.stages[0].endless_table().is_some() {
            plan = join(read_for(until_now))?;
        }
        let target = &mut plan.stages[0].sinks[0];
        target.endpoint.state_key = TARGET.into();
        if target.plan.ephemeral {
            let table = &target.endpoint.table;
            let message =
                format!("table `{}`: its messages would end with this process", table.name);
            return Err(Failure::invalid(message)
                .with_help("name another table with --to")
                .marked_at(&table.span));
        }
        Ok(plan)
    }

    fn script(&self, is_dry: bool) -> String {
        let declared = self.from.columns.iter().map(|it| &it.field);
        let declared = listed(declared.map(|it| format!("`{}` {}", it.name, it.sql_type)));
        let cases = (self.reasons.iter().zip(1..))
            .map(|(reason, number)| format!("WHEN {} THEN {number} ", reason.condition));
        let mut tables = format!(
            "CREATE TABLE letters ({declared}) WITH ('connector' = 'blackhole');
             CREATE VIEW sorted AS SELECT *, CASE {}ELSE 0 END AS reason FROM letters;\n",
            String::from_iter(cases)
        );
        let mut inserts = String::new();
        let mut add = |name: &str, fields: &[LetterField], reason: usize| {
            let columns =
                listed(fields.iter().map(|it| format!("`{}` {}", it.name(), it.sql_type())));
            let values = listed(fields.iter().map(|field| {
                let value = self.letters.keeps(*field).then(|| format!("`{}`", field.name()));
                format!("CAST({} AS {})", value.as_deref().unwrap_or("NULL"), field.sql_type())
            }));
            tables +=
                &format!("CREATE TABLE `{name}` ({columns}) WITH ('connector' = 'blackhole');\n");
            inserts += &format!(
                "INSERT INTO `{name}` SELECT {values} FROM sorted WHERE reason = {reason};\n"
            );
        };
        add(TARGET, &self.target.fields, 0);
        for reason in 1..=self.reasons.len() {
            add(&format!("(left {reason})"), &[LetterField::Payload], reason);
        }
        if is_dry {
            add(
                LISTED,
                &Vec::from_iter(LISTED_FIELDS.into_iter().filter(|it| self.letters.keeps(*it))),
                0,
            );
        }
        format!("{tables}EXECUTE STATEMENT SET BEGIN\n{inserts}END;")
    }
}

fn listed(parts: impl Iterator<Item = String>) -> String {
    Vec::from_iter(parts).join(", ")
}

/// The sinks are in the order of the statements.
pub fn target_of(plan: &JobPlan) -> &Sink {
    &plan.stages[0].sinks[0]
}

/// `count` gives the rows of a sink, with its index.
pub fn counts(plan: &JobPlan, count: impl Fn(usize, &Sink) -> usize) -> Counts {
    let left = plan.stages[0].sinks.iter().enumerate().skip(1);
    (count(0, target_of(plan)), left.map(|(index, sink)| count(index, sink)).collect())
}
