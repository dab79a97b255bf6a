//! Plans the tables that are tried, each with the given options. All that it knows of a connector
//! comes from that one's declarations.

use mqflow_connector_api::{Descriptor, OptionKind, OptionSpec, Options};
use mqflow_runtime::failure::{Failure, Outcome};
use mqflow_runtime::registry::Registry;
use mqflow_runtime::settings::Settings;
use mqflow_runtime::tables::{self, JobPlan, SKIP_HEADER, Sharing, Source};
use mqflow_types::{Field, SqlType};
use tracing::warn;

use super::Args;
use super::draft::Draft;
use super::given::{Given, Pairs, pair};
use super::keys::{KEY_FIELDS, KEY_FORMAT, KEY_PREFIX, VALUE_FIELDS};
use super::names::quoted;
use super::part::Part;
use super::readings::{Reading, files};
use super::sample::{self, Message};
use crate::cli::JobFlags;
use crate::commands::job::Parsed;
use crate::script::Script;

/// They need the finished table, or would keep a sample from ending.
const ONLY_WHEN_FINISHED: [&str; 2] = ["scan.watermark.", "source.monitor-interval"];
/// They speak of the columns, which a probe does not have.
const NOT_FOR_PROBES: [&str; 5] =
    [KEY_FIELDS, KEY_PREFIX, VALUE_FIELDS, SKIP_HEADER, "value.format"];

pub struct Setup<'a> {
    pub descriptor: Descriptor,
    /// All that were given, with their variables filled in.
    pub given: Options,
    pub value: Part,
    pub key: Part,
    args: &'a Args,
    registry: &'a Registry,
    flags: JobFlags,
    /// The connector's own options.
    options: Pairs,
    finishing_options: Pairs,
}

impl<'a> Setup<'a> {
    pub fn new(args: &'a Args, registry: &'a Registry) -> Outcome<Self> {
        let Given { mut options, secrets } = Given::new(&args.options, registry)?;
        let secrets = secrets.iter().map(|(name, value)| format!("{name}={value}"));
        let flags = JobFlags {
            variables: args.variables.iter().cloned().chain(secrets).collect(),
            secrets_dir: args.secrets_dir.clone(),
            settings: args.settings.clone(),
            ..JobFlags::default()
        };
        let bare = Draft::new(&args.name, vec![Field::new("message", SqlType::BYTES)], &options);
        let parsed = parse(&bare.text(), &flags, registry)?;
        let table = parsed.job.tables.first().ok_or_else(|| Failure::fatal("no table was made"))?;
        let descriptor = registry.choose(table)?.descriptor.clone();
        let given = Options::new(table.options.iter().map(|it| (&it.key, &it.value)));

        let usable = |key: &&str| spec(&descriptor, key).is_some();
        let mut keys = ["format", "value.format"].into_iter().filter(usable);
        let value = match keys.clone().find(|key| given.is_given(key)).or_else(|| keys.next()) {
            Some(format_key) => Part::take(&mut options, &given, format_key)?,
            None => Part::default(),
        };
        let key = match spec(&descriptor, KEY_FORMAT) {
            Some(_) => Part::take(&mut options, &given, KEY_FORMAT)?,
            None => Part::default(),
        };
        if !options.iter().any(|(key, _)| key.to_lowercase().contains("start")) {
            options.extend(choice(&descriptor, "start", "earliest"));
        }
        let (finishing_options, options) = (options.into_iter())
            .partition(|(key, _)| ONLY_WHEN_FINISHED.iter().any(|it| key.starts_with(it)));
        let key = key.with_registry_of(&value);
        Ok(Self {
            descriptor,
            given,
            value,
            key,
            args,
            registry,
            flags,
            options,
            finishing_options,
        })
    }

    pub fn spec(&self, key: &str) -> Option<&OptionSpec> {
        spec(&self.descriptor, key)
    }

    /// Whether the format decides how the input is cut into messages.
    pub fn reads_plain_files(&self) -> bool {
        self.spec(SKIP_HEADER).is_some() && !files::holds_base64(&self.given)
    }

    /// A table that gives each message, and its key, as bytes.
    pub fn probe(&self) -> Outcome<Source> {
        let source = self.probe_as(&Reading::new("raw", Vec::new()), false)?;
        if self.value.format_key.is_none() && !source.value.format.name().ends_with("json") {
            let message = format!("a {} table has no messages to infer from", self.descriptor);
            return Err(Failure::invalid(message)
                .with_help("infer needs a connector that takes a 'format'"));
        }
        Ok(source)
    }

    /// With `has_options`, it has the options that were given for the format.
    pub fn probe_as(&self, reading: &Reading, has_options: bool) -> Outcome<Source> {
        let mut draft = Draft::new(
            &self.args.name,
            vec![Field::new("message", SqlType::STRING)],
            &self.options,
        );
        draft.options.retain(|(key, _)| !NOT_FOR_PROBES.contains(&key.as_str()));
        let format = self.value.pairs(reading).into_iter();
        draft.options.extend(format.take(if has_options { usize::MAX } else { 1 }));
        if let Some(key_format) = self.spec(KEY_FORMAT) {
            draft.columns.push(Field::new("key", SqlType::BYTES));
            draft.primary_key.extend(key_format.required.then(|| "key".into()));
            let options = [(KEY_FORMAT, "raw"), (KEY_FIELDS, "key"), (VALUE_FIELDS, "EXCEPT_KEY")];
            let known = options.into_iter().filter(|(key, _)| self.spec(key).is_some());
            draft.options.extend(known.map(|(key, value)| pair(key, value)));
        }
        // What a log holds now is enough, so there is no need to wait for more.
        let starts_later = |(key, value): &(String, String)| {
            key.contains("bounded") || (key.contains("start") && !value.starts_with("earliest"))
        };
        if !self.options.iter().any(starts_later) {
            draft.options.extend(choice(&self.descriptor, "bounded", "latest"));
        }
        self.plan(&draft)
    }

    pub fn sample(&self, source: &Source) -> Outcome<Vec<Message>> {
        sample::take(source, self.args.limit.get(), self.args.wait)
    }

    pub fn sample_again(&self, source: &Source) -> Outcome<Vec<Message>> {
        let help = "a file must hold a row below its header; save what a pipe gives in a file, as \
                    this format needs a second reading";
        self.sample(source).map_err(|failure| match failure.message.contains(sample::EMPTY) {
            true => failure.with_help(help),
            false => failure,
        })
    }

    pub fn draft(&self, reading: &Reading) -> Draft {
        let mut draft = Draft::new(&self.args.name, reading.columns.clone(), &self.options);
        draft.remarks.clone_from(&reading.remarks);
        draft.options.extend(self.value.pairs(reading));
        if reading.has_header {
            draft.set_default(SKIP_HEADER, "true");
        }
        if !self.value.has_options_for(&reading.format) {
            draft.remark(
                "The messages name no schema, so the options of the registry are left out.",
            );
        }
        draft
    }

    pub fn plan(&self, draft: &Draft) -> Outcome<Source> {
        let sources = self.join(draft)?.stages.into_iter().flat_map(|stage| stage.sources);
        sources.into_iter().next().ok_or_else(|| Failure::fatal("the table is not read"))
    }

    /// The statement, if a script that reads the table would pass `mqflow check`.
    pub fn finish(&self, mut draft: Draft) -> Outcome<String> {
        draft.options.extend(self.finishing_options.iter().cloned());
        self.join(&draft)?.warnings().iter().for_each(|warning| warn!("{warning}"));
        Ok(draft.text())
    }

    fn join(&self, draft: &Draft) -> Outcome<JobPlan> {
        let text = format!("{}SELECT * FROM {};", draft.text(), quoted(&draft.name));
        let Parsed { job, overrides, .. } = parse(&text, &self.flags, self.registry)?;
        let (settings, _) = Settings::new(&job, &overrides)?;
        tables::join(&job, "infer".into(), settings, Sharing::default(), self.registry)
    }
}

fn parse(text: &str, flags: &JobFlags, registry: &Registry) -> Outcome<Parsed> {
    let parsed = Parsed::new(&Script::from_text("the table", text), flags, registry)?;
    parsed.faults.first().cloned().map_or(Ok(parsed), Err)
}

fn spec<'a>(descriptor: &'a Descriptor, key: &str) -> Option<&'a OptionSpec> {
    descriptor.options.iter().find(|spec| spec.key == key)
}

/// The first option with `word` in its key and a choice that starts with `wanted`, set to that.
fn choice(descriptor: &Descriptor, word: &str, wanted: &str) -> Option<(String, String)> {
    descriptor.options.iter().filter(|spec| spec.key.to_lowercase().contains(word)).find_map(
        |spec| {
            let OptionKind::Choice { choices } = &spec.kind else { return None };
            Some(pair(&spec.key, choices.iter().find(|choice| choice.starts_with(wanted))?))
        },
    )
}
