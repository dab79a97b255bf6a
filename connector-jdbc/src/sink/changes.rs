//! Reduces rows to each key's last change.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use mqflow_connector_api::{Batch, Result, Row, RowKind, Value};

use crate::database::Changes;

/// A row of a batch.
pub type Place<'a> = (&'a Batch, usize);

/// The changes of the first rows of `places`, and how many rows they cover: at least one.
///
/// They end before a key that differs from an earlier one only in case or trailing spaces. The
/// database may take the two for one, and must then get their changes in order.
pub fn reduce<'a>(places: &[Place<'a>], key: &[usize]) -> Result<(Changes<'a>, usize)> {
    let mut last: Vec<Row<'a>> = Vec::with_capacity(places.len());
    let mut slots = HashMap::with_capacity(if key.is_empty() { 0 } else { places.len() });
    let mut covered = 0;
    for (batch, index) in places {
        let row = batch.row(*index)?;
        if key.is_empty() {
            last.push(row);
        } else {
            match slots.entry(folded_key(&row, key)) {
                Entry::Vacant(slot) => {
                    slot.insert(last.len());
                    last.push(row);
                }
                Entry::Occupied(slot) => {
                    let earlier = &mut last[*slot.get()];
                    if key.iter().any(|it| earlier.values[*it] != row.values[*it]) {
                        break;
                    }
                    *earlier = row;
                }
            }
        }
        covered += 1;
    }
    let mut changes = Changes::default();
    for row in last {
        let list = if row.kind.is_addition() { &mut changes.writes } else { &mut changes.deletes };
        list.push(row.values);
    }
    Ok((changes, covered))
}

fn folded_key(row: &Row<'_>, key: &[usize]) -> Vec<u8> {
    let folded = |index: &usize| match &row.values[*index] {
        Value::Text(text) => Value::from(text.trim_end_matches(' ').to_lowercase()),
        // Turns -0 into 0.
        Value::Float(number) => Value::Float(number + 0.0),
        other => other.clone(),
    };
    let mut bytes = Vec::with_capacity(32);
    Row { kind: RowKind::Insert, values: key.iter().map(folded).collect() }.write(&mut bytes);
    bytes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_key_keeps_its_last_change_until_one_comes_in_another_case() {
        let mut batch = Batch::default();
        for (kind, key, count) in [
            (RowKind::UpdateAfter, "a", 1),
            (RowKind::Delete, "b", 2),
            (RowKind::Delete, "a", 3),
            (RowKind::UpdateAfter, "b", 4),
            (RowKind::UpdateAfter, "A ", 5),
        ] {
            batch.push_row(kind, &[key.into(), Value::Integer(count)], None);
        }
        let places: Vec<_> = (0..batch.len()).map(|index| (&batch, index)).collect();
        let (changes, covered) = reduce(&places, &[0]).unwrap();
        assert_eq!(changes.writes, [["b".into(), Value::Integer(4)]]);
        assert_eq!(changes.deletes, [["a".into(), Value::Integer(3)]]);
        assert_eq!(covered, 4);
    }
}
