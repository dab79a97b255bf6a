//! The source that a replay is for, and its dead-letter table.

use std::collections::BTreeSet;
use std::path::PathBuf;

use mqflow_connector_api::{ReplayRequest, ReplayUse, Side};
use mqflow_planner::{Column, Table};
use mqflow_runtime::failure::{Failure, Outcome, suggestion};
use mqflow_runtime::secrets;
use mqflow_runtime::tables::{JobPlan, LetterField, Sink, Source};
use mqflow_types::SqlType;

use super::options;
use crate::builtin;

pub struct Letters<'a> {
    /// Never empty. Hints can make several of one table.
    pub uses: Vec<&'a Source>,
    sink: &'a Sink,
    /// Whether another source of the script has the same dead-letter table.
    pub is_shared: bool,
}

impl<'a> Letters<'a> {
    pub fn find(plan: &'a JobPlan, wanted: Option<&str>) -> Outcome<Self> {
        let routes = Vec::from_iter(plan.stages.iter().flat_map(|stage| {
            let route = |it: &'a Source| Some((it, &stage.sinks[it.dead_letters.as_ref()?.sink]));
            stage.sources.iter().filter_map(route)
        }));
        let names = BTreeSet::from_iter(routes.iter().map(|(source, _)| name_of(source)));
        let chosen = choose(&names, wanted)?;
        let (own, others): (Vec<_>, Vec<_>) =
            routes.into_iter().partition(|(source, _)| name_of(source) == chosen);
        let sink = own[0].1;
        let is_same = |(_, other): &(&Source, &Sink)| other.identity() == sink.identity();
        if !own.iter().all(is_same) {
            let message = format!("table `{chosen}` is read with several dead-letter tables");
            return Err(Failure::invalid(message).with_help("declare a table for each use"));
        }
        let uses = own.into_iter().map(|(source, _)| source).collect();
        Ok(Self { uses, sink, is_shared: others.iter().any(is_same) })
    }

    pub fn source_name(&self) -> &'a str {
        name_of(self.uses[0])
    }

    pub fn table(&self) -> &'a Table {
        &self.sink.endpoint.table
    }

    pub fn missing_folder(&self) -> Option<PathBuf> {
        builtin::missing_folder(&self.sink.endpoint)
    }

    /// The type that the table gives a field, if it keeps it.
    pub fn type_of(&self, field: LetterField) -> Option<&'a SqlType> {
        let column = self.columns().find(|column| column.field.name == field.name());
        column.map(|column| &column.field.sql_type)
    }

    pub fn keeps(&self, field: LetterField) -> bool {
        self.type_of(field).is_some()
    }

    fn columns(&self) -> impl Iterator<Item = &'a Column> + use<'a> {
        let columns = self.table().columns.iter();
        columns.filter(|column| !column.metadata.as_ref().is_some_and(|it| it.is_virtual))
    }

    /// Tells this replay's transactions and sessions from those of any other.
    pub fn replay_name(&self, plan: &JobPlan) -> String {
        let parts = [&plan.name, self.source_name(), &self.sink.identity()].join("\n");
        format!("mqflow-replay-{:08x}", crc32fast::hash(secrets::redact_whole(&parts).as_bytes()))
    }

    /// The dead-letter table as a source.
    pub fn to_read(&self, request: &ReplayRequest) -> Outcome<Table> {
        let endpoint = &self.sink.endpoint;
        let Some(plan) = options::ask(endpoint, request, ReplayUse::ReadLetters)? else {
            let kind = &endpoint.registered.descriptor;
            return Err(self
                .fault(format_args!("a {kind} table cannot be read on from where a replay ended"))
                .with_help(
                    "keep dead letters in files or in a topic with offsets; copy those that this \
                     table holds with an INSERT INTO",
                ));
        };
        if self.sink.plan.ephemeral {
            return Err(self
                .fault("its messages end with the job's process")
                .with_help("keep dead letters in files, or on a real broker"));
        }
        let options = options::rewritten(endpoint, &plan, Side::Source);
        let columns = self.columns().cloned().collect();
        Ok(Table { options, columns, primary_key: Vec::new(), ..self.table().clone() })
    }

    pub fn fault(&self, cause: impl std::fmt::Display) -> Failure {
        let table = self.table();
        Failure::invalid(format_args!("dead-letter table `{}`: {cause}", table.name))
            .marked_at(&table.span)
    }
}

/// As they would stand in a `CREATE TABLE`.
pub fn declarations(fields: &[LetterField]) -> String {
    let each = fields.iter().map(|field| format!("{} {}", field.name(), field.sql_type()));
    Vec::from_iter(each).join(", ")
}

fn name_of(source: &Source) -> &str {
    &source.endpoint.table.name
}

fn choose<'a>(names: &BTreeSet<&'a str>, wanted: Option<&str>) -> Outcome<&'a str> {
    let all = || names.iter().copied();
    match (wanted, Vec::from_iter(all()).as_slice()) {
        (_, []) => Err(Failure::invalid("no table that this script reads has dead letters")
            .with_help("a source keeps them once it has a 'dead-letter.table'")),
        (None, [only]) => Ok(only),
        (None, several) => Err(Failure::invalid("several sources have a dead-letter table")
            .with_help(format_args!("choose one with --table: {}", several.join(", ")))),
        (Some(wanted), _) => all().find(|name| *name == wanted).ok_or_else(|| {
            Failure::invalid(format_args!("--table: `{wanted}` is no source with dead letters"))
                .with_help(suggestion(wanted, all(), "those are"))
        }),
    }
}
