//! The rows of one key, the best first.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::hash::{BuildHasher, Hash, Hasher};

use get_size2::GetSize;
use hashbrown::DefaultHashBuilder;
use mqflow_planner::graph::Order;
use mqflow_types::{Packed, Row, Value};
use serde::{Deserialize, Serialize};

use super::chunks::{Chunks, Place};
use crate::kit::compare_packed;

/// A search through more rows than this pays for an index.
const LONGEST_SCAN: usize = 32;

/// How rows are ordered and told apart.
pub struct Rules {
    pub order: Vec<Order>,
    /// Of two rows that are equal in the order.
    pub later_wins: bool,
    /// The columns by which a change finds its row, in rising order.
    pub identity: Vec<usize>,
    pub hasher: DefaultHashBuilder,
}

/// Checkpoints store it.
#[derive(Default, Serialize, Deserialize, GetSize)]
pub struct Standings {
    arrivals: u64,
    rows: Chunks<Ranked>,
    #[serde(skip)]
    index: Option<Box<Index>>,
    /// How many rows the last search for expired ones left.
    #[serde(skip)]
    swept: usize,
}

#[derive(Serialize, Deserialize, GetSize)]
pub struct Ranked {
    pub row: Packed,
    pub arrival: u64,
    expiry: Option<i64>,
}

/// By the hash of a row's identity and by its arrival, the values that it is ordered by.
#[derive(Default, GetSize)]
struct Index(BTreeMap<(u64, u64), Row>);

impl Rules {
    fn hash(&self, row: &Packed) -> u64 {
        let mut hasher = self.hasher.build_hasher();
        self.identity_of(row).for_each(|cell| cell.hash(&mut hasher));
        hasher.finish()
    }

    fn is_same(&self, row: &Packed, other: &Packed) -> bool {
        self.identity_of(row).eq(self.identity_of(other))
    }

    /// The bytes of those cells, in the order of the row.
    fn identity_of<'a>(&'a self, row: &'a Packed) -> impl Iterator<Item = &'a [u8]> {
        let (mut cells, mut passed) = (row.cells(), 0);
        self.identity.iter().map_while(move |column| {
            (std::mem::replace(&mut passed, column + 1)..*column).for_each(|_| _ = cells.next());
            Some(cells.split_first()?.bytes())
        })
    }

    fn place(&self, rows: &Chunks<Ranked>, row: &Packed, arrival: u64) -> Place {
        rows.partition_point(|other| match compare_packed(&self.order, &other.row, row) {
            Ordering::Equal if self.later_wins => other.arrival > arrival,
            Ordering::Equal => other.arrival < arrival,
            ordering => ordering.is_lt(),
        })
    }
}

impl Index {
    fn add(&mut self, rules: &Rules, ranked: &Ranked) {
        let values = rules.order.iter().map(|order| ranked.row.get(order.column).to_value());
        self.0.insert((rules.hash(&ranked.row), ranked.arrival), values.collect());
    }
}

impl Standings {
    pub fn rows(&self) -> &Chunks<Ranked> {
        &self.rows
    }

    /// Gives the row's index, if that is below `bound`. It comes after all others, unless it takes
    /// over the `arrival` of one that it replaces.
    pub fn insert(
        &mut self,
        rules: &Rules,
        row: Packed,
        arrival: Option<u64>,
        expiry: Option<i64>,
        bound: usize,
    ) -> Option<usize> {
        self.arrivals += 1;
        let ranked = Ranked { row, arrival: arrival.unwrap_or(self.arrivals), expiry };
        let place = rules.place(&self.rows, &ranked.row, ranked.arrival);
        let position = self.rows.index_below(place, bound);
        if let Some(index) = &mut self.index {
            index.add(rules, &ranked);
        }
        self.rows.insert(place, ranked);
        position
    }

    pub fn take(&mut self, rules: &Rules, place: Place) -> Ranked {
        let ranked = self.rows.remove(place);
        if let Some(index) = &mut self.index {
            index.0.remove(&(rules.hash(&ranked.row), ranked.arrival));
        }
        ranked
    }

    /// The earliest row with the identity of `row`. Only if `is_tied` must it be equal in the order.
    pub fn find(&mut self, rules: &Rules, row: &Packed, is_tied: bool) -> Option<Place> {
        let rows = &self.rows;
        if self.index.is_none() {
            let order = if is_tied { &rules.order[..] } else { &[] };
            let start =
                rows.partition_point(|other| compare_packed(order, &other.row, row).is_lt());
            let mut rivals = rows
                .iter_from(start)
                .take_while(|(_, it)| compare_packed(order, &it.row, row).is_eq());
            let same = (rivals.by_ref().take(LONGEST_SCAN))
                .filter(|(_, other)| rules.is_same(&other.row, row))
                .min_by_key(|(_, other)| other.arrival);
            if rivals.next().is_none() {
                return same.map(|(place, _)| place);
            }
        }
        let index = self.index.get_or_insert_with(|| {
            let mut index = Box::<Index>::default();
            rows.iter_from(Place::default()).for_each(|(_, ranked)| index.add(rules, ranked));
            index
        });
        let hash = rules.hash(row);
        index.0.range((hash, 0)..=(hash, u64::MAX)).find_map(|((_, arrival), values)| {
            let mut probe = vec![Value::Null; row.cells().count()];
            for (order, value) in rules.order.iter().zip(values) {
                probe[order.column] = value.clone();
            }
            let place = rules.place(rows, &Packed::of(&probe), *arrival);
            rules.is_same(&rows.get(place)?.row, row).then_some(place)
        })
    }

    /// Sees to it that the row after the `shown` ones has not expired, and that those that have do
    /// not pile up. The shown ones last as long as their key, as their going would shift the ranks
    /// that were sent.
    pub fn expire(&mut self, rules: &Rules, shown: usize, now: i64) {
        let has_expired = |ranked: &Ranked| ranked.expiry.is_some_and(|expiry| expiry <= now);
        if self.rows.len() > shown && self.rows.len() > self.swept + self.swept / 2 {
            self.rows.retain(|index, ranked| index < shown || !has_expired(ranked));
            (self.index, self.swept) = (None, self.rows.len());
        }
        while let Some(place) = self.rows.place_of(shown)
            && self.rows.get(place).is_some_and(has_expired)
        {
            self.take(rules, place);
        }
        self.swept = self.swept.min(self.rows.len());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stored_bytes_never_change() {
        let hasher = DefaultHashBuilder::default();
        let rules = Rules { order: Vec::new(), later_wins: true, identity: vec![0], hasher };
        let mut standings = Standings::default();
        standings.insert(&rules, Packed::of(&["a".into()]), None, None, 9);
        standings.insert(&rules, Packed::of(&[3.into()]), None, Some(4), 9);
        let bytes = [2, 2, 1, 2, 1, 2, 6, 2, 1, 8, 1, 5, 1, b'a', 1, 0];
        assert_eq!(postcard::to_stdvec(&standings).unwrap(), bytes);
    }
}
