//! What each kind of join gives when a row comes or goes, in Flink's kinds of change.

use mqflow_planner::graph::JoinKind::{self, Anti, Inner, Semi};
use mqflow_types::Packed;
use mqflow_types::RowKind::{self, Delete, Insert};

use super::side::Kept;
use crate::kit::{Joined, is_outer};
use crate::{OperatorError, Task};

/// A row that has just come, or is taken back.
pub struct Change {
    pub input: usize,
    pub kind: RowKind,
    pub row: Packed,
}

pub struct Changes {
    pub kind: JoinKind,
    pub joined: Joined,
}

impl Changes {
    /// Whether it matters to the rows of this input that they have no match.
    pub fn counts_matches(&self, input: usize) -> bool {
        is_outer(self.kind, input) || (input == 0 && matches!(self.kind, Semi | Anti))
    }

    /// For a row of the other input that the changed one matches.
    pub fn of_pair(
        &mut self,
        change: &Change,
        other: &mut Kept,
        now: i64,
        task: &mut dyn Task,
    ) -> Result<(), OperatorError> {
        let (input, adds) = (change.input, change.kind.is_addition());
        // Whether this is the other row's first match, or its last.
        let mut turns = false;
        if self.counts_matches(1 - input) {
            turns = other.matches == u64::from(!adds);
            other.matches = other.matches.saturating_add_signed(if adds { 1 } else { -1 });
            other.written = now;
        }
        if matches!(self.kind, Semi | Anti) {
            let opposite = if adds { Delete } else { Insert };
            let kind = if self.kind == Semi { change.kind } else { opposite };
            let copies = if turns { other.copies } else { 0 };
            return (0..copies)
                .try_for_each(|_| self.joined.output.push_row(kind, &other.row, task));
        }
        let kind = match adds {
            true if self.kind != Inner => Insert,
            false if is_outer(self.kind, input) => Delete,
            _ => change.kind,
        };
        for _ in 0..other.copies {
            if turns && adds {
                self.joined.push(Delete, 1 - input, &other.row, None, task)?;
            }
            self.joined.push(kind, input, &change.row, Some(&other.row), task)?;
            if turns && !adds {
                self.joined.push(Insert, 1 - input, &other.row, None, task)?;
            }
        }
        Ok(())
    }

    /// For the changed row by itself.
    pub fn of_row(
        &mut self,
        Change { input, kind, row }: &Change,
        matches: u64,
        task: &mut dyn Task,
    ) -> Result<(), OperatorError> {
        match (self.kind, input, matches) {
            (Semi, 0, 1..) | (Anti, 0, 0) => self.joined.output.push_row(*kind, row, task),
            (_, _, 0) if is_outer(self.kind, *input) => {
                let kind = if kind.is_addition() { Insert } else { Delete };
                self.joined.push(kind, *input, row, None, task)
            }
            _ => Ok(()),
        }
    }
}
