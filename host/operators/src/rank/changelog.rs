//! The lines that tell of a change in the standings, in Flink's order.
//!
//! Indexes count from 0, and ranks from 1.

use mqflow_types::RowKind::{Delete, Insert, UpdateAfter, UpdateBefore};
use mqflow_types::{Packed, RowKind, Value};

use super::standings::Standings;
use crate::kit::Output;
use crate::{OperatorError, Task};

type Sent = Result<(), OperatorError>;

pub struct Changelog {
    pub output: Output,
    /// The indexes of the rows that are shown.
    pub start: usize,
    pub end: usize,
    /// Then each rank that passes to another row is an update. Otherwise rows only enter and leave.
    pub is_by_rank: bool,
}

fn rows_from(standings: &Standings, index: usize) -> impl Iterator<Item = &Packed> {
    let (rows, start) = (standings.rows(), standings.rows().place_of(index));
    start.into_iter().flat_map(|start| rows.iter_from(start)).map(|(_, ranked)| &ranked.row)
}

/// Each row with the next, if there is one.
fn pairs_from(
    standings: &Standings,
    index: usize,
) -> impl Iterator<Item = (&Packed, Option<&Packed>)> {
    let mut rows = rows_from(standings, index).peekable();
    std::iter::from_fn(move || Some((rows.next()?, rows.peek().copied())))
}

impl Changelog {
    /// The row at `index` is new. The one that it pushed out is still in the standings.
    pub fn entered(&mut self, standings: &Standings, index: usize, task: &mut dyn Task) -> Sent {
        if !self.is_by_rank {
            self.push_at(Delete, standings, self.end, task)?;
            return self.push_at(Insert, standings, index, task);
        }
        let start = index.max(self.start);
        for (index, (row, displaced)) in (start..self.end).zip(pairs_from(standings, start)) {
            match displaced {
                Some(displaced) => self.update(displaced, row, index, task)?,
                None => self.push(Insert, row, index, task)?,
            }
        }
        Ok(())
    }

    /// The row at `index` is about to go.
    pub fn leaving(&mut self, standings: &Standings, index: usize, task: &mut dyn Task) -> Sent {
        if !self.is_by_rank {
            self.push_at(Delete, standings, index, task)?;
            return self.push_at(Insert, standings, self.end, task);
        }
        let start = index.max(self.start);
        for (index, (row, successor)) in (start..self.end).zip(pairs_from(standings, start)) {
            match successor {
                Some(successor) => self.update(row, successor, index, task)?,
                None => self.push(Delete, row, index, task)?,
            }
        }
        Ok(())
    }

    /// `old`, which was at `from`, has become the row at `to`.
    pub fn moved(
        &mut self,
        standings: &Standings,
        old: &Packed,
        (from, to): (usize, usize),
        task: &mut dyn Task,
    ) -> Sent {
        if !self.is_by_rank || from == to {
            self.push(UpdateBefore, old, from, task)?;
            return self.push_at(UpdateAfter, standings, to, task);
        }
        if to > from {
            // A row can fall after all, once the state that it came of has expired.
            self.push(UpdateBefore, old, from, task)?;
            for (index, row) in (from..to).zip(rows_from(standings, from)) {
                self.push(UpdateBefore, row, index + 1, task)?;
                self.push(UpdateAfter, row, index, task)?;
            }
            return self.push_at(UpdateAfter, standings, to, task);
        }
        for (index, (row, displaced)) in (to..=from).zip(pairs_from(standings, to)) {
            if let Some(displaced) = displaced.filter(|_| index < from) {
                self.push(UpdateBefore, displaced, index, task)?;
            }
            // Its key must never be at two ranks at once.
            if index == to {
                self.push(UpdateBefore, old, from, task)?;
            }
            self.push(UpdateAfter, row, index, task)?;
        }
        Ok(())
    }

    fn update(&mut self, old: &Packed, new: &Packed, index: usize, task: &mut dyn Task) -> Sent {
        self.push(UpdateBefore, old, index, task)?;
        self.push(UpdateAfter, new, index, task)
    }

    fn push_at(&mut self, kind: RowKind, of: &Standings, at: usize, task: &mut dyn Task) -> Sent {
        rows_from(of, at).next().map_or(Ok(()), |row| self.push(kind, row, at, task))
    }

    fn push(&mut self, kind: RowKind, row: &Packed, index: usize, task: &mut dyn Task) -> Sent {
        let rank = match self.is_by_rank {
            true if !(self.start..self.end).contains(&index) => return Ok(()),
            true => index as i64 + 1,
            // Nothing reads it, but a row must go as it came.
            false => 1,
        };
        self.output.push_row(kind, &(row, &Value::Integer(rank)), task)
    }
}
