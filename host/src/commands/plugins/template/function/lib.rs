//! Functions for SQL. `CREATE FUNCTION f AS 'com.example.Mask'` finds the one that names that class.

use mqflow_connector_api::{
    AggregateFunction, Arguments, DataType, Function, FunctionResult, RowCollector, Value,
    export_functions,
};
use serde::{Deserialize, Serialize};

export_functions!(
    Function::scalar("com.example.Mask", mask)
        .summary("Hides all but the last characters")
        .signature([DataType::String, DataType::Int], DataType::String),
    Function::table("com.example.Words", words).summary("Gives a row for each word").signature(
        [DataType::String],
        DataType::row([("word", DataType::String), ("letters", DataType::Int)]),
    ),
    Function::aggregate("com.example.Mean", Mean)
        .summary("The mean of integers, with its fraction")
        .signature([DataType::BigInt], DataType::Double),
);

/// A scalar function gives one value for each row. `None` is NULL, and an error is that row's.
fn mask(arguments: Arguments<'_>) -> FunctionResult<Value<'_>> {
    let (Some(text), Some(shown)) = (arguments.text(0), arguments.integer(1)) else {
        return Ok(Value::Null);
    };
    let shown = usize::try_from(shown).map_err(|_| format!("cannot show {shown} characters"))?;
    let hidden = text.chars().count().saturating_sub(shown);
    let masked = text.chars().enumerate().map(|(at, own)| if at < hidden { '*' } else { own });
    Ok(masked.collect::<String>().into())
}

/// A table function gives any number of rows for each row.
fn words(arguments: Arguments<'_>, rows: &mut RowCollector<'_>) -> FunctionResult {
    for word in arguments.text(0).unwrap_or_default().split_whitespace() {
        rows.push(&[word.into(), i32::try_from(word.chars().count())?.into()])?;
    }
    Ok(())
}

/// An aggregate function keeps an accumulator for each group.
#[derive(Clone)]
struct Mean;

/// Checkpoints store this, so keep its fields, and give each new one `#[serde(default)]`.
#[derive(Default, Serialize, Deserialize)]
struct Totals {
    sum: i64,
    count: i64,
}

impl Totals {
    fn add(&mut self, sum: i128, count: i64) -> FunctionResult {
        self.sum = (i128::from(self.sum) + sum).try_into().map_err(|_| "the sum overflows")?;
        self.count += count;
        Ok(())
    }
}

impl AggregateFunction for Mean {
    type Accumulator = Totals;
    const RETRACTS: bool = true;
    const MERGES: bool = true;

    fn accumulate(&self, totals: &mut Totals, arguments: Arguments<'_>) -> FunctionResult {
        arguments.integer(0).map_or(Ok(()), |value| totals.add(value.into(), 1))
    }

    fn retract(&self, totals: &mut Totals, arguments: Arguments<'_>) -> FunctionResult {
        arguments.integer(0).map_or(Ok(()), |value| totals.add(-i128::from(value), -1))
    }

    fn merge(&self, totals: &mut Totals, other: Totals) -> FunctionResult {
        totals.add(other.sum.into(), other.count)
    }

    fn value<'a>(&self, totals: &'a Totals) -> FunctionResult<Value<'a>> {
        Ok((totals.count > 0).then(|| totals.sum as f64 / totals.count as f64).into())
    }
}
