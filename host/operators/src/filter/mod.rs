//! Keeps the rows for which a condition holds.

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, StructArray};
use arrow::compute::{FilterBuilder, FilterPredicate};
use mqflow_expr::logic::where_true;
use mqflow_expr::{EvalError, shared};
use mqflow_planner::graph;
use mqflow_types::{RowKind, Rows, SqlType};

use crate::program::Program;
use crate::{Pass, Slices, Transform, only};

pub struct Filter {
    program: Program,
    kept: Vec<usize>,
    keeps_updates_whole: bool,
    passes_retractions: bool,
}

impl Filter {
    pub fn new(plan: graph::Filter) -> Self {
        Self {
            program: Program::new([plan.condition]),
            kept: plan.kept,
            keeps_updates_whole: plan.keeps_updates_whole,
            passes_retractions: plan.passes_retractions,
        }
    }

    fn verdicts(&self, rows: &Rows) -> Result<ArrayRef, EvalError> {
        if !self.passes_retractions {
            return Ok(self.program.run(rows)?.remove(0));
        }
        let verdicts = self.program.run_on_additions(rows, &[SqlType::Boolean])?;
        let holds = where_true(verdicts[0].as_boolean());
        let passes = holds.iter().enumerate().map(|(row, it)| it || !rows.kind(row).is_addition());
        Ok(shared(BooleanArray::from(Vec::from_iter(passes))))
    }
}

impl Transform for Filter {
    fn apply(&self, rows: &Rows, _: &mut Pass) -> Result<Slices<'_>, EvalError> {
        let verdicts = self.verdicts(rows)?;
        let verdicts = verdicts.as_boolean();
        let kept = self.kept.iter().map(|at| &rows.columns[*at]);
        if verdicts.true_count() == verdicts.len() {
            return Ok(only(rows.with_columns(kept.cloned().collect())));
        }
        let filter = FilterBuilder::new(verdicts).optimize().build();
        let passed = where_true(verdicts);
        let is_dropped =
            |row: usize, half| rows.kinds.get(row) == Some(&half) && !passed.value(row);
        let kind = |row: usize| {
            Some(match *rows.kinds.get(row)? {
                kind if !self.keeps_updates_whole => kind,
                RowKind::UpdateBefore if is_dropped(row + 1, RowKind::UpdateAfter) => {
                    RowKind::Delete
                }
                RowKind::UpdateAfter if is_dropped(row.wrapping_sub(1), RowKind::UpdateBefore) => {
                    RowKind::Insert
                }
                kind => kind,
            })
        };
        Ok(only(Rows {
            columns: kept.map(|column| filtered(column, &filter)).collect::<Result<_, _>>()?,
            kinds: passed.set_indices().map_while(kind).collect(),
            messages: passed.set_indices().map(|row| rows.messages[row]).collect(),
        }))
    }
}

/// Copies no field that is all NULL, as the unread fields of a ROW are.
fn filtered(column: &ArrayRef, filter: &FilterPredicate) -> Result<ArrayRef, EvalError> {
    match column.as_struct_opt().filter(|rows| rows.num_columns() > 0) {
        Some(rows) => {
            let fields = rows.columns().iter().map(|field| filtered(field, filter));
            let nulls = filter.filter_nulls(rows.nulls());
            let fields = fields.collect::<Result<_, _>>()?;
            Ok(shared(StructArray::try_new(rows.fields().clone(), fields, nulls)?))
        }
        None if column.null_count() == column.len() && !column.data_type().is_nested() => {
            Ok(column.slice(0, filter.count()))
        }
        None => Ok(filter.filter(column)?),
    }
}
