//! The JSON changelogs: which one it is, where its rows are, and what it says about them.

use std::collections::{BTreeSet, HashMap};

use fancy_regex::Regex;
use mqflow_formats::outline::Outline;
use mqflow_formats::{JsonTree, excerpt};
use mqflow_runtime::failure::Outcome;

use super::super::given::pair;
use super::super::part::Part;
use super::values::{Rules, members};
use super::{Reading, declared_types};

const DEBEZIUM: &str = "debezium-json";
const CANAL: &str = "canal-json";
const MAXWELL: &str = "maxwell-json";
const OGG: &str = "ogg-json";
pub const FORMATS: [&str; 4] = [DEBEZIUM, CANAL, MAXWELL, OGG];

const MOST_TABLES_NAMED: usize = 5;

/// The format of most of the documents, if that is a changelog.
pub fn format_of(documents: &[JsonTree]) -> Option<&'static str> {
    let objects = Vec::from_iter(documents.iter().filter(|it| payload(it).is_object()));
    FORMATS.into_iter().find(|format| {
        2 * objects.iter().filter(|it| is_event(it, format)).count() >= objects.len().max(1)
    })
}

fn is_event(document: &JsonTree, format: &str) -> bool {
    let event = if format == DEBEZIUM { payload(document) } else { document };
    let has = |name| event.get(name).is_some();
    let is_one_of =
        |name, words: &[&str]| event.text_of(name).is_some_and(|word| words.contains(&word));
    // Many an application's own events have a `type` and `data`. Flink writes nothing beside them.
    let is_bare =
        event.members().iter().all(|(name, _)| ["data", "old", "type"].contains(&&**name));
    let is_of_table = has("data") && (is_bare || (has("database") && has("table")));
    match format {
        DEBEZIUM => is_one_of("op", &["c", "r", "u", "d"]) && (has("before") || has("after")),
        OGG => is_one_of("op_type", &["I", "U", "D"]) && (has("before") || has("after")),
        CANAL => {
            let has_rows = event.get("data").is_some_and(|data| !data.items().is_empty());
            has("isDdl")
                || (has_rows && is_of_table && is_one_of("type", &["INSERT", "UPDATE", "DELETE"]))
        }
        _ => {
            event.get("data").is_some_and(JsonTree::is_object)
                && is_of_table
                && is_one_of("type", &["insert", "update", "delete", "bootstrap-insert"])
        }
    }
}

/// What Kafka Connect has put beside a schema, or else the document itself.
pub fn payload(document: &JsonTree) -> &JsonTree {
    document.get("payload").filter(|_| document.get("schema").is_some()).unwrap_or(document)
}

pub fn read(format: &str, documents: &[JsonTree], part: &Part) -> Outcome<Reading> {
    let event_of = |document| if format == DEBEZIUM { payload(document) } else { document };
    let is_wanted = wanted_events(part);
    let events = documents.iter().map(event_of);
    let events = Vec::from_iter(events.filter(|it| is_wanted(it) && !rows(it, format).is_empty()));
    let rows = Vec::from_iter(events.iter().flat_map(|event| rows(event, format)));
    let rules = Rules { is_all_text: format == CANAL, ..Rules::of_json(&rows, part) };

    let mut declared: HashMap<&str, Vec<&JsonTree>> = HashMap::new();
    let mut declare = |name, declaration| {
        let known = declared.entry(name).or_default();
        if known.last() != Some(&declaration) {
            known.push(declaration);
        }
    };
    let type_of = match format {
        CANAL => {
            let types = events.iter().filter_map(|event| event.get("mysqlType"));
            types.flat_map(JsonTree::members).for_each(|(name, it)| declare(name.as_str(), it));
            declared_types::of_mysql
        }
        _ => {
            let fields = documents.iter().filter_map(declared_row).flat_map(JsonTree::items);
            fields.for_each(|it| declare(it.text_of("field").unwrap_or_default(), it));
            declared_types::of_connect
        }
    };

    let mut outline = Outline::default();
    remark_on_tables(&events, format, &mut outline);
    let columns = members(&rows).into_iter().map(|(name, values)| (name, (name, values)));
    let row = outline.row(columns, |outline, (name, values)| {
        let types = declared.get(name).into_iter().flatten().filter_map(|it| type_of(it, outline));
        let types = Vec::from_iter(types);
        outline.widest(types).or_else(|| Some(rules.field(&values, rows.len(), outline)))
    });
    let mut reading = Reading::new(format, rules.options(row.as_ref()));
    let wrapped = documents.iter().filter(|it| !std::ptr::eq(payload(it), *it)).count();
    if format == DEBEZIUM && 2 * wrapped > documents.len() {
        reading.options.push(pair("schema-include", "true"));
    }
    reading.primary_key = agreed(events.iter().filter_map(|event| key_names(event)));
    reading.with_row(row, outline)
}

/// The old rows come last, as they may lack columns.
fn rows<'a>(event: &'a JsonTree, format: &str) -> Vec<&'a JsonTree> {
    let names =
        if [CANAL, MAXWELL].contains(&format) { ["data", "old"] } else { ["after", "before"] };
    let images = names.into_iter().filter_map(|name| event.get(name));
    let rows =
        images.flat_map(|it| if format == CANAL { it.items() } else { std::slice::from_ref(it) });
    rows.filter(|row| !row.members().is_empty()).collect()
}

/// The fields of `after` in Kafka Connect's schema.
fn declared_row(document: &JsonTree) -> Option<&JsonTree> {
    let parts = document.get("schema")?.get("fields")?.items();
    parts.iter().find(|part| part.text_of("field") == Some("after"))?.get("fields")
}

/// By Canal's filters. A faulty pattern is for the format to refuse.
fn wanted_events(part: &Part) -> impl Fn(&JsonTree) -> bool + use<> {
    let filters = ["database", "table"].map(|name| {
        let pattern = part.options.get(&format!("{name}.include"))?;
        Some((name, Regex::new(&format!("^(?:{pattern})$")).ok()?))
    });
    move |event| {
        filters.iter().flatten().all(|(name, pattern)| {
            pattern.is_match(event.text_of(name).unwrap_or_default()).unwrap_or(false)
        })
    }
}

fn remark_on_tables(events: &[&JsonTree], format: &str, outline: &mut Outline) {
    let tables = events.iter().filter_map(|it| it.get("source").unwrap_or(it).text_of("table"));
    let tables = BTreeSet::from_iter(tables);
    if tables.len() > 1 {
        let named = Vec::from_iter(tables.iter().take(MOST_TABLES_NAMED).map(|it| excerpt(it)));
        let (count, named) = (tables.len(), named.join(", "));
        outline.remark(format!("The columns are those of {count} tables together ({named})."));
        if format == CANAL {
            outline.remark(format!("Infer again with '{CANAL}.table.include' for one of them."));
        }
    }
}

fn key_names(event: &JsonTree) -> Option<Vec<String>> {
    let mut lists = ["pkNames", "primary_key_columns", "primary_keys"].into_iter();
    let names = lists.find_map(|name| event.get(name))?.items();
    Some(names.iter().filter_map(JsonTree::text).map(Into::into).collect())
}

/// The list that all of these are. Empty if they differ.
pub fn agreed(mut lists: impl Iterator<Item = Vec<String>>) -> Vec<String> {
    lists.next().filter(|first| lists.all(|other| other == *first)).unwrap_or_default()
}
