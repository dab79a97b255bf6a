//! The rows that a sink is left with, each with the place where it came.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};

use get_size2::GetSize;
use mqflow_types::{Row, RowKind};

use super::output::{Output, Print};

/// Only the latest rows that were taken back can explain why a sink is behind.
const FORMER_ROWS: usize = 1 << 20;
/// What a row takes beside its values, here and while it is judged.
const ENTRY_BYTES: usize = 512;

/// Where a change came.
#[derive(Debug, Clone, Copy, Default)]
pub struct Spot {
    /// Changes keep their order only within one: a split, or an operator with state.
    pub lane: usize,
    /// Rises with each change.
    pub place: u64,
    /// Whether only the end of the replay's input brought it out.
    pub is_open: bool,
    /// The time of its message, in a sink that has one.
    pub stamp: Option<i64>,
}

pub struct Entry {
    pub row: Row,
    pub print: Print,
    pub spot: Spot,
    /// The stamp of the first row with its key.
    pub born: Option<i64>,
}

#[derive(Clone)]
pub enum Keep {
    Rows,
    Prints,
    /// Each time that one of these was added.
    Only(HashSet<Print>),
}

pub struct Ledger {
    keep: Keep,
    compared: Vec<usize>,
    /// By place.
    entries: BTreeMap<u64, Entry>,
    /// The places of each key, or with no key of each print.
    places: HashMap<Print, Vec<u64>>,
    /// The rows that were replaced or deleted, each with the change that did it.
    pub former: VecDeque<(Print, Spot)>,
    changes: u64,
    pub bytes: usize,
}

impl Ledger {
    pub fn new(output: &Output, keep: Keep) -> Self {
        let compared =
            (0..output.shape.fields.len()).filter(|it| output.is_compared(*it)).collect();
        let (entries, places, former) = Default::default();
        Self { keep, compared, entries, places, former, changes: 0, bytes: 0 }
    }

    /// Fills in the place of `spot`.
    pub fn change(&mut self, output: &Output, kind: RowKind, mut row: Row, mut spot: Spot) {
        self.changes += 1;
        spot.place = self.changes;
        let (print, key) = (output.print(&row, &self.compared), &output.shape.key);
        let mut born = spot.stamp;
        match &self.keep {
            Keep::Only(wanted) if !kind.is_addition() || !wanted.contains(&print) => return,
            Keep::Only(_) => {}
            Keep::Rows | Keep::Prints => {
                let identity = if key.is_empty() { print } else { output.print(&row, key) };
                if !key.is_empty() || !kind.is_addition() {
                    born = self.take_back(identity, spot).map_or(born, |old| old.born);
                }
                if !kind.is_addition() {
                    return;
                }
                self.places.entry(identity).or_default().push(spot.place);
            }
        }
        if !matches!(self.keep, Keep::Rows) {
            row = Row::new();
        }
        self.bytes += row.get_heap_size() + ENTRY_BYTES;
        self.entries.insert(spot.place, Entry { row, print, spot, born });
    }

    fn take_back(&mut self, identity: Print, by: Spot) -> Option<Entry> {
        let places = self.places.get_mut(&identity)?;
        let old = self.entries.remove(&places.pop()?)?;
        if places.is_empty() {
            self.places.remove(&identity);
        }
        self.bytes -= old.row.get_heap_size() + ENTRY_BYTES;
        if self.former.len() == FORMER_ROWS {
            self.former.pop_front();
        }
        self.former.push_back((old.print, by));
        Some(old)
    }

    /// In the order in which they came.
    pub fn entries(&self) -> impl DoubleEndedIterator<Item = &Entry> {
        self.entries.values()
    }

    pub fn counts(&self) -> Counts {
        self.entries().map(|entry| entry.print).collect()
    }

    pub fn former_counts(&self) -> Counts {
        self.former.iter().map(|(print, _)| *print).collect()
    }

    /// The places of these rows. Of equal ones, the last to come are meant.
    pub fn places_of(&self, mut counts: Counts) -> HashSet<u64> {
        self.entries().rev().filter(|it| counts.take(it.print)).map(|it| it.spot.place).collect()
    }
}

/// How often each row is there.
#[derive(Clone, Default)]
pub struct Counts(HashMap<Print, usize>);

impl Counts {
    /// Whether there was one to take.
    pub fn take(&mut self, print: Print) -> bool {
        self.0.get_mut(&print).filter(|count| **count > 0).map(|count| *count -= 1).is_some()
    }

    pub fn has(&self, print: Print) -> bool {
        self.0.get(&print).is_some_and(|count| *count > 0)
    }

    pub fn total(&self) -> usize {
        self.0.values().sum()
    }

    pub fn without(mut self, other: &Self) -> Self {
        for (print, count) in &mut self.0 {
            *count = count.saturating_sub(other.0.get(print).copied().unwrap_or(0));
        }
        self
    }
}

impl FromIterator<Print> for Counts {
    fn from_iter<I: IntoIterator<Item = Print>>(prints: I) -> Self {
        let mut counts = HashMap::new();
        prints.into_iter().for_each(|print| *counts.entry(print).or_default() += 1);
        Self(counts)
    }
}
