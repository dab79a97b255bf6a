//! What the host asks of an open function, with no JSON, since it may ask for every row.
//!
//! The input's offsets are the request's number, an accumulator's slot and a number of rows. Its
//! metadata columns are the arguments' cells, and its one value is a saved accumulator.

use crate::{Batch, Error, Result};

/// The numbers are frozen.
#[derive(Clone, Copy, PartialEq)]
pub enum Request {
    Evaluate = 0,
    Load = 1,
    Accumulate = 2,
    Retract = 3,
    Merge = 4,
    Value = 5,
    Save = 6,
    Free = 7,
}

impl Request {
    /// With its slot and its number of rows.
    #[inline]
    pub fn read(input: &Batch) -> Result<(Self, usize, usize)> {
        use Request::*;
        let &[number, slot, rows, ..] = input.offsets.as_slice() else {
            return Err(unknown_request());
        };
        let all = [Evaluate, Load, Accumulate, Retract, Merge, Value, Save, Free];
        Ok((*all.get(number as usize).ok_or_else(unknown_request)?, slot as usize, rows as usize))
    }

    pub fn rows_to_evaluate(input: &Batch) -> Result<usize> {
        match Self::read(input)? {
            (Self::Evaluate, _, rows) => Ok(rows),
            _ => Err(unknown_request()),
        }
    }
}

#[cold]
pub fn unknown_request() -> Error {
    Error::fatal("the plugin and the host do not agree on a call")
        .with_help("rebuild the plugin with this version's SDK")
}
