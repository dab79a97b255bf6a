//! Filling and reading batches. Their memory layout is part of the binary interface, in `abi`.

use std::fmt;
use std::io::Write;

use crate::{Batch, Column};

/// Stands for a null entry value in place of its length.
const NULL_LENGTH: u32 = u32::MAX;

impl Column {
    /// Adds a value.
    #[inline]
    pub fn push(&mut self, value: Option<&[u8]>) {
        self.data.extend_from_copy_slice(value.unwrap_or_default());
        self.end_value(value.is_some());
    }

    /// Adds a text value.
    #[inline]
    pub fn push_text(&mut self, value: Option<&str>) {
        self.push(value.map(str::as_bytes));
    }

    /// Adds an integer, boolean or instant.
    #[inline]
    pub fn push_integer(&mut self, value: Option<i64>) {
        self.push(value.map(i64::to_le_bytes).as_ref().map(|bytes| bytes.as_slice()));
    }

    /// Adds a map.
    pub fn push_entries<'a>(
        &mut self,
        entries: impl IntoIterator<Item = (&'a [u8], Option<&'a [u8]>)>,
    ) {
        for part in entries.into_iter().flat_map(|(key, value)| [Some(key), value]) {
            let length = part.map_or(NULL_LENGTH, |bytes| bytes.len() as u32);
            self.data.extend_from_copy_slice(&length.to_le_bytes());
            self.data.extend_from_copy_slice(part.unwrap_or_default());
        }
        self.end_value(true);
    }

    #[inline]
    pub(crate) fn end_value(&mut self, present: bool) {
        self.ends.push(self.data.len());
        self.present.push(present);
    }

    /// The value at `index`; `None` if it is null or the column is shorter.
    #[inline]
    pub fn get(&self, index: usize) -> Option<&[u8]> {
        if !*self.present.as_slice().get(index)? {
            return None;
        }
        let ends = self.ends.as_slice();
        let start = index.checked_sub(1).map_or(0, |previous| ends[previous]);
        Some(&self.data.as_slice()[start..ends[index]])
    }

    /// The bytes of all values, one after another, and where each ends. A null value is empty.
    #[inline]
    pub fn packed(&self) -> (&[u8], &[usize]) {
        (self.data.as_slice(), self.ends.as_slice())
    }

    /// The text at `index`.
    pub fn text(&self, index: usize) -> Option<&str> {
        std::str::from_utf8(self.get(index)?).ok()
    }

    /// The integer, boolean or instant at `index`.
    #[inline]
    pub fn integer(&self, index: usize) -> Option<i64> {
        Some(i64::from_le_bytes(self.get(index)?.try_into().ok()?))
    }

    /// The entries of the map at `index`; none if it is null.
    pub fn entries(&self, index: usize) -> impl Iterator<Item = (&[u8], Option<&[u8]>)> {
        fn take<'a>(rest: &mut &'a [u8]) -> Option<Option<&'a [u8]>> {
            let (length, after) = rest.split_first_chunk()?;
            *rest = after;
            match u32::from_le_bytes(*length) {
                NULL_LENGTH => Some(None),
                length => rest.split_off(..length as usize).map(Some),
            }
        }
        let mut rest = self.get(index).unwrap_or_default();
        std::iter::from_fn(move || Some((take(&mut rest)??, take(&mut rest)?)))
    }

    /// The number of values.
    #[inline]
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// The size of all values.
    #[inline]
    pub fn bytes(&self) -> usize {
        self.data.len()
    }

    /// Whether there are no values.
    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    /// Removes all values and keeps the memory.
    pub fn clear(&mut self) {
        self.data.clear();
        self.ends.clear();
        self.present.clear();
    }
}

impl Batch {
    /// An empty batch with this many metadata columns, which is full at either limit.
    pub fn new(metadata_columns: usize, max_messages: usize, max_bytes: usize) -> Self {
        let metadata = (0..metadata_columns).map(|_| Column::default()).collect();
        Self { metadata, max_messages, max_bytes, ..Self::default() }
    }

    /// Names where the following messages come from, for errors and dead letters. Their offsets
    /// are written after it, so end with the unit: `topic orders, partition 3, offset`.
    pub fn set_origin(&mut self, origin: impl fmt::Display) {
        // Writing to memory cannot fail.
        let _ = write!(self.origins.data, "{origin}");
        self.origins.end_value(true);
        self.origin_starts.push(self.offsets.len());
    }

    /// Adds a message. Then add its key, if the table reads keys, and a value to each metadata column.
    #[inline]
    pub fn push(&mut self, value: Option<&[u8]>, offset: Option<u64>) {
        self.values.push(value);
        self.offsets.push(offset.unwrap_or(u64::MAX));
    }

    /// Gives the messages of this empty batch the positions of those at `indexes` in `source`.
    /// The host uses this with [`Batch::values_mut`], so that a writer can name where a row came from.
    pub fn copy_positions(&mut self, source: &Self, indexes: &[u32]) {
        let (starts, offsets) = (source.origin_starts.as_slice(), source.offsets.as_slice());
        let mut run = 0..0;
        for index in indexes.iter().map(|index| *index as usize) {
            if !run.contains(&index) {
                let next = starts.partition_point(|start| *start <= index);
                run = index..starts.get(next).copied().unwrap_or(usize::MAX);
                self.origins.push(source.origin(index));
                self.origin_starts.push(self.offsets.len());
            }
            self.offsets.push(offsets.get(index).copied().unwrap_or(u64::MAX));
        }
    }

    /// The text that [`Batch::set_origin`] gave message `index`.
    #[inline]
    pub fn origin(&self, index: usize) -> Option<&[u8]> {
        let runs = self.origin_starts.partition_point(|start| *start <= index);
        self.origins.get(runs.checked_sub(1)?)
    }

    /// Where message `index` came from, such as `topic orders, partition 3, offset 42`.
    pub fn position(&self, index: usize) -> String {
        let origin = String::from_utf8_lossy(self.origin(index).unwrap_or(b"message"));
        match self.offsets.as_slice().get(index) {
            Some(&offset) if offset != u64::MAX => format!("{origin} {offset}"),
            _ => origin.into_owned(),
        }
    }

    /// The messages' bodies.
    #[inline]
    pub fn values(&self) -> &Column {
        &self.values
    }

    /// The messages' bodies, for the host's encoder. A reader calls [`Batch::push`].
    #[inline]
    pub fn values_mut(&mut self) -> &mut Column {
        &mut self.values
    }

    /// The messages' keys; empty when the table has no key.
    #[inline]
    pub fn keys(&self) -> &Column {
        &self.keys
    }

    /// The messages' keys, to add to.
    #[inline]
    pub fn keys_mut(&mut self) -> &mut Column {
        &mut self.keys
    }

    /// One column per entry of [`crate::Table::metadata`].
    #[inline]
    pub fn metadata(&self) -> &[Column] {
        &self.metadata
    }

    /// The metadata columns, to add to.
    #[inline]
    pub fn metadata_mut(&mut self) -> &mut [Column] {
        &mut self.metadata
    }

    /// The number of messages.
    #[inline]
    pub fn len(&self) -> usize {
        self.values.len()
    }

    /// Whether there are no messages.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    /// The bytes of all values, keys and metadata.
    #[inline]
    pub fn bytes(&self) -> usize {
        let metadata: usize = self.metadata.iter().map(|column| column.data.len()).sum();
        self.values.data.len() + self.keys.data.len() + metadata
    }

    /// Whether a reader should stop adding messages. It may still finish a group that it has begun.
    #[inline]
    pub fn is_full(&self) -> bool {
        self.len() >= self.max_messages || self.bytes() >= self.max_bytes
    }

    /// Removes all messages and keeps the memory.
    pub fn clear(&mut self) {
        let fixed = [&mut self.values, &mut self.keys, &mut self.origins];
        fixed.into_iter().chain(self.metadata.iter_mut()).for_each(Column::clear);
        self.origin_starts.clear();
        self.offsets.clear();
    }
}
