//! A plugin with functions of each kind. The tests and the benchmark run them too.

use mqflow_connector_api::DataType::{BigInt, Double, Int, String as Text};
use mqflow_connector_api::{
    AggregateFunction, Arguments, DataType, Function, FunctionContext, FunctionResult,
    RowCollector, Value, export_functions,
};
use serde::{Deserialize, Serialize};

const OVERFLOW: &str = "the weights overflow";

export_functions!(all: functions());

pub fn functions() -> Vec<Function> {
    vec![
        Function::scalar("example.Upper", upper)
            .summary("Text in upper case")
            .signature([Text], Text),
        Function::scalar("example.Divide", divide)
            .summary("The whole quotient of two integers")
            .signature([BigInt, BigInt], BigInt),
        Function::scalar("example.CountChar", count_char)
            .summary("How often a character occurs in text")
            .signature([Text, Text], BigInt),
        Function::scalar_with("example.Mask", Mask::open, Mask::eval)
            .summary("Text with each character replaced by the job parameter `mask`")
            .signature([Text], Text),
        Function::table("example.Words", words)
            .summary("A row for each word of a text")
            .signature([Text], DataType::row([("word", Text), ("length", Int)])),
        Function::aggregate("example.WeightedAverage", WeightedAverage)
            .summary("The mean of values, each counted by its weight")
            .signature([Double, BigInt], Double),
    ]
}

fn upper(arguments: Arguments<'_>) -> FunctionResult<Value<'_>> {
    Ok(arguments.text(0).map(str::to_uppercase).into())
}

/// A divisor of 0 panics, which fails that row like any error.
fn divide(arguments: Arguments<'_>) -> FunctionResult<Value<'_>> {
    Ok(arguments.integer(0).zip(arguments.integer(1)).map(|(a, b)| a / b).into())
}

fn count_char(arguments: Arguments<'_>) -> FunctionResult<Value<'_>> {
    let wanted: char = arguments.text(1).unwrap_or_default().parse()?;
    let count = arguments.text(0).unwrap_or_default().matches(wanted).count();
    Ok(Value::Integer(count as i64))
}

struct Mask {
    sign: char,
}

impl Mask {
    fn open(context: &FunctionContext) -> FunctionResult<Self> {
        let sign = context.parameter("mask").unwrap_or("*").parse();
        Ok(Self { sign: sign.map_err(|_| "the job parameter `mask` must be one character")? })
    }

    fn eval<'a>(&mut self, arguments: Arguments<'a>) -> FunctionResult<Value<'a>> {
        Ok(arguments.text(0).map(|text| String::from_iter(text.chars().map(|_| self.sign))).into())
    }
}

fn words(arguments: Arguments<'_>, rows: &mut RowCollector<'_>) -> FunctionResult {
    for word in arguments.text(0).unwrap_or_default().split_whitespace() {
        rows.push(&[word.into(), Value::Integer(word.chars().count() as i64)])?;
    }
    Ok(())
}

#[derive(Clone)]
struct WeightedAverage;

#[derive(Default, Serialize, Deserialize)]
struct Totals {
    sum: f64,
    weight: i64,
}

impl Totals {
    fn add(&mut self, arguments: Arguments<'_>, sign: i64) -> FunctionResult {
        if let (Some(value), Some(weight)) = (arguments.float(0), arguments.integer(1)) {
            let weight = weight.checked_mul(sign).ok_or(OVERFLOW)?;
            self.absorb(Self { sum: value * weight as f64, weight })?;
        }
        Ok(())
    }

    fn absorb(&mut self, other: Self) -> FunctionResult {
        self.weight = self.weight.checked_add(other.weight).ok_or(OVERFLOW)?;
        self.sum += other.sum;
        Ok(())
    }
}

impl AggregateFunction for WeightedAverage {
    type Accumulator = Totals;
    const RETRACTS: bool = true;
    const MERGES: bool = true;

    fn accumulate(&self, totals: &mut Totals, arguments: Arguments<'_>) -> FunctionResult {
        totals.add(arguments, 1)
    }

    fn retract(&self, totals: &mut Totals, arguments: Arguments<'_>) -> FunctionResult {
        totals.add(arguments, -1)
    }

    fn merge(&self, totals: &mut Totals, other: Totals) -> FunctionResult {
        totals.absorb(other)
    }

    fn value<'a>(&self, totals: &'a Totals) -> FunctionResult<Value<'a>> {
        Ok((totals.weight != 0).then(|| totals.sum / totals.weight as f64).into())
    }
}
