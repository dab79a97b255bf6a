//! Gathers an operator's rows, and emits them in slices of bounded size.

use mqflow_expr::limits::SLICE_BYTES;
use mqflow_planner::graph::{Changes, Edge};
use mqflow_types::{RowKind, RowPart, RowsBuilder, Value};

use super::SLICE_ROWS;
use crate::{OperatorError, Task};

/// A slice of output that is written and read within the processor's cache.
const CACHED_BYTES: usize = 1 << 20;

pub fn is_full(rows: usize, bytes: usize) -> bool {
    rows >= SLICE_ROWS || bytes >= SLICE_BYTES
}

pub struct Output {
    rows: RowsBuilder,
    /// Whether anything needs the old halves of updates.
    has_old_halves: bool,
}

impl Output {
    pub fn new(edge: &Edge) -> Self {
        let types = Vec::from_iter(edge.columns.iter().map(|it| it.sql_type.clone()));
        Self { rows: RowsBuilder::new(&types), has_old_halves: edge.changes != Changes::Upserts }
    }

    pub fn push<'a>(
        &mut self,
        kind: RowKind,
        values: impl IntoIterator<Item = &'a Value>,
        task: &mut dyn Task,
    ) -> Result<(), OperatorError> {
        self.push_with(kind, |rows| values.into_iter().for_each(|value| rows.add(value)), task)
    }

    #[inline]
    pub fn push_row(
        &mut self,
        kind: RowKind,
        row: &(impl RowPart + ?Sized),
        task: &mut dyn Task,
    ) -> Result<(), OperatorError> {
        self.push_with(kind, |rows| row.add_to(rows), task)
    }

    #[inline]
    fn push_with(
        &mut self,
        kind: RowKind,
        fill: impl FnOnce(&mut RowsBuilder),
        task: &mut dyn Task,
    ) -> Result<(), OperatorError> {
        let is_old_half = kind == RowKind::UpdateBefore;
        if self.has_old_halves || !is_old_half {
            self.rows.begin(kind);
            fill(&mut self.rows);
        }
        let (rows, bytes) = (self.rows.len(), self.rows.bytes());
        let ends = match is_old_half {
            // A sink of upserts would take an old half that ends a slice for a delete.
            true => is_full(rows / 2, bytes / 2),
            false => rows >= SLICE_ROWS || bytes >= CACHED_BYTES,
        };
        if ends { self.flush(task) } else { Ok(()) }
    }

    /// Every call of an operator that pushes ends with this.
    pub fn flush(&mut self, task: &mut dyn Task) -> Result<(), OperatorError> {
        if self.rows.is_empty() {
            return Ok(());
        }
        match self.rows.finish() {
            Ok(rows) => task.emit(rows),
            Err(error) => Err(OperatorError::Value { key: String::new(), cause: error.into() }),
        }
    }
}
