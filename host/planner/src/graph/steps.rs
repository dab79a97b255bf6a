//! A flow's steps as operations. Those read columns by place, where the steps read slots.

use std::collections::{BTreeSet, HashMap};

use mqflow_expr::{Expr, Typed};
use mqflow_types::SqlType;

use super::{AssignWindows, Attempt, Check, Filter, Lookup, Operation, Project, Unnest, Watermark};
use crate::query::{Looking, Step};

/// Leaves in `slots` what the node puts out.
pub fn lower(step: &Step, needed: &BTreeSet<usize>, slots: &mut Vec<usize>) -> Operation {
    // A look at the watermark has no value, and uses none.
    let value = positioned(step.values().take(1), slots).pop().unwrap_or(Expr::Column(0));
    match step.clone() {
        Step::Watermark { slot } => {
            let kept = keep(slots, needed);
            slots.push(slot);
            Operation::Watermark(Watermark { kept })
        }
        Step::AssignWindows { window, .. } => {
            let (kept, text) = (keep(slots, needed), format!("Assign windows of {}", window.shape));
            slots.extend(step.filled_slots());
            Operation::AssignWindows(AssignWindows { kept, time: value, window, text })
        }
        Step::Filter { text, .. } => Operation::Filter(Filter {
            condition: value,
            kept: keep(slots, needed),
            keeps_updates_whole: false,
            passes_retractions: false,
            text,
        }),
        Step::Lookup(looking) => Operation::Lookup(lookup(*looking, needed, slots)),
        Step::Check { text, .. } => Operation::Check(Check { value, text }),
        Step::Compute { slot, name, .. } => {
            let (kept, text) = (keep(slots, needed), format!("Compute {name}"));
            slots.push(slot);
            Operation::Project(Project::new(kept, vec![value], text))
        }
        Step::Attempt { value: Typed { sql_type, .. }, .. } => {
            let kept = keep(slots, needed);
            slots.extend(step.filled_slots());
            Operation::Attempt(Attempt { kept, value, layout: sql_type.to_arrow() })
        }
        Step::Unnest(unnesting) => {
            let mut needed = needed.clone();
            needed.extend(unnesting.on.iter().flat_map(|on| on.expr.columns()));
            let kept = keep(slots, &needed);
            let (filled, parts): (Vec<_>, _) = step
                .filled_slots()
                .zip(unnesting.parts)
                .filter(|(slot, _)| needed.contains(slot))
                .unzip();
            slots.extend(filled);
            Operation::Unnest(Unnest {
                collection: value,
                is_multiset: matches!(unnesting.collection.sql_type, SqlType::Multiset(_)),
                on: positioned(&unnesting.on, slots).pop(),
                outer: unnesting.outer,
                text: unnesting.text,
                kept,
                parts,
            })
        }
    }
}

fn lookup(looking: Looking, needed: &BTreeSet<usize>, slots: &mut Vec<usize>) -> Lookup {
    let Looking { table, zone, key_columns, keys, first_slot, on, outer, miss_retry } = looking;
    let (table, keys, mut needed) = (table.0, positioned(&keys, slots), needed.clone());
    needed.extend(on.iter().flat_map(|on| on.expr.columns()));
    let (kept, mark) = (keep(slots, &needed), first_slot + table.columns.len());
    slots.extend(needed.range(first_slot..=mark));
    Lookup {
        columns: needed.range(first_slot..mark).map(|slot| slot - first_slot).collect(),
        has_mark: needed.contains(&mark),
        on: positioned(&on, slots).pop(),
        passes_retractions: false,
        table,
        zone,
        key_columns,
        keys,
        kept,
        outer,
        miss_retry,
    }
}

/// Drops the other slots, and tells where the wanted ones were.
fn keep(slots: &mut Vec<usize>, wanted: &BTreeSet<usize>) -> Vec<usize> {
    let positions = (0..slots.len()).filter(|at| wanted.contains(&slots[*at])).collect();
    slots.retain(|slot| wanted.contains(slot));
    positions
}

/// The values in terms of the columns that hold `slots`.
pub fn positioned<'v>(values: impl IntoIterator<Item = &'v Typed>, slots: &[usize]) -> Vec<Expr> {
    let positions: HashMap<usize, usize> = slots.iter().copied().zip(0..).collect();
    let mut position = |part: &Expr| match part {
        Expr::Column(slot) => Some(Expr::Column(positions[slot])),
        _ => None,
    };
    values.into_iter().map(|value| value.expr.replaced(&mut position)).collect()
}
