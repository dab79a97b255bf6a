//! Walks a script's statements in order and gathers the job.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use mqflow_expr::user::Library;

use crate::bind::{Findings, StatementContext};
use crate::catalog::{self, Catalog, Functions};
use crate::graph::{self, Statement};
use crate::query::QueryPlanner;
use crate::report::Report;
use crate::settings::QuerySettings;
use crate::syntax::{Command, Entry, FlinkDialect, Group, Script, Source};
use crate::{Answer, Job, Property, SqlError, Table, redaction};

/// The job, and its faults in the order found.
pub fn plan(
    source: &Source<'_>,
    own_start: usize,
    overrides: &BTreeMap<String, String>,
    library: Option<&dyn Library>,
) -> (Job, Vec<SqlError>) {
    let settings = match QuerySettings::new(&[], overrides) {
        Ok(settings) => settings,
        Err(fault) => return (Job::default(), vec![fault]),
    };
    let dialect = &FlinkDialect::default();
    let functions = &Functions::new(library);
    let mut session = Session {
        source,
        dialect,
        overrides,
        settings,
        catalog: Catalog::default(),
        functions,
        job: Job { own_start, ..Job::default() },
        report: Report::default(),
        run_under: BTreeMap::new(),
        stages: Vec::new(),
        stage_is_open: false,
        used_hints: BTreeSet::new(),
        blocked_tables: BTreeSet::new(),
    };
    if let Some(fault) = source.left_open_at(own_start) {
        return (Job::default(), vec![fault]);
    }
    Script::new(source, dialect).for_each(|entry| session.enter(entry));
    session.finish()
}

struct Session<'a> {
    source: &'a Source<'a>,
    dialect: &'a FlinkDialect,
    overrides: &'a BTreeMap<String, String>,
    settings: QuerySettings,
    catalog: Catalog,
    functions: &'a Functions<'a>,
    job: Job,
    report: Report,
    /// Each `SET` that some statement ran under, by its place.
    run_under: BTreeMap<usize, Property>,
    stages: Vec<Vec<Statement>>,
    stage_is_open: bool,
    used_hints: BTreeSet<usize>,
    /// Where the tables that faulty statements use are declared.
    blocked_tables: BTreeSet<usize>,
}

impl<'a> Session<'a> {
    fn enter(&mut self, Entry { span, command, declares, verb }: Entry) {
        let context = StatementContext {
            source: self.source,
            dialect: self.dialect,
            settings: self.settings,
            database: self.catalog.current_database().to_owned(),
            functions: self.functions,
            function_database: self.catalog.current_database().to_owned().into(),
            overloads: Default::default(),
            operations: 0.into(),
            findings: Default::default(),
            symbols: Default::default(),
            keyed_operators: 0.into(),
        };
        let is_shared = span.start < self.job.own_start;
        if !is_shared {
            self.source.undefined_in(span.clone()).for_each(|fault| self.report.add(fault.clone()));
        }
        let command = command.and_then(|command| match command {
            Command::Run(_) | Command::CreateTableAs(..) if is_shared => {
                let cause = "a file of shared definitions cannot hold a query or an INSERT";
                Err(SqlError::at(span.clone(), cause).advise("move it to the job's own script"))
            }
            command => Ok(command),
        });
        let outcome = context.noted(command.and_then(|command| self.execute(command, &context)));
        let Findings { faults, warnings, hints, tables, base } = context.findings.take();
        self.job.warnings.extend(warnings);
        self.job.bases.extend(base);
        self.used_hints.extend(hints);
        if !faults.is_empty() {
            self.blocked_tables.extend(tables);
            self.used_hints.extend(self.source.hints.range(span.start..=span.end).map(|it| it.0));
        }
        faults.into_iter().for_each(|fault| self.report.add(fault));
        if outcome.is_err() {
            declares.iter().for_each(|(kind, name)| self.report.declaration_failed(*kind, name));
            self.report.has_lost_its_place |= verb == "USE";
            if verb == "ALTER" {
                declares.iter().take(1).for_each(|(_, name)| self.catalog.forget(name));
            }
        }
    }

    fn planner<'p>(&'p self, context: &'p StatementContext<'p>) -> QueryPlanner<'p> {
        QueryPlanner { context, catalog: &self.catalog }
    }

    fn execute(
        &mut self,
        command: Command,
        context: &StatementContext<'_>,
    ) -> Result<(), SqlError> {
        match command {
            Command::Set(property) => {
                self.source.check_filled(property.key_span.start..property.value_span.end)?;
                QuerySettings::new(std::slice::from_ref(&property), self.overrides)?;
                self.job.settings.retain(|earlier| earlier.key != property.key);
                self.job.settings.push(property);
                self.settings = QuerySettings::new(&self.job.settings, self.overrides)?;
            }
            Command::Reset(key) => {
                self.job.settings.retain(|set| key.as_ref().is_some_and(|key| *key != set.key));
                self.settings = QuerySettings::new(&self.job.settings, self.overrides)?;
            }
            Command::CreateTable(table) => {
                self.job.tables.extend(self.catalog.create_table(*table, context)?)
            }
            Command::CreateTableAs(mut table, mut insert) => {
                let fields = self.planner(context).fields(&insert.query)?;
                insert.columns = catalog::add_query_columns(&mut table, fields)?;
                self.job.tables.extend(self.catalog.create_table(*table, context)?);
                context.operations.set(0);
                self.run(vec![Ok(*insert)], context)?;
            }
            Command::CreateView(view) => {
                let columns = self.planner(context).columns(&view.query)?;
                self.catalog.create_view(*view, &columns)?;
            }
            Command::Drop { keyword, name, temporary, if_exists } => {
                self.catalog.remove(keyword, &name, temporary, if_exists)?;
            }
            Command::CreateDatabase { name, if_not_exists } => {
                self.catalog.create_database(name, if_not_exists)?;
            }
            Command::DropDatabase { name, if_exists, cascade } => {
                self.functions.drop_database(&name, cascade)?;
                self.catalog.drop_database(name, if_exists, cascade)?;
            }
            Command::Use(Some(database)) => self.catalog.use_database(database)?,
            Command::Use(None) => {}
            Command::Function(command) => {
                if let Some(class) = command.action.class() {
                    self.source.check_filled(class.span.clone())?;
                }
                self.functions.execute(command, &self.catalog)?;
            }
            Command::AlterTable(alter) => {
                if let Some([before, after]) = self.catalog.alter_table(alter, context)? {
                    self.job.tables.retain(|table| table.span != before.span);
                    self.job.tables.push(after);
                }
                self.job.answers.push(Answer::Done);
            }
            Command::Show(show) => {
                self.job.answers.push(self.catalog.show(show, &self.job.settings, context)?);
            }
            Command::Ignored(warning) => {
                context.warn(warning);
                self.job.answers.push(Answer::Done);
            }
            Command::Explain(group) => {
                let (statements, outcome) = self.statements(group, context);
                outcome?;
                self.job.answers.push(Answer::Plan(graph::build(&statements)));
            }
            Command::Run(group) => self.run(group, context)?,
        }
        Ok(())
    }

    /// Those of `group` that can be planned, and whether that is all of them.
    fn statements(
        &self,
        group: Group,
        context: &StatementContext<'_>,
    ) -> (Vec<Statement>, Result<(), SqlError>) {
        let (planner, mut statements) = (self.planner(context), Vec::new());
        let outcome = context.each(group.into_iter().map(|dml| {
            let dml = dml.map_err(|(error, span)| self.source.cause(error, &span))?;
            let statement = planner.statement(&dml)?;
            statement
                .tables()
                .into_iter()
                .try_for_each(|table| check_filled(table, self.source))?;
            statements.push(statement);
            Ok(())
        }));
        (statements, outcome.map(drop))
    }

    fn run(&mut self, group: Group, context: &StatementContext<'_>) -> Result<(), SqlError> {
        let (statements, outcome) = self.statements(group, context);
        if !statements.is_empty() {
            self.job.functions.extend(context.overloads.take());
            let joins_the_last = self.stage_is_open && !self.settings.dml_sync;
            match self.stages.last_mut() {
                Some(stage) if joins_the_last => stage.extend(statements),
                _ => self.stages.push(statements),
            }
            self.stage_is_open = !self.settings.dml_sync;
            let in_force = self.job.settings.iter().map(|set| (set.key_span.start, set.clone()));
            self.run_under.extend(in_force);
        }
        outcome
    }

    fn finish(self) -> (Job, Vec<SqlError>) {
        let Self { source, mut job, mut report, .. } = self;
        job.stages = self.stages.iter().map(|statements| graph::build(statements)).collect();
        let still_holds = |set: &Property| {
            job.settings.iter().any(|last| last.key == set.key && last.value == set.value)
        };
        job.superseded_settings =
            self.run_under.into_values().filter(|set| !still_holds(set)).collect();
        let undefined = needed_variables(&job, source);
        job.tables.retain(|table| check_filled(table, source).is_ok());
        let blocked = job.tables.iter().filter(|it| self.blocked_tables.contains(&it.span.start));
        job.blocked_tables = blocked.cloned().collect();
        // A view's or computed column's warning comes again with each use.
        let mut seen = HashSet::new();
        job.warnings.retain(|it| seen.insert((it.span.clone(), it.message.clone())));
        undefined.into_iter().for_each(|fault| report.add(fault));
        for (_, hint) in source.hints.iter().filter(|(place, _)| !self.used_hints.contains(place)) {
            report.add(SqlError::unsupported(hint.span.clone(), "a hint in this place").advise(
                "put /*+ OPTIONS(…) */ right after a table's name in FROM or INSERT INTO, and \
                     /*+ STATE_TTL(…) */ right after the SELECT of a join or GROUP BY",
            ));
        }
        report
            .faults
            .iter_mut()
            .chain(&mut job.warnings)
            .for_each(|it| redaction::redact(it, source));
        (job, report.faults)
    }
}

/// The variables without a value, but for those in the options of shared tables. A statement that
/// uses such a table reports them itself, whereas another table's option may only name it.
fn needed_variables(job: &Job, source: &Source<'_>) -> Vec<SqlError> {
    let options = job.tables.iter().flat_map(|table| &table.options);
    let named = HashSet::<&str>::from_iter(options.map(|option| option.value.as_str()));
    let spare = (job.tables.iter())
        .filter(|table| table.span.start < job.own_start && !named.contains(table.name.as_str()))
        .flat_map(|table| &table.options)
        .flat_map(|option| source.undefined_in(option.value_span.clone()));
    let spare = HashSet::<_>::from_iter(spare.map(|fault| &fault.span));
    source
        .undefined_in(0..source.text.len())
        .filter(|it| !spare.contains(&it.span))
        .cloned()
        .collect()
}

/// Queries can be checked against a table whose options lack a variable, but no connector can.
fn check_filled(table: &Table, source: &Source<'_>) -> Result<(), SqlError> {
    let mut options = table.options.iter();
    options.try_for_each(|option| source.check_filled(option.key_span.start..option.value_span.end))
}
