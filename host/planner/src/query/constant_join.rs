//! A join with a few rows of VALUES needs no state: each row tries them all, as in an UNNEST.

use mqflow_expr::{Expr, Typed, logic};
use mqflow_types::{Field, SqlType};

use super::QueryPlanner;
use super::conjunct::Conjunct;
use super::flow::{Origin, Step};
use super::frame::Frame;
use crate::SqlError;
use crate::graph::Part;

/// With more, finding a row by its key is worth the state.
const MOST_ROWS: usize = 1000;

/// Whether the frame is the rows of a short VALUES, perhaps filtered.
pub fn is_constant(frame: &Frame) -> bool {
    let is_filter =
        |step: &Step| matches!(step, Step::Filter { value, .. } if !value.expr.is_volatile());
    match (&frame.flow.origin, &frame.flow.steps[..]) {
        (Origin::Nothing, [Step::Unnest(rows), filters @ ..]) => {
            let count = rows.collection.constant().and_then(|rows| rows.elements());
            count.is_some_and(|count| count <= MOST_ROWS)
                && rows.on.is_none()
                && !rows.outer
                && filters.iter().all(is_filter)
        }
        _ => false,
    }
}

impl QueryPlanner<'_> {
    pub(super) fn join_constants(
        &self,
        mut frame: Frame,
        constants: Frame,
        conditions: &[Conjunct],
        outer: bool,
    ) -> Result<Frame, SqlError> {
        let first_slot = frame.flow.slots.len();
        let moved = |value: &Typed| {
            let expr = value.expr.replaced(&mut |part| match part {
                Expr::Column(slot) => Some(Expr::Column(first_slot + slot)),
                _ => None,
            });
            Typed { expr, ..value.clone() }
        };
        let [Step::Unnest(rows), filters @ ..] = &constants.flow.steps[..] else {
            return Ok(frame);
        };
        frame.flow.slots.extend(constants.flow.slots.iter().cloned());
        let (mut rows, mut tests) =
            (rows.clone(), Vec::from_iter(filters.iter().flat_map(Step::values).map(moved)));
        let is_matched = frame.flow.add_slot(&Field::new("ORDINALITY", SqlType::Int));
        rows.parts.push(Part::Ordinal);
        for (symbol, mut column) in constants.into_known() {
            column.value = moved(&column.value);
            if outer && !matches!(column.value.expr, Expr::Column(_)) {
                column.value =
                    self.padded(column.value, &logic::is_not_null(is_matched.clone()))?;
            }
            frame.learn(symbol, column);
        }
        for condition in conditions {
            tests.push(self.computed(&frame, &condition.value, &condition.span)?);
        }
        (rows.first_slot, rows.outer, rows.on) =
            (first_slot, outer, (!tests.is_empty()).then(|| logic::and(tests)));
        frame.flow.steps.push(Step::Unnest(rows));
        Ok(frame)
    }
}
