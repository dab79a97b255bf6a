//! The arguments of one call, and the walk over those of a batch.

use std::ops::Deref;

use crate::{Batch, Result, Value};

/// One row's arguments, in the types of the call's signature.
///
/// Each typed method gives `None` for `NULL`. Like an index, it panics if there is no such
/// argument, or if that has another type.
#[derive(Debug, Clone, Copy)]
pub struct Arguments<'a>(&'a [Value<'a>]);

impl<'a> Arguments<'a> {
    /// For calling a function in a test.
    pub fn new(values: &'a [Value<'a>]) -> Self {
        Self(values)
    }

    /// A `STRING`.
    #[inline]
    #[track_caller]
    pub fn text(self, index: usize) -> Option<&'a str> {
        self.typed(index, "text", Value::as_text)
    }

    /// An integer of any width, or an interval.
    #[inline]
    #[track_caller]
    pub fn integer(self, index: usize) -> Option<i64> {
        self.typed(index, "an integer", Value::as_integer)
    }

    /// A `FLOAT` or a `DOUBLE`.
    #[inline]
    #[track_caller]
    pub fn float(self, index: usize) -> Option<f64> {
        self.typed(index, "a float", Value::as_float)
    }

    /// A `BOOLEAN`.
    #[inline]
    #[track_caller]
    pub fn boolean(self, index: usize) -> Option<bool> {
        self.typed(index, "a boolean", Value::as_boolean)
    }

    /// `BYTES`.
    #[inline]
    #[track_caller]
    pub fn bytes(self, index: usize) -> Option<&'a [u8]> {
        self.typed(index, "bytes", Value::as_bytes)
    }

    #[inline]
    #[track_caller]
    fn typed<T>(
        self,
        index: usize,
        wanted: &str,
        read: impl Fn(&'a Value<'a>) -> Option<T>,
    ) -> Option<T> {
        let value = &self.0[index];
        let typed = read(value);
        assert!(
            typed.is_some() || value.is_null(),
            "the argument at index {index} is read as {wanted}, but its signature has another type"
        );
        typed
    }
}

impl<'a> Deref for Arguments<'a> {
    type Target = [Value<'a>];

    #[inline]
    fn deref(&self) -> &Self::Target {
        self.0
    }
}

/// Goes through `rows` rows of `input` for as long as `take` gives true.
#[inline]
pub(super) fn each_row(
    input: &Batch,
    rows: usize,
    mut take: impl FnMut(Arguments<'_>) -> Result<bool>,
) -> Result<()> {
    let columns = input.metadata();
    // An aggregate often gets one row at a time, which should not cost an allocation.
    let (mut few, mut many) = (<[Value<'_>; 4]>::default(), Vec::new());
    let values = few.get_mut(..columns.len()).unwrap_or_else(|| {
        many.resize(columns.len(), Value::Null);
        &mut many
    });
    for row in 0..rows {
        for (value, column) in values.iter_mut().zip(columns) {
            if row == 0 || column.len() > 1 {
                column.read_value(row, value)?;
            }
        }
        if !take(Arguments(values))? {
            break;
        }
    }
    Ok(())
}
