//! Computes columns.

use mqflow_expr::{EvalError, Expr};
use mqflow_planner::graph;
use mqflow_types::{Rows, SqlType};

use crate::program::Program;
use crate::{Pass, Slices, Transform, only};

pub struct Project {
    of_all: Program,
    /// What retractions are spared, and the place and type of each such column.
    of_additions: Program,
    places: Vec<usize>,
    types: Vec<SqlType>,
}

impl Project {
    pub fn new(graph::Project { kept, values, spared, .. }: graph::Project) -> Self {
        let (spared, types): (Vec<usize>, _) = spared.into_iter().unzip();
        let of_additions = Program::new(spared.iter().map(|at| values[*at].clone()));
        let places = spared.iter().map(|at| kept.len() + at).collect();
        let others = values.into_iter().enumerate().filter(|(at, _)| !spared.contains(at));
        let of_all = kept.into_iter().map(Expr::Column).chain(others.map(|(_, value)| value));
        Self { of_all: Program::new(of_all), of_additions, places, types }
    }
}

impl Transform for Project {
    fn apply(&self, rows: &Rows, _: &mut Pass) -> Result<Slices<'_>, EvalError> {
        let mut columns = self.of_all.run(rows)?;
        if !self.places.is_empty() {
            let spared = self.of_additions.run_on_additions(rows, &self.types)?;
            self.places
                .iter()
                .zip(spared)
                .for_each(|(place, column)| columns.insert(*place, column));
        }
        Ok(only(rows.with_columns(columns)))
    }
}
