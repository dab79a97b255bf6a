//! The options of Flink's connector. The host adds those of lookups and of parallelism.

use mqflow_connector_api::{Descriptor, Guarantee, OptionSpec, Options, Result};

pub const URL: &str = "url";
pub const TABLE_NAME: &str = "table-name";
pub const USERNAME: &str = "username";
pub const PASSWORD: &str = "password";
pub const PROPERTIES: &str = "connection-properties.";
pub const CONNECT_TIMEOUT: &str = "connection.max-retry-timeout";
pub const PARTITION_COLUMN: &str = "scan.partition.column";
pub const PARTITION_COUNT: &str = "scan.partition.num";
pub const LOWER_BOUND: &str = "scan.partition.lower-bound";
pub const UPPER_BOUND: &str = "scan.partition.upper-bound";
pub const FETCH_SIZE: &str = "scan.fetch-size";
pub const FLUSH_ROWS: &str = "sink.buffer-flush.max-rows";
pub const FLUSH_INTERVAL: &str = "sink.buffer-flush.interval";
pub const MAX_RETRIES: &str = "sink.max-retries";
const DRIVER: &str = "driver";
const COMPATIBLE_MODE: &str = "compatible-mode";
const AUTO_COMMIT: &str = "scan.auto-commit";
const FILTER_POLICY: &str = "filter.handling.policy";

const INT_MAX: i64 = i32::MAX as i64;

pub fn describe() -> Descriptor {
    let mut descriptor = Descriptor::new("jdbc", "Tables of PostgreSQL, MySQL and MariaDB");
    descriptor.source = Some(Guarantee::ExactlyOnce);
    descriptor.sink = Some(Guarantee::AtLeastOnce);
    descriptor.lookup = true;
    descriptor.options = vec![
        OptionSpec::text(URL, "`jdbc:postgresql://HOST:PORT/DATABASE?NAME=VALUE&…`, or the same with `mysql` or `mariadb`.").required(),
        OptionSpec::text(TABLE_NAME, "The table or view in the database, as `TABLE` or `SCHEMA.TABLE`.").required(),
        OptionSpec::text(USERNAME, "The user to log in as. It goes with `password`."),
        OptionSpec::text(PASSWORD, "That user's password.").secret(),
        OptionSpec::text(DRIVER, "The class of a Java driver. It must be one for the URL's database; none is loaded."),
        OptionSpec::text(COMPATIBLE_MODE, "Refused, as it is in Flink for these databases."),
        OptionSpec::text("connection-properties.*", "A parameter of the URL. The URL's own wins."),
        OptionSpec::text("connection-properties.*assword", "The same, for a password.").secret(),
        OptionSpec::duration(CONNECT_TIMEOUT, "The longest that one try to connect and check the table may take.").default("60s"),
        OptionSpec::text(PARTITION_COLUMN, "A numeric column by which a scan is divided. It goes with the three options below.").source(),
        OptionSpec::integer(PARTITION_COUNT, 1..=100_000, "The number of partitions.").source(),
        OptionSpec::integer(LOWER_BOUND, i64::MIN..=i64::MAX, "The least value that is read.").source(),
        OptionSpec::integer(UPPER_BOUND, i64::MIN..=i64::MAX, "The greatest value that is read.").source(),
        OptionSpec::integer(FETCH_SIZE, -INT_MAX - 1..=INT_MAX, "A scan hands on rows once it has this many, or 256 KiB. Below 1 it is 1024. Rows stream whatever it is.").default("0").source(),
        OptionSpec::boolean(AUTO_COMMIT, "Has no effect: each partition is one statement, whose rows stream.").default("true").source(),
        OptionSpec::choice(FILTER_POLICY, &["always", "never"], "mqflow applies filters itself, so `always` gets a warning.").default("never").source(),
        OptionSpec::integer(FLUSH_ROWS, 0..=INT_MAX, "A flush starts once this many rows wait; 0 turns that off. If given, it also limits the rows of a transaction.").default("100").sink(),
        OptionSpec::duration(FLUSH_INTERVAL, "The longest that a row waits for a flush; 0 turns that off. Each checkpoint flushes too.").default("1s").sink(),
        OptionSpec::integer(MAX_RETRIES, 0..=INT_MAX, "How often a failed transaction is tried again, after waits of 0, 1, 2… seconds.").default("3").sink(),
    ];
    descriptor
}

pub fn check_driver(options: &Options, drivers: &[&str]) -> Result<()> {
    if options.is_given(COMPATIBLE_MODE) {
        let error = options.invalid(COMPATIBLE_MODE, "is not supported for this database");
        return Err(error.with_help("remove it"));
    }
    match options.get(DRIVER) {
        Some(driver) if !drivers.contains(&driver.trim()) => Err(options
            .invalid(DRIVER, "names no driver for the URL's database")
            .with_help(format_args!("remove it, or write '{}'", drivers.join("' or '")))),
        _ => Ok(()),
    }
}

pub fn all_or_none(options: &Options, keys: &[&str]) -> Result<()> {
    let first = |is_given: bool| keys.iter().find(|key| options.is_given(key) == is_given);
    match first(true).zip(first(false)) {
        Some((given, missing)) => {
            Err(options.invalid(given, format_args!("needs '{missing}' too")))
        }
        None => Ok(()),
    }
}

pub fn reading_warnings(options: &Options) -> Result<Vec<String>> {
    let mut warnings = Vec::new();
    if !options.boolean(AUTO_COMMIT)? {
        warnings.push(format!("'{AUTO_COMMIT}' has no effect: a scan's rows always stream"));
    }
    if options.choice(FILTER_POLICY, &[("always", true), ("never", false)])? {
        warnings.push(format!(
            "'{FILTER_POLICY}' has no effect: mqflow applies filters itself; \
             to filter in the database, read a view"
        ));
    }
    Ok(warnings)
}
