//! Computes an expression for a batch of rows.

use arrow::array::{Array, ArrayRef, AsArray, UInt32Array};
use arrow::compute::{interleave, take};

use crate::logic::where_true;
use crate::{Arg, EvalError, Evaluated, Expr};

/// The rows that reach a part of an expression. There is at least one.
struct Input<'a> {
    columns: &'a [ArrayRef],
    /// Their indexes in `columns`, unless they are all.
    chosen: Option<UInt32Array>,
    rows: usize,
}

impl Input<'_> {
    fn narrowed(&self, rows: &[u32]) -> Self {
        let chosen = match &self.chosen {
            chosen if rows.len() == self.rows => chosen.clone(),
            None => Some(rows.to_vec().into()),
            Some(outer) => Some(rows.iter().map(|row| outer.value(*row as usize)).collect()),
        };
        Self { columns: self.columns, chosen, rows: rows.len() }
    }
}

impl Expr {
    /// A value for each of `rows` rows, which must be one or more.
    pub fn evaluate(&self, columns: &[ArrayRef], rows: usize) -> Evaluated {
        self.over(&Input { columns, chosen: None, rows })?.expand(rows)
    }

    fn over(&self, input: &Input<'_>) -> Result<Arg, EvalError> {
        let array = match (self, &input.chosen) {
            (Self::Literal(value), _) => return Ok(Arg::constant(value.0.clone())),
            (Self::Column(index), None) => input.columns[*index].clone(),
            (Self::Column(index), Some(chosen)) => take(&input.columns[*index], chosen, None)?,
            // Spares copying the ROW's other fields.
            (_, Some(chosen)) if let Some((Self::Column(index), _)) = self.as_field() => {
                take(&self.evaluate(input.columns, input.columns[*index].len())?, chosen, None)?
            }
            (Self::Call(function, operands), _) => {
                let args =
                    operands.iter().map(|it| it.over(input)).collect::<Result<Vec<_>, _>>()?;
                // Arrow's kernels give one value when all their operands are constant.
                Arg::constant((function.body)(&args, input.rows)?).expand(input.rows)?
            }
            (Self::Case(parts), _) => choose(parts, input)?,
        };
        Ok(Arg::per_row(array))
    }
}

/// Each part runs only on the rows that reach it, so that a guard can keep it from failing.
fn choose(parts: &[Expr], input: &Input<'_>) -> Evaluated {
    let mut open: Vec<u32> = (0..input.rows as u32).collect();
    let mut results: Vec<Arg> = Vec::new();
    // For each row, its result and its place in that.
    let mut picks = vec![(0, 0); input.rows];
    for arm in parts.chunks(2) {
        let taken = match arm {
            [when, _] => take_matches(when, &mut open, input)?,
            _ => std::mem::take(&mut open),
        };
        if taken.is_empty() {
            continue;
        }
        let result = arm[arm.len() - 1].over(&input.narrowed(&taken))?;
        if taken.len() == input.rows {
            return result.expand(input.rows);
        }
        for (place, row) in taken.into_iter().enumerate() {
            picks[row as usize] = (results.len(), result.index(place));
        }
        results.push(result);
        if open.is_empty() {
            break;
        }
    }
    let arrays: Vec<&dyn Array> = results.iter().map(|result| result.array.as_ref()).collect();
    Ok(interleave(&arrays, &picks)?)
}

/// Takes out of `open` the rows for which `condition` holds.
fn take_matches(
    condition: &Expr,
    open: &mut Vec<u32>,
    input: &Input<'_>,
) -> Result<Vec<u32>, EvalError> {
    let verdicts = condition.over(&input.narrowed(open))?.expand(open.len())?;
    let verdicts = where_true(verdicts.as_boolean());
    let mut verdicts = verdicts.iter();
    Ok(open.extract_if(.., |_| verdicts.next() == Some(true)).collect())
}
