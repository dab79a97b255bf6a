//! The test's table: its options from the command line, and columns that suit the connector.

use std::collections::BTreeMap;
use std::sync::Arc;

use mqflow_planner::{Environment, Property, Table};
use mqflow_runtime::failure::{Failure, Outcome};
use mqflow_runtime::registry::Registry;

use super::Args;
use super::subject::Subject;

const FOR_BYTES: &str = "body STRING";
/// The least that a table of rows may need, in the order in which they are tried.
const KEYS: [&str; 4] = [
    "id BIGINT PRIMARY KEY NOT ENFORCED",
    "id BIGINT",
    "id STRING PRIMARY KEY NOT ENFORCED",
    "id STRING",
];
const TYPES: [&str; 18] = [
    "BOOLEAN",
    "TINYINT",
    "SMALLINT",
    "INT",
    "BIGINT",
    "FLOAT",
    "DOUBLE",
    "DECIMAL(20, 4)",
    "STRING",
    "BYTES",
    "DATE",
    "TIME(3)",
    "TIMESTAMP(6)",
    "TIMESTAMP_LTZ(3)",
    "ARRAY<INT>",
    "MAP<STRING, INT>",
    "MULTISET<STRING>",
    "ROW<n INT, s STRING>",
];

type Pairs = BTreeMap<String, String>;

pub fn bind(args: &Args, registry: &Registry) -> Outcome<Subject> {
    let pairs = |texts| super::pairs("--option, --source-option and --sink-option take", texts);
    let mut common = pairs(&args.options)?;
    let [mut read, mut written] = [pairs(&args.source_options)?, pairs(&args.sink_options)?];
    if !is_given(&common, "connector")
        && ![&read, &written].iter().all(|it| is_given(it, "connector"))
    {
        common.insert("connector".into(), first_name(registry)?);
    }
    for own in [&mut read, &mut written] {
        *own = with_format(common.clone().into_iter().chain(own.clone()).collect(), registry)?;
    }
    let with_columns = |columns: &str| {
        let [read, written] =
            [declare("source", columns, &read), declare("sink", columns, &written)];
        Subject::bind(&Arc::new(read?), &Arc::new(written?), registry)
    };
    let mut subject = match &args.columns {
        Some(columns) => with_columns(columns)?,
        None => with_fitting_columns(with_columns)?,
    };
    if subject.writes_rows() || subject.lookup.is_some() {
        subject.shape.check_id()?;
    }
    if !args.known_keys.is_empty() && (subject.writes_rows() || subject.lookup.is_none()) {
        return Err(Failure::invalid("--known-key is for a lookup with no sink of rows")
            .with_help("leave it out"));
    }
    let known_keys = args.known_keys.iter().map(|text| subject.shape.parse_key(text));
    subject.known_keys = known_keys.collect::<Outcome<_>>()?;
    for warning in &subject.warnings {
        tracing::warn!("{warning}");
    }
    Ok(subject)
}

/// Planning needs no network, so it can be asked about each type.
fn with_fitting_columns(bind: impl Fn(&str) -> Outcome<Subject>) -> Outcome<Subject> {
    let plain = bind(FOR_BYTES);
    if plain.as_ref().is_ok_and(|subject| !subject.speaks_rows()) {
        return plain;
    }
    let fits = |columns: &str| bind(columns).is_ok_and(|subject| subject.speaks_rows());
    let Some(key) = KEYS.into_iter().find(|key| fits(key)) else { return plain };
    let mut columns = key.to_owned();
    for sql_type in TYPES {
        let name = sql_type.split(['(', '<']).next().unwrap_or_default().to_lowercase();
        let wider = format!("{columns}, c_{name} {sql_type}");
        if fits(&wider) {
            columns = wider;
        }
    }
    tracing::info!("the table is ({columns}); for another, add --columns");
    bind(&columns)
}

fn is_given(options: &Pairs, key: &str) -> bool {
    options.keys().any(|it| it.eq_ignore_ascii_case(key))
}

fn with_format(mut options: Pairs, registry: &Registry) -> Outcome<Pairs> {
    let chosen = registry.choose(&declare("source", FOR_BYTES, &options)?)?;
    let takes_format = chosen.descriptor.options.iter().any(|spec| spec.key == "format");
    if takes_format && !is_given(&options, "format") && !is_given(&options, "value.format") {
        options.insert("format".into(), "raw".into());
    }
    Ok(options)
}

/// Not a refusal where there are several, as a library may gain a connector in a later release.
fn first_name(registry: &Registry) -> Outcome<String> {
    let mut names = registry.connectors.iter().map(|it| &it.descriptor.name);
    let first = names.next().ok_or_else(|| Failure::invalid("the library has no connector"))?;
    if let Some(other) = names.find(|name| *name != first) {
        tracing::info!("testing '{first}'; for another, add --option connector={other}");
    }
    Ok(first.clone())
}

/// The options never pass through SQL, so they need no quoting.
fn declare(name: &str, columns: &str, options: &Pairs) -> Outcome<Table> {
    let script = format!("CREATE TABLE `{name}` ({columns}) WITH ('connector' = 'none');");
    let environment = Environment { variable: &|_| None, overrides: &Pairs::new() };
    let mut job = mqflow_planner::plan(&script, &environment).map_err(|error| {
        Failure::invalid(format_args!("--columns: {}", error.message)).with_help(
            "write them as in CREATE TABLE: 'id BIGINT PRIMARY KEY NOT ENFORCED, name STRING'",
        )
    })?;
    let mut table = (job.tables.pop().and_then(Arc::into_inner))
        .ok_or_else(|| Failure::fatal("cannot declare the test's table"))?;
    table.options = (options.clone().into_iter())
        .map(|(key, value)| Property { key, value, key_span: 0..0, value_span: 0..0 })
        .collect();
    Ok(table)
}
