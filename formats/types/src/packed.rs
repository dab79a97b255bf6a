//! A row in one allocation, for state that holds many.

use std::fmt;

use get_size2::{GetSize, GetSizeTracker};
use serde::de::{SeqAccess, Visitor};
use serde::ser::SerializeSeq;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::cell::{Cell, Unpacking, pack_value};
use crate::{Cells, Value};

/// Checkpoints store it with the bytes of a [`Row`](crate::Row).
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Packed(Box<[u8]>);

impl Packed {
    /// One value of each of `columns`. `buffer` is only there to be used again.
    pub fn at(columns: &[Cells<'_>], row: usize, buffer: &mut Vec<u8>) -> Self {
        buffer.clear();
        columns.iter().for_each(|column| column.pack(row, buffer));
        Self(buffer.as_slice().into())
    }

    pub fn of(values: &[Value]) -> Self {
        let mut bytes = Vec::new();
        values.iter().for_each(|value| pack_value(value, &mut bytes));
        Self(bytes.into())
    }

    #[inline]
    pub fn cells(&self) -> Unpacking<'_> {
        Unpacking(&self.0)
    }

    /// It passes over the cells before. NULL beyond the last.
    #[inline]
    pub fn get(&self, column: usize) -> Cell<'_> {
        self.cells().nth(column).unwrap_or(Cell::Null)
    }
}

impl<'a> Unpacking<'a> {
    /// Equal cells have equal bytes.
    #[inline]
    pub fn bytes(self) -> &'a [u8] {
        self.0
    }

    /// Takes off the next cell, undecoded.
    #[inline]
    pub fn split_first(&mut self) -> Option<Self> {
        let all = self.0;
        self.next()?;
        Some(Self(&all[..all.len() - self.0.len()]))
    }
}

impl GetSize for Packed {
    #[inline]
    fn get_heap_size_with_tracker<T: GetSizeTracker>(&self, tracker: T) -> (usize, T) {
        (self.0.len(), tracker)
    }
}

impl Serialize for Unpacking<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut sequence = serializer.serialize_seq(Some(self.count()))?;
        for cell in *self {
            sequence.serialize_element(&cell)?;
        }
        sequence.end()
    }
}

impl Serialize for Packed {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.cells().serialize(serializer)
    }
}

/// A [`Value`] that leaves its text where it is stored.
#[derive(Deserialize)]
enum Stored<'a> {
    Null,
    Boolean(bool),
    Integer(i64),
    Float(f64),
    Decimal(i128),
    Text(&'a str),
    Bytes(&'a [u8]),
    List(Packed),
    Row(Packed),
}

impl<'de> Deserialize<'de> for Packed {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Packing)
    }
}

struct Packing;

impl<'de> Visitor<'de> for Packing {
    type Value = Packed;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a row")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut values: A) -> Result<Packed, A::Error> {
        let mut bytes = Vec::with_capacity(512);
        while let Some(value) = values.next_element::<Stored<'de>>()? {
            let cell = match &value {
                Stored::Null => Cell::Null,
                Stored::Boolean(value) => Cell::Boolean(*value),
                Stored::Integer(value) => Cell::Integer(*value),
                Stored::Float(value) => Cell::Float(*value),
                Stored::Decimal(value) => Cell::Decimal(*value),
                Stored::Text(text) => Cell::Text(text.as_bytes()),
                Stored::Bytes(bytes) => Cell::Bytes(bytes),
                Stored::List(inner) => Cell::List(inner.cells()),
                Stored::Row(inner) => Cell::Row(inner.cells()),
            };
            cell.pack(&mut bytes);
        }
        // A copy, as an allocator may not take back the end of a block.
        Ok(Packed(bytes.as_slice().into()))
    }
}
