//! A long list in short pieces, so that a change in its middle moves little.

use get_size2::GetSize;
use serde::{Deserialize, Serialize};

const LONGEST_CHUNK: usize = 256;

/// Checkpoints store it. No chunk is empty.
#[derive(Serialize, Deserialize, GetSize)]
pub struct Chunks<T> {
    len: usize,
    chunks: Vec<Vec<T>>,
}

/// Of an item, or the end of the list. It holds until the list changes.
#[derive(Clone, Copy, Default)]
pub struct Place {
    chunk: usize,
    offset: usize,
}

impl<T> Default for Chunks<T> {
    fn default() -> Self {
        Self { len: 0, chunks: Vec::new() }
    }
}

impl<T> Chunks<T> {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn last(&self) -> Option<&T> {
        self.chunks.last()?.last()
    }

    /// The first item that `is_before` does not hold for.
    pub fn partition_point(&self, is_before: impl Fn(&T) -> bool) -> Place {
        let Some((_, all_but_last)) = self.chunks.split_last() else { return Place::default() };
        let chunk = all_but_last.partition_point(|chunk| chunk.last().is_some_and(&is_before));
        Place { chunk, offset: self.chunks[chunk].partition_point(is_before) }
    }

    /// How many items come before the place, if fewer than `bound`.
    pub fn index_below(&self, place: Place, bound: usize) -> Option<usize> {
        let add = |index: usize, more: usize| Some(index + more).filter(|index| *index < bound);
        self.chunks[..place.chunk].iter().map(Vec::len).try_fold(add(0, place.offset)?, add)
    }

    pub fn place_of(&self, index: usize) -> Option<Place> {
        if index >= self.len {
            return None;
        }
        if index == self.len - 1 {
            let chunk = self.chunks.len() - 1;
            return Some(Place { chunk, offset: self.chunks[chunk].len() - 1 });
        }
        let mut place = Place { chunk: 0, offset: index };
        while let Some(offset) = place.offset.checked_sub(self.chunks[place.chunk].len()) {
            place = Place { chunk: place.chunk + 1, offset };
        }
        Some(place)
    }

    pub fn get(&self, place: Place) -> Option<&T> {
        self.chunks.get(place.chunk)?.get(place.offset)
    }

    pub fn iter_from(&self, start: Place) -> impl Iterator<Item = (Place, &T)> {
        self.chunks.iter().enumerate().skip(start.chunk).flat_map(move |(chunk, items)| {
            let skipped = if chunk == start.chunk { start.offset } else { 0 };
            let items = items.iter().enumerate().skip(skipped);
            items.map(move |(offset, item)| (Place { chunk, offset }, item))
        })
    }

    pub fn insert(&mut self, place: Place, item: T) {
        self.len += 1;
        let Some(chunk) = self.chunks.get_mut(place.chunk) else {
            self.chunks = vec![vec![item]];
            return;
        };
        if chunk.len() == chunk.capacity() {
            // Most lists are short, and would never fill twice their room.
            chunk.reserve_exact(chunk.len() / 2 + 1);
        }
        chunk.insert(place.offset, item);
        if chunk.len() >= LONGEST_CHUNK {
            let half = chunk.split_off(LONGEST_CHUNK / 2);
            self.chunks.insert(place.chunk + 1, half);
        }
    }

    pub fn remove(&mut self, Place { chunk, offset }: Place) -> T {
        self.len -= 1;
        let item = self.chunks[chunk].remove(offset);
        match &self.chunks[chunk..] {
            [own, ..] if own.is_empty() => drop(self.chunks.remove(chunk)),
            [own, next, ..] if own.len() + next.len() <= LONGEST_CHUNK / 2 => {
                let next = self.chunks.remove(chunk + 1);
                self.chunks[chunk].extend(next);
            }
            _ => {}
        }
        item
    }

    /// `keeps` gets each item with its index.
    pub fn retain(&mut self, keeps: impl Fn(usize, &T) -> bool) {
        let items = std::mem::take(self).chunks.into_iter().flatten().enumerate();
        for (_, item) in items.filter(|(index, item)| keeps(*index, item)) {
            match self.chunks.last_mut() {
                Some(chunk) if chunk.len() < LONGEST_CHUNK / 2 => chunk.push(item),
                _ => self.chunks.push(vec![item]),
            }
            self.len += 1;
        }
    }
}
