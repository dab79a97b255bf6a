//! The `SET` keys that change how statements are planned.

use std::collections::BTreeMap;
use std::time::Duration;

use mqflow_connector_api::parse_duration;
use mqflow_expr::surroundings::machine_zone;
use mqflow_types::SessionZone;

use crate::graph::{Materializing, MiniBatch, PatternLimits, Rules};
use crate::{Property, Span, SqlError};

const DML_SYNC: &str = "table.dml-sync";
const TIME_ZONE: &str = "table.local-time-zone";
const NOT_NULL_ENFORCER: &str = "table.exec.sink.not-null-enforcer";
const LENGTH_ENFORCER: &str = "table.exec.sink.type-length-enforcer";
const NESTED_ENFORCER: &str = "table.exec.sink.nested-constraint-enforcer";
const LEGACY_CAST: &str = "table.exec.legacy-cast-behaviour";
const CDC_DUPLICATES: &str = "table.exec.source.cdc-events-duplicate";
const STATE_TTL: &str = "table.exec.state.ttl";
const MINI_BATCH: &str = "table.exec.mini-batch.enabled";
const MINI_BATCH_LATENCY: &str = "table.exec.mini-batch.allow-latency";
const MINI_BATCH_SIZE: &str = "table.exec.mini-batch.size";
const MATERIALIZE: &str = "table.exec.sink.upsert-materialize";
const REQUIRE_ON_CONFLICT: &str = "table.exec.sink.require-on-conflict";
/// The runtime validates this one.
const RUNTIME_MODE: &str = "execution.runtime-mode";

/// The `SET` keys that the planner validates and acts on.
pub const SETTINGS: &[&str] = &[
    DML_SYNC,
    TIME_ZONE,
    NOT_NULL_ENFORCER,
    LENGTH_ENFORCER,
    NESTED_ENFORCER,
    LEGACY_CAST,
    CDC_DUPLICATES,
    STATE_TTL,
    MINI_BATCH,
    MINI_BATCH_LATENCY,
    MINI_BATCH_SIZE,
    MATERIALIZE,
    REQUIRE_ON_CONFLICT,
    PatternLimits::PARTIAL_MATCHES,
    PatternLimits::ROWS,
];

#[derive(Clone, Copy)]
pub struct QuerySettings {
    pub dml_sync: bool,
    pub zone: SessionZone,
    pub legacy_cast: bool,
    /// Whether a NULL for a `NOT NULL` column drops its row, and does not fail it.
    pub drop_nulls: bool,
    pub length_rule: LengthRule,
    pub rules: Rules,
    has_mini_batch: bool,
    /// Whether a window of `GROUP BY` is to give its result more than once.
    fires_again: bool,
    mini_batch: MiniBatch,
    pub pattern_limits: PatternLimits,
}

/// What becomes of text or bytes that do not have the length of the sink's column.
#[derive(Clone, Copy)]
pub enum LengthRule {
    Ignore,
    TrimPad,
    Error,
}

impl QuerySettings {
    /// A fault in an override has the empty span at the start of the script.
    pub fn new(set: &[Property], overrides: &BTreeMap<String, String>) -> Result<Self, SqlError> {
        let zone = machine_zone();
        let mut settings = Self {
            dml_sync: false,
            zone,
            drop_nulls: false,
            legacy_cast: false,
            length_rule: LengthRule::Ignore,
            rules: Rules::default(),
            has_mini_batch: false,
            fires_again: false,
            mini_batch: MiniBatch { latency: Duration::ZERO, rows: 0 },
            pattern_limits: PatternLimits::default(),
        };
        for property in set {
            settings.apply(&property.key, &property.value, property.value_span.clone())?;
        }
        for (key, value) in overrides {
            settings.apply(key, value, 0..0).map_err(|error| SqlError {
                message: format!("in --set: {}", error.message),
                ..error
            })?;
        }
        Ok(settings)
    }

    pub fn check_group_window(&self, span: &Span) -> Result<(), SqlError> {
        if self.fires_again {
            let feature = "firing a window early or late, as the 'table.exec.emit' settings ask,";
            return Err(SqlError::unsupported(span.clone(), feature)
                .advise("remove them; for results on the way, use CUMULATE"));
        }
        Ok(())
    }

    /// `span` is that of the operator that asks.
    pub fn mini_batch(&self, span: &Span) -> Result<Option<MiniBatch>, SqlError> {
        if self.has_mini_batch && (self.mini_batch.latency.is_zero() || self.mini_batch.rows == 0) {
            return Err(SqlError::at(
                span.clone(),
                format!("'{MINI_BATCH}' is set, but not how large a batch is"),
            )
            .advise(format!(
                "set '{MINI_BATCH_LATENCY}' and '{MINI_BATCH_SIZE}' to more than zero"
            )));
        }
        Ok(self.has_mini_batch.then_some(self.mini_batch))
    }

    fn apply(&mut self, key: &str, value: &str, span: Span) -> Result<(), SqlError> {
        let invalid = |wanted: &str| SqlError::at(span.clone(), format!("'{key}' takes {wanted}"));
        let switch = |off: &str, on: &str| match value.trim() {
            value if value.eq_ignore_ascii_case(on) => Ok(true),
            value if value.eq_ignore_ascii_case(off) => Ok(false),
            _ => Err(invalid(&format!("'{off}' or '{on}'"))),
        };
        let duration =
            || parse_duration(value).ok_or_else(|| invalid("a duration, such as '10 s' or '2 h'"));
        let limit = || match value.trim().parse() {
            Ok(limit @ 1..) => Ok(limit),
            _ => Err(invalid("a whole number above 0")),
        };
        match key {
            PatternLimits::PARTIAL_MATCHES => self.pattern_limits.partial_matches = limit()?,
            PatternLimits::ROWS => self.pattern_limits.rows = limit()?,
            DML_SYNC => self.dml_sync = switch("false", "true")?,
            NOT_NULL_ENFORCER => self.drop_nulls = switch("ERROR", "DROP")?,
            LENGTH_ENFORCER => {
                self.length_rule = match value.trim().to_ascii_uppercase().as_str() {
                    "IGNORE" => LengthRule::Ignore,
                    "TRIM_PAD" => LengthRule::TrimPad,
                    "ERROR" => LengthRule::Error,
                    _ => return Err(invalid("'IGNORE', 'TRIM_PAD' or 'ERROR'")),
                };
            }
            NESTED_ENFORCER if !value.trim().eq_ignore_ascii_case("IGNORE") => {
                return Err(SqlError::unsupported(
                    span,
                    "checking constraints inside nested values",
                )
                .advise("use 'IGNORE', and test the fields in WHERE"));
            }
            LEGACY_CAST => self.legacy_cast = switch("DISABLED", "ENABLED")?,
            CDC_DUPLICATES => self.rules.has_cdc_duplicates = switch("false", "true")?,
            STATE_TTL => self.rules.ttl = Some(duration()?).filter(|ttl| !ttl.is_zero()),
            MINI_BATCH => self.has_mini_batch = switch("false", "true")?,
            MINI_BATCH_LATENCY => self.mini_batch.latency = duration()?,
            MINI_BATCH_SIZE => {
                let rows: i64 = value.trim().parse().map_err(|_| invalid("a number of rows"))?;
                self.mini_batch.rows = rows.max(0) as usize;
            }
            MATERIALIZE => {
                self.rules.materializing = match value.trim().to_ascii_uppercase().as_str() {
                    "AUTO" => Materializing::Auto,
                    "FORCE" => Materializing::Force,
                    "NONE" => Materializing::None,
                    _ => return Err(invalid("'AUTO', 'FORCE' or 'NONE'")),
                };
            }
            REQUIRE_ON_CONFLICT => self.rules.requires_on_conflict = switch("false", "true")?,
            "table.exec.emit.early-fire.enabled" | "table.exec.emit.late-fire.enabled" => {
                self.fires_again |= value.trim().eq_ignore_ascii_case("true");
            }
            "table.exec.emit.allow-lateness" => {
                self.fires_again |= parse_duration(value).is_some_and(|it| !it.is_zero());
            }
            RUNTIME_MODE => self.rules.is_batch = value.trim().eq_ignore_ascii_case("batch"),
            TIME_ZONE if value == "default" => self.zone = machine_zone(),
            TIME_ZONE => {
                self.zone = SessionZone::parse(value).ok_or_else(|| {
                    invalid("a time zone such as 'UTC', 'Asia/Shanghai' or 'GMT+08:00'")
                })?;
            }
            _ => {}
        }
        Ok(())
    }
}
