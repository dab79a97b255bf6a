//! What `SET` and `--set` mean to the runtime.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::Duration;

use mqflow_connector_api::{Error, OptionSpec, Options};
use mqflow_planner::Job;

use crate::failure::{Failure, Outcome, suggestion};
use crate::functions::{JOB_PARAMETERS, is_job_parameter, job_parameters};

pub const MAX_PARALLELISM: i64 = 1024;
pub const IGNORE_UNCLAIMED: &str = "execution.state-recovery.ignore-unclaimed-state";
pub const REPLAY_IN_DOUBT: &str = "mqflow.replay-in-doubt-checkpoint";
const OLD_IGNORE_UNCLAIMED: &str = "execution.savepoint.ignore-unclaimed-state";
pub const CHECKPOINT_TIMEOUT: &str = "execution.checkpointing.timeout";
pub const STATE_MEMORY: &str = "mqflow.state.memory-mb";
pub const FORGET_WATERMARKS: &str = "mqflow.state.forget-watermarks";
pub const ALLOW_NEW_STATE: &str = "mqflow.state.allow-new-operators";
pub const TRANSACTION_TIMEOUT: &str = "mqflow.replicas.transaction-timeout";
const PARTITIONS: &str = "mqflow.replicas.partitions";
const STATE_LEASE: &str = "mqflow.state.lease";
const WATERMARK_INTERVAL: &str = "pipeline.auto-watermark-interval";
const IDLE_TIMEOUT: &str = "table.exec.source.idle-timeout";
const INTERVAL: &str = "execution.checkpointing.interval";

#[derive(Clone)]
pub struct Settings {
    pub name: Option<String>,
    pub parallelism: usize,
    pub checkpoint_interval: Duration,
    pub checkpoint_timeout: Duration,
    pub stall_timeout: Duration,
    pub progress_interval: Duration,
    pub batch_mode: bool,
    pub ignore_unclaimed_state: bool,
    pub replay_in_doubt: bool,
    pub stop_timeout: Duration,
    pub buffer_bytes: usize,
    pub state_memory_bytes: usize,
    pub state_lease: Duration,
    /// Of each operator's repartition topic.
    pub replica_partitions: usize,
    pub replica_transaction_timeout: Option<Duration>,
    pub allow_new_state: bool,
    pub forget_watermarks: bool,
    /// For a command that later goes on from where its input ended. No `SET` gives it.
    pub keeps_state_at_end: bool,
    /// Zero is never, for both.
    pub watermark_interval: Duration,
    pub idle_timeout: Duration,
    pub job_parameters: BTreeMap<String, String>,
}

pub fn specs() -> Vec<OptionSpec> {
    vec![
        OptionSpec::text("pipeline.name", "The job's name, and that of its state folder."),
        OptionSpec::text(JOB_PARAMETERS, "What functions read as they open."),
        OptionSpec::integer("parallelism.default", 1..=MAX_PARALLELISM, "Readers per source.")
            .default("1"),
        OptionSpec::duration(INTERVAL, "The time between checkpoints.").default("5s"),
        OptionSpec::duration(CHECKPOINT_TIMEOUT, "How long a checkpoint may take.")
            .default("10min"),
        OptionSpec::choice(
            "execution.runtime-mode",
            &["streaming", "batch", "automatic"],
            "`batch` refuses a source that never ends.",
        )
        .default("streaming"),
        OptionSpec::boolean(IGNORE_UNCLAIMED, "Drop the state of tables that the job has lost.")
            .default("false"),
        OptionSpec::boolean(OLD_IGNORE_UNCLAIMED, "Flink's older name for the same.")
            .default("false"),
        OptionSpec::boolean(REPLAY_IN_DOUBT, "Repeat a checkpoint whose commit is unknown.")
            .default("false"),
        OptionSpec::duration("mqflow.stop-timeout", "How long a stop may take.").default("10s"),
        OptionSpec::duration("mqflow.progress-interval", "How often long work is logged.")
            .default("10s"),
        OptionSpec::duration("mqflow.stall-timeout", "How long a ready job may make no progress.")
            .default("10s"),
        OptionSpec::integer("mqflow.buffer-mb", 1..=1 << 20, "MiB for all connectors' buffers.")
            .default("64"),
        OptionSpec::duration(WATERMARK_INTERVAL, "The time between watermarks.").default("200ms"),
        OptionSpec::duration(IDLE_TIMEOUT, "When a split with no messages stops counting.")
            .default("0"),
        OptionSpec::integer(STATE_MEMORY, 1..=1 << 20, "MiB for all keyed state.").default("256"),
        OptionSpec::duration(STATE_LEASE, "How long a silent process keeps its state on S3.")
            .default("10s"),
        OptionSpec::integer(
            PARTITIONS,
            1..=MAX_PARALLELISM,
            "The parts in which replicas share state.",
        )
        .default("16"),
        OptionSpec::duration(TRANSACTION_TIMEOUT, "How long their transactions may last."),
        OptionSpec::boolean(FORGET_WATERMARKS, "Start without the saved watermarks.")
            .default("false"),
        OptionSpec::boolean(ALLOW_NEW_STATE, "Start a new operator empty at saved positions.")
            .default("false"),
    ]
}

impl Default for Settings {
    fn default() -> Self {
        Self::read(&Options::default().with_defaults(&specs())).expect("the defaults are valid").0
    }
}

impl Settings {
    pub fn job_name(&self, script: &Path) -> String {
        let stem = || script.file_stem().unwrap_or_default().display().to_string();
        self.name.clone().unwrap_or_else(stem)
    }

    /// Also returns a warning for each `SET` that means nothing here.
    pub fn new(job: &Job, overrides: &BTreeMap<String, String>) -> Outcome<(Self, Vec<String>)> {
        let script = &job.settings;
        let written = script.iter().map(|set| (set.key.clone(), set.value.clone()));
        let options = Options::new(written.chain(overrides.clone())).with_defaults(&specs());
        let (settings, mut warnings) = Self::read(&options).map_err(|error| {
            let key = error.option.as_ref().filter(|key| !overrides.contains_key(*key));
            let span = script.iter().find(|set| Some(&set.key) == key).map(|set| &set.key_span);
            Failure { span: span.cloned(), ..error.into() }
        })?;
        let superseded: BTreeSet<&str> = (job.superseded_settings.iter())
            .map(|set| set.key.as_str())
            .filter(|key| !mqflow_planner::SETTINGS.contains(key) && !overrides.contains_key(*key))
            .collect();
        warnings.extend(superseded.into_iter().map(|key| {
            format!(
                "the setting '{key}' changes after a statement, but a script is one job: \
                 only the value at its end counts"
            )
        }));
        Ok((settings, warnings))
    }

    fn read(options: &Options) -> Result<(Self, Vec<String>), Error> {
        let specs = specs();
        let known =
            || specs.iter().map(|s| s.key.as_str()).chain(mqflow_planner::SETTINGS.to_vec());
        let mut warnings = Vec::new();
        for (key, _) in options.given() {
            if let Some(spec) = specs.iter().find(|spec| spec.key == key) {
                spec.check(options, key)?;
            } else if key.starts_with("mqflow.") {
                let help = suggestion(key, known(), "the settings are");
                return Err(Error::option(key, "is not a setting").with_help(help));
            } else if !known().any(|known| known == key)
                && !is_job_parameter(key)
                && !mqflow_objects::is_setting(key)
            {
                let nearest = mqflow_planner::suggest(key, known());
                let hint =
                    nearest.map(|key| format!("; did you mean '{key}'?")).unwrap_or_default();
                warnings.push(format!("the setting '{key}' has no effect in mqflow{hint}"));
            }
        }
        let settings = Self {
            name: options.get("pipeline.name").filter(|name| !name.is_empty()).map(str::to_owned),
            parallelism: options.number("parallelism.default")?,
            checkpoint_interval: options.duration(INTERVAL)?,
            checkpoint_timeout: options.duration(CHECKPOINT_TIMEOUT)?,
            stall_timeout: options.duration("mqflow.stall-timeout")?,
            progress_interval: options.duration("mqflow.progress-interval")?,
            batch_mode: options
                .text("execution.runtime-mode")?
                .trim()
                .eq_ignore_ascii_case("batch"),
            ignore_unclaimed_state: options.boolean(IGNORE_UNCLAIMED)?
                || options.boolean(OLD_IGNORE_UNCLAIMED)?,
            replay_in_doubt: options.boolean(REPLAY_IN_DOUBT)?,
            stop_timeout: options.duration("mqflow.stop-timeout")?,
            buffer_bytes: options.number::<usize>("mqflow.buffer-mb")? << 20,
            state_memory_bytes: options.number::<usize>(STATE_MEMORY)? << 20,
            state_lease: options.duration(STATE_LEASE)?,
            replica_partitions: options.number(PARTITIONS)?,
            replica_transaction_timeout: options
                .optional(TRANSACTION_TIMEOUT, Options::duration)?,
            watermark_interval: options.duration(WATERMARK_INTERVAL)?,
            idle_timeout: options.duration(IDLE_TIMEOUT)?,
            job_parameters: job_parameters(options)?,
            forget_watermarks: options.boolean(FORGET_WATERMARKS)?,
            keeps_state_at_end: false,
            allow_new_state: options.boolean(ALLOW_NEW_STATE)?,
        };
        if settings.checkpoint_interval < Duration::from_millis(10) {
            return Err(Error::option(INTERVAL, "must be 10ms or more").with_help(
                "checkpoints cannot be turned off, since they are what commits the output",
            ));
        }
        if settings.checkpoint_timeout < Duration::from_millis(10) {
            return Err(Error::option(CHECKPOINT_TIMEOUT, "must be 10ms or more"));
        }
        if !(Duration::from_millis(500)..=Duration::from_secs(3600)).contains(&settings.state_lease)
        {
            return Err(Error::option(STATE_LEASE, "must be from 500ms to 1h"));
        }
        if settings.replica_transaction_timeout.is_some_and(|it| it <= settings.checkpoint_interval)
        {
            return Err(Error::option(
                TRANSACTION_TIMEOUT,
                format_args!("must be longer than '{INTERVAL}'"),
            ));
        }
        if settings.watermark_interval.is_zero() {
            warnings.push(format!(
                "with '{WATERMARK_INTERVAL}' at 0, a table gives no watermark before its end, \
                 unless its 'scan.watermark.emit.strategy' is 'on-event'"
            ));
        }
        Ok((settings, warnings))
    }
}
