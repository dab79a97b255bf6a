//! A table's `lookup.*` options.

use std::time::Duration;

use mqflow_connector_api::{Descriptor, Error, OptionSpec, Options, Result};

pub const PREFIX: &str = "lookup.";
/// A connector of bytes declares this to say that a lookup may read all of its table.
pub const RELOAD_AFTER: &str = "lookup.join.cache.ttl";
pub const MAX_MB: &str = "lookup.full-cache.max-mb";
pub const MAX_RETRIES: &str = "lookup.max-retries";
const CACHE: &str = "lookup.cache";
const PARTIAL: &str = "lookup.partial-cache.";
const MAX_ROWS: &str = "lookup.partial-cache.max-rows";
const AFTER_WRITE: &str = "lookup.partial-cache.expire-after-write";
const AFTER_ACCESS: &str = "lookup.partial-cache.expire-after-access";
const MISSING_KEY: &str = "lookup.partial-cache.cache-missing-key";
const OLD: &str = "lookup.cache.";
const OLD_MAX_ROWS: &str = "lookup.cache.max-rows";
const OLD_TTL: &str = "lookup.cache.ttl";
const OLD_MISSING_KEY: &str = "lookup.cache.caching-missing-key";
const FULL: &str = "lookup.full-cache.";
const STRATEGY: &str = "lookup.full-cache.reload-strategy";
pub const INTERVAL: &str = "lookup.full-cache.periodic-reload.interval";
const SCHEDULE: &str = "lookup.full-cache.periodic-reload.schedule-mode";

pub enum Caching {
    None,
    Partial(PartialCache),
    Full(FullCache),
}

pub struct PartialCache {
    pub max_keys: Option<usize>,
    pub after_write: Option<Duration>,
    pub after_access: Option<Duration>,
    pub keeps_misses: bool,
}

pub struct FullCache {
    pub interval: Duration,
    /// Whether that counts from the start of a reading, and not from its end.
    pub is_fixed_rate: bool,
    pub max_bytes: usize,
}

fn is_read_whole(descriptor: &Descriptor) -> bool {
    !descriptor.lookup && descriptor.options.iter().any(|spec| spec.key == RELOAD_AFTER)
}

pub fn can_look_up(descriptor: &Descriptor) -> bool {
    descriptor.lookup || is_read_whole(descriptor)
}

pub fn specs(descriptor: &Descriptor) -> Vec<OptionSpec> {
    if !can_look_up(descriptor) {
        return Vec::new();
    }
    let specs = [
        OptionSpec::choice(CACHE, &["NONE", "PARTIAL", "FULL"], "What is kept in memory."),
        OptionSpec::integer(MAX_RETRIES, 0..=i32::MAX.into(), "Tries after a failed one.")
            .default("3"),
        OptionSpec::integer(MAX_ROWS, 0..=i64::MAX, "The most keys that are kept."),
        OptionSpec::duration(AFTER_WRITE, "How long a key is kept after it was looked up."),
        OptionSpec::duration(AFTER_ACCESS, "How long a key is kept after its last use."),
        OptionSpec::boolean(MISSING_KEY, "Keep keys that find no row.").default("true"),
        OptionSpec::integer(OLD_MAX_ROWS, -1..=i64::MAX, "The older name for the most keys kept."),
        OptionSpec::duration(OLD_TTL, "The older name for how long a key is kept."),
        OptionSpec::boolean(OLD_MISSING_KEY, "The older name for keeping keys with no row.")
            .default("true"),
        OptionSpec::choice(STRATEGY, &["PERIODIC", "TIMED"], "When the table is read again.")
            .default("PERIODIC"),
        OptionSpec::duration(INTERVAL, "The time between readings of the table."),
        OptionSpec::choice(SCHEDULE, &["FIXED_DELAY", "FIXED_RATE"], "Where that time begins.")
            .default("FIXED_DELAY"),
        OptionSpec::integer(MAX_MB, 1..=1 << 20, "MiB for the whole table.").default("256"),
    ];
    specs.map(OptionSpec::source).into()
}

/// Without those that only get a warning or a refusal.
pub fn useful_specs(descriptor: &Descriptor) -> Vec<OptionSpec> {
    let mut specs = specs(descriptor);
    if is_read_whole(descriptor) {
        specs.retain(|spec| spec.key == MAX_RETRIES || spec.key.starts_with(FULL));
    }
    specs
}

impl Caching {
    /// Also gives a warning for each option of another kind of cache.
    pub fn of(options: &Options, descriptor: &Descriptor) -> Result<(Self, Vec<String>)> {
        let kinds = [("NONE", OLD), ("PARTIAL", PARTIAL), ("FULL", FULL)];
        let chosen = options.optional(CACHE, |it, key| it.choice(key, &kinds))?;
        let family = match chosen {
            None | Some(FULL) if is_read_whole(descriptor) => FULL,
            _ if is_read_whole(descriptor) => {
                let cause = format!("can only be 'FULL', as a {descriptor} table is read whole");
                return Err(Error::option(CACHE, cause).with_help("remove it"));
            }
            _ => chosen.unwrap_or(OLD),
        };
        let caching = match family {
            FULL => Self::Full(FullCache::of(options)?),
            PARTIAL => Self::Partial(PartialCache::of(options)?),
            _ => PartialCache::of_old(options)?.map_or(Self::None, Self::Partial),
        };
        let idle = options.given().filter_map(|(key, _)| {
            let cause = match kinds.into_iter().find(|(_, prefix)| key.starts_with(prefix))? {
                (_, OLD) if key == OLD_MISSING_KEY && matches!(caching, Self::None) => {
                    "the table has no cache".into()
                }
                (_, own) if own == family => return None,
                _ if is_read_whole(descriptor) => "the table is read whole".into(),
                (_, OLD) => format!("'{CACHE}' takes its place"),
                (kind, _) => format!("it needs '{CACHE}' = '{kind}'"),
            };
            Some(format!("'{key}' has no effect: {cause}"))
        });
        let warnings = idle.collect();
        Ok((caching, warnings))
    }
}

impl PartialCache {
    fn of(options: &Options) -> Result<Self> {
        if ![MAX_ROWS, AFTER_WRITE, AFTER_ACCESS].iter().any(|key| options.is_given(key)) {
            return Err(Error::option(
                CACHE,
                "is 'PARTIAL', but nothing would ever leave the cache",
            )
            .with_help(format_args!("set '{MAX_ROWS}', '{AFTER_WRITE}' or '{AFTER_ACCESS}'")));
        }
        Ok(Self {
            max_keys: options.optional(MAX_ROWS, Options::number)?,
            after_write: options.optional(AFTER_WRITE, Options::duration)?,
            after_access: options.optional(AFTER_ACCESS, Options::duration)?,
            keeps_misses: options.boolean(MISSING_KEY)?,
        })
    }

    fn of_old(options: &Options) -> Result<Option<Self>> {
        let lacks = |given, other| Err(Error::option(given, format!("needs '{other}' beside it")));
        let max_rows = options.optional(OLD_MAX_ROWS, Options::number::<i64>)?;
        match (max_rows, options.optional(OLD_TTL, Options::duration)?) {
            (Some(_), None) => lacks(OLD_MAX_ROWS, OLD_TTL),
            (None, Some(_)) => lacks(OLD_TTL, OLD_MAX_ROWS),
            (Some(max_rows @ 1..), Some(ttl)) if !ttl.is_zero() => Ok(Some(Self {
                max_keys: Some(max_rows as usize),
                after_write: Some(ttl),
                after_access: None,
                keeps_misses: options.boolean(OLD_MISSING_KEY)?,
            })),
            _ => Ok(None),
        }
    }
}

impl FullCache {
    fn of(options: &Options) -> Result<Self> {
        if options.choice(STRATEGY, &[("PERIODIC", false), ("TIMED", true)])? {
            return Err(Error::option(STRATEGY, "is 'TIMED', which is not supported")
                .with_help(format_args!("remove it, and set '{INTERVAL}'")));
        }
        let key = match (options.is_given(INTERVAL), options.get(RELOAD_AFTER)) {
            (true, _) if options.is_given(RELOAD_AFTER) => {
                return Err(Error::option(RELOAD_AFTER, format!("means the same as '{INTERVAL}'"))
                    .with_help("remove one of them"));
            }
            (true, _) => INTERVAL,
            (false, Some(_)) => RELOAD_AFTER,
            (false, None) => {
                return Err(Error::option(CACHE, format!("is 'FULL', which needs '{INTERVAL}'")));
            }
        };
        let schedules = [("FIXED_DELAY", false), ("FIXED_RATE", true)];
        Ok(Self {
            interval: options.duration(key)?,
            is_fixed_rate: options.choice(SCHEDULE, &schedules)?,
            max_bytes: options.number::<usize>(MAX_MB)? << 20,
        })
    }
}
