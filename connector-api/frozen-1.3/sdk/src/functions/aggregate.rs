//! Aggregate functions. Their accumulators stay in the plugin, and become bytes only to be stored
//! or merged, so that a row costs the same however large its accumulator is.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::arguments::each_row;
use super::{Arguments, FunctionResult, Runner};
use crate::abi::requests::{Request, unknown_request};
use crate::{Batch, Error, Result, Value};

/// What [`crate::Function::aggregate`] runs.
pub trait AggregateFunction: Send + 'static {
    /// What it keeps for one group; the default is that of no rows. Checkpoints store it with its
    /// fields' names, so a later version can add a field that has `#[serde(default)]`.
    type Accumulator: Default + Serialize + DeserializeOwned + Send;

    /// Whether it implements `retract`. If not, a query that needs it is refused.
    const RETRACTS: bool = false;

    /// Whether it implements `merge`. If not, a query that needs it is refused.
    const MERGES: bool = false;

    /// Takes in a row.
    fn accumulate(&self, into: &mut Self::Accumulator, arguments: Arguments<'_>) -> FunctionResult;

    /// Takes a row out again: one that was updated or deleted, or that has left an `OVER`'s frame.
    fn retract(&self, _from: &mut Self::Accumulator, _arguments: Arguments<'_>) -> FunctionResult {
        Err("it sets RETRACTS, but has no `retract`".into())
    }

    /// Takes in all the rows of another accumulator, for `HOP`, `CUMULATE` and `SESSION`.
    fn merge(&self, _into: &mut Self::Accumulator, _other: Self::Accumulator) -> FunctionResult {
        Err("it sets MERGES, but has no `merge`".into())
    }

    /// The result for the rows so far.
    fn value<'a>(&self, of: &'a Self::Accumulator) -> FunctionResult<Value<'a>>;
}

pub struct Accumulators<F: AggregateFunction> {
    function: F,
    slots: Vec<Option<F::Accumulator>>,
    vacant: Vec<usize>,
}

impl<F: AggregateFunction> Accumulators<F> {
    pub fn new(function: F) -> Self {
        Self { function, slots: Vec::new(), vacant: Vec::new() }
    }

    fn insert(&mut self, accumulator: F::Accumulator) -> usize {
        let slot = self.vacant.pop().unwrap_or(self.slots.len());
        if slot == self.slots.len() {
            self.slots.push(None);
        }
        self.slots[slot] = Some(accumulator);
        slot
    }
}

impl<F: AggregateFunction> Runner for Accumulators<F> {
    fn exchange(&mut self, input: &Batch, output: &mut Batch) -> Result<()> {
        let (request, slot, rows) = Request::read(input)?;
        if request == Request::Load {
            output.offsets.push(self.insert(load(input)?) as u64);
            return Ok(());
        }
        let function = &self.function;
        let accumulator = self.slots.get_mut(slot).and_then(Option::as_mut);
        let accumulator = accumulator.ok_or_else(unknown_request)?;
        match request {
            Request::Accumulate => each_row(input, rows, |arguments| {
                function.accumulate(accumulator, arguments).map(|()| true).map_err(Error::fatal)
            })?,
            Request::Retract => each_row(input, rows, |arguments| {
                function.retract(accumulator, arguments).map(|()| true).map_err(Error::fatal)
            })?,
            Request::Merge => function.merge(accumulator, load(input)?).map_err(Error::fatal)?,
            Request::Value => {
                output.values.push_value(&function.value(accumulator).map_err(Error::fatal)?);
            }
            Request::Save => {
                rmp_serde::encode::write_named(&mut output.values.data, accumulator).map_err(
                    |cause| Error::fatal(format_args!("its accumulator cannot be stored: {cause}")),
                )?;
                output.values.end_value(true);
            }
            Request::Free => {
                self.vacant.push(slot);
                self.slots[slot] = None;
            }
            Request::Load | Request::Evaluate => return Err(unknown_request()),
        }
        Ok(())
    }
}

fn load<A: Default + DeserializeOwned>(input: &Batch) -> Result<A> {
    let Some(saved) = input.values.get(0) else { return Ok(A::default()) };
    rmp_serde::from_slice(saved).map_err(|cause| {
        Error::fatal(format_args!("it cannot read a stored accumulator: {cause}")).with_help(
            "keep the accumulator's fields as they were, and give a new one #[serde(default)]",
        )
    })
}
