//! Reduces rows to each key's last change.

use std::collections::HashMap;

use mqflow_connector_api::{Batch, Result, Row, RowKind, Value};

use crate::database::Changes;

/// A row of a batch.
pub type Place<'a> = (&'a Batch, usize);

/// The changes of the first rows of `places`, and how many rows they cover: at least one.
///
/// They end before a write of a key that was deleted in another case, or with other trailing
/// spaces. The database may take the two for one, and the delete would then come last.
pub fn reduce<'a>(places: &[Place<'a>], key: &[usize]) -> Result<(Changes<'a>, usize)> {
    let mut rows: Vec<Option<Row<'a>>> = Vec::with_capacity(places.len());
    let mut last_of_key = HashMap::with_capacity(if key.is_empty() { 0 } else { places.len() });
    // How each folded key was spelt in its deletes; `None` if in several ways.
    let mut deleted: HashMap<Vec<u8>, Option<Vec<u8>>> = HashMap::new();
    for (batch, index) in places {
        let row = batch.row(*index)?;
        if !key.is_empty() {
            let spelt = key_bytes(&row, key, Value::clone);
            if !row.kind.is_addition() {
                let earlier = deleted.entry(key_bytes(&row, key, folded));
                earlier.or_insert_with(|| Some(spelt.clone())).take_if(|it| *it != spelt);
            } else if !deleted.is_empty()
                && let Some(earlier) = deleted.get(&key_bytes(&row, key, folded))
                && earlier.as_ref() != Some(&spelt)
            {
                break;
            }
            if let Some(earlier) = last_of_key.insert(spelt, rows.len()) {
                rows[earlier] = None;
            }
        }
        rows.push(Some(row));
    }
    let (mut changes, covered) = (Changes::default(), rows.len());
    for row in rows.into_iter().flatten() {
        let list = if row.kind.is_addition() { &mut changes.writes } else { &mut changes.deletes };
        list.push(row.values);
    }
    Ok((changes, covered))
}

fn key_bytes<'a>(row: &Row<'a>, key: &[usize], form: fn(&Value<'a>) -> Value<'a>) -> Vec<u8> {
    let values = key.iter().map(|index| form(&row.values[*index])).collect();
    let mut bytes = Vec::with_capacity(32);
    Row { kind: RowKind::Insert, values }.write(&mut bytes);
    bytes
}

fn folded<'a>(value: &Value<'a>) -> Value<'a> {
    match value {
        Value::Text(text) => text.trim_end_matches(' ').to_lowercase().into(),
        // Turns -0 into 0.
        Value::Float(number) => Value::Float(number + 0.0),
        other => other.clone(),
    }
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
            let (mut rest, mut table) = (places.as_slice(), BTreeMap::new());
            while !rest.is_empty() {
                let (Changes { writes, deletes }, covered) = reduce(rest, &[0]).unwrap();
                prop_assert!(writes.len() + deletes.len() <= 6);
                table.extend(writes.iter().map(|row| (stored(row[0].as_text().unwrap()), row[1].as_integer())));
                table.extend(deletes.iter().map(|row| (stored(row[0].as_text().unwrap()), None)));
                rest = &rest[covered..];
            }
            prop_assert_eq!(table, expected);
        }
    }
}
