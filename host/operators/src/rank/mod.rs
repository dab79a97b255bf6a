//! Top-N without a window: keeps the best rows of each key, and gives each change among them.

mod changelog;
mod chunks;
mod standings;

use std::cmp::Ordering;

use mqflow_planner::graph::{self, Clock};
use mqflow_state::{AnyTable, Table};
use mqflow_types::{Cells, Keys, Packed, Rows};

use self::changelog::Changelog;
use self::standings::{Rules, Standings};
use crate::kit::{Output, compare_at, compare_packed};
use crate::limit::Limit;
use crate::operator::Ttl;
use crate::{Operator, OperatorError, Setup, Task};

pub fn open(plan: graph::Rank, setup: Setup<'_>) -> Result<Box<dyn Operator>, OperatorError> {
    let graph::Rank { mut order, first, last, .. } = plan;
    let mut columns = Vec::from_iter(0..setup.inputs[0].columns.len());
    let mut later_wins = false;
    // The clock may show the same for two rows, and never does for a row and its retraction.
    if let Some(time) = order.pop_if(|_| plan.clock == Some(Clock::Processing)) {
        later_wins = time.is_descending;
        columns.retain(|column| *column != time.column);
    }
    let (input, mut identity) = match plan.rising_key {
        _ if !setup.retracts(0) => (Input::Inserts, Vec::new()),
        Some(key) => (Input::Rising, key),
        None => (Input::Changes, columns),
    };
    identity.sort_unstable();
    identity.dedup();
    if input == Input::Inserts && order.is_empty() && !later_wins {
        return Ok(Box::new(Limit::open(graph::Limit { first, last }, setup)?));
    }
    let index = |rank: u64| usize::try_from(rank).unwrap_or(usize::MAX);
    Ok(Box::new(Rank {
        input,
        rules: Rules { order, later_wins, identity, hasher: Default::default() },
        ttl: setup.ttl(0),
        changelog: Changelog {
            output: Output::new(setup.output),
            start: index(first.saturating_sub(1)),
            end: index(last),
            is_by_rank: plan.is_rank_read || first > 1 || (last == 1 && input != Input::Changes),
        },
        table: Table::open(setup.shard)?,
    }))
}

#[derive(Clone, Copy, PartialEq)]
enum Input {
    Inserts,
    /// Updates by a key, which never lower a row.
    Rising,
    /// Any row may yet be among the best, so all are kept.
    Changes,
}

struct Rank {
    input: Input,
    rules: Rules,
    ttl: Ttl,
    changelog: Changelog,
    table: Table<Standings>,
}

impl Rank {
    /// Whether a new row is among the best. It is only copied out of its batch if so.
    fn admits(
        &mut self,
        key: &[u8],
        cells: &[Cells<'_>],
        at: usize,
    ) -> Result<bool, OperatorError> {
        let rows = self.table.get(key)?.map(Standings::rows);
        let Some(worst) = rows.filter(|rows| rows.len() >= self.changelog.end) else {
            return Ok(true);
        };
        Ok(worst.last().is_some_and(|worst| {
            match compare_at(&self.rules.order, cells, at, &worst.row) {
                Ordering::Equal => self.rules.later_wins,
                ordering => ordering.is_lt(),
            }
        }))
    }

    fn add(&mut self, key: &[u8], row: Packed, task: &mut dyn Task) -> Result<(), OperatorError> {
        let Self { rules, changelog, .. } = self;
        let (end, expiry) = (changelog.end, self.ttl.expiry(task.now()));
        let mut standings = self.table.entry(key)?;
        standings.set_expiry(expiry);
        if let Some(index) = standings.insert(rules, row, None, expiry, end) {
            changelog.entered(&standings, index, task)?;
        }
        if self.input != Input::Changes {
            if let Some(surplus) = standings.rows().place_of(end) {
                standings.take(rules, surplus);
            }
        } else if self.ttl.is_set() {
            standings.expire(rules, end, task.now());
        }
        Ok(())
    }

    fn retract(
        &mut self,
        key: &[u8],
        row: &Packed,
        task: &mut dyn Task,
    ) -> Result<(), OperatorError> {
        let Self { rules, changelog, .. } = self;
        let mut standings = self.table.entry(key)?;
        if self.ttl.is_set() {
            standings.expire(rules, changelog.end, task.now());
        }
        if let Some(place) = standings.find(rules, row, true) {
            if let Some(index) = standings.rows().index_below(place, changelog.end) {
                changelog.leaving(&standings, index, task)?;
            }
            standings.take(rules, place);
            standings.set_expiry(self.ttl.expiry(task.now()));
        } else {
            task.count("unmatched_retractions", 1);
        }
        if standings.rows().len() == 0 {
            standings.remove();
        }
        Ok(())
    }

    /// Replaces the row that has the same upsert key, or else gives `row` back.
    fn replace(
        &mut self,
        key: &[u8],
        row: Packed,
        task: &mut dyn Task,
    ) -> Result<Option<Packed>, OperatorError> {
        let Self { rules, changelog, .. } = self;
        let (end, expiry) = (changelog.end, self.ttl.expiry(task.now()));
        let mut standings = self.table.entry(key)?;
        let Some(place) = standings.find(rules, &row, false) else { return Ok(Some(row)) };
        let from = standings.rows().index_below(place, end);
        let old = standings.take(rules, place);
        let arrival = compare_packed(&rules.order, &old.row, &row).is_eq().then_some(old.arrival);
        // Flink's top-1 sends no repeat, though its top-N does.
        let is_news = end > 1 || old.row != row;
        let to = standings.insert(rules, row, arrival, expiry, end);
        standings.set_expiry(expiry);
        if let Some(indexes) = from.zip(to).filter(|_| is_news) {
            changelog.moved(&standings, &old.row, indexes, task)?;
        }
        Ok(None)
    }
}

impl Operator for Rank {
    fn rows(
        &mut self,
        _: usize,
        rows: &Rows,
        keys: &Keys,
        task: &mut dyn Task,
    ) -> Result<(), OperatorError> {
        if self.is_done() {
            return Ok(());
        }
        let (cells, mut buffer) = (Cells::of_all(&rows.columns), Vec::new());
        for index in 0..keys.len() {
            let (key, mut row) = (keys.get(index), || Packed::at(&cells, index, &mut buffer));
            match (self.input, rows.kind(index).is_addition()) {
                (Input::Changes, true) => self.add(key, row(), task)?,
                (Input::Changes, false) => self.retract(key, &row(), task)?,
                (Input::Inserts, true) if self.admits(key, &cells, index)? => {
                    self.add(key, row(), task)?;
                }
                (Input::Rising, true) => {
                    if let Some(row) = self.replace(key, row(), task)?
                        && self.admits(key, &cells, index)?
                    {
                        self.add(key, row, task)?;
                    }
                }
                _ => {}
            }
        }
        self.changelog.output.flush(task)
    }

    fn time(&mut self, _: &mut dyn Task) -> Result<(), OperatorError> {
        Ok(())
    }

    fn table(&mut self) -> &mut dyn AnyTable {
        &mut self.table
    }

    fn is_done(&self) -> bool {
        self.changelog.start >= self.changelog.end
    }
}
