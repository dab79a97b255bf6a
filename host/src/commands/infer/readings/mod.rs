//! From messages to their format and columns.

mod changelog;
mod containers;
mod csv;
mod csv_dialect;
mod declared_types;
pub mod files;
mod registry;
mod scalars;
mod values;

use mqflow_formats::outline::{Outline, Remark};
use mqflow_formats::{JsonTree, ProtobufType};
use mqflow_runtime::failure::{Failure, Outcome, suggestion};
use mqflow_types::{Field, SqlType};

pub use self::registry::Schemas;
use self::values::Rules;
use super::given::Pairs;
use super::part::{Part, has_registry};
use super::sample::Message;

/// Stands for all formats of a registry, until that has been asked.
const SOME_REGISTRY_FORMAT: &str = "avro-confluent";
/// Other bytes start with a zero too, but no registry has counted this far.
const LIKELY_IDS: u32 = 1 << 24;

#[derive(Default)]
pub struct Reading {
    pub format: String,
    /// Those that the format needs, without their prefix.
    pub options: Pairs,
    pub columns: Vec<Field>,
    pub remarks: Vec<Remark>,
    pub primary_key: Vec<String>,
    pub has_header: bool,
    /// Whether the finished table gets other messages from a file than the sample has.
    pub cuts_files_its_own_way: bool,
}

impl Reading {
    pub fn new(format: &str, options: Pairs) -> Self {
        Self { format: format.into(), options, ..Self::default() }
    }

    pub fn is_changelog(&self) -> bool {
        mqflow_formats::formats().iter().any(|it| it.name() == self.format && it.is_changelog())
    }

    fn with_row(self, row: Option<SqlType>, outline: Outline) -> Outcome<Self> {
        let Some(SqlType::Row(columns)) = row else {
            let cause = outline.remarks.first().map(|it| format!(": {}", it.text));
            let (format, cause) = (self.format, cause.unwrap_or_default());
            return Err(Failure::fatal(format_args!(
                "the sample has no column as {format}{cause}"
            ))
            .with_help("name another format or none; 'format' = 'raw' reads any message"));
        };
        Ok(Self { columns, remarks: outline.remarks, ..self })
    }
}

pub fn read(messages: &[Message], part: &Part, schemas: &mut Schemas) -> Outcome<Reading> {
    let format = part.format.as_deref().unwrap_or_else(|| format_of(messages, part));
    match format {
        "json" if part.format.is_none() => json(messages, part).or_else(|failure| {
            let reading = raw(messages, part, false);
            if part.format_key.is_some() { reading } else { Err(failure) }
        }),
        "json" => json(messages, part),
        "csv" => csv::read(messages, part, csv_dialect::find(messages, part)?, None),
        "raw" => raw(messages, part, part.format.is_some()),
        "protobuf" => {
            let message = ProtobufType::named(part.options.clone(), &|path| std::fs::read(path))?;
            let mut outline = Outline::default();
            Reading::new(format, Pairs::new()).with_row(message.columns(&mut outline), outline)
        }
        "avro" | "parquet" => Err(Failure::invalid(format_args!(
            "the columns of {format} cannot be inferred from messages, which hold no schema"
        ))
        .with_help("declare them by hand; only files and a registry's messages bring a schema")),
        _ if has_registry(format) => registry::read(messages, part, schemas),
        _ if changelog::FORMATS.contains(&format) => {
            changelog::read(format, &documents(messages), part)
        }
        _ => {
            let names = mqflow_formats::formats().iter().map(|format| format.name());
            Err(Failure::invalid(format_args!("there is no format '{format}'"))
                .with_help(suggestion(format, names, "the formats are")))
        }
    }
}

/// The format of most of the messages.
fn format_of(messages: &[Message], part: &Part) -> &'static str {
    let filled = Vec::from_iter(messages.iter().filter(|it| !it.value.trim_ascii().is_empty()));
    let most = |fits: &dyn Fn(&[u8]) -> bool| {
        2 * filled.iter().filter(|message| fits(&message.value)).count() >= filled.len().max(1)
    };
    let holds_rows =
        |value: &[u8]| JsonTree::parse_all(value).is_some_and(|it| !rows(&it).is_empty());
    if part.format_key.is_none() {
        "json"
    } else if most(&|value| registry::schema_id(value).is_some_and(|id| id < LIKELY_IDS)) {
        SOME_REGISTRY_FORMAT
    } else if most(&holds_rows) {
        changelog::format_of(&documents(messages)).unwrap_or("json")
    } else if csv_dialect::is_likely(messages) {
        "csv"
    } else {
        "raw"
    }
}

/// Debezium puts a row's primary key into its message's key. Empty if these keys are not such.
pub fn debezium_key(keys: &[Message], value: &Part, schemas: &mut Schemas) -> Vec<String> {
    if keys.iter().all(|key| registry::schema_id(&key.value).is_some()) {
        let columns = registry::key_columns(keys, value, schemas);
        return columns.into_iter().map(|column| column.name).collect();
    }
    let documents = documents(keys);
    let names = documents.iter().map(|key| {
        Vec::from_iter(changelog::payload(key).members().iter().map(|(name, _)| name.clone()))
    });
    changelog::agreed(names)
}

fn documents(messages: &[Message]) -> Vec<JsonTree> {
    messages.iter().filter_map(|message| JsonTree::parse_all(&message.value)).flatten().collect()
}

/// An array at the top has a row for each of its objects.
fn rows(documents: &[JsonTree]) -> Vec<&JsonTree> {
    let values = documents.iter().flat_map(|it| std::iter::once(it).chain(it.items()));
    values.filter(|value| value.is_object()).collect()
}

fn json(messages: &[Message], part: &Part) -> Outcome<Reading> {
    let documents = documents(messages);
    let (rows, mut outline) = (rows(&documents), Outline::default());
    let rules = Rules::of_json(&rows, part);
    let row = rules.row(&rows, &mut outline);
    Reading::new("json", rules.options(row.as_ref())).with_row(row, outline)
}

fn raw(messages: &[Message], part: &Part, is_asked_for: bool) -> Outcome<Reading> {
    let is_text =
        |it: &Message| std::str::from_utf8(&it.value).is_ok_and(|text| !text.contains('\0'));
    let is_text = part.options.is_given("charset") || messages.iter().all(is_text);
    let mut outline = Outline::default();
    let row = outline.row([("message", ())], |outline, ()| {
        if !is_asked_for {
            outline.remark("no format with columns fits, so it is read whole");
        }
        Some(if is_text { SqlType::STRING } else { SqlType::BYTES })
    });
    Reading::new("raw", Pairs::new()).with_row(row, outline)
}
