//! COUNT, SUM and AVG.

use arrow::array::{Array, ArrayRef, ArrowPrimitiveType, AsArray};
use arrow::datatypes::{
    Decimal128Type, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type, i256,
};
use get_size2::GetSize;
use mqflow_types::decimal::{self, MAX_PRECISION};
use mqflow_types::{SqlType, Value};
use serde::{Deserialize, Serialize};

use super::accumulator::{Change, Fold, Outcome, State};
use super::{Aggregate, Function};
use crate::arithmetic::{divide_half_up, widen};
use crate::coercion::digits;

pub(super) fn start(call: &Aggregate) -> State {
    match call.result {
        SqlType::Decimal { .. } => State::DecimalSum(DecimalSum::default()),
        // Only a start at -0.0 leaves any first value as it is.
        SqlType::Float | SqlType::Double if call.function == Function::Sum => {
            State::FloatSum(FloatSum { count: 0, total: -0.0 })
        }
        SqlType::Float | SqlType::Double => State::FloatSum(FloatSum { count: 0, total: 0.0 }),
        _ => State::IntegerSum(IntegerSum::default()),
    }
}

/// Gives `take` the values at `rows` that are not NULL.
fn each<T: ArrowPrimitiveType>(column: &ArrayRef, rows: &[u32], take: impl FnMut(T::Native)) {
    let column = column.as_primitive::<T>();
    let (values, rows) = (column.values(), rows.iter().map(|row| *row as usize));
    match column.nulls() {
        None => rows.map(|row| values[row]).for_each(take),
        Some(nulls) => {
            rows.filter(|row| nulls.is_valid(*row)).map(|row| values[row]).for_each(take)
        }
    }
}

fn is_null(call: &Aggregate, count: i64) -> bool {
    count == 0 && call.function != Function::SumOrZero
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, GetSize)]
pub(super) struct Count(pub i64);

impl Fold for Count {
    fn change(&mut self, _: &Aggregate, row: &[Value], change: Change) -> Outcome {
        if !row.iter().any(Value::is_null) {
            self.0 += change as i64;
        }
        Ok(())
    }

    fn change_all(&mut self, _: &Aggregate, of: &[ArrayRef], rows: &[u32], by: Change) -> Outcome {
        let count = match of.first().and_then(|column| column.nulls()) {
            Some(nulls) => rows.iter().filter(|row| nulls.is_valid(**row as usize)).count(),
            None => rows.len(),
        };
        self.0 += by as i64 * count as i64;
        Ok(())
    }

    fn merge(&mut self, _: &Aggregate, later: &Self) -> Outcome {
        self.0 += later.0;
        Ok(())
    }

    fn value(&self, _: &Aggregate) -> Outcome<Value> {
        Ok(self.0.into())
    }
}

/// Wraps as a BIGINT, of which a narrower SUM is the low bits.
#[derive(Debug, Clone, Default, Serialize, Deserialize, GetSize)]
pub(super) struct IntegerSum {
    count: i64,
    total: i64,
}

impl IntegerSum {
    fn take(&mut self, value: i64, change: Change) {
        self.count += change as i64;
        self.total = self.total.wrapping_add(value.wrapping_mul(change as i64));
    }
}

impl Fold for IntegerSum {
    fn change(&mut self, _: &Aggregate, row: &[Value], change: Change) -> Outcome {
        row[0].as_integer().inspect(|value| self.take(*value, change));
        Ok(())
    }

    fn change_all(
        &mut self,
        call: &Aggregate,
        of: &[ArrayRef],
        rows: &[u32],
        by: Change,
    ) -> Outcome {
        match call.result {
            SqlType::TinyInt => each::<Int8Type>(&of[0], rows, |it| self.take(it.into(), by)),
            SqlType::SmallInt => each::<Int16Type>(&of[0], rows, |it| self.take(it.into(), by)),
            SqlType::Int => each::<Int32Type>(&of[0], rows, |it| self.take(it.into(), by)),
            _ => each::<Int64Type>(&of[0], rows, |it| self.take(it, by)),
        }
        Ok(())
    }

    fn merge(&mut self, _: &Aggregate, later: &Self) -> Outcome {
        self.count += later.count;
        self.total = self.total.wrapping_add(later.total);
        Ok(())
    }

    fn value(&self, call: &Aggregate) -> Outcome<Value> {
        let wide = match call.function {
            _ if is_null(call, self.count) => return Ok(Value::Null),
            Function::Average => self.total.wrapping_div(self.count),
            _ => self.total,
        };
        Ok(Value::Integer(match call.result {
            SqlType::TinyInt => (wide as i8).into(),
            SqlType::SmallInt => (wide as i16).into(),
            SqlType::Int => (wide as i32).into(),
            _ => wide,
        }))
    }
}

/// A SUM of FLOATs is rounded to a FLOAT at every step, and an AVG only at the end.
#[derive(Debug, Clone, Serialize, Deserialize, GetSize)]
pub(super) struct FloatSum {
    count: i64,
    total: f64,
}

impl FloatSum {
    fn grow(&mut self, call: &Aggregate, count: i64, amount: f64) {
        self.count += count;
        self.total += amount;
        if matches!(call.result, SqlType::Float) && !matches!(call.function, Function::Average) {
            self.total = (self.total as f32).into();
        }
    }

    fn take(&mut self, call: &Aggregate, value: f64, change: Change) {
        self.grow(call, change as i64, if change == Change::Add { value } else { -value });
    }
}

impl Fold for FloatSum {
    fn change(&mut self, call: &Aggregate, row: &[Value], change: Change) -> Outcome {
        row[0].as_float().inspect(|value| self.take(call, *value, change));
        Ok(())
    }

    fn change_all(
        &mut self,
        call: &Aggregate,
        of: &[ArrayRef],
        rows: &[u32],
        by: Change,
    ) -> Outcome {
        match call.result {
            SqlType::Float => {
                each::<Float32Type>(&of[0], rows, |it| self.take(call, it.into(), by))
            }
            _ => each::<Float64Type>(&of[0], rows, |it| self.take(call, it, by)),
        }
        Ok(())
    }

    fn merge(&mut self, call: &Aggregate, later: &Self) -> Outcome {
        self.grow(call, later.count, later.total);
        Ok(())
    }

    fn value(&self, call: &Aggregate) -> Outcome<Value> {
        let wide = match call.function {
            _ if is_null(call, self.count) => return Ok(Value::Null),
            Function::Average => self.total / self.count as f64,
            _ => self.total,
        };
        Ok(Value::Float(if call.result == SqlType::Float { (wide as f32).into() } else { wide }))
    }
}

/// Exact, so that a sum is NULL for just as long as it has too many digits. Flink's starts again
/// from the next row.
#[derive(Debug, Clone, Default, Serialize, Deserialize, GetSize)]
pub(super) struct DecimalSum {
    count: i64,
    total: i128,
    /// How often `total` has wrapped upwards, less how often downwards.
    carries: i64,
}

impl DecimalSum {
    fn grow(&mut self, count: i64, amount: i128) {
        let (total, has_wrapped) = self.total.overflowing_add(amount);
        self.count += count;
        self.total = total;
        self.carries += i64::from(has_wrapped) * amount.signum() as i64;
    }

    fn take(&mut self, value: i128, change: Change) {
        self.grow(change as i64, if change == Change::Add { value } else { value.wrapping_neg() });
    }

    fn average(&self, call: &Aggregate) -> Option<i128> {
        let more_places = digits(&call.result)?.1 - digits(&call.arguments[0])?.1;
        let total = i256::from_i128(self.total) + i256::from_parts(0, self.carries.into());
        let scaled = total.checked_mul(widen(1, more_places))?;
        match scaled.to_i128() {
            Some(scaled) => Some(divide_half_up(scaled, self.count.into())),
            None => divide_half_up(scaled, self.count.into()).to_i128(),
        }
    }
}

impl Fold for DecimalSum {
    fn change(&mut self, _: &Aggregate, row: &[Value], change: Change) -> Outcome {
        row[0].as_decimal().inspect(|value| self.take(*value, change));
        Ok(())
    }

    fn change_all(&mut self, _: &Aggregate, of: &[ArrayRef], rows: &[u32], by: Change) -> Outcome {
        each::<Decimal128Type>(&of[0], rows, |it| self.take(it, by));
        Ok(())
    }

    fn merge(&mut self, _: &Aggregate, later: &Self) -> Outcome {
        self.grow(later.count, later.total);
        self.carries += later.carries;
        Ok(())
    }

    fn value(&self, call: &Aggregate) -> Outcome<Value> {
        let unscaled = match call.function {
            _ if is_null(call, self.count) => None,
            Function::Average => self.average(call),
            _ => (self.carries == 0).then_some(self.total),
        };
        Ok(unscaled.filter(|it| decimal::fits(*it, MAX_PRECISION)).into())
    }
}
