//! Checks a table's options against what its connector declares.

use mqflow_connector_api::{Descriptor, Error, OptionSpec, Options, Payload, Result, Side};
use mqflow_planner::Table;

use super::{lookup_options, watermarks};
use crate::failure::suggestion;
use crate::secrets;
use crate::settings::MAX_PARALLELISM;

pub const SCAN_PARALLELISM: &str = "scan.parallelism";
pub const DEAD_LETTER_TABLE: &str = "dead-letter.table";
pub const SINK_PARALLELISM: &str = "sink.parallelism";

/// The connector's options, and those that every table has.
pub fn specs(descriptor: &Descriptor) -> Vec<OptionSpec> {
    let common = [
        OptionSpec::text("connector", "The connector's name."),
        OptionSpec::text(DEAD_LETTER_TABLE, "The table that takes bad messages.").source(),
        OptionSpec::integer(SCAN_PARALLELISM, 1..=MAX_PARALLELISM, "Parallel readers.").source(),
        OptionSpec::integer(SINK_PARALLELISM, 1..=MAX_PARALLELISM, "Parallel writers.").sink(),
    ];
    let added =
        common.into_iter().chain(watermarks::specs()).chain(lookup_options::specs(descriptor));
    descriptor.options.iter().cloned().chain(added).collect()
}

/// The declaration of `key`: the exact one, else the longest pattern.
pub fn spec_of<'a>(specs: &'a [OptionSpec], key: &str) -> Option<&'a OptionSpec> {
    specs
        .iter()
        .filter(|spec| spec.matches(key))
        .max_by_key(|spec| (spec.key == key, spec.key.len()))
}

/// Returns the options with their defaults. Those of formats are left to [`check_all_claimed`].
/// A table that is looked up has no side.
pub fn validate(table: &Table, descriptor: &Descriptor, side: Option<Side>) -> Result<Options> {
    let specs = specs(descriptor);
    let options = Options::new(table.options.iter().map(|option| {
        let respelt = specs
            .iter()
            .find(|spec| descriptor.keys_ignore_case && spec.key.eq_ignore_ascii_case(&option.key));
        (respelt.map_or(&option.key, |spec| &spec.key), &option.value)
    }));
    secrets::remember_options(&specs, &options);
    for (key, _) in options.given() {
        match spec_of(&specs, key) {
            Some(spec) => spec.check(&options, key)?,
            None if is_format_option(&options, key) => {}
            None => return Err(unknown(&options, key, &specs, &descriptor.to_string())),
        }
    }
    let applies =
        |spec: &&OptionSpec| spec.required && spec.side.is_none_or(|own| Some(own) == side);
    if let Some(missing) = specs.iter().filter(applies).find(|spec| !options.is_given(&spec.key)) {
        return Err(Error::option(&missing.key, "is required").with_help(&missing.doc));
    }
    Ok(options.with_defaults(&specs))
}

/// The error for a key that `owner`, a connector or format, does not declare.
pub fn unknown(options: &Options, key: &str, specs: &[OptionSpec], owner: &str) -> Error {
    let known: Vec<String> = specs.iter().map(|spec| options.full_key(&spec.key)).collect();
    let help = suggestion(&options.full_key(key), known.iter().map(String::as_str), "it takes");
    options.invalid(key, format_args!("is not an option of {owner}")).with_help(help)
}

/// Whether `key` starts with a format's name, even that of a format which we lack: the error about
/// the format itself is the more useful one.
fn is_format_option(options: &Options, key: &str) -> bool {
    let bare = key.strip_prefix("key.").or(key.strip_prefix("value.")).unwrap_or(key);
    let Some((name, _)) = bare.split_once('.') else { return false };
    mqflow_formats::formats().iter().any(|format| format.name() == name)
        || options.given().any(|(key, value)| key.ends_with("format") && value == name)
}

/// Refuses an option of a format that the table does not use in that place.
pub fn check_all_claimed(
    options: &Options,
    descriptor: &Descriptor,
    payloads: &[&Payload],
) -> Result<()> {
    let specs = specs(descriptor);
    let prefixes: Vec<String> = (payloads.iter().map(|payload| payload.options.full_key("")))
        .filter(|prefix| !prefix.is_empty())
        .collect();
    let is_claimed = |key: &str| {
        spec_of(&specs, key).is_some() || prefixes.iter().any(|prefix| key.starts_with(prefix))
    };
    let Some((stray, _)) = options.given().find(|(key, _)| !is_claimed(key)) else { return Ok(()) };
    let error = Error::option(stray, "belongs to no format that this table uses");
    Err(match prefixes.as_slice() {
        [] => error.with_help("remove it"),
        _ => error.with_help(format_args!(
            "this table's format options start with '{}'",
            prefixes.join("' or '")
        )),
    })
}

/// Whether a table that no statement uses seems meant for reading or for writing.
pub fn likely_side(table: &Table, descriptor: &Descriptor) -> Side {
    let specs = specs(descriptor);
    let votes = |side: Side| {
        let sides = table.options.iter().filter_map(|option| spec_of(&specs, &option.key)?.side);
        sides.filter(|own| *own == side).count()
    };
    let is_sink = descriptor.source.is_none() || votes(Side::Sink) > votes(Side::Source);
    if is_sink { Side::Sink } else { Side::Source }
}
