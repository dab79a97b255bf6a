//! The last row, by arrival or by event time. No row is late for it.

use get_size2::GetSize;
use mqflow_state::{AnyTable, Table};
use mqflow_types::{Cells, Keys, Packed, RowKind, Rows};
use serde::{Deserialize, Serialize};

use super::{RANK, times_of};
use crate::kit::Output;
use crate::operator::Ttl;
use crate::{Operator, OperatorError, Setup, Task};

pub struct Latest {
    time: Option<usize>,
    ttl: Ttl,
    output: Output,
    table: Table<Kept>,
}

/// Checkpoints store it.
#[derive(Default, Serialize, Deserialize, GetSize)]
struct Kept {
    row: Packed,
    /// By arrival, all rows have the time 0.
    time: i64,
    is_update: bool,
}

impl Latest {
    pub fn open(time: Option<usize>, setup: Setup<'_>) -> Result<Self, OperatorError> {
        let (ttl, output) = (setup.ttl(0), Output::new(setup.output));
        Ok(Self { time, ttl, output, table: Table::open(setup.shard)? })
    }
}

impl Operator for Latest {
    fn rows(
        &mut self,
        _: usize,
        rows: &Rows,
        keys: &Keys,
        task: &mut dyn Task,
    ) -> Result<(), OperatorError> {
        let (cells, mut buffer) = (Cells::of_all(&rows.columns), Vec::new());
        let times = self.time.map(|column| times_of(&rows.columns[column], task));
        let expiry = self.ttl.expiry(task.now());
        let skips_repeats = self.time.is_none() && !self.ttl.is_set();
        for index in 0..keys.len() {
            self.table.warm((index, keys.len()), |at| keys.get(at), |kept| kept.time as usize);
            let Some(time) = times.as_ref().map_or(Some(0), |times| times[index]) else { continue };
            let mut kept = self.table.entry(keys.get(index))?;
            let is_update = !kept.is_new();
            if is_update && time < kept.time {
                continue;
            }
            let row = Packed::at(&cells, index, &mut buffer);
            if is_update {
                // Flink compares the rows' kinds too, so it knows a repeat only of an insert.
                if skips_repeats && !kept.is_update && row == kept.row {
                    continue;
                }
                self.output.push_row(RowKind::UpdateBefore, &(&kept.row, RANK), task)?;
            }
            let kind = if is_update { RowKind::UpdateAfter } else { RowKind::Insert };
            self.output.push_row(kind, &(&row, RANK), task)?;
            *kept = Kept { row, time, is_update };
            kept.set_expiry(expiry);
        }
        self.output.flush(task)
    }

    fn time(&mut self, _: &mut dyn Task) -> Result<(), OperatorError> {
        Ok(())
    }

    fn table(&mut self) -> &mut dyn AnyTable {
        &mut self.table
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stored_bytes_never_change() {
        let kept = Kept { row: Packed::of(&["a".into()]), time: -2, is_update: true };
        assert_eq!(postcard::to_stdvec(&kept).unwrap(), [1, 5, 1, b'a', 3, 1]);
    }
}
