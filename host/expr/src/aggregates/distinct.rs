//! DISTINCT: of equal rows, only the first to come and the last to go reach the function.

use std::slice;

use get_size2::GetSize;
use mqflow_types::Value;
use serde::{Deserialize, Serialize};

use super::Aggregate;
use super::accumulator::{Change, Fold, Outcome, State};
use super::seen::SeenValues;

#[derive(Debug, Clone, Serialize, Deserialize, GetSize)]
pub(super) struct Distinct {
    /// By the only argument, or by a row of several.
    seen: SeenValues,
    arrivals: u64,
    pub inner: State,
}

impl Distinct {
    pub fn around(inner: State) -> State {
        State::Distinct(Box::new(Self { seen: SeenValues::default(), arrivals: 0, inner }))
    }

    fn count(&mut self, call: &Aggregate, key: &Value, more: i64) -> Outcome {
        let count = self.seen.count(key, more, &mut self.arrivals);
        let row = match key {
            Value::Row(row) if call.arguments.len() > 1 => row,
            only => slice::from_ref(only),
        };
        match (count - more > 0, count > 0) {
            (false, true) => self.inner.change(call, row, Change::Add),
            (true, false) => self.inner.change(call, row, Change::Retract),
            _ => Ok(()),
        }
    }
}

impl Fold for Distinct {
    fn change(&mut self, call: &Aggregate, row: &[Value], change: Change) -> Outcome {
        match row {
            [only] if call.skips(only) => Ok(()),
            [only] => self.count(call, only, change as i64),
            several => self.count(call, &Value::Row(several.into()), change as i64),
        }
    }

    fn merge(&mut self, call: &Aggregate, later: &Self) -> Outcome {
        let mut arrived: Vec<_> = later.seen.iter().collect();
        arrived.sort_unstable_by_key(|(_, seen)| seen.arrival);
        arrived.into_iter().try_for_each(|(key, seen)| self.count(call, &key, seen.count))
    }

    fn value(&self, call: &Aggregate) -> Outcome<Value> {
        self.inner.value(call)
    }
}
