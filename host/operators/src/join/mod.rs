//! Keeps the rows of both inputs, and pairs each change with those of the other.

mod changes;
mod side;

use mqflow_planner::graph::{JoinKind, Pairing};
use mqflow_state::{AnyTable, Entry, Table};
use mqflow_types::{Cells, Keys, Packed, Rows};

use self::changes::{Change, Changes};
use self::side::{Life, Side};
use crate::kit::{Joined, KeyColumns, Matcher, sides};
use crate::operator::Ttl;
use crate::{Operator, OperatorError, Setup, Task};

pub struct Join {
    matcher: Matcher,
    changes: Changes,
    keys: KeyColumns,
    ttls: [Ttl; 2],
    /// Of inserts, a semi or anti join has nothing more to say about a left row that has a match.
    forgets_matched: bool,
    /// The left rows, then the right. Its timers are on the wall clock, for sweeps.
    table: Table<[Side; 2]>,
}

impl Join {
    pub fn open(pairing: Pairing, setup: Setup<'_>) -> Result<Self, OperatorError> {
        let is_filter = matches!(pairing.kind, JoinKind::Semi | JoinKind::Anti);
        Ok(Self {
            changes: Changes { kind: pairing.kind, joined: Joined::new(&setup) },
            matcher: Matcher::new(pairing, &setup.inputs[0].columns, &setup.inputs[1].columns),
            keys: KeyColumns::new(setup.keys),
            ttls: [setup.ttl(0), setup.ttl(1)],
            forgets_matched: is_filter && !setup.retracts(0) && !setup.retracts(1),
            table: Table::open(setup.shard)?,
        })
    }

    /// Queues the pairs that `apply` will want verdicts on.
    fn ask(&mut self, key: &[u8], change: &Change, now: i64) -> Result<(), OperatorError> {
        let Change { input, row, .. } = change;
        let Some(sides) = self.table.get(key)? else { return Ok(()) };
        let mut others = sides[1 - input].live(Life { ttl: self.ttls[1 - input], now });
        let asked = others
            .try_for_each(|other| self.matcher.ask_cells(*input, row.cells(), other.row.cells()));
        asked.map_err(|cause| self.keys.fault(key, cause))
    }

    fn apply(
        &mut self,
        key: &[u8],
        change: Change,
        now: i64,
        task: &mut dyn Task,
    ) -> Result<(), OperatorError> {
        if !self.matcher.can_match_cells(change.row.cells()) {
            return self.changes.of_row(&change, 0, task);
        }
        let (input, adds) = (change.input, change.kind.is_addition());
        let [life, other_life] = [input, 1 - input].map(|at| Life { ttl: self.ttls[at], now });
        let mut entry = self.table.entry(key)?;
        let (own, others) = sides(&mut entry, input);
        let removed = if adds { None } else { own.remove(&change.row, life) };
        if !adds && removed.is_none() {
            task.count("unmatched_retractions", 1);
            others.live(other_life).for_each(|_| drop(self.matcher.answer()));
            settle(entry);
            return Ok(());
        }
        let mut matches = 0;
        for other in others.live_mut(other_life) {
            if self.matcher.answer().map_err(|cause| self.keys.fault(key, cause))? {
                matches += other.copies;
                self.changes.of_pair(&change, other, now, task)?;
            }
        }
        // A retraction goes by the stored count, so as to take back only what was given.
        self.changes.of_row(&change, removed.unwrap_or(matches), task)?;
        let matches = if self.changes.counts_matches(input) { matches } else { 0 };
        if adds && !(self.forgets_matched && matches > 0) {
            own.add(change.row, matches, life);
        }
        settle(entry);
        Ok(())
    }
}

fn settle(mut entry: Entry<'_, [Side; 2]>) {
    if entry.iter().all(Side::is_empty) {
        return entry.remove();
    }
    let timer = entry.iter().filter_map(|side| side.sweep_at).min();
    entry.set_timer(timer);
}

impl Operator for Join {
    fn rows(
        &mut self,
        input: usize,
        rows: &Rows,
        keys: &Keys,
        task: &mut dyn Task,
    ) -> Result<(), OperatorError> {
        let (cells, now) = (Cells::of_all(&rows.columns), task.now());
        // A batch adds and removes no row of the other input, so its pairs are known ahead.
        let (mut asked, mut buffer) = (Vec::new(), Vec::new());
        for at in 0..keys.len() {
            self.table.warm((at, keys.len()), |at| keys.get(at), |[a, b]| a.touch() ^ b.touch());
            let row = Packed::at(&cells, at, &mut buffer);
            let change = Change { input, kind: rows.kind(at), row };
            if !self.matcher.has_condition() {
                self.apply(keys.get(at), change, now, task)?;
                continue;
            }
            self.ask(keys.get(at), &change, now)?;
            asked.push((keys.get(at), change));
            if self.matcher.has_answers() || at + 1 == keys.len() {
                asked.drain(..).try_for_each(|(key, change)| self.apply(key, change, now, task))?;
            }
        }
        self.changes.joined.output.flush(task)
    }

    fn time(&mut self, task: &mut dyn Task) -> Result<(), OperatorError> {
        let now = task.now();
        while let Some((_, key)) = self.table.pop_timer(now)? {
            let mut entry = self.table.entry(&key)?;
            entry.iter_mut().zip(self.ttls).for_each(|(side, ttl)| side.sweep(Life { ttl, now }));
            settle(entry);
        }
        Ok(())
    }

    fn table(&mut self) -> &mut dyn AnyTable {
        &mut self.table
    }
}
