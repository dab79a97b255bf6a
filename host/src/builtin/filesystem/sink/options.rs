//! The options of a sink, and which of them mean nothing to a table.

use mqflow_connector_api::{OptionSpec, Options, Result, Table};

pub const FILE_SIZE: &str = "sink.rolling-policy.file-size";
pub const ROLLOVER: &str = "sink.rolling-policy.rollover-interval";
pub const INACTIVITY: &str = "sink.rolling-policy.inactivity-interval";
pub const CHECK_INTERVAL: &str = "sink.rolling-policy.check-interval";
pub const POLICY: &str = "sink.partition-commit.policy.kind";
pub const POLICY_CLASS: &str = "sink.partition-commit.policy.class";
pub const POLICY_PARAMETERS: &str = "sink.partition-commit.policy.class.parameters";
pub const TRIGGER: &str = "sink.partition-commit.trigger";
pub const DELAY: &str = "sink.partition-commit.delay";
pub const TIME_ZONE: &str = "sink.partition-commit.watermark-time-zone";
pub const SUCCESS_NAME: &str = "sink.partition-commit.success-file.name";
pub const EXTRACTOR: &str = "partition.time-extractor.kind";
pub const EXTRACTOR_CLASS: &str = "partition.time-extractor.class";
pub const PATTERN: &str = "partition.time-extractor.timestamp-pattern";
pub const FORMATTER: &str = "partition.time-extractor.timestamp-formatter";
pub const COMPACTION: &str = "auto-compaction";
const COMPACTION_SIZE: &str = "compaction.file-size";
const COMPACTION_THREADS: &str = "compaction.parallelism";
const SHUFFLE: &str = "sink.shuffle-by-partition.enable";
const EXTENSION: &str = "sink.file-extension";

const TRIGGERS: [(&str, bool); 2] = [("process-time", false), ("partition-time", true)];
pub const LONGEST_EXTENSION: usize = 32;

pub fn options() -> Vec<OptionSpec> {
    let refused = "Refused: mqflow runs no Java class.";
    let options = [
        OptionSpec::text(EXTENSION, "Ends the name of each part, as `.json` does."),
        OptionSpec::text(FILE_SIZE, "A part is closed once it is larger.").default("128MB"),
        OptionSpec::duration(ROLLOVER, "A part is closed at this age.").default("30min"),
        OptionSpec::duration(INACTIVITY, "A part is closed after this time with no row.")
            .default("30min"),
        OptionSpec::duration(CHECK_INTERVAL, "How often those two times are looked at.")
            .default("1min"),
        OptionSpec::text(POLICY, "`success-file` marks each partition that is complete."),
        OptionSpec::choice(TRIGGER, &TRIGGERS.map(|it| it.0), "The clock that completes one.")
            .default("process-time"),
        OptionSpec::duration(DELAY, "How long after its time a partition is complete.")
            .default("0s"),
        OptionSpec::text(TIME_ZONE, "The zone of the partitions' times.").default("UTC"),
        OptionSpec::text(SUCCESS_NAME, "The name of the mark.").default("_SUCCESS"),
        OptionSpec::text(PATTERN, "A partition's time, with `$column` for each value."),
        OptionSpec::text(FORMATTER, "The Java date pattern in which that time is written."),
        OptionSpec::text(EXTRACTOR, "Only `default`.").default("default"),
        OptionSpec::text(EXTRACTOR_CLASS, refused),
        OptionSpec::text(POLICY_CLASS, refused),
        OptionSpec::text(POLICY_PARAMETERS, refused),
        OptionSpec::boolean(COMPACTION, "Close each part at each checkpoint. None are merged.")
            .default("false"),
        OptionSpec::text(COMPACTION_SIZE, "No effect but a warning."),
        OptionSpec::integer(COMPACTION_THREADS, 1..=i64::MAX, "No effect but a warning."),
        OptionSpec::boolean(SHUFFLE, "No effect but a warning.").default("false"),
    ];
    options.map(OptionSpec::sink).into()
}

pub fn is_by_partition_time(options: &Options) -> Result<bool> {
    options.choice(TRIGGER, &TRIGGERS)
}

pub fn has_rolling_policy(options: &Options) -> bool {
    [FILE_SIZE, ROLLOVER, INACTIVITY, CHECK_INTERVAL].iter().any(|key| options.is_given(key))
}

/// With its dot, or empty.
pub fn extension(table: &Table) -> Result<String> {
    if !table.options.is_given(EXTENSION) {
        return Ok(String::new());
    }
    let text = file_name(&table.options, EXTENSION, LONGEST_EXTENSION)?;
    Ok(format!(".{}", text.strip_prefix('.').unwrap_or(text)))
}

pub fn file_name<'a>(options: &'a Options, key: &str, longest: usize) -> Result<&'a str> {
    let name = options.text(key)?;
    if name.len() > longest
        || matches!(name, "" | "." | "..")
        || name.contains(|it: char| it == '/' || it.is_control())
    {
        let rule = format!("must fit in a file's name: 1 to {longest} bytes, with no `/`");
        return Err(options.invalid(key, rule));
    }
    Ok(name)
}

pub fn warnings(table: &Table) -> Result<Vec<String>> {
    let options = &table.options;
    let mut warnings = Vec::new();
    let mut no_effect = |keys: &[&str], cause: &str| {
        let given = keys.iter().filter(|key| options.is_given(key));
        warnings.extend(given.map(|key| format!("'{key}' has no effect: {cause}")));
    };
    let of_time = [TIME_ZONE, PATTERN, FORMATTER];
    let of_commits = [&[POLICY, TRIGGER, DELAY, SUCCESS_NAME], &of_time[..]].concat();
    if table.partitioned_by.is_empty() {
        no_effect(&of_commits, "the table has no PARTITIONED BY");
    } else if !options.is_given(POLICY) {
        no_effect(&of_commits, &format!("'{POLICY}' is not set"));
    } else if !is_by_partition_time(options)? {
        no_effect(&of_time, &format!("'{TRIGGER}' is not 'partition-time'"));
    }
    no_effect(&[COMPACTION_SIZE, COMPACTION_THREADS], "mqflow merges no files");
    let advice = "for one file in each partition, set 'sink.parallelism' = '1'";
    if options.boolean(SHUFFLE)? {
        no_effect(&[SHUFFLE], &format!("any writer may write to any partition; {advice}"));
    }
    if options.boolean(COMPACTION)? {
        warnings.push(format!(
            "'{COMPACTION}' publishes at every checkpoint, but merges no files; {advice}"
        ));
    }
    if table.replica.is_some() && has_rolling_policy(options) {
        let warning = "a replica closes its files at every checkpoint, whatever its rolling policy";
        warnings.push(warning.into());
    }
    Ok(warnings)
}
