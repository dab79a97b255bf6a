//! The aggregate functions of one operator, over a list of accumulators.

use arrow::array::{ArrayRef, AsArray};
use arrow::buffer::BooleanBuffer;
use get_size2::GetSize;
use mqflow_expr::EvalError;
use mqflow_expr::aggregates::Accumulator;
use mqflow_expr::logic::where_true;
use mqflow_planner::graph::Call;
use mqflow_types::{Cells, RowKind, Rows, Value};
use serde::{Deserialize, Serialize};

pub struct Calls {
    calls: Vec<Call>,
    retracts: bool,
}

/// What the calls have made of some rows. Checkpoints store it.
#[derive(Serialize, Deserialize, GetSize)]
pub struct Totals {
    /// Those added, less those retracted.
    pub rows: i64,
    accumulators: Vec<Accumulator>,
}

/// The calls, with the columns that they read of one batch.
pub struct Batch<'a> {
    calls: &'a [Call],
    inputs: Vec<Input<'a>>,
    kinds: &'a [RowKind],
    passing: Vec<u32>,
}

/// Of one call.
struct Input<'a> {
    arguments: Vec<ArrayRef>,
    /// The rows that its FILTER lets through.
    filter: Option<BooleanBuffer>,
    /// The argument of a built-in function that has one. A single row is read quicker from here.
    only: Option<Cells<'a>>,
}

impl Totals {
    /// Reads each accumulator, for the sake of the cache.
    pub fn touch(&self) -> usize {
        self.accumulators.iter().fold(0, |all, it| all ^ it.count().unwrap_or(0) as usize)
    }
}

impl Calls {
    pub fn new(calls: Vec<Call>, retracts: bool) -> Self {
        Self { calls, retracts }
    }

    /// Then the same totals always give the same results.
    pub fn are_built_in(&self) -> bool {
        self.calls.iter().all(|call| call.aggregate.user_function().is_none())
    }

    pub fn start(&self) -> Totals {
        let accumulators = self
            .calls
            .iter()
            .map(|call| call.aggregate.start(self.retracts && !call.ignores_retractions));
        Totals { rows: 0, accumulators: accumulators.collect() }
    }

    pub fn over<'a>(&'a self, rows: &'a Rows) -> Batch<'a> {
        let inputs = self.calls.iter().map(|call| {
            let arguments = call.arguments.iter().map(|at| rows.columns[*at].clone()).collect();
            let filter = call.filter.map(|at| where_true(rows.columns[at].as_boolean()));
            let only = match (&call.arguments[..], call.aggregate.user_function()) {
                ([at], None) => Some(Cells::of(&rows.columns[*at])),
                _ => None,
            };
            Input { arguments, filter, only }
        });
        let (inputs, passing) = (inputs.collect(), Vec::new());
        Batch { calls: &self.calls, inputs, kinds: &rows.kinds, passing }
    }

    pub fn merge(&self, totals: &mut Totals, later: &Totals) -> Result<(), EvalError> {
        totals.rows += later.rows;
        let pairs = totals.accumulators.iter_mut().zip(&later.accumulators);
        (self.calls.iter().zip(pairs))
            .try_for_each(|(call, (own, later))| call.aggregate.merge(own, later))
    }

    /// The totals of all `parts`, which are given oldest first. The order of merging shows in lists
    /// and in rounding, but a first or last value is always the oldest or the newest.
    pub fn combine<'a>(
        &self,
        parts: impl DoubleEndedIterator<Item = &'a Totals> + Clone,
        newest_first: bool,
    ) -> Result<Totals, EvalError> {
        let mut totals = self.start();
        totals.rows = parts.clone().map(|part| part.rows).sum();
        for (at, (call, own)) in self.calls.iter().zip(&mut totals.accumulators).enumerate() {
            let merge = |part: &Totals| call.aggregate.merge(own, &part.accumulators[at]);
            if newest_first && !matches!(call.aggregate.name(), "FIRST_VALUE" | "LAST_VALUE") {
                parts.clone().rev().try_for_each(merge)?;
            } else {
                parts.clone().try_for_each(merge)?;
            }
        }
        Ok(totals)
    }

    /// Appends each call's result.
    pub fn results(&self, totals: &Totals, row: &mut Vec<Value>) -> Result<(), EvalError> {
        for (call, accumulator) in self.calls.iter().zip(&totals.accumulators) {
            match accumulator.count() {
                Some(count) => row.push(Value::Integer(count)),
                None => row.push(call.aggregate.value(accumulator)?),
            }
        }
        Ok(())
    }
}

impl Batch<'_> {
    /// Adds or retracts each of the rows, in order.
    pub fn apply(&mut self, totals: &mut Totals, rows: &[u32]) -> Result<(), EvalError> {
        let kinds = self.kinds;
        if kinds.is_empty() {
            return self.apply_alike(totals, rows, true);
        }
        let adds = |row: &u32| kinds[*row as usize].is_addition();
        rows.chunk_by(|a, b| adds(a) == adds(b))
            .try_for_each(|run| self.apply_alike(totals, run, adds(&run[0])))
    }

    fn apply_alike(
        &mut self,
        totals: &mut Totals,
        rows: &[u32],
        adds: bool,
    ) -> Result<(), EvalError> {
        totals.rows += if adds { rows.len() as i64 } else { -(rows.len() as i64) };
        let calls = self.calls.iter().zip(&self.inputs).zip(&mut totals.accumulators);
        for ((call, Input { arguments, filter, only }), accumulator) in calls {
            let (aggregate, mut rows) = (&call.aggregate, rows);
            match (filter, rows) {
                (Some(filter), [row]) if !filter.value(*row as usize) => continue,
                (None, _) | (_, [_]) => {}
                (Some(filter), _) => {
                    self.passing.clear();
                    self.passing.extend(rows.iter().filter(|row| filter.value(**row as usize)));
                    rows = &self.passing;
                }
            }
            match (adds, only, rows) {
                (true, Some(cells), [row]) => {
                    aggregate.add_row(accumulator, &[cells.value(*row as usize)])?;
                }
                (true, ..) => aggregate.add(accumulator, arguments, rows)?,
                _ if call.ignores_retractions => {}
                _ => aggregate.retract(accumulator, arguments, rows)?,
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use mqflow_expr::Typed;
    use mqflow_expr::aggregates::{Modifiers, bind};
    use mqflow_types::SessionZone;

    use super::*;

    #[test]
    fn totals_are_stored_as_the_rows_and_then_the_accumulators() {
        let mut calls = Vec::new();
        bind("COUNT", Vec::new(), Modifiers::default(), SessionZone::UTC, &mut |aggregate, _| {
            calls.push(Call::new(aggregate, Vec::new(), None));
            Typed::boolean(true)
        })
        .unwrap();
        let (calls, rows) = (Calls::new(calls, false), Rows::default());
        let mut totals = calls.start();
        calls.over(&rows).apply(&mut totals, &[0, 1, 2]).unwrap();
        assert_eq!(postcard::to_stdvec(&totals).unwrap(), [6, 1, 0, 6]);
        assert_eq!(postcard::to_stdvec(&Some(totals)).unwrap(), [1, 6, 1, 0, 6]);
    }
}
