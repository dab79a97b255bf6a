//! Rows in place of bytes: each message of a batch is a row's kind and its values.

mod data_type;
mod text;
mod value;

pub use data_type::DataType;
pub use value::Value;

use crate::abi::cells;
use crate::{Batch, Column, Error, Result};

/// What a row does to the table that its stream describes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum RowKind {
    /// Adds it.
    #[default]
    Insert = 0,
    /// Takes it out, as the first half of an update.
    UpdateBefore = 1,
    /// Adds it, as the second half of an update, or replaces the row of its key.
    UpdateAfter = 2,
    /// Takes it out. Among upserts, only its key counts.
    Delete = 3,
}

impl RowKind {
    /// Whether it puts its row into the table, and does not take it out.
    pub fn is_addition(self) -> bool {
        matches!(self, Self::Insert | Self::UpdateAfter)
    }
}

/// One row of a table whose plan has [`crate::Payload::rows`].
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Row<'a> {
    /// What it does.
    pub kind: RowKind,
    /// One for each of [`crate::Table::columns`].
    pub values: Vec<Value<'a>>,
}

impl<'a> Row<'a> {
    /// The row in one of [`Batch::values`], for a writer that has kept those bytes.
    pub fn read(message: &'a [u8]) -> Result<Self> {
        Self::read_reusing(message, Vec::with_capacity(8))
    }

    /// Like [`Row::read`], in the memory of an earlier row's `values`.
    #[inline]
    pub fn read_reusing(message: &'a [u8], mut values: Vec<Value<'a>>) -> Result<Self> {
        use RowKind::{Delete, Insert, UpdateAfter, UpdateBefore};
        let (kind, mut rest) = message.split_first().ok_or_else(unreadable)?;
        let kinds = [Insert, UpdateBefore, UpdateAfter, Delete];
        let kind = *kinds.get(usize::from(*kind)).ok_or_else(unreadable)?;
        values.clear();
        while !rest.is_empty() {
            cells::read_into(&mut rest, values.push_mut(Value::Null)).ok_or_else(unreadable)?;
        }
        Ok(Self { kind, values })
    }

    /// Appends the bytes that [`Row::read`] takes.
    pub fn write(&self, message: &mut Vec<u8>) {
        write_row(self.kind, &self.values, &mut |bytes| message.extend_from_slice(bytes));
    }
}

fn write_row(kind: RowKind, values: &[Value<'_>], put: &mut impl FnMut(&[u8])) {
    put(&[kind as u8]);
    values.iter().for_each(|value| cells::write(value, put));
}

#[cold]
fn unreadable() -> Error {
    Error::fatal("a message does not hold values as this SDK writes them")
        .with_help("in the plugin, plan with `Payload::rows` and add rows with `Batch::push_row`")
}

impl Batch {
    /// Adds a row, with a value for each of [`crate::Table::columns`]. The rest is as for
    /// [`Batch::push`].
    #[inline]
    pub fn push_row(&mut self, kind: RowKind, values: &[Value<'_>], offset: Option<u64>) {
        write_row(kind, values, &mut |bytes| self.values.data.extend_from_copy_slice(bytes));
        self.values.end_value(true);
        self.offsets.push(offset.unwrap_or(u64::MAX));
    }

    /// In [`crate::Lookup::lookup`]: adds a row that the key at index `key` matches.
    pub fn push_found(&mut self, key: usize, values: &[Value<'_>]) {
        self.push_row(RowKind::Insert, values, Some(key as u64));
    }

    /// The row at `index`.
    pub fn row(&self, index: usize) -> Result<Row<'_>> {
        Row::read(self.values.get(index).unwrap_or_default())
    }

    /// All rows, in order.
    pub fn rows(&self) -> impl Iterator<Item = Result<Row<'_>>> {
        (0..self.len()).map(|index| self.row(index))
    }

    /// The offset that message `index` was added with. For a row that was found, its key's index.
    #[inline]
    pub fn offset(&self, index: usize) -> Option<u64> {
        self.offsets.as_slice().get(index).copied().filter(|offset| *offset != u64::MAX)
    }
}

impl Column {
    /// Adds a SQL value.
    #[inline(always)]
    pub fn push_value(&mut self, value: &Value<'_>) {
        cells::write(value, &mut |bytes| self.data.extend_from_copy_slice(bytes));
        self.end_value(true);
    }

    /// What [`Column::push_value`] added at `index`.
    pub fn value(&self, index: usize) -> Result<Value<'_>> {
        let mut value = Value::Null;
        self.read_value(index, &mut value).map(|()| value)
    }

    /// The same, for a loop: it is faster to fill one place again and again.
    #[inline(always)]
    pub fn read_value<'a>(&'a self, index: usize, into: &mut Value<'a>) -> Result<()> {
        cells::read_into(&mut self.get(index).unwrap_or_default(), into).ok_or_else(unreadable)
    }
}
