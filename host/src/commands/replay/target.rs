//! The table that a replay writes: a payload's bytes, and what it can take of the envelope.

use std::sync::Arc;

use mqflow_connector_api::{ReplayPlan, ReplayRequest, ReplayUse, Side};
use mqflow_planner::graph::Changes;
use mqflow_planner::{Column, Job, MetadataSource, Table};
use mqflow_runtime::failure::{Failure, Outcome, suggestion};
use mqflow_runtime::registry::Registry;
use mqflow_runtime::tables::{Endpoint, JobPlan, LetterField, Sharing, spec_of};
use mqflow_types::{Field, SessionZone, SqlType};
use tracing::warn;

use super::letters::{Letters, declarations};
use super::options;

const ANYWHERE: [LetterField; 3] = [LetterField::Key, LetterField::Headers, LetterField::Time];
/// These mean nothing in another table.
const AT_HOME: [LetterField; 2] = [LetterField::Topic, LetterField::Partition];

pub struct Target {
    pub table: Table,
    /// What each of its columns gets.
    pub fields: Vec<LetterField>,
    /// The parts without which a message would not arrive.
    pub needed: Vec<LetterField>,
    plan: ReplayPlan,
}

impl Target {
    /// The table named `to`, else the source itself.
    pub fn find(
        to: Option<&str>,
        letters: &Letters<'_>,
        (job, job_plan): (&Job, &JobPlan),
        request: &ReplayRequest,
        registry: &Registry,
    ) -> Outcome<Self> {
        let name = to.unwrap_or(letters.source_name());
        if name == letters.table().name {
            return Err(letters.fault("--to names it too").with_help("name another table"));
        }
        let target = |endpoint: &Endpoint, purpose| {
            let plan = options::ask(endpoint, request, purpose)?;
            let has_format = spec_of(&endpoint.registered.descriptor.options, options::FORMAT);
            let as_it_is = has_format.filter(|_| purpose == ReplayUse::Write);
            let plan = plan.or(as_it_is.map(|_| ReplayPlan::default()));
            Self::new(endpoint, plan.ok_or_else(|| refusal(endpoint, purpose))?, letters, registry)
        };
        let sources = job_plan.stages.iter().flat_map(|stage| &stage.sources);
        let reads = sources.filter(|source| source.endpoint.table.name == name);
        let ways_back = reads.map(|source| target(&source.endpoint, ReplayUse::WriteBack));
        let mut ways_back = ways_back.collect::<Outcome<Vec<_>>>()?;
        let Some(way) = ways_back.pop() else {
            let (table, zone) = (declared(job, name)?, SessionZone::UTC);
            let endpoint = Endpoint::new(table, Side::Sink, zone, &Sharing::default(), registry)?;
            return target(&endpoint, ReplayUse::Write);
        };
        if ways_back.iter().any(|other| !other.options().eq(way.options())) {
            let message = format!("table `{name}` is read from several places, by its hints");
            return Err(Failure::invalid(message).with_help("name a table for one with --to"));
        }
        Ok(way)
    }

    fn new(
        endpoint: &Endpoint,
        plan: ReplayPlan,
        letters: &Letters<'_>,
        registry: &Registry,
    ) -> Outcome<Self> {
        let is_home = endpoint.table.name == letters.source_name();
        let mut table = Table {
            options: options::rewritten(endpoint, &plan, Side::Sink),
            columns: Vec::new(),
            primary_key: Vec::new(),
            ..Table::clone(&endpoint.table)
        };
        let descriptor = &registry.choose(&table)?.descriptor;
        let column = |name: &str, sql_type, metadata| Column {
            field: Field::new(name, sql_type),
            span: endpoint.table.span.clone(),
            metadata,
        };
        let mut fields = vec![LetterField::Payload];
        table.columns.push(column("payload", SqlType::BYTES, None));
        for field in ANYWHERE.into_iter().chain(AT_HOME.into_iter().filter(|_| is_home)) {
            let Some(key) = field.key_in(&plan.envelope) else { continue };
            let is_metadata = descriptor.metadata.iter().any(|spec| spec.key == *key);
            if is_metadata && !letters.keeps(field) {
                continue;
            }
            let metadata = MetadataSource { key: key.clone(), is_virtual: false };
            table.columns.push(column(key, field.sql_type(), is_metadata.then_some(metadata)));
            fields.push(field);
        }
        if plan.needs_topic && !is_home {
            let message = format!("--to: table `{}` has no single topic", table.name);
            return Err(Failure::invalid(message).with_help("name a table that has one"));
        }
        let needs =
            [(LetterField::Topic, plan.needs_topic), (LetterField::Headers, plan.needs_headers)];
        let needed = needs.into_iter().filter_map(|(field, it)| it.then_some(field)).collect();
        Ok(Self { table, fields, needed, plan })
    }

    fn options(&self) -> impl Iterator<Item = (&String, &String)> {
        self.table.options.iter().map(|option| (&option.key, &option.value))
    }

    /// Tells of what the source's messages have and the replayed ones will lack.
    pub fn check_kept_parts(&self, letters: &Letters<'_>, without_keys: bool) -> Outcome<()> {
        let (source, name) = (letters.uses[0], &self.table.name);
        let had = [LetterField::Key, LetterField::Headers].into_iter();
        let had = had.filter(|field| field.key_in(&source.plan.envelope).is_some());
        let (kept, lost): (Vec<_>, Vec<_>) = had.partition(|field| letters.keeps(*field));
        let cure = format!("for later letters, add these columns to it: {}", declarations(&lost));
        if source.key.is_some() && lost.contains(&LetterField::Key) && !without_keys {
            let source = letters.source_name();
            return Err(letters
                .fault(format_args!("it keeps no keys, which table `{source}` reads"))
                .with_help(format_args!("{cure}; --without-keys sends the letters as they are")));
        }
        if !lost.is_empty() {
            let table = &letters.table().name;
            warn!("dead-letter table `{table}` keeps no {}; {cure}", nouns(&lost));
        }
        let untaken = kept.into_iter().filter(|field| field.key_in(&self.plan.envelope).is_none());
        let untaken = Vec::from_iter(untaken);
        if !untaken.is_empty() {
            warn!("table `{name}` takes no {}, so the letters go without", nouns(&untaken));
        }
        if source.changes() != Changes::Inserts {
            warn!("the letters are changes, and each will come after the newer ones of its key");
        }
        Ok(())
    }
}

fn nouns(fields: &[LetterField]) -> String {
    let noun = |field: &LetterField| if *field == LetterField::Key { "keys" } else { "headers" };
    Vec::from_iter(fields.iter().map(noun)).join(" or ")
}

fn declared<'a>(job: &'a Job, name: &str) -> Outcome<&'a Arc<Table>> {
    job.tables.iter().rfind(|table| table.name == name).ok_or_else(|| {
        let names = job.tables.iter().map(|table| table.name.as_str());
        Failure::invalid(format_args!("--to: the script has no table `{name}`"))
            .with_help(suggestion(name, names, "its tables are"))
    })
}

fn refusal(endpoint: &Endpoint, purpose: ReplayUse) -> Failure {
    let (table, kind) = (&endpoint.table, &endpoint.registered.descriptor);
    let (cause, help) = match purpose {
        ReplayUse::WriteBack => (
            format!("messages cannot be sent to where a {kind} source reads"),
            "declare a table that takes them, and name it with --to",
        ),
        _ => (
            format!("a {kind} table takes no message as it is"),
            "name a table of files or of a broker with --to; --dry-run shows the letters",
        ),
    };
    Failure::invalid(format_args!("table `{}`: {cause}", table.name))
        .with_help(help)
        .marked_at(&table.span)
}
