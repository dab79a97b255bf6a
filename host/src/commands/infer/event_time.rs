//! Picks the rows' time, and suggests a watermark.

use mqflow_connector_api::{Descriptor, MetadataType};
use mqflow_runtime::tables::IDLE_TIMEOUT;

use super::draft::{Clause, Draft};
use super::names::unused;
use super::times::{Candidate, Times};

const COLUMN: &str = "event_time";
const LEAST_DELAY_SECONDS: i64 = 5;
/// Rows that are further out of order have no use for this time, or come from a batch.
const MOST_DELAY_SECONDS: i64 = 3600;
const MOST_HINTS: usize = 5;

pub fn suggest(draft: &mut Draft, times: Times, descriptor: &Descriptor) {
    let mut candidates = times.candidates.unwrap_or_default();
    candidates.sort_by_key(|it| {
        let is_disordered = it.disorder_seconds > MOST_DELAY_SECONDS;
        (is_disordered, it.rank.is_none(), it.expression.is_some(), it.rank)
    });
    let name = unused(COLUMN, |name| draft.has_column(name));
    // A NULL time fails the job.
    let is_fit = |it: &Candidate| !it.has_nulls && (it.rank.is_some() || !it.is_number);
    match candidates.iter().position(is_fit) {
        Some(best) => {
            add_watermark(draft, candidates.remove(best), &name);
            hint_at_idleness(draft, descriptor);
        }
        None => {
            let partial = candidates.iter().find(|it| it.has_nulls && it.rank.is_some());
            draft.hints.extend(partial.map(|Candidate { path, .. }| {
                format!(
                    "{path} is a time, but some rows lack it. A WATERMARK on it needs a \
                     'dead-letter.table' for those"
                )
            }));
            hint_at_metadata(draft, descriptor, &name);
        }
    }
    for candidate in candidates.iter().filter(|it| it.is_number).take(MOST_HINTS) {
        let Candidate { path, expression, .. } = candidate;
        let expression = expression.as_deref().unwrap_or(path);
        draft.hints.push(format!("{path} may be a time since 1970: {expression}"));
    }
}

fn add_watermark(draft: &mut Draft, time: Candidate, name: &str) {
    let Candidate { path, expression, is_number, disorder_seconds: disorder, .. } = time;
    let column = if expression.is_some() { name } else { &path };
    if let Some(expression) = expression {
        let comment = is_number.then(|| format!("{path} looks like a time since 1970"));
        draft.clauses.push(Clause { comment, sql: format!("{name} AS {expression}") });
    }
    let (delay, end) = match disorder {
        ..=MOST_DELAY_SECONDS => (disorder.max(LEAST_DELAY_SECONDS), ""),
        _ => (LEAST_DELAY_SECONDS, ", and a window may drop such rows as late"),
    };
    let comment = (disorder > LEAST_DELAY_SECONDS)
        .then(|| format!("Sampled rows are up to {disorder} seconds out of order{end}"));
    draft.clauses.push(Clause { comment, sql: watermark(column, delay) });
}

fn watermark(column: &str, seconds: i64) -> String {
    // Unless it says so, Flink's interval has two digits.
    let (count, unit) = match seconds {
        ..100 => (seconds, "SECOND"),
        _ => ((seconds + 59) / 60, "MINUTE"),
    };
    format!("WATERMARK FOR {column} AS {column} - INTERVAL '{count}' {unit}")
}

/// The usual reason for a first window that never closes.
fn hint_at_idleness(draft: &mut Draft, descriptor: &Descriptor) {
    let has_splits = descriptor.metadata.iter().any(|it| it.key.contains("offset"));
    if has_splits && draft.option(IDLE_TIMEOUT).is_none() {
        draft.hints.push(format!(
            "A partition with no messages keeps windows open, unless '{IDLE_TIMEOUT}' is set"
        ));
    }
}

fn hint_at_metadata(draft: &mut Draft, descriptor: &Descriptor, name: &str) {
    let mut times = descriptor.metadata.iter().filter(|it| it.value_type == MetadataType::Instant);
    if let Some(time) = times.find(|spec| spec.key.contains("timestamp")) {
        draft.hints.extend([
            "No column has a time in every row. For a window by the time of the message:".into(),
            format!(", {name} TIMESTAMP_LTZ(3) METADATA FROM '{}' VIRTUAL", time.key),
            format!(", {}", watermark(name, LEAST_DELAY_SECONDS)),
        ]);
    }
}
