//! A source's saved positions in words.

use mqflow_connector_api::Split;
use mqflow_runtime::tables::Source;
use mqflow_runtime::{show_time, shown};
use mqflow_state::SourceState;
use serde::Serialize;

const MOST_LINES: usize = 64;

#[derive(Serialize)]
pub struct Position {
    split: String,
    position: String,
    watermark: Option<String>,
}

/// `source` is the one in the script that these positions belong to.
pub fn of(saved: &SourceState, source: Option<&Source>) -> Vec<Position> {
    let mut splits = Vec::from_iter(&saved.splits);
    // So that partition 2 comes before partition 10.
    splits.sort_by_key(|&(id, _)| (id.trim_end_matches(|c: char| c.is_ascii_digit()), id.len()));
    let registered = source.map(|source| &source.endpoint.registered);
    let described = registered.filter(|it| it.descriptor.name == saved.connector).and_then(|it| {
        let splits: Result<Vec<_>, _> = splits.iter().map(|(id, at)| Split::new(*id, at)).collect();
        it.connector.describe_splits(&splits.ok()?).ok()
    });
    let mut words = described.filter(|words| words.len() == splits.len()).into_iter().flatten();
    let position = |(id, stored): (&String, &serde_json::Value)| {
        let text = words.next().unwrap_or_else(|| match stored.is_null() {
            true => format!("split {id}: the broker keeps its position"),
            false => format!("split {id}: {stored}"),
        });
        let watermark = watermark(saved.watermarks.get(id).copied());
        Position { split: shown::line(id), position: shown::line(&text), watermark }
    };
    splits.into_iter().map(position).collect()
}

pub fn watermark(saved: Option<i64>) -> Option<String> {
    saved.filter(|millis| *millis > i64::MIN).map(show_time)
}

/// What follows a line's other facts.
pub fn and_watermark(watermark: Option<&String>) -> String {
    watermark.map(|time| format!("; watermark {time}")).unwrap_or_default()
}

/// Indented.
pub fn lines(positions: &[Position]) -> Vec<String> {
    let line = |it: &Position| format!("  {}{}", it.position, and_watermark(it.watermark.as_ref()));
    let rest = positions.len().checked_sub(MOST_LINES).filter(|rest| *rest > 0);
    let rest =
        rest.map(|rest| format!("  and {rest} more, which `state show --format json` lists"));
    positions.iter().take(MOST_LINES).map(line).chain(rest).collect()
}
