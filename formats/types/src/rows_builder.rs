//! Turns values back into columns.

use std::mem::take;

use arrow::error::ArrowError;

use crate::column_builder::{Column, finish_all};
use crate::{Cell, Packed, RowKind, Rows, SqlType, Unpacking, Value};

pub struct RowsBuilder {
    columns: Vec<Column>,
    kinds: Vec<RowKind>,
    bytes: usize,
    /// The column of the last row that gets the next value.
    next: usize,
}

impl RowsBuilder {
    pub fn new(types: &[SqlType]) -> Self {
        let columns = types.iter().map(|it| Column::new(&it.to_arrow())).collect();
        Self { columns, kinds: Vec::new(), bytes: 0, next: 0 }
    }

    /// A row that does not fit the types makes [`Self::finish`] fail.
    pub fn push<'a>(&mut self, kind: RowKind, values: impl IntoIterator<Item = &'a Value>) {
        self.begin(kind);
        values.into_iter().for_each(|value| self.add(value));
    }

    /// A row whose values are yet to be added. Those beyond the last column are left out.
    #[inline]
    pub fn begin(&mut self, kind: RowKind) {
        self.kinds.push(kind);
        self.next = 0;
    }

    #[inline]
    pub fn add(&mut self, value: &Value) {
        if let Some(column) = self.columns.get_mut(self.next) {
            self.bytes += column.push(value);
            self.next += 1;
        }
    }

    #[inline]
    pub fn add_cell(&mut self, cell: Cell<'_>) {
        if let Some(column) = self.columns.get_mut(self.next) {
            self.bytes += column.push_cell(cell);
            self.next += 1;
        }
    }

    /// Takes as many as the last row lacks.
    #[inline]
    pub fn take_cells(&mut self, cells: &mut Unpacking<'_>) {
        let (mut next, mut bytes) = (self.next, 0);
        for column in &mut self.columns[next..] {
            let Some(cell) = cells.next() else { break };
            bytes += column.push_cell(cell);
            next += 1;
        }
        (self.next, self.bytes) = (next, self.bytes + bytes);
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.kinds.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.kinds.is_empty()
    }

    /// About the memory that the rows so far take.
    #[inline]
    pub fn bytes(&self) -> usize {
        self.bytes + self.kinds.len()
    }

    /// Gives the rows so far, each as a message of its own, and starts again.
    pub fn finish(&mut self) -> Result<Rows, ArrowError> {
        let (count, mut kinds) = (self.kinds.len(), take(&mut self.kinds));
        self.bytes = 0;
        if kinds.iter().all(|kind| *kind == RowKind::Insert) {
            kinds = Vec::new();
        }
        let columns = finish_all(&mut self.columns, count)?;
        Ok(Rows { columns, kinds, messages: (0..count as u32).collect() })
    }
}

/// Values in any form, which go into neighbouring columns of a row.
pub trait RowPart {
    fn add_to(&self, rows: &mut RowsBuilder);
}

impl RowPart for [Value] {
    fn add_to(&self, rows: &mut RowsBuilder) {
        let (mut next, mut bytes) = (rows.next, 0);
        for (column, value) in rows.columns[next..].iter_mut().zip(self) {
            bytes += column.push(value);
            next += 1;
        }
        (rows.next, rows.bytes) = (next, rows.bytes + bytes);
    }
}

impl RowPart for Unpacking<'_> {
    fn add_to(&self, rows: &mut RowsBuilder) {
        rows.take_cells(&mut { *self });
    }
}

impl RowPart for Vec<Value> {
    #[inline]
    fn add_to(&self, rows: &mut RowsBuilder) {
        self.as_slice().add_to(rows);
    }
}

impl RowPart for Value {
    #[inline]
    fn add_to(&self, rows: &mut RowsBuilder) {
        rows.add(self);
    }
}

impl RowPart for Packed {
    #[inline]
    fn add_to(&self, rows: &mut RowsBuilder) {
        self.cells().add_to(rows);
    }
}

impl<A: RowPart + ?Sized, B: RowPart + ?Sized> RowPart for (&A, &B) {
    #[inline]
    fn add_to(&self, rows: &mut RowsBuilder) {
        self.0.add_to(rows);
        self.1.add_to(rows);
    }
}
