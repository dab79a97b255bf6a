//! The `LOOKUP` hints after a SELECT.

use std::cell::Cell;

use mqflow_connector_api::parse_duration;

use super::from::{Rows, Tables};
use super::{QueryPlanner, Scope};
use crate::graph::MissRetry;
use crate::{Property, Span, SqlError, suggest, syntax};

const RETRY_KEYS: [&str; 4] = ["retry-predicate", "retry-strategy", "fixed-delay", "max-attempts"];
const OTHER_KEYS: [&str; 6] = ["table", "async", "output-mode", "capacity", "timeout", "shuffle"];

pub struct LookupHint {
    table: Property,
    miss_retry: Option<MissRetry>,
    is_taken: Cell<bool>,
}

impl LookupHint {
    /// Once the FROM clause is planned.
    pub fn check_taken(&self) -> Result<(), SqlError> {
        if self.is_taken.get() {
            return Ok(());
        }
        let Property { value, value_span, .. } = &self.table;
        let message = format!("this SELECT looks up no table or alias `{value}`");
        Err(SqlError::at(value_span.clone(), message)
            .advise("name the table that has FOR SYSTEM_TIME AS OF a processing time"))
    }
}

impl Scope<'_> {
    /// For a table with `FOR SYSTEM_TIME AS OF`. Of several hints for it, the first wins.
    pub(super) fn apply_lookup_hints(&self, tables: &mut Tables) {
        let Rows::Plain(relation) = &mut tables.rows else { return };
        let flow = &mut relation.arms[0].flow;
        let alias = tables.columns.first().and_then(|column| column.table.as_ref());
        let names = [alias.cloned(), flow.table().map(|table| table.name.clone())];
        for hint in self.lookup_hints.iter().rev() {
            if names.iter().flatten().any(|name| *name == hint.table.value) {
                hint.is_taken.set(true);
                flow.miss_retry = hint.miss_retry;
            }
        }
    }
}

impl QueryPlanner<'_> {
    /// `select` is the span of that word.
    pub(super) fn lookup_hints(&self, select: &Span) -> Result<Vec<LookupHint>, SqlError> {
        let Some(hint) = self.context.source.hints.get(&select.end) else { return Ok(Vec::new()) };
        let lists = syntax::lookup_hints(hint)?;
        if !lists.is_empty() {
            self.context.findings.borrow_mut().hints.insert(select.end);
        }
        lists.into_iter().map(|(span, options)| self.lookup_hint(span, &options)).collect()
    }

    fn lookup_hint(&self, span: Span, options: &[Property]) -> Result<LookupHint, SqlError> {
        let (mut table, mut delay, mut attempts) = (None, None, None);
        for option in options {
            match option.key.as_str() {
                "table" => table = Some(option.clone()),
                "retry-predicate" => _ = choice(option, &["lookup_miss"])?,
                "retry-strategy" => _ = choice(option, &["fixed_delay"])?,
                "fixed-delay" => delay = Some(duration(option)?),
                "max-attempts" => attempts = Some(count(option)?),
                key if asks_for_more(option)? => self.context.warn(
                    SqlError::at(
                        option.key_span.clone(),
                        format!("the hint's '{key}' has no effect"),
                    )
                    .advise("each thread looks up many keys in one call, and keeps rows in order"),
                ),
                _ => {}
            }
        }
        let is_given = |key: &&str| options.iter().any(|option| option.key == *key);
        if let Some(given) = RETRY_KEYS.into_iter().find(is_given)
            && let Some(missing) = RETRY_KEYS.into_iter().find(|key| !is_given(key))
        {
            return Err(SqlError::at(span, format!("the hint's '{given}' needs '{missing}'"))
                .advise(format!("give all of '{}'", RETRY_KEYS.join("', '"))));
        }
        let table = table.ok_or_else(|| SqlError::at(span, "a LOOKUP hint needs 'table'"))?;
        let miss_retry = delay.zip(attempts).map(|(delay, attempts)| MissRetry { delay, attempts });
        Ok(LookupHint { table, miss_retry, is_taken: Cell::new(false) })
    }
}

/// Validates an option of Flink's asynchronous lookups, and tells whether it differs from our way.
fn asks_for_more(option: &Property) -> Result<bool, SqlError> {
    Ok(match option.key.as_str() {
        "async" | "shuffle" => choice(option, &["false", "true"])? > 0,
        "output-mode" => choice(option, &["ordered", "allow_unordered"])? > 0,
        "capacity" => count(option).map(|_| true)?,
        "timeout" => duration(option).map(|_| true)?,
        key => {
            let known = [&OTHER_KEYS[..], &RETRY_KEYS].concat();
            let help = match suggest(key, known.iter().copied()) {
                Some(nearest) => format!("did you mean '{nearest}'?"),
                None => format!("it takes '{}'", known.join("', '")),
            };
            let message = format!("'{key}' is not an option of the LOOKUP hint");
            return Err(SqlError::at(option.key_span.clone(), message).advise(help));
        }
    })
}

fn invalid(option: &Property, wanted: &str) -> SqlError {
    SqlError::at(option.value_span.clone(), format!("'{}' takes {wanted}", option.key))
}

fn choice(option: &Property, choices: &[&str]) -> Result<usize, SqlError> {
    let chosen = choices.iter().position(|it| it.eq_ignore_ascii_case(option.value.trim()));
    chosen.ok_or_else(|| invalid(option, &format!("'{}'", choices.join("' or '"))))
}

fn duration(option: &Property) -> Result<std::time::Duration, SqlError> {
    parse_duration(&option.value).ok_or_else(|| invalid(option, "a duration, such as '10 s'"))
}

fn count(option: &Property) -> Result<u32, SqlError> {
    let count = option.value.trim().parse().ok().filter(|count| *count > 0);
    count.ok_or_else(|| invalid(option, "a whole number above 0"))
}
