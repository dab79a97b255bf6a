//! Runs a scalar function over a batch.

use std::sync::Arc;

use super::arguments::each_row;
use super::{Arguments, FunctionResult, Runner};
use crate::abi::requests::Request;
use crate::{Batch, Error, Result, Value};

pub struct Scalar<S, F> {
    pub state: S,
    pub eval: Arc<F>,
}

impl<S: Send, F> Runner for Scalar<S, F>
where
    F: for<'a> Fn(&mut S, Arguments<'a>) -> FunctionResult<Value<'a>> + Send + Sync,
{
    fn exchange(&mut self, input: &Batch, output: &mut Batch) -> Result<()> {
        each_row(input, Request::rows_to_evaluate(input)?, |arguments| {
            // Borrowed where it lies, as moving it costs more than a small function.
            let result = (self.eval)(&mut self.state, arguments);
            output.values.push_value(result.as_ref().map_err(Error::fatal)?);
            Ok(output.values.data.len() < output.max_bytes)
        })
    }
}
