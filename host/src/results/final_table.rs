//! The table that a stream of changes leaves.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use get_size2::GetSize;
use mqflow_types::{Row, RowKind, Rows};

/// What an entry of the tree takes beside its values.
const ENTRY_BYTES: usize = 96;

#[derive(Clone, Default)]
pub struct FinalTable {
    key: Vec<usize>,
    /// With a key: each key's last row.
    by_key: BTreeMap<Row, Row>,
    /// Without one: how often each row is there. Below zero, it was taken back but never added.
    counts: BTreeMap<Row, i64>,
    bytes: usize,
}

impl FinalTable {
    /// With a `key`, a row replaces or deletes the one with its key, as in a sink of upserts.
    pub fn new(key: Vec<usize>) -> Self {
        Self { key, ..Self::default() }
    }

    pub fn apply(&mut self, rows: &Rows) {
        for (index, row) in rows.values(0..rows.columns.len()).enumerate() {
            self.change(rows.kind(index), row);
        }
    }

    pub fn change(&mut self, kind: RowKind, row: Row) {
        let size = |row: &Row| row.get_heap_size() + ENTRY_BYTES;
        if !self.key.is_empty() {
            let key = self.key.iter().map(|column| row[*column].clone()).collect();
            let replaced = if kind.is_addition() {
                self.bytes += size(&row);
                self.by_key.insert(key, row)
            } else {
                self.by_key.remove(&key)
            };
            self.bytes -= replaced.as_ref().map_or(0, size);
            return;
        }
        let step = if kind.is_addition() { 1 } else { -1 };
        match self.counts.entry(row) {
            Entry::Vacant(entry) => {
                self.bytes += size(entry.key());
                entry.insert(step);
            }
            Entry::Occupied(entry) if *entry.get() == -step => {
                self.bytes -= size(&entry.remove_entry().0);
            }
            Entry::Occupied(mut entry) => *entry.get_mut() += step,
        }
    }

    /// Sorted by key, or else by all columns. A row comes as often as the table has it.
    pub fn rows(&self) -> impl Iterator<Item = &Row> {
        let counted = self.counts.iter();
        let repeated = counted.flat_map(|(row, count)| (0..*count).map(move |_| row));
        self.by_key.values().chain(repeated)
    }

    /// About the memory that it takes.
    pub fn bytes(&self) -> usize {
        self.bytes
    }
}

#[cfg(test)]
mod tests {
    use mqflow_types::RowKind::{Delete, Insert, UpdateAfter, UpdateBefore};

    use super::*;

    fn left(key: &[usize], changes: &[(RowKind, i64, i64)]) -> Vec<(i64, i64)> {
        let mut table = FinalTable::new(key.to_vec());
        changes.iter().for_each(|(kind, a, b)| table.change(*kind, vec![(*a).into(), (*b).into()]));
        let number = |row: &Row, column: usize| row[column].as_integer().unwrap();
        let rows = Vec::from_iter(table.rows().map(|row| (number(row, 0), number(row, 1))));
        assert_eq!(rows.is_empty(), table.bytes() == 0);
        rows
    }

    #[test]
    fn without_a_key_rows_are_counted() {
        let changes = [(Insert, 1, 1), (Insert, 1, 1), (Insert, 0, 5), (UpdateBefore, 0, 5)];
        assert_eq!(left(&[], &changes), [(1, 1), (1, 1)]);
        assert_eq!(left(&[], &[(Delete, 1, 1), (Insert, 1, 1)]), []);
    }

    #[test]
    fn with_a_key_the_last_change_counts() {
        let changes = [(Insert, 2, 1), (Insert, 1, 1), (UpdateAfter, 2, 7), (Delete, 3, 0)];
        assert_eq!(left(&[0], &changes), [(1, 1), (2, 7)]);
        assert_eq!(left(&[0], &[(Insert, 1, 1), (Delete, 1, 9)]), []);
    }
}
