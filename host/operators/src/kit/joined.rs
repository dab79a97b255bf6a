//! Puts the rows of a join's two inputs side by side.

use mqflow_planner::graph::JoinKind;
use mqflow_types::{Row, RowKind, RowPart, Value};

use super::Output;
use crate::{OperatorError, Setup, Task};

/// Whether the rows of this input come out padded with NULLs if they have no match.
pub fn is_outer(kind: JoinKind, input: usize) -> bool {
    matches!((kind, input), (JoinKind::Full, _) | (JoinKind::Left, 0) | (JoinKind::Right, 1))
}

/// That of `input`, then the other.
pub fn sides<T>([left, right]: &mut [T; 2], input: usize) -> (&mut T, &mut T) {
    if input == 0 { (left, right) } else { (right, left) }
}

pub struct Joined {
    pub output: Output,
    /// What stands in for a missing left row, and for a right one.
    nulls: [Row; 2],
}

impl Joined {
    pub fn new(setup: &Setup<'_>) -> Self {
        let nulls = [0, 1].map(|input| vec![Value::Null; setup.inputs[input].columns.len()]);
        Self { output: Output::new(setup.output), nulls }
    }

    /// A row of `input`, beside one of the other input or beside NULLs.
    pub fn push<R: RowPart>(
        &mut self,
        kind: RowKind,
        input: usize,
        own: &R,
        other: Option<&R>,
        task: &mut dyn Task,
    ) -> Result<(), OperatorError> {
        match (input, other) {
            (0, Some(other)) => self.output.push_row(kind, &(own, other), task),
            (_, Some(other)) => self.output.push_row(kind, &(other, own), task),
            (0, None) => self.output.push_row(kind, &(own, &self.nulls[1]), task),
            (_, None) => self.output.push_row(kind, &(&self.nulls[0], own), task),
        }
    }
}
