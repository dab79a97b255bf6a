//! `mqflow plugins test`: drives a plugin through its contract, against a real broker or database.

mod attempt;
mod checks;
mod functions;
mod lookups;
mod messages;
mod one_sided;
mod reading;
mod rows;
mod samples;
mod scans;
mod subject;
mod suite;
mod tables;
#[cfg(test)]
mod tests;
mod watch;
mod writing;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use mqflow_connector_api::{Plugin, parse_duration};
use mqflow_runtime::failure::{Failure, Outcome};
use mqflow_runtime::registry::Registry;

use self::subject::Subject;
use self::suite::Suite;
use self::watch::Watch;
use crate::commands::print;

#[derive(clap::Args)]
#[command(
    after_help = "The test writes a few dozen messages or rows, and leaves them. It reads as \
                        a job does, so it acknowledges what others wrote too: use no live table, \
                        queue or consumer group."
)]
pub struct Args {
    /// The plugin's library
    #[arg(value_name = "FILE.so")]
    library: PathBuf,
    /// A table option of all sides, which must reach the same topic, queue or table
    #[arg(long = "option", value_name = "KEY=VALUE", num_args = 1..)]
    options: Vec<String>,
    /// A table option of the source and the lookup only
    #[arg(long = "source-option", value_name = "KEY=VALUE", num_args = 1..)]
    source_options: Vec<String>,
    /// A table option of the sink only
    #[arg(long = "sink-option", value_name = "KEY=VALUE", num_args = 1..)]
    sink_options: Vec<String>,
    /// For rows and lookups: the table's columns and key, as in CREATE TABLE [default: a key `id`,
    /// and a column of each type that the connector takes]
    #[arg(long, value_name = "SQL")]
    columns: Option<String>,
    /// For a lookup with no sink of rows: a key that has a row
    #[arg(long = "known-key", value_name = "VALUE", num_args = 1.., allow_negative_numbers = true)]
    known_keys: Vec<String>,
    /// For functions: an entry of 'pipeline.global-job-parameters'
    #[arg(long = "parameter", value_name = "KEY=VALUE", num_args = 1..)]
    parameters: Vec<String>,
    /// The longest wait for a call to return, or for messages to come or come again
    #[arg(long, value_name = "DURATION", default_value = "60s", value_parser = timeout)]
    timeout: Duration,
}

fn timeout(text: &str) -> Result<Duration, &'static str> {
    let allowed = Duration::from_secs(1)..=Duration::from_secs(24 * 3600);
    let parsed = parse_duration(text).filter(|timeout| allowed.contains(timeout));
    parsed.ok_or("give a duration from 1s to 24h, such as 90s")
}

/// Only the named library is tested, whatever else is installed.
pub fn run(args: &Args, _installed: &Registry) -> Outcome<()> {
    let registry = load(args)?;
    suite::run_all(suites(args, &registry)?, print)
}

fn suites(args: &Args, registry: &Registry) -> Outcome<Vec<Suite>> {
    let parameters = pairs("--parameter takes", &args.parameters)?;
    if registry.functions.is_empty() && !parameters.is_empty() {
        return Err(Failure::invalid("--parameter is for functions, and the library has none")
            .with_help("give a table's options with --option"));
    }
    let watch = || Watch::new(args.timeout);
    let of_table = [&args.options, &args.source_options, &args.sink_options, &args.known_keys];
    let names_a_table = args.columns.is_some() || of_table.iter().any(|it| !it.is_empty());
    let mut suites = Vec::new();
    if names_a_table || registry.functions.is_empty() {
        suites = connector_suites(&tables::bind(args, registry)?, args.timeout);
    } else if !registry.connectors.is_empty() {
        let reason = "to test one too, give its options, or --option connector=NAME";
        suites.push(Suite::skipping("", "connectors", reason, watch()));
    }
    suites.extend(registry.functions.iter().map(|it| functions::suite(it, &parameters, watch())));
    Ok(suites)
}

/// The error quotes nothing, as it may be a secret.
fn pairs(flags_take: &str, texts: &[String]) -> Outcome<BTreeMap<String, String>> {
    let pair = |text: &String| match text.split_once('=') {
        Some((key, value)) if !key.trim().is_empty() => Ok((key.trim().into(), value.into())),
        _ => Err(Failure::invalid(format_args!("{flags_take} KEY=VALUE"))),
    };
    texts.iter().map(pair).collect()
}

fn load(args: &Args) -> Outcome<Registry> {
    let unusable = |cause: String| {
        Failure::invalid(format_args!("cannot load {}: {cause}", args.library.display()))
            .with_help("name the .so file that `cargo build` makes of the plugin's crate")
    };
    // The system's loader would look for a bare file name in its own folders.
    let path = args.library.canonicalize().map_err(|cause| unusable(cause.to_string()))?;
    let plugin = Plugin::load(&path).map_err(|cause| unusable(cause.to_string()))?;
    let mut registry = Registry::of(plugin.connectors);
    registry.add_functions(plugin.functions, Some(&path));
    registry.formats = crate::builtin::FORMATS;
    registry.folders = vec![path];
    Ok(registry)
}

fn connector_suites(subject: &Subject, timeout: Duration) -> Vec<Suite> {
    let watch = || Watch::new(timeout);
    let flow = match (&subject.source, &subject.sink) {
        (Some(source), Some(sink)) if source.is_bounded => {
            scans::suite(subject, source, sink, watch())
        }
        (Some(source), Some(sink)) => checks::suite(subject, source, sink, watch()),
        (Some(source), None) => one_sided::source_suite(subject, source, watch()),
        (None, Some(sink)) => one_sided::sink_suite(subject, sink, watch()),
        (None, None) => Suite::skipping(
            &subject.name,
            "round trip",
            "it has neither a source nor a sink",
            watch(),
        ),
    };
    let lookup = subject.lookup.as_ref().map(|lookup| lookups::suite(subject, lookup, watch()));
    [flow].into_iter().chain(lookup).collect()
}
