//! GROUP BY without a window, and DISTINCT: gives each change of a key's results.

mod mini_batch;

use mqflow_planner::graph::GroupAggregate;
use mqflow_state::{AnyTable, Table};
use mqflow_types::{Cells, Keys, Row, RowKind, RowPart, Rows, RowsBuilder};

use self::mini_batch::Folding;
use crate::kit::{Calls, KeyColumns, Output, Totals};
use crate::operator::Ttl;
use crate::{Operator, OperatorError, Setup, Task};

pub fn open(plan: GroupAggregate, setup: Setup<'_>) -> Result<Box<dyn Operator>, OperatorError> {
    let aggregate = Aggregate {
        calls: Calls::new(plan.calls, setup.retracts(0)),
        key_count: setup.keys.len(),
        key_columns: KeyColumns::new(setup.keys),
        sender: Sender { ttl: setup.ttl(0), output: Output::new(setup.output) },
        table: Table::open(setup.shard)?,
    };
    Ok(match plan.mini_batch {
        Some(limits) => Box::new(Folding::new(aggregate, limits)),
        None => Box::new(aggregate),
    })
}

struct Aggregate {
    calls: Calls,
    key_count: usize,
    key_columns: KeyColumns,
    sender: Sender,
    /// A key that is there has totals, of at least one row.
    table: Table<Option<Totals>>,
}

struct Sender {
    ttl: Ttl,
    output: Output,
}

impl Sender {
    /// A key with no rows has no results. Under a TTL the same results are sent again, which keeps
    /// them alive in the operators that follow.
    fn is_news(&self, before: Option<&Row>, after: Option<&Row>) -> bool {
        before != after || self.ttl.is_set()
    }

    fn send(
        &mut self,
        key: &impl RowPart,
        before: Option<&Row>,
        after: Option<&Row>,
        task: &mut dyn Task,
    ) -> Result<(), OperatorError> {
        let mut push = |kind, results: &Row| self.output.push_row(kind, &(key, results), task);
        match (before, after) {
            (None, None) => Ok(()),
            (None, Some(after)) => push(RowKind::Insert, after),
            (Some(before), None) => push(RowKind::Delete, before),
            (Some(before), Some(after)) => {
                push(RowKind::UpdateBefore, before)?;
                push(RowKind::UpdateAfter, after)
            }
        }
    }
}

/// The key of one row of a batch.
struct KeyAt<'a>(&'a [Cells<'a>], usize);

impl RowPart for KeyAt<'_> {
    fn add_to(&self, rows: &mut RowsBuilder) {
        for cells in self.0 {
            match cells.cell(self.1) {
                Some(cell) => rows.add_cell(cell),
                None => rows.add(&cells.value(self.1)),
            }
        }
    }
}

impl Operator for Aggregate {
    fn rows(
        &mut self,
        _: usize,
        rows: &Rows,
        keys: &Keys,
        task: &mut dyn Task,
    ) -> Result<(), OperatorError> {
        let Self { calls, key_columns, sender, table, .. } = self;
        let key_cells = Cells::of_all(&rows.columns[..self.key_count]);
        let (mut batch, expiry) = (calls.over(rows), sender.ttl.expiry(task.now()));
        let (mut before, mut after) = (Row::new(), Row::new());
        // Whose results `after` has.
        let (mut last_key, are_built_in) = (None, calls.are_built_in());
        for index in 0..keys.len() {
            let touch = |totals: &Option<Totals>| totals.as_ref().map_or(0, Totals::touch);
            table.warm((index, keys.len()), |at| keys.get(at), touch);
            let key = keys.get(index);
            if !rows.kind(index).is_addition() && table.get(key)?.is_none() {
                task.count("unmatched_retractions", 1);
                continue;
            }
            let fault = |cause| key_columns.fault(key, cause);
            let mut entry = table.entry(key)?;
            let had_rows = entry.is_some();
            let totals = entry.get_or_insert_with(|| calls.start());
            before.clear();
            if had_rows && last_key == Some(key) {
                std::mem::swap(&mut before, &mut after);
            } else if had_rows {
                calls.results(totals, &mut before).map_err(fault)?;
            }
            after.clear();
            last_key = are_built_in.then_some(key);
            batch.apply(totals, &[index as u32]).map_err(fault)?;
            let has_rows = totals.rows > 0;
            if has_rows {
                calls.results(totals, &mut after).map_err(fault)?;
                entry.set_expiry(expiry);
            } else {
                entry.remove();
            }
            let (before, after) = (had_rows.then_some(&before), has_rows.then_some(&after));
            if sender.is_news(before, after) {
                sender.send(&KeyAt(&key_cells, index), before, after, task)?;
            }
        }
        sender.output.flush(task)
    }

    fn time(&mut self, _: &mut dyn Task) -> Result<(), OperatorError> {
        Ok(())
    }

    fn table(&mut self) -> &mut dyn AnyTable {
        &mut self.table
    }
}
