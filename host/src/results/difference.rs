//! How two tables of one shape differ, whatever the order of their rows.

use std::collections::{BTreeMap, HashMap};

use mqflow_runtime::failure::Outcome;
use mqflow_types::{Row, Value};

use super::{Grid, Shape, counted};

/// Of each kind: changed, missing and extra.
const ROWS_SHOWN: usize = 20;
/// With more pairs than this to weigh, rows without a key are paired only if one column differs.
const MOST_PAIRS: usize = 1_000_000;

pub struct Difference {
    pub same: usize,
    /// The expected row, and the actual one that has its key or is most like it.
    pub changed: Vec<(Row, Row)>,
    /// Expected, but not there.
    pub missing: Vec<Row>,
    pub extra: Vec<Row>,
    compared: Vec<usize>,
}

impl Difference {
    /// The columns `left_out` count for nothing, and are not shown.
    pub fn between<'a>(
        expected: impl IntoIterator<Item = &'a Row>,
        actual: impl IntoIterator<Item = &'a Row>,
        shape: &Shape,
        left_out: &[usize],
    ) -> Self {
        let compared = Vec::from_iter((0..shape.fields.len()).filter(|it| !left_out.contains(it)));
        let mut unmatched = Unmatched { missing: Vec::from_iter(expected), extra: Vec::new() };
        unmatched.extra.extend(actual);
        let same = unmatched.pair_by(shape, &compared).len();
        let changed = if shape.key.is_empty() || shape.key.iter().any(|it| left_out.contains(it)) {
            unmatched.pair_alike(shape, &compared)
        } else {
            unmatched.pair_by(shape, &shape.key)
        };
        let mut changed = Vec::from_iter(changed.into_iter().map(|(a, b)| (a.clone(), b.clone())));
        let [mut missing, mut extra] =
            [unmatched.missing, unmatched.extra].map(|it| Vec::from_iter(it.into_iter().cloned()));
        changed.sort();
        missing.sort();
        extra.sort();
        Self { same, changed, missing, extra, compared }
    }

    pub fn is_empty(&self) -> bool {
        self.changed.is_empty() && self.missing.is_empty() && self.extra.is_empty()
    }

    /// The rows that differ. `sides` names the expected table and the actual one.
    pub fn text(&self, shape: &Shape, sides: [&str; 2]) -> Outcome<String> {
        let [expected, actual] = sides;
        let mut text = String::new();
        if !self.changed.is_empty() {
            let differs = |column: &usize| self.changed.iter().any(|it| differ(shape, it, *column));
            let names = self.compared.iter().copied().filter(differs);
            let names = Vec::from_iter(names.map(|it| format!("`{}`", shape.fields[it].name)));
            let rows = counted(self.changed.len(), "row");
            let mut grid = self.grid(shape, &format!("{rows} changed, in {}", names.join(", ")));
            for pair in self.changed.iter().take(ROWS_SHOWN) {
                let marked = self.compared.iter().map(|column| differ(shape, pair, *column));
                let cells = shape.cells(&shape.columns([&pair.0, &pair.1])?)?;
                for (side, row) in sides.into_iter().zip(cells) {
                    let cells =
                        self.compared.iter().zip(marked.clone()).map(|(column, is_marked)| {
                            if is_marked {
                                format!("» {}", row[*column])
                            } else {
                                row[*column].clone()
                            }
                        });
                    let cells = Vec::from_iter(cells);
                    grid.push([side].into_iter().chain(cells.iter().map(String::as_str)));
                }
            }
            text += &(grid.take_text(true) + &rest(self.changed.len()));
        }
        for (side, rows) in [(expected, &self.missing), (actual, &self.extra)] {
            let mut grid =
                self.grid(shape, &format!("{} only in {side}", counted(rows.len(), "row")));
            for row in shape.cells(&shape.columns(rows.iter().take(ROWS_SHOWN))?)? {
                grid.push([side].into_iter().chain(self.compared.iter().map(|it| &*row[*it])));
            }
            text += &(grid.take_text(true) + &rest(rows.len()));
        }
        Ok(text)
    }

    fn grid(&self, shape: &Shape, title: &str) -> Grid {
        let names = self.compared.iter().map(|column| shape.fields[*column].name.as_str());
        Grid::new(title, [""].into_iter().chain(names))
    }
}

fn rest(count: usize) -> String {
    let hidden = count.saturating_sub(ROWS_SHOWN);
    if hidden == 0 { String::new() } else { format!("and {hidden} more\n") }
}

fn differ(shape: &Shape, (a, b): &(Row, Row), column: usize) -> bool {
    a[column] != b[column] && identity(shape, a, &[column]) != identity(shape, b, &[column])
}

/// As a key's bytes, in which the order of a map's entries does not count.
fn identity(shape: &Shape, row: &Row, columns: &[usize]) -> Vec<u8> {
    let of = |column: &usize| {
        let (value, field): (&Value, _) = (&row[*column], &shape.fields[*column]);
        mqflow_types::Keys::encode(
            std::slice::from_ref(value),
            std::slice::from_ref(&field.sql_type),
        )
    };
    columns.iter().flat_map(of).collect()
}

struct Unmatched<'a> {
    missing: Vec<&'a Row>,
    extra: Vec<&'a Row>,
}

impl<'a> Unmatched<'a> {
    /// Takes out the pairs that agree in `columns`.
    fn pair_by(&mut self, shape: &Shape, columns: &[usize]) -> Vec<(&'a Row, &'a Row)> {
        let mut waiting = HashMap::<_, Vec<&Row>>::new();
        for row in self.missing.drain(..).rev() {
            waiting.entry(identity(shape, row, columns)).or_default().push(row);
        }
        let mut pairs = Vec::new();
        self.extra.retain(|row| {
            let partner = waiting.get_mut(&identity(shape, row, columns)).and_then(Vec::pop);
            pairs.extend(partner.map(|partner| (partner, *row)));
            partner.is_none()
        });
        self.missing = waiting.into_values().flatten().collect();
        self.missing.sort();
        pairs
    }

    /// Takes out the pairs that agree in at least half of `columns`, the closest first.
    fn pair_alike(&mut self, shape: &Shape, columns: &[usize]) -> Vec<(&'a Row, &'a Row)> {
        let mut pairs = Vec::new();
        for skipped in (0..columns.len()).rev().filter(|_| columns.len() > 1) {
            pairs.extend(
                self.pair_by(shape, &[&columns[..skipped], &columns[skipped + 1..]].concat()),
            );
        }
        if self.missing.len().saturating_mul(self.extra.len()) > MOST_PAIRS {
            return pairs;
        }
        let mut candidates = BTreeMap::<usize, Vec<(usize, usize)>>::new();
        for (left, a) in self.missing.iter().enumerate() {
            for (right, b) in self.extra.iter().enumerate() {
                let distance = columns.iter().filter(|it| a[**it] != b[**it]).count();
                if distance * 2 <= columns.len() {
                    candidates.entry(distance).or_default().push((left, right));
                }
            }
        }
        let [mut missing, mut extra] =
            [&mut self.missing, &mut self.extra].map(|it| Vec::from_iter(it.drain(..).map(Some)));
        for (left, right) in candidates.into_values().flatten() {
            if let (Some(a), Some(b)) = (missing[left], extra[right]) {
                pairs.push((a, b));
                (missing[left], extra[right]) = (None, None);
            }
        }
        self.missing.extend(missing.into_iter().flatten());
        self.extra.extend(extra.into_iter().flatten());
        pairs
    }
}

#[cfg(test)]
mod tests {
    use mqflow_formats_testkit::properties::seeded;
    use mqflow_types::{Field, SessionZone, SqlType};
    use proptest::prelude::*;

    use super::*;

    fn between(key: &[usize], sides: [&[[i64; 3]]; 2], left_out: &[usize]) -> (Difference, String) {
        let fields = ["id", "a", "b"].map(|name| Field::new(name, SqlType::BigInt)).into();
        let shape = Shape { fields, key: key.to_vec(), zone: SessionZone::UTC };
        let [expected, actual] = sides
            .map(|rows| Vec::from_iter(rows.iter().map(|row| Row::from(row.map(Value::from)))));
        let difference = Difference::between(&expected, &actual, &shape, left_out);
        let text = difference.text(&shape, ["old", "new"]).unwrap();
        (difference, text)
    }

    #[test]
    fn a_changed_row_stands_beside_its_twin() {
        let sides: [&[_]; 2] = [&[[1, 1, 1], [2, 2, 2], [3, 3, 3]], &[[2, 2, 9], [1, 1, 1]]];
        let expected = "
1 row changed, in `b`
|     | id | a | b   |
| --- | -- | - | --- |
| old | 2  | 2 | » 2 |
| new | 2  | 2 | » 9 |

1 row only in old
|     | id | a | b |
| --- | -- | - | - |
| old | 3  | 3 | 3 |
";
        assert_eq!(between(&[], sides, &[]).1, expected);
        assert_eq!(between(&[], sides, &[2]).0.same, 2);
    }

    #[test]
    fn a_key_decides_which_rows_are_twins() {
        let sides: [&[_]; 2] = [&[[1, 5, 5]], &[[1, 6, 6], [2, 5, 5]]];
        assert_eq!(between(&[0], sides, &[]).0.extra[0][0], 2.into());
        assert_eq!(between(&[], sides, &[]).0.extra[0][0], 1.into());
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn every_row_is_accounted_for(
            mut a in prop::collection::vec([0..3i64, 0..3, 0..3], 0..6),
            mut b in prop::collection::vec([0..3i64, 0..3, 0..3], 0..6),
        ) {
            let (it, text) = between(&[], [&a, &b], &[]);
            prop_assert_eq!(it.same + it.changed.len() + it.missing.len(), a.len());
            prop_assert_eq!(it.same + it.changed.len() + it.extra.len(), b.len());
            a.sort();
            b.sort();
            prop_assert_eq!((it.is_empty(), text.is_empty()), (a == b, a == b));
        }
    }
}
