//! Runs a table function over a batch.

use std::sync::Arc;

use super::arguments::each_row;
use super::{Arguments, FunctionResult, Runner};
use crate::abi::requests::Request;
use crate::{Batch, Column, Error, Result, Value};

/// What one call may give, so that a loop with no end is an error before memory runs out.
const MOST_ROWS: u64 = 10_000_000;
const MOST_BYTES: usize = 256 << 20;

/// Takes the rows that a table function makes of one row.
pub struct RowCollector<'a> {
    cells: &'a mut Column,
    width: usize,
    rows: u64,
    last_byte: usize,
}

impl RowCollector<'_> {
    /// Adds a row, with a value for each column of the signature's result.
    #[inline]
    pub fn push(&mut self, row: &[Value<'_>]) -> FunctionResult {
        if row.len() != self.width {
            let (given, width) = (row.len(), self.width);
            return Err(format!("it gave a row of {given} values for {width} columns").into());
        }
        if self.rows == MOST_ROWS || self.cells.data.len() > self.last_byte {
            let mebibytes = MOST_BYTES >> 20;
            return Err(
                format!("it made over {MOST_ROWS} rows or {mebibytes} MiB of one row").into()
            );
        }
        row.iter().for_each(|value| self.cells.push_value(value));
        self.rows += 1;
        Ok(())
    }
}

pub struct Tabular<S, F> {
    pub state: S,
    pub eval: Arc<F>,
    pub width: usize,
}

impl<S: Send, F> Runner for Tabular<S, F>
where
    F: Fn(&mut S, Arguments<'_>, &mut RowCollector<'_>) -> FunctionResult + Send + Sync,
{
    fn exchange(&mut self, input: &Batch, output: &mut Batch) -> Result<()> {
        each_row(input, Request::rows_to_evaluate(input)?, |arguments| {
            let last_byte = output.values.data.len() + MOST_BYTES;
            let (cells, width) = (&mut output.values, self.width);
            let mut collector = RowCollector { cells, width, rows: 0, last_byte };
            (self.eval)(&mut self.state, arguments, &mut collector).map_err(Error::fatal)?;
            output.offsets.push(collector.rows);
            Ok(output.values.data.len() < output.max_bytes)
        })
    }
}
