//! What an aggregate keeps for one group.

use std::collections::BTreeMap;

use arrow::array::ArrayRef;
use get_size2::GetSize;
use mqflow_types::{Cells, Value};
use serde::{Deserialize, Serialize};

use super::{
    Aggregate, bag, bitmaps, distinct, extremes, json_object, percentile, places, sequences, sums,
    user, variance,
};
use crate::EvalError;

pub type Outcome<T = ()> = Result<T, EvalError>;

/// Only the [`Aggregate`] that started it can read it. Checkpoints store it.
#[derive(Debug, Clone, Serialize, Deserialize, GetSize)]
pub struct Accumulator(pub(super) State);

impl Accumulator {
    /// The result of a COUNT, which is quicker to read here than by [`Aggregate::value`].
    #[inline]
    pub fn count(&self) -> Option<i64> {
        let state = if let State::Distinct(distinct) = &self.0 { &distinct.inner } else { &self.0 };
        if let State::Count(count) = state { Some(count.0) } else { None }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Change {
    Add = 1,
    Retract = -1,
}

pub(super) trait Fold {
    fn change(&mut self, call: &Aggregate, row: &[Value], change: Change) -> Outcome;

    fn change_all(
        &mut self,
        call: &Aggregate,
        columns: &[ArrayRef],
        rows: &[u32],
        change: Change,
    ) -> Outcome {
        each_row(columns, rows, |row| self.change(call, row, change))
    }

    fn merge(&mut self, call: &Aggregate, later: &Self) -> Outcome;

    fn value(&self, call: &Aggregate) -> Outcome<Value>;
}

pub(super) fn each_row(
    columns: &[ArrayRef],
    rows: &[u32],
    mut take: impl FnMut(&[Value]) -> Outcome,
) -> Outcome {
    if let [column] = columns {
        let cells = Cells::of(column);
        return rows.iter().try_for_each(|row| take(&[cells.value(*row as usize)]));
    }
    let columns = Cells::of_all(columns);
    rows.iter().try_for_each(|row| take(&Cells::row(&columns, *row as usize)))
}

macro_rules! states {
    ($($name:ident($fold:ty),)*) => {
        #[derive(Debug, Clone, Serialize, Deserialize, GetSize)]
        pub(super) enum State {
            $($name($fold),)*
        }

        impl Fold for State {
            fn change(&mut self, call: &Aggregate, row: &[Value], change: Change) -> Outcome {
                match self {
                    $(Self::$name(fold) => fold.change(call, row, change),)*
                }
            }

            fn change_all(
                &mut self,
                call: &Aggregate,
                columns: &[ArrayRef],
                rows: &[u32],
                change: Change,
            ) -> Outcome {
                match self {
                    $(Self::$name(fold) => fold.change_all(call, columns, rows, change),)*
                }
            }

            fn merge(&mut self, call: &Aggregate, later: &Self) -> Outcome {
                match (self, later) {
                    $((Self::$name(fold), Self::$name(later)) => fold.merge(call, later),)*
                    _ => Err(EvalError(format!("two states of {call} are of different kinds"))),
                }
            }

            fn value(&self, call: &Aggregate) -> Outcome<Value> {
                match self {
                    $(Self::$name(fold) => fold.value(call),)*
                }
            }
        }
    };
}

// Stored by position, so new ones go last. The large ones are boxed, to keep the others small.
states! {
    Count(sums::Count),
    IntegerSum(sums::IntegerSum),
    FloatSum(sums::FloatSum),
    DecimalSum(sums::DecimalSum),
    Moments(variance::Moments),
    Chosen(extremes::Chosen),
    Extremes(Box<extremes::Extremes>),
    Single(Box<extremes::Single>),
    List(sequences::List),
    Queue(Box<sequences::Queue>),
    Members(Box<json_object::Members>),
    Bag(Box<bag::Bag>),
    Distribution(Box<percentile::Distribution>),
    Distinct(Box<distinct::Distinct>),
    Bits(Box<bitmaps::Bits>),
    CountedBits(Box<bitmaps::CountedBits>),
    Place(Box<places::Place>),
    Lag(Box<places::Lag>),
    User(user::Held),
}

pub(super) fn cannot_retract(call: &Aggregate) -> EvalError {
    EvalError(format!("{call} was started for inserts only, and cannot take a row back"))
}

/// With the free room of its nodes, which hold 11 entries and are about half full at worst.
pub(super) fn tree_size<K: GetSize, V: GetSize>(tree: &BTreeMap<K, V>) -> usize {
    let nodes = if tree.len() <= 11 { tree.len().min(1) } else { tree.len() / 6 + 1 };
    let contents = tree.iter().map(|(key, value)| key.get_heap_size() + value.get_heap_size());
    nodes * (11 * (size_of::<K>() + size_of::<V>()) + 32) + contents.sum::<usize>()
}
