//! The rows that one input of a join has under one key.

use std::hash::BuildHasher;
use std::sync::LazyLock;

use get_size2::{GetSize, GetSizeTracker};
use hashbrown::{DefaultHashBuilder, HashTable};
use mqflow_types::Packed;
use serde::{Deserialize, Serialize};

use crate::operator::Ttl;

/// Among this many rows, a search is quicker than an index.
const FEW: usize = 32;

/// A sweep reads all rows, so there are only this many in the time of a TTL.
const SWEEPS: i64 = 4;

/// Checkpoints store it.
#[derive(Default, Serialize, Deserialize, GetSize)]
pub struct Side {
    rows: Vec<Kept>,
    /// When to drop the rows that have expired. Until then they are only passed over.
    pub sweep_at: Option<i64>,
    #[serde(skip)]
    index: Option<Box<Index>>,
}

#[derive(Serialize, Deserialize, GetSize)]
pub struct Kept {
    pub row: Packed,
    pub copies: u64,
    /// How many rows of the other input each copy matches, where the kind of join asks.
    pub matches: u64,
    pub written: i64,
    /// Of the row. 0 until a search needs it.
    #[serde(skip)]
    hash: u32,
}

impl Kept {
    fn hash(&mut self) -> u32 {
        if self.hash == 0 {
            self.hash = hash_of(&self.row);
        }
        self.hash
    }
}

fn hash_of(row: &Packed) -> u32 {
    static HASHER: LazyLock<DefaultHashBuilder> = LazyLock::new(Default::default);
    (HASHER.hash_one(row) as u32).max(1)
}

/// Tells which rows have not expired.
#[derive(Clone, Copy)]
pub struct Life {
    pub ttl: Ttl,
    pub now: i64,
}

impl Life {
    fn holds(self, kept: &Kept) -> bool {
        self.ttl.expiry(kept.written).is_none_or(|expiry| expiry > self.now)
    }
}

impl Side {
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// Reads the ends of its list, for the sake of the cache.
    pub fn touch(&self) -> usize {
        let hash = |kept: Option<&Kept>| kept.map_or(0, |kept| kept.hash as usize);
        hash(self.rows.first()) ^ hash(self.rows.last())
    }

    pub fn live(&self, life: Life) -> impl Iterator<Item = &Kept> {
        self.rows.iter().filter(move |kept| life.holds(kept))
    }

    pub fn live_mut(&mut self, life: Life) -> impl Iterator<Item = &mut Kept> {
        self.rows.iter_mut().filter(move |kept| life.holds(kept))
    }

    pub fn add(&mut self, row: Packed, matches: u64, life: Life) {
        // Equal rows differ in their matches once a match of the older has expired.
        let (found, hash) = self.find(&row, |kept| kept.matches == matches && life.holds(kept));
        if let Some(kept) = found.map(|at| &mut self.rows[at]) {
            (kept.copies, kept.written) = (kept.copies + 1, life.now);
        } else {
            if let Some(index) = &mut self.index {
                index.insert(hash, self.rows.len());
            }
            if self.rows.len() == self.rows.capacity() {
                // Most keys never get a second row, and doubling leaves a third of all room unused.
                self.rows.reserve_exact(1 + self.rows.len() / 4);
            }
            self.rows.push(Kept { row, copies: 1, matches, written: life.now, hash });
        }
        self.sweep_at = self.sweep_at.or(life.ttl.expiry(life.now));
    }

    /// Takes out one copy, if there is one, and gives its matches.
    pub fn remove(&mut self, row: &Packed, life: Life) -> Option<u64> {
        let (found, hash) = self.find(row, |kept| life.holds(kept));
        let (at, kept) = (found?, &mut self.rows[found?]);
        if kept.copies > 1 {
            (kept.copies, kept.written) = (kept.copies - 1, life.now);
            return Some(kept.matches);
        }
        let matches = self.rows.swap_remove(at).matches;
        if let Some(index) = &mut self.index {
            index.remove(hash, at);
            if let Some(moved) = self.rows.get(at) {
                let hash = moved.hash;
                index.remove(hash, self.rows.len());
                index.insert(hash, at);
            }
        }
        self.give_back_room();
        Some(matches)
    }

    pub fn sweep(&mut self, life: Life) {
        if self.sweep_at.is_none_or(|at| at > life.now) {
            return;
        }
        self.rows.retain(|kept| life.holds(kept));
        self.index = None;
        self.give_back_room();
        let oldest = self.rows.iter().map(|kept| kept.written).min();
        let pause = life.ttl.expiry(0).unwrap_or_default() / SWEEPS;
        let soonest = life.now.saturating_add(pause);
        self.sweep_at = oldest.and_then(|it| life.ttl.expiry(it)).map(|it| it.max(soonest));
    }

    fn give_back_room(&mut self) {
        if self.rows.len() < self.rows.capacity() / 4 {
            self.rows.shrink_to_fit();
            self.index = None;
        }
    }

    /// Also gives the row's hash, unless there was nothing to search.
    fn find(&mut self, row: &Packed, suits: impl Fn(&Kept) -> bool) -> (Option<usize>, u32) {
        if self.index.is_none() && self.rows.is_empty() {
            return (None, 0);
        }
        let (hash, is_it) = (hash_of(row), |kept: &Kept| suits(kept) && kept.row == *row);
        if self.index.is_none() && self.rows.len() <= FEW {
            return (self.rows.iter_mut().position(|it| it.hash() == hash && is_it(it)), hash);
        }
        let index = self.index.get_or_insert_with(|| Box::new(Index::of(&mut self.rows)));
        let is_there = |(own, at): &(u32, u32)| *own == hash && is_it(&self.rows[*at as usize]);
        (index.places.find(spread(hash), is_there).map(|(_, at)| *at as usize), hash)
    }
}

struct Index {
    /// Each row's hash and place.
    places: HashTable<(u32, u32)>,
}

/// The table reads both ends of 64 bits.
fn spread(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl Index {
    fn of(rows: &mut [Kept]) -> Self {
        let mut index = Self { places: HashTable::with_capacity(rows.len()) };
        rows.iter_mut().enumerate().for_each(|(at, kept)| index.insert(kept.hash(), at));
        index
    }

    fn insert(&mut self, hash: u32, at: usize) {
        self.places.insert_unique(spread(hash), (hash, at as u32), |(hash, _)| spread(*hash));
    }

    fn remove(&mut self, hash: u32, at: usize) {
        if let Ok(entry) = self.places.find_entry(spread(hash), |(_, own)| *own as usize == at) {
            entry.remove();
        }
    }
}

impl GetSize for Index {
    fn get_heap_size_with_tracker<T: GetSizeTracker>(&self, tracker: T) -> (usize, T) {
        (self.places.allocation_size(), tracker)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_index_counts_as_memory_of_its_side() {
        let mut index = Index::of(&mut []);
        index.places.reserve(1000, |_| 0);
        assert!(Side { index: Some(index.into()), ..Side::default() }.get_heap_size() > 4000);
    }

    #[test]
    fn stored_bytes_never_change() {
        let rows =
            vec![Kept { row: Packed::of(&[3.into()]), copies: 4, matches: 5, written: 6, hash: 0 }];
        let sides = [Side { rows, sweep_at: Some(7), index: None }, Side::default()];
        assert_eq!(postcard::to_stdvec(&sides).unwrap(), [1, 1, 2, 6, 4, 5, 12, 1, 14, 0, 0]);
    }
}
