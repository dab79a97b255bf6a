//! Joins each row with the rows that its key finds in a table.

mod joining;

use std::sync::Arc;

use arrow::array::{Array, ArrayRef};
use mqflow_expr::EvalError;
use mqflow_planner::graph;
use mqflow_types::{Keys, Row, Rows};

use self::joining::Joining;
use crate::program::Program;
use crate::{Pass, Slices, Transform};

/// The rows of one key, each with the columns that the plan names.
pub type Matches = Arc<Vec<Row>>;

/// The key of each of some rows.
pub struct LookupKeys {
    pub columns: Vec<ArrayRef>,
    pub bytes: Keys,
}

/// The table behind a lookup.
pub trait LookupTable: Send + Sync {
    /// Answers for the first of the `wanted` rows: at least one, and as many as fit in memory.
    /// A transform may run twice, so it must remember its answers while a batch lasts.
    fn find(&self, keys: &LookupKeys, wanted: &[usize]) -> Result<Vec<Matches>, EvalError>;
}

pub struct Lookup<'t> {
    plan: graph::Lookup,
    table: Arc<dyn LookupTable + 't>,
    keys: Program,
    on: Option<Program>,
}

impl<'t> Lookup<'t> {
    pub fn new(plan: graph::Lookup, table: Arc<dyn LookupTable + 't>) -> Self {
        let (keys, on) = (plan.keys.clone(), plan.on.clone());
        Self { plan, table, keys: Program::new(keys), on: on.map(|on| Program::new([on])) }
    }
}

impl Transform for Lookup<'_> {
    fn apply(&self, rows: &Rows, _: &mut Pass) -> Result<Slices<'_>, EvalError> {
        let types = self.plan.types_of(&self.plan.key_columns);
        let columns = match self.plan.passes_retractions {
            true => self.keys.run_on_additions(rows, &types)?,
            false => self.keys.run(rows)?,
        };
        let count = rows.messages.len();
        let wanted = (0..count).filter(|row| columns.iter().all(|it| it.is_valid(*row))).collect();
        let bytes = Keys::of(&columns, &types, count);
        Ok(Box::new(Joining::new(self, rows.clone(), LookupKeys { columns, bytes }, wanted)))
    }
}
