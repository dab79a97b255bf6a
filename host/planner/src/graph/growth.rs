//! Which operators' state grows without bound, and what would bound it.

use super::{Call, Changes, Edge, Keyed, Logic};

impl Keyed {
    /// What it keeps for ever, and the cure. `input` is its first.
    pub fn growth(&self, input: &Edge) -> Option<String> {
        if !self.ttl.contains(&None) {
            return None;
        }
        let updates = input.changes != Changes::Inserts;
        let (kept, other_cure) = match &self.logic {
            Logic::Aggregate(_) if self.keys > 0 => ("each group", ", or group by a window"),
            Logic::Aggregate(it) if it.calls.iter().any(|call| keeps_values(call, updates)) => {
                return Some("it keeps the values of its one group; group by a window".into());
            }
            Logic::Pattern(pattern) if pattern.within.is_none() && self.keys > 0 => {
                return Some("it keeps each key that stops within a match; add WITHIN".into());
            }
            Logic::Join(_) => ("every row", ", or bound the two sides' times by one another"),
            Logic::Rank(rank) if rank.order.is_empty() => {
                return Some(
                    "it keeps every row, to replace those that are deleted; filter before it"
                        .into(),
                );
            }
            Logic::Rank(rank) if updates && rank.rising_key.is_none() => ("every row", ""),
            Logic::Over(over) if over.clock.is_none() => {
                ("every row", ", or order by a time attribute")
            }
            Logic::Rank(_) | Logic::Deduplicate(_) if self.keys > 0 => {
                ("each key", ", or partition by a window")
            }
            logic @ Logic::Over(_) if self.keys > 0 && logic.takes_ttl() => {
                ("each key", ", or give the frame a RANGE of time")
            }
            Logic::Normalize | Logic::Materialize(_) => ("each key that is not deleted", ""),
            Logic::TemporalJoin(_) => ("the last version of each key", ""),
            _ => return None,
        };
        Some(format!("it keeps {kept}; set 'table.exec.state.ttl'{other_cure}"))
    }
}

fn keeps_values(call: &Call, updates: bool) -> bool {
    let is_small = match call.aggregate.name() {
        "COUNT" | "SUM" | "SUM0" | "AVG" | "VAR_POP" | "VAR_SAMP" | "STDDEV_POP"
        | "STDDEV_SAMP" => true,
        "MIN" | "MAX" | "FIRST_VALUE" | "LAST_VALUE" | "SINGLE_VALUE" => !updates,
        _ => call.aggregate.user_function().is_some(),
    };
    !is_small || call.aggregate.is_distinct()
}
