//! `mqflow plugins describe`.

mod function;

use mqflow_connector_api::{Descriptor, MetadataSpec, MetadataType, OptionKind, OptionSpec, Side};
use mqflow_runtime::failure::{Failure, Outcome, suggestion};
use mqflow_runtime::registry::Registry;
use mqflow_runtime::tables::{can_look_up, lookup_specs};

#[derive(clap::Args)]
pub struct Args {
    /// The value of the `connector` option, of which every dialect is shown, or a function's class
    name: String,

    /// Write a Markdown page
    #[arg(long)]
    markdown: bool,
}

pub fn run(args: &Args, registry: &Registry) -> Outcome<()> {
    let all = registry.connectors.iter().map(|each| &each.descriptor);
    let name = args.name.trim();
    let mut dialects: Vec<&Descriptor> =
        all.clone().filter(|each| each.name.eq_ignore_ascii_case(name)).collect();
    if dialects.is_empty() {
        return describe_function(name, args.markdown, registry);
    }
    // The order of loading depends on the plugins' file names.
    dialects.sort_by_key(|each| &each.dialect);
    let render = if args.markdown { markdown } else { plain };
    crate::commands::print(&dialects.into_iter().map(render).collect::<Vec<_>>().join("\n"))
}

fn describe_function(name: &str, is_markdown: bool, registry: &Registry) -> Outcome<()> {
    let specs = registry.functions.iter().map(|each| each.function.spec());
    let classes = specs.flat_map(|spec| spec.classes.iter().map(move |class| (class, spec)));
    let Some((_, spec)) = classes.clone().find(|(class, _)| *class == name) else {
        let (what, heading) = match classes.clone().next() {
            None => ("connector", "the connectors are"),
            Some(_) => ("connector or function", "there are"),
        };
        let connectors = registry.connectors.iter().map(|each| each.descriptor.name.as_str());
        let known = connectors.chain(classes.map(|(class, _)| class.as_str()));
        return Err(Failure::invalid(format_args!("there is no {what} '{name}'"))
            .with_help(suggestion(name, known, heading)));
    };
    let head = if is_markdown { markdown_head } else { plain_head };
    crate::commands::print(&head(&spec.classes[0], &spec.summary, &function::traits(spec)))
}

fn plain_head(name: &str, summary: &str, traits: &[String]) -> String {
    let lines: String = traits.iter().map(|line| format!("  {line}\n")).collect();
    format!("{name}: {summary}\n{lines}")
}

fn markdown_head(name: &str, summary: &str, traits: &[String]) -> String {
    let lines: String = traits.iter().map(|line| format!("- {line}\n")).collect();
    format!("# {name}\n\n{}\n\n{lines}", inline(summary))
}

/// An option or a metadata column.
struct Entry {
    key: String,
    facts: Vec<String>,
    doc: String,
}

fn sections(descriptor: &Descriptor) -> impl Iterator<Item = (&'static str, Vec<Entry>)> {
    let options: Vec<_> = descriptor.options.iter().map(option).collect();
    let metadata = descriptor.metadata.iter().map(|spec| metadata(spec, descriptor)).collect();
    let lookups = lookup_specs(descriptor).iter().map(option).collect();
    let sections = [("Options", options), ("Options of lookups", lookups), ("Metadata", metadata)];
    sections.into_iter().filter(|(_, entries)| !entries.is_empty())
}

fn plain(descriptor: &Descriptor) -> String {
    let mut text = plain_head(&descriptor.to_string(), &descriptor.summary, &traits(descriptor));
    for (title, entries) in sections(descriptor) {
        text += &format!("\n{title}:\n");
        for Entry { key, facts, doc } in entries {
            text += &format!("  {key}  ({})\n      {doc}\n", facts.join("; "));
        }
    }
    text
}

fn markdown(descriptor: &Descriptor) -> String {
    let mut text = markdown_head(&descriptor.to_string(), &descriptor.summary, &traits(descriptor));
    for (title, entries) in sections(descriptor) {
        text += &format!("\n## {title}\n\n| Key | Value | Meaning |\n|---|---|---|\n");
        for Entry { key, facts, doc } in entries {
            let cells = [format!("`{key}`"), facts.join("; "), doc].map(|it| inline(&it));
            text += &format!("| {} |\n", cells.join(" | "));
        }
    }
    text
}

/// Keeps text inside one table cell, and keeps `<name>` from being read as HTML.
fn inline(text: &str) -> String {
    let outside_code = |(index, part): (usize, &str)| match index % 2 {
        0 => part.replace('<', "\\<").replace('*', "\\*"),
        _ => part.to_owned(),
    };
    let parts: Vec<String> = text.split('`').enumerate().map(outside_code).collect();
    parts.join("`").replace('|', "\\|").replace(['\r', '\n'], " ")
}

fn traits(descriptor: &Descriptor) -> Vec<String> {
    let Descriptor { source, sink, markers, .. } = descriptor;
    let lines = [
        source.map(|guarantee| format!("As a source, at best: {guarantee}.")),
        sink.map(|guarantee| format!("As a sink, at best: {guarantee}.")),
        can_look_up(descriptor).then(|| "A join can look it up.".into()),
        descriptor.inserts_only.then(|| "The sink takes inserts only.".into()),
        (!markers.is_empty()).then(|| format!("Chosen by the key {}.", alternatives(markers))),
        descriptor.keys_ignore_case.then(|| "Option keys may be in any letter case.".into()),
    ];
    lines.into_iter().flatten().collect()
}

fn option(spec: &OptionSpec) -> Entry {
    let facts = [
        Some(kind(&spec.kind)),
        spec.required.then(|| "required".into()),
        spec.default.as_deref().map(|value| match value {
            "" => "empty by default".into(),
            _ => format!("default `{}`", printable(value)),
        }),
        spec.secret.then(|| "secret".into()),
        spec.side.map(|side| match side {
            Side::Source => "source only".into(),
            Side::Sink => "sink only".into(),
        }),
    ];
    Entry {
        key: spec.key.clone(),
        facts: facts.into_iter().flatten().collect(),
        doc: spec.doc.clone(),
    }
}

/// Some delimiters default to a control character.
fn printable(value: &str) -> String {
    let show = |c: char| if c.is_control() { c.escape_default().to_string() } else { c.into() };
    value.chars().map(show).collect()
}

fn kind(kind: &OptionKind) -> String {
    match kind {
        OptionKind::Boolean => "boolean".into(),
        OptionKind::Integer { min: i64::MIN, max: i64::MAX } => "integer".into(),
        OptionKind::Integer { min, max: i64::MAX } => format!("integer, {min} or more"),
        OptionKind::Integer { min, max } => format!("integer, {min} to {max}"),
        OptionKind::Duration => "duration".into(),
        OptionKind::Choice { choices } => alternatives(choices),
        _ => "text".into(),
    }
}

fn alternatives(words: &[String]) -> String {
    format!("`{}`", words.join("` or `"))
}

fn metadata(spec: &MetadataSpec, descriptor: &Descriptor) -> Entry {
    let sql_type = match spec.value_type {
        MetadataType::String => "STRING",
        MetadataType::Boolean => "BOOLEAN",
        MetadataType::Int => "INT",
        MetadataType::BigInt => "BIGINT",
        MetadataType::Instant => "TIMESTAMP_LTZ(3)",
        MetadataType::StringMap => "MAP<STRING, STRING>",
        MetadataType::BytesMap => "MAP<STRING, BYTES>",
        _ => "BYTES",
    };
    let access = match (descriptor.source, spec.writable) {
        (_, false) => "read only",
        (Some(_), true) => "read and write",
        (None, true) => "write only",
    };
    Entry {
        key: spec.key.clone(),
        facts: vec![format!("`{sql_type}`"), access.into()],
        doc: spec.doc.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_options_of_lookups_are_listed_where_they_apply() {
        let mut descriptor = Descriptor::new("pipe", "Pipes");
        assert!(!markdown(&descriptor).contains("lookup."));
        descriptor.lookup = true;
        assert!(markdown(&descriptor).contains("| `lookup.cache.max-rows` |"));
    }

    #[test]
    fn a_declaration_stays_inside_its_table_row() {
        let mut descriptor = Descriptor::new("pipe", "Pipes");
        descriptor.options = vec![OptionSpec::text("a.*", "x|y\n<z> `<z>`").default("\n")];
        let row = "| `a.*` | text; default `\\n` | x\\|y \\<z> `<z>` |\n";
        assert!(markdown(&descriptor).ends_with(row), "{}", markdown(&descriptor));
    }
}
