//! The host's side of an open function.

use super::Runner;
use crate::abi::requests::{Request, unknown_request};
use crate::{Batch, Column, Function, FunctionContext, Result, Value};

/// A function that is set up for one signature. Its two batches serve every call.
pub struct FunctionInstance {
    runner: Box<dyn Runner>,
    input: Batch,
    output: Batch,
}

/// An accumulator within one [`FunctionInstance`].
#[derive(Clone, Copy)]
pub struct AccumulatorId(usize);

impl Function {
    /// Sets it up. An evaluation stops after the row whose results reach `max_bytes`.
    pub fn open(&self, context: &FunctionContext, max_bytes: usize) -> Result<FunctionInstance> {
        let input = Batch::new(context.signature.arguments.len(), 0, 0);
        let output = Batch::new(0, 0, max_bytes);
        Ok(FunctionInstance { runner: (self.open)(context)?, input, output })
    }
}

impl FunctionInstance {
    /// An empty column for each argument of the next call. Give it a value for each row, or one
    /// for all of them.
    pub fn arguments(&mut self) -> &mut [Column] {
        self.input.metadata.iter_mut().for_each(Column::clear);
        &mut self.input.metadata
    }

    /// A scalar function gives one of [`Batch::values`] for each row. A table function gives there
    /// the cells of its rows in turn, and as [`Batch::offset`] how many it made of each row.
    pub fn evaluate(&mut self, rows: usize) -> Result<&Batch> {
        self.ask(Request::Evaluate, 0, rows)
    }

    /// An accumulator from what [`Self::save`] gave, or else that of no rows.
    pub fn load(&mut self, saved: Option<&[u8]>) -> Result<AccumulatorId> {
        self.input.values.push(saved);
        let slot = self.ask(Request::Load, 0, 0)?.offset(0).ok_or_else(unknown_request)?;
        Ok(AccumulatorId(slot as usize))
    }

    /// Adds the rows of [`Self::arguments`], or takes them out.
    pub fn change(&mut self, id: AccumulatorId, rows: usize, adds: bool) -> Result<()> {
        self.ask(if adds { Request::Accumulate } else { Request::Retract }, id.0, rows).map(drop)
    }

    /// Adds the rows of an accumulator that was saved.
    pub fn merge(&mut self, id: AccumulatorId, saved: &[u8]) -> Result<()> {
        self.input.values.push(Some(saved));
        self.ask(Request::Merge, id.0, 0).map(drop)
    }

    /// The accumulator's result.
    pub fn value(&mut self, id: AccumulatorId) -> Result<Value<'_>> {
        self.ask(Request::Value, id.0, 0)?.values.value(0)
    }

    /// The accumulator as checkpoints store it.
    pub fn save(&mut self, id: AccumulatorId) -> Result<&[u8]> {
        self.ask(Request::Save, id.0, 0)?.values.get(0).ok_or_else(unknown_request)
    }

    /// Drops the accumulator.
    pub fn free(&mut self, id: AccumulatorId) -> Result<()> {
        self.ask(Request::Free, id.0, 0).map(drop)
    }

    fn ask(&mut self, request: Request, slot: usize, rows: usize) -> Result<&Batch> {
        let Self { runner, input, output } = self;
        input.offsets.clear();
        input.offsets.extend_from_copy_slice(&[request as u64, slot as u64, rows as u64]);
        output.values.clear();
        output.offsets.clear();
        let outcome = runner.exchange(input, output);
        input.values.clear();
        outcome.map(|()| &*output)
    }
}
