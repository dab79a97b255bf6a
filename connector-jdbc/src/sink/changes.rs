//! Reduces rows to each key's last change.

use std::collections::HashMap;

use mqflow_connector_api::{Batch, Result, Row, RowKind, Value};

use crate::database::Changes;

/// A row of a batch.
pub type Place<'a> = (&'a Batch, usize);

pub fn reduce<'a>(places: &[Place<'a>], key: &[usize]) -> Result<Changes<'a>> {
    let mut rows: Vec<Option<Row<'a>>> = Vec::with_capacity(places.len());
    let mut last_of_key = HashMap::with_capacity(if key.is_empty() { 0 } else { places.len() });
    for (batch, index) in places {
        let row = batch.row(*index)?;
        if !key.is_empty()
            && let Some(earlier) = last_of_key.insert(key_bytes(&row, key), rows.len())
        {
            rows[earlier] = None;
        }
        rows.push(Some(row));
    }
    let mut changes = Changes::default();
    for Row { kind, values } in rows.into_iter().flatten() {
        if !kind.is_addition() {
            changes.deletes.push(values);
            continue;
        }
        let has_one_spelling = || key.iter().all(|it| matches!(values[*it], Value::Integer(_)));
        if changes.late_count > 0 || !(changes.deletes.is_empty() || has_one_spelling()) {
            changes.late_count += 1;
        }
        changes.writes.push(values);
    }
    Ok(changes)
}

fn key_bytes(row: &Row<'_>, key: &[usize]) -> Vec<u8> {
    let values = key.iter().map(|index| row.values[*index].clone()).collect();
    let mut bytes = Vec::with_capacity(32);
    Row { kind: RowKind::Insert, values }.write(&mut bytes);
    bytes
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_table_ends_as_if_each_change_came_alone(
            changes in prop::collection::vec(("[aAb] ?", any::<bool>()), 1..30),
            ignores_case: bool,
        ) {
            let stored = |key: &str| if ignores_case { key.trim().to_lowercase() } else { key.into() };
            let (mut batch, mut expected) = (Batch::default(), BTreeMap::new());
            for ((key, is_delete), number) in changes.iter().zip(0..) {
                let kind = if *is_delete { RowKind::Delete } else { RowKind::UpdateAfter };
                batch.push_row(kind, &[key.as_str().into(), Value::Integer(number)], None);
                expected.insert(stored(key), (!is_delete).then_some(number));
            }
            let places: Vec<_> = (0..batch.len()).map(|index| (&batch, index)).collect();
            let (mut parts, mut table) = (vec![places.as_slice()], BTreeMap::new());
            let key_of = |row: &Vec<Value<'_>>| stored(row[0].as_text().unwrap());
            while let Some(part) = parts.pop() {
                let changes = reduce(part, &[0]).unwrap();
                let Changes { writes, deletes, .. } = &changes;
                prop_assert!(writes.len() + deletes.len() <= 6);
                if changes.late_writes().iter().any(|row| deletes.iter().any(|it| key_of(it) == key_of(row))) {
                    prop_assert!(ignores_case);
                    let (first, second) = part.split_at(part.len() / 2);
                    parts.extend([second, first]);
                    continue;
                }
                table.extend(writes.iter().map(|row| (key_of(row), row[1].as_integer())));
                table.extend(deletes.iter().map(|row| (key_of(row), None)));
            }
            prop_assert_eq!(table, expected);
        }
    }
}
