//! The expressions of one operator.

use arrow::array::{ArrayRef, UInt32Array, new_null_array};
use mqflow_expr::{EvalError, Expr, limits};
use mqflow_types::{Rows, SqlType};

use crate::kit::take_or_null;

pub struct Program {
    expressions: Vec<Expr>,
    /// Each row may get a copy of these.
    constant_bytes: usize,
}

impl Program {
    pub fn new(expressions: impl IntoIterator<Item = Expr>) -> Self {
        let expressions = Vec::from_iter(expressions);
        Self { constant_bytes: expressions.iter().map(Expr::constant_bytes).sum(), expressions }
    }

    pub fn run(&self, rows: &Rows) -> Result<Vec<ArrayRef>, EvalError> {
        let count = rows.messages.len();
        if count > 1 && count * self.constant_bytes > limits::SLICE_BYTES {
            return Err(EvalError::too_many_rows());
        }
        self.expressions.iter().map(|it| it.evaluate(&rows.columns, count)).collect()
    }

    /// Gives NULLs for a retraction, which so cannot fail. `types` are those of the values.
    pub fn run_on_additions(
        &self,
        rows: &Rows,
        types: &[SqlType],
    ) -> Result<Vec<ArrayRef>, EvalError> {
        let is_added = Vec::from_iter(rows.kinds.iter().map(|kind| kind.is_addition()));
        if !is_added.contains(&false) {
            return self.run(rows);
        }
        if !is_added.contains(&true) {
            return Ok(types
                .iter()
                .map(|it| new_null_array(&it.to_arrow(), is_added.len()))
                .collect());
        }
        let (values, mut next) = (self.run(&rows.select(&is_added)?)?, 0..);
        let picks: UInt32Array = is_added.iter().map(|it| it.then(|| next.next())?).collect();
        values.iter().map(|column| Ok(take_or_null(column, &picks)?)).collect()
    }
}
