//! Things in the order of their times, and within one time in the order in which they came.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use get_size2::{GetSize, GetSizeTracker};
use serde::{Deserialize, Serialize};

/// Checkpoints store it.
#[derive(Serialize, Deserialize)]
pub struct Timeline<T> {
    arrivals: u64,
    /// By time and number of arrival.
    items: BTreeMap<(i64, u64), T>,
}

impl<T> Default for Timeline<T> {
    fn default() -> Self {
        Self { arrivals: 0, items: BTreeMap::new() }
    }
}

impl<T: GetSize> GetSize for Timeline<T> {
    /// With the free room of the tree's nodes, which hold 11 entries and are half full at worst.
    fn get_heap_size_with_tracker<Tr: GetSizeTracker>(&self, tracker: Tr) -> (usize, Tr) {
        let nodes = self.items.len().div_ceil(6) * (11 * size_of::<((i64, u64), T)>() + 32);
        (nodes + self.items.values().map(T::get_heap_size).sum::<usize>(), tracker)
    }
}

impl<T> Timeline<T> {
    pub fn push(&mut self, time: i64, item: T) {
        self.items.insert((time, self.arrivals), item);
        self.arrivals += 1;
    }

    pub fn times(&self) -> impl Iterator<Item = i64> {
        self.items.keys().map(|(time, _)| *time)
    }

    pub fn first_time(&self) -> Option<i64> {
        self.times().next()
    }

    /// Takes the first, if it is no later than `until`, with its number of arrival.
    pub fn pop_numbered(&mut self, until: i64) -> Option<((i64, u64), T)> {
        let first = self.items.first_entry().filter(|first| first.key().0 <= until)?.remove_entry();
        if self.items.is_empty() {
            // An emptied tree keeps its root.
            *self = Self::default();
        }
        Some(first)
    }

    pub fn pop(&mut self, until: i64) -> Option<T> {
        self.pop_numbered(until).map(|(_, item)| item)
    }

    /// The last that is no later than `time`.
    pub fn as_of(&self, time: i64) -> Option<&T> {
        self.items.range(..=(time, u64::MAX)).next_back().map(|(_, item)| item)
    }

    pub fn within(&self, times: &RangeInclusive<i64>) -> impl Iterator<Item = &T> {
        let (from, end) = (self.items.range((*times.start(), 0)..), *times.end());
        from.map_while(move |((time, _), item)| (*time <= end).then_some(item))
    }

    pub fn within_mut(&mut self, times: &RangeInclusive<i64>) -> impl Iterator<Item = &mut T> {
        let (from, end) = (self.items.range_mut((*times.start(), 0)..), *times.end());
        from.map_while(move |((time, _), item)| (*time <= end).then_some(item))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn its_items_count_as_memory_of_whatever_holds_it() {
        let mut timeline = Timeline::default();
        (0..100).for_each(|time| timeline.push(time, "x".repeat(1000)));
        assert!([timeline].get_heap_size() > 100_000);
    }
}
