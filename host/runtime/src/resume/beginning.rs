//! Tells the user where a source begins, and why.

use mqflow_connector_api::Table;
use mqflow_state::SourceState;
use tracing::{info, warn};

use crate::tables::Source;

const SPLITS_SHOWN: usize = 8;
/// A longer position is a connector's own business.
const POSITION_BYTES: usize = 48;

pub fn log(source: &Source, request: &Table, saved: Option<&SourceState>, now: &SourceState) {
    let table = &source.endpoint.table;
    if table.span.is_empty() {
        return;
    }
    let (name, mode) = (&table.name, &source.plan.start_mode);
    let why = match saved {
        _ if request.replica.is_some() => {
            return info!("table `{name}` begins where its broker says, as this is a replica");
        }
        Some(_) => "where the saved state says".into(),
        None if request.from_group => "at its group's offsets, as --from-group asks".into(),
        None if mode.is_empty() => "afresh, as it has no saved state".into(),
        None => format!("by its start mode, {mode}, as it has no saved state"),
    };
    info!("table `{name}` begins {why}{}", positions(now));
    let earlier = saved.map(|saved| &saved.start_mode);
    if let Some(earlier) = earlier.filter(|earlier| !earlier.is_empty() && *earlier != mode) {
        warn!(
            "table `{name}`: the start mode has changed from {earlier} to {mode}, but it applies \
             only where there is no saved state"
        );
    }
}

fn positions(state: &SourceState) -> String {
    let placed = state.splits.iter().filter(|(_, position)| !position.is_null());
    let shown = placed.clone().take(SPLITS_SHOWN).map(|(id, position)| {
        match position.get("offset").or(position.get("next")).unwrap_or(position).to_string() {
            text if text.len() <= POSITION_BYTES => format!("{id} at {text}"),
            _ => id.clone(),
        }
    });
    let shown = shown.collect::<Vec<_>>().join(", ");
    match placed.count() {
        0 => String::new(),
        1..=SPLITS_SHOWN => format!(": {shown}"),
        count => format!(": {shown}, and {} more", count - SPLITS_SHOWN),
    }
}
