//! The aggregate functions. An [`Aggregate`] says what is computed, and an [`Accumulator`] holds
//! how far one group has come. A family is one file, with a `Fold` for each kind of accumulator.

mod accumulator;
mod bag;
mod binding;
mod bitmaps;
mod distinct;
mod extremes;
mod framed_variance;
mod json_object;
mod percentile;
mod places;
mod seen;
mod sequences;
mod sums;
#[cfg(test)]
mod tests;
mod user;
mod variance;

use std::fmt;
use std::sync::Arc;

use arrow::array::ArrayRef;
use mqflow_types::{Field, SqlType, Value};

pub use accumulator::Accumulator;
pub use binding::{Modifiers, bind, is_aggregate, names};

use self::accumulator::{Change, Fold, Outcome, State};
use self::distinct::Distinct;
use crate::user::About;

/// A function with the types of the arguments that it gets for each row.
#[derive(Clone, PartialEq)]
pub struct Aggregate {
    name: &'static str,
    function: Function,
    arguments: Vec<SqlType>,
    result: SqlType,
    is_distinct: bool,
    /// Whether a NULL counts like any other value.
    keeps_nulls: bool,
}

#[derive(Clone, PartialEq)]
enum Function {
    Count,
    Sum,
    /// 0 where SUM is NULL for want of values.
    SumOrZero,
    Average,
    Variance {
        of_sample: bool,
        is_root: bool,
    },
    Min,
    Max,
    First,
    Last,
    Single,
    Join {
        separator: String,
    },
    Array,
    JsonArray,
    JsonObject,
    Collect,
    Percentile(Vec<f64>),
    BitmapAnd,
    /// Of bitmaps, or of integers.
    BitmapOr,
    BitmapXor,
    RowNumber,
    Rank,
    DenseRank,
    Lag {
        offset: usize,
    },
    User(Arc<user::UserFunction>),
}

impl Aggregate {
    pub fn is_distinct(&self) -> bool {
        self.is_distinct
    }

    pub fn name(&self) -> &str {
        if let Function::User(function) = &self.function { &function.name } else { self.name }
    }

    pub fn user_function(&self) -> Option<&About> {
        if let Function::User(function) = &self.function { Some(&function.about) } else { None }
    }

    /// Whether it goes by a row's place in the order of an OVER, and not by a frame. Its value is
    /// that of the row added last, and it takes no row back.
    pub fn is_positional(&self) -> bool {
        use Function::*;
        matches!(self.function, RowNumber | Rank | DenseRank | Lag { .. })
    }

    /// Makes a rank number every row, for an order in which no two rows are equal.
    pub fn rule_out_ties(&mut self) {
        if matches!(self.function, Function::Rank | Function::DenseRank) {
            self.function = Function::RowNumber;
        }
    }

    pub fn result(&self) -> Field {
        use Function::*;
        let nullable = match self.function {
            Count | JsonArray | JsonObject | Collect | RowNumber | Rank | DenseRank => false,
            SumOrZero => matches!(self.result, SqlType::Decimal { .. }),
            _ => true,
        };
        Field { nullable, ..Field::new(self.name(), self.result.clone()) }
    }

    /// The accumulator of no rows. Taking rows out again may need all their values to be kept.
    pub fn start(&self, retracts: bool) -> Accumulator {
        use Function::*;
        let state = match self.function {
            Count => State::Count(Default::default()),
            Sum | SumOrZero | Average => sums::start(self),
            Variance { .. } => State::Moments(Default::default()),
            Min | Max if retracts => State::Extremes(Default::default()),
            First | Last | Join { .. } | Array | JsonArray if retracts => {
                State::Queue(Default::default())
            }
            Min | Max | First | Last => State::Chosen(Default::default()),
            Single => State::Single(Default::default()),
            Join { .. } | Array | JsonArray => State::List(Default::default()),
            JsonObject => State::Members(Default::default()),
            Collect => State::Bag(Default::default()),
            Percentile(_) => State::Distribution(Default::default()),
            BitmapAnd | BitmapOr | BitmapXor => bitmaps::start(self, retracts),
            RowNumber | Rank | DenseRank => State::Place(Default::default()),
            Lag { .. } => State::Lag(Default::default()),
            User(_) => State::User(Default::default()),
        };
        Accumulator(if self.is_distinct { Distinct::around(state) } else { state })
    }

    /// Takes in the given rows of `arguments`, in that order.
    pub fn add(&self, to: &mut Accumulator, arguments: &[ArrayRef], rows: &[u32]) -> Outcome {
        to.0.change_all(self, arguments, rows, Change::Add)
    }

    pub fn retract(&self, from: &mut Accumulator, arguments: &[ArrayRef], rows: &[u32]) -> Outcome {
        from.0.change_all(self, arguments, rows, Change::Retract)
    }

    pub fn add_row(&self, to: &mut Accumulator, arguments: &[Value]) -> Outcome {
        to.0.change(self, arguments, Change::Add)
    }

    pub fn retract_row(&self, from: &mut Accumulator, arguments: &[Value]) -> Outcome {
        from.0.change(self, arguments, Change::Retract)
    }

    /// Takes in the rows of `later`, as if they came after those of `earlier`.
    pub fn merge(&self, earlier: &mut Accumulator, later: &Accumulator) -> Outcome {
        earlier.0.merge(self, &later.0)
    }

    pub fn value(&self, of: &Accumulator) -> Outcome<Value> {
        of.0.value(self)
    }

    fn skips(&self, value: &Value) -> bool {
        value.is_null() && !self.keeps_nulls
    }
}

/// All that an accumulator's content depends on. Checkpoints store it, so it never changes.
impl fmt::Display for Aggregate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let types: Vec<String> = self.arguments.iter().map(SqlType::to_string).collect();
        let distinct = if self.is_distinct { "DISTINCT " } else { "" };
        let types = if types.is_empty() { "*".into() } else { types.join(", ") };
        if let Function::Lag { offset } = self.function {
            return write!(f, "{}({types} OFFSET {offset})", self.name);
        }
        let nulls = match (&self.function, self.keeps_nulls) {
            (Function::Array, false) => " IGNORE NULLS",
            (Function::JsonArray, true) => " NULL ON NULL",
            (Function::JsonObject, false) => " ABSENT ON NULL",
            _ => "",
        };
        write!(f, "{}({distinct}{types}{nulls})", self.name())
    }
}

/// Leaves out the constants, which may come from secret variables.
impl fmt::Debug for Aggregate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
