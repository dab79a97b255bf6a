//! Rows as columns.

use std::ops::Range;

use arrow::array::{ArrayRef, BooleanArray, UInt32Array};
use arrow::compute::{filter, interleave, take};
use arrow::error::ArrowError;

use crate::{Cells, Row, RowKind, Value};

/// A batch on its way from a source to a sink.
#[derive(Debug, Clone, Default)]
pub struct Rows {
    pub columns: Vec<ArrayRef>,
    /// One per row, or empty when all are inserts.
    pub kinds: Vec<RowKind>,
    /// Per row, the index of the message that it came from. Its length is the row count.
    pub messages: Vec<u32>,
}

impl Rows {
    #[inline]
    pub fn kind(&self, index: usize) -> RowKind {
        self.kinds.get(index).copied().unwrap_or(RowKind::Insert)
    }

    /// For more than a few rows, use [`Self::values`] or [`Cells`].
    pub fn row(&self, index: usize) -> Row {
        self.columns.iter().map(|column| Value::at(column, index)).collect()
    }

    /// Each row's values in the given columns.
    pub fn values(&self, columns: impl IntoIterator<Item = usize>) -> impl Iterator<Item = Row> {
        let cells = Cells::of_all(columns.into_iter().map(|at| &self.columns[at]));
        (0..self.messages.len()).map(move |row| Cells::row(&cells, row))
    }

    pub fn with_columns(&self, columns: Vec<ArrayRef>) -> Self {
        Self { columns, kinds: self.kinds.clone(), messages: self.messages.clone() }
    }

    pub fn select(&self, wanted: &[bool]) -> Result<Self, ArrowError> {
        fn pick<T: Copy>(values: &[T], wanted: &[bool]) -> Vec<T> {
            values
                .iter()
                .zip(wanted)
                .filter_map(|(value, wanted)| wanted.then_some(*value))
                .collect()
        }
        let mask = BooleanArray::from(wanted.to_vec());
        Ok(Self {
            columns: self.columns.iter().map(|it| filter(it, &mask)).collect::<Result<_, _>>()?,
            kinds: pick(&self.kinds, wanted),
            messages: pick(&self.messages, wanted),
        })
    }

    /// A copy. A view would keep the elements of all rows, which some functions go through.
    pub fn part(&self, range: Range<usize>) -> Result<Self, ArrowError> {
        if range.len() == self.messages.len() {
            return Ok(self.clone());
        }
        let rows = UInt32Array::from_iter_values(range.start as u32..range.end as u32);
        Ok(Self {
            columns: self
                .columns
                .iter()
                .map(|it| copy_rows(it, &rows))
                .collect::<Result<_, _>>()?,
            kinds: self.kinds.get(range.clone()).unwrap_or_default().to_vec(),
            messages: self.messages[range].to_vec(),
        })
    }
}

pub fn copy_rows(column: &ArrayRef, rows: &UInt32Array) -> Result<ArrayRef, ArrowError> {
    if !column.data_type().is_nested() {
        return take(column, rows, None);
    }
    // `take` would reserve the average list's room for each row, however short the chosen ones are.
    let rows: Vec<_> = rows.values().iter().map(|row| (0, *row as usize)).collect();
    interleave(&[column.as_ref()], &rows)
}
