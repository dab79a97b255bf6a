//! The connector under test, bound as a source and as a sink the way a job binds it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use mqflow_connector_api::{self as api, Context, Event, Guarantee, Host, HostServices, Plugin};
use mqflow_planner::{Environment, Property, Table};
use mqflow_runtime::failure::{Failure, Outcome};
use mqflow_runtime::registry::{Registered, Registry};
use mqflow_runtime::tables::{Endpoint, Sharing, Sink, Source};
use mqflow_types::SessionZone;

use super::Args;
use super::messages::Mark;

pub const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(1);
const BUFFER_BYTES: usize = 16 << 20;

type Pairs = BTreeMap<String, String>;

pub struct Subject {
    pub source: End,
    pub sink: End,
    /// What the source promises.
    pub guarantee: Guarantee,
    pub sink_has_key: bool,
    pub sink_metadata_columns: usize,
}

pub struct End {
    pub registered: Arc<Registered>,
    pub table: api::Table,
}

impl Subject {
    pub fn bind(args: &Args) -> Outcome<Self> {
        let registry = load(args)?;
        let source = table("source", args, &args.source_options, &registry)?;
        let sink = table("sink", args, &args.sink_options, &registry)?;
        let alone = &Sharing::default();
        let source = Source::new(&source, SessionZone::UTC, &[true], 1, alone, &registry)?;
        let sink = Sink::new(&sink, SessionZone::UTC, alone, &registry)?;
        if source.plan.bounded {
            return Err(Failure::invalid(
                "the source ends, so it cannot read what the test writes",
            )
            .with_help("give options that make it endless"));
        }
        if source.endpoint.parallelism > 1 || sink.endpoint.parallelism > 1 {
            return Err(Failure::invalid("the test runs one reader and one writer")
                .with_help("remove 'scan.parallelism' and 'sink.parallelism'"));
        }
        for warning in source.plan.warnings.iter().chain(&sink.plan.warnings) {
            tracing::warn!("{warning}");
        }
        let end = |it: Endpoint| End { registered: it.registered, table: it.request };
        Ok(Self {
            guarantee: source.plan.guarantee,
            sink_has_key: sink.key.is_some(),
            sink_metadata_columns: sink.metadata.len(),
            source: end(source.endpoint),
            sink: end(sink.endpoint),
        })
    }
}

fn load(args: &Args) -> Outcome<Registry> {
    let unusable = |cause: String| {
        Failure::invalid(format_args!("cannot load {}: {cause}", args.library.display()))
            .with_help("name the .so file that `cargo build` makes of the plugin's crate")
    };
    // The system's loader would look for a bare file name in its own folders.
    let path = args.library.canonicalize().map_err(|cause| unusable(cause.to_string()))?;
    let plugin = Plugin::load(&path).map_err(|cause| unusable(cause.to_string()))?;
    let connectors = plugin.connectors.into_iter().map(|connector| {
        let descriptor = connector.describe();
        Arc::new(Registered { connector, descriptor, library: Some(path.clone()) })
    });
    Ok(Registry {
        connectors: connectors.collect(),
        formats: crate::builtin::FORMATS,
        folders: vec![path.clone()],
        ..Registry::default()
    })
}

/// A one-column table with the common options, and `own` over them.
fn table(name: &str, args: &Args, own: &[String], registry: &Registry) -> Outcome<Arc<Table>> {
    let mut options =
        args.options.iter().chain(own).map(|it| pair(it)).collect::<Outcome<Pairs>>()?;
    let is_given = |options: &Pairs, key| options.keys().any(|it| it.eq_ignore_ascii_case(key));
    if !is_given(&options, "connector") {
        options.insert("connector".into(), first_name(registry)?);
    }
    let chosen = registry.choose(&declare(name, &options)?)?;
    let takes_format = chosen.descriptor.options.iter().any(|spec| spec.key == "format");
    if takes_format && !is_given(&options, "format") && !is_given(&options, "value.format") {
        options.insert("format".into(), "raw".into());
    }
    declare(name, &options).map(Arc::new)
}

/// The error quotes nothing, as it may be a secret.
fn pair(text: &str) -> Outcome<(String, String)> {
    match text.split_once('=') {
        Some((key, value)) if !key.trim().is_empty() => Ok((key.trim().into(), value.into())),
        _ => Err(Failure::invalid("--option, --source-option and --sink-option take KEY=VALUE")),
    }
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
fn declare(name: &str, options: &Pairs) -> Outcome<Table> {
    let script = format!("CREATE TABLE `{name}` (body STRING) WITH ('connector' = 'none');");
    let environment = Environment { variable: &|_| None, overrides: &Pairs::new() };
    let declared = mqflow_planner::plan(&script, &environment)?.tables.pop();
    let mut table = (declared.and_then(Arc::into_inner))
        .ok_or_else(|| Failure::fatal("cannot declare the test's table"))?;
    table.options = (options.clone().into_iter())
        .map(|(key, value)| Property { key, value, key_span: 0..0, value_span: 0..0 })
        .collect();
    Ok(table)
}

/// The context of one more attempt of the same job, and the flag that cancels it.
pub fn attempt(mark: &Mark) -> (Context, Arc<AtomicBool>) {
    let cancelled = Arc::new(AtomicBool::new(false));
    let mut context = Context::default();
    context.job_name = "plugins-test".into();
    context.job_id.clone_from(&mark.0);
    context.attempt_id = format!("{:016x}", fastrand::u64(..));
    context.parallelism = 1;
    context.buffer_bytes = BUFFER_BYTES;
    context.checkpoint_interval = CHECKPOINT_INTERVAL;
    context.host = Host::new(Services(cancelled.clone()));
    (context, cancelled)
}

struct Services(Arc<AtomicBool>);

impl HostServices for Services {
    fn notify(&self, event: Event) {
        match event {
            Event::Warning(text) => tracing::warn!("{text}"),
            Event::Info(text) | Event::Debug(text) => tracing::debug!("{text}"),
            _ => {}
        }
    }

    fn is_cancelled(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}
