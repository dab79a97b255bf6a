//! The keys that are in memory: numbered slots, and a hash index of the numbers.

use std::hash::BuildHasher;
use std::hint::black_box;

use hashbrown::DefaultHashBuilder;

use super::clock::Clock;
use super::gauge::Gauge;
use super::index::Index;
use super::{Stored, WARMED_KEYS};
use crate::key::Key;
use crate::record::Times;

#[derive(Clone, Copy, PartialEq)]
pub enum Presence {
    Live,
    /// It stays until the checkpoint and the disk know.
    Deleted,
    Free,
}

#[derive(Clone, Copy, PartialEq)]
pub enum DiskCopy {
    None,
    Outdated,
    Current,
}

pub struct Slot<V> {
    pub key: Key,
    pub value: V,
    gauge: Gauge,
    pub presence: Presence,
    /// Since the last checkpoint.
    pub is_changed: bool,
    /// Whether `Memory::changed` has the slot, perhaps for an earlier key.
    is_listed: bool,
    /// Whether a checkpoint has the key, or will get it from the disk.
    pub is_saved: bool,
    /// Whether it was used again since it came into memory, or since the last spill.
    pub is_hot: bool,
    pub disk_copy: DiskCopy,
    /// Whether the disk's indexes have its present timer and expiry.
    pub is_indexed: [bool; 2],
}

impl<V> Slot<V> {
    pub fn heap_bytes(&self) -> usize {
        self.key.heap_bytes() + self.gauge.bytes()
    }
}

#[derive(Default)]
pub struct Memory<V> {
    pub slots: Vec<Slot<V>>,
    pub clocks: [Clock; 2],
    index: Index,
    hasher: DefaultHashBuilder,
    free: Vec<u32>,
    changed: Vec<u32>,
    heap_bytes: usize,
}

impl<V: Stored> Memory<V> {
    /// Room that a vector has reserved and never used takes no memory.
    pub fn bytes(&self) -> usize {
        self.slots.len() * size_of::<Slot<V>>()
            + (self.free.len() + self.changed.len()) * size_of::<u32>()
            + self.index.bytes()
            + self.clocks.iter().map(Clock::bytes).sum::<usize>()
            + self.heap_bytes
    }

    pub fn hash(&self, key: &[u8]) -> u32 {
        let hash = self.hasher.hash_one(key);
        // Linear probing needs the low bits well mixed.
        (hash.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32) as u32
    }

    pub fn find(&self, hash: u32, key: &[u8]) -> Option<usize> {
        self.index.find(hash, |slot| *self.slots[slot].key == *key)
    }

    /// In steps whose reads do not wait for one another, so that their cache misses overlap.
    pub fn warm<'a>(&self, keys: impl Iterator<Item = &'a [u8]>, touch: impl Fn(&V) -> usize) {
        let (mut found, mut count) = ([0; WARMED_KEYS], 0);
        for (found, key) in found.iter_mut().zip(keys) {
            *found = self.hash(key) as usize;
            count += 1;
        }
        let found = &mut found[..count];
        found.iter_mut().for_each(|found| *found = self.index.guess(*found as u32));
        let Some(last) = self.slots.len().checked_sub(1) else { return };
        let slots = || found.iter().map(|slot| &self.slots[last.min(*slot)]);
        let heads = slots().map(|slot| slot.key.len() + usize::from(slot.is_hot));
        black_box(heads.fold(0, usize::wrapping_add));
        black_box(slots().map(|slot| touch(&slot.value)).fold(0, usize::wrapping_add));
    }

    pub fn times(&self, slot: usize) -> Times {
        self.clocks.each_ref().map(|clock| clock.get(slot))
    }

    pub fn insert(&mut self, hash: u32, key: &[u8], value: V) -> usize {
        let new = Slot {
            key: Key::new(key),
            value,
            gauge: Gauge::default(),
            presence: Presence::Live,
            is_changed: false,
            is_listed: false,
            is_saved: false,
            is_hot: false,
            disk_copy: DiskCopy::None,
            is_indexed: [false; 2],
        };
        self.heap_bytes += new.heap_bytes();
        let slot = self.free.pop().map_or(self.slots.len(), |slot| slot as usize);
        match self.slots.get_mut(slot) {
            Some(old) => *old = Slot { is_listed: old.is_listed, ..new },
            None => self.slots.push(new),
        }
        self.index.insert(hash, slot);
        slot
    }

    /// A key as a checkpoint or the disk has it.
    pub fn insert_saved(&mut self, key: &[u8], value: V, times: Times) -> usize {
        let slot = self.insert(self.hash(key), key, value);
        self.slots[slot].is_saved = true;
        self.clocks.iter_mut().zip(times).for_each(|(clock, time)| clock.set(slot, time));
        self.measure(slot);
        slot
    }

    pub fn mark_changed(&mut self, number: usize) {
        let slot = &mut self.slots[number];
        slot.is_changed = true;
        if slot.disk_copy == DiskCopy::Current {
            slot.disk_copy = DiskCopy::Outdated;
        }
        if !std::mem::replace(&mut slot.is_listed, true) {
            self.changed.push(number as u32);
        }
    }

    pub fn take_changed(&mut self) -> Vec<u32> {
        let mut changed = std::mem::take(&mut self.changed);
        changed.retain(|&slot| {
            let slot = &mut self.slots[slot as usize];
            slot.is_listed = false;
            std::mem::take(&mut slot.is_changed)
        });
        changed
    }

    pub fn measure_if_due(&mut self, slot: usize) {
        if self.slots[slot].gauge.is_due() {
            self.measure(slot);
        }
    }

    pub fn measure(&mut self, slot: usize) {
        let Slot { value, gauge, .. } = &mut self.slots[slot];
        self.heap_bytes -= gauge.bytes();
        gauge.record(value.get_heap_size());
        self.heap_bytes += gauge.bytes();
    }

    pub fn clear_value(&mut self, slot: usize) {
        let Slot { value, gauge, presence, .. } = &mut self.slots[slot];
        self.heap_bytes -= std::mem::take(gauge).bytes();
        (*value, *presence) = (V::default(), Presence::Deleted);
    }

    /// Forgets a deleted key.
    pub fn release(&mut self, number: usize) {
        let hash = self.hash(&self.slots[number].key);
        self.index.remove(hash, number);
        let slot = &mut self.slots[number];
        self.heap_bytes -= slot.key.heap_bytes();
        (slot.key, slot.presence, slot.is_changed) = (Key::new(&[]), Presence::Free, false);
        self.free.push(number as u32);
    }

    pub fn is_mostly_free(&self) -> bool {
        self.free.len() > 4096.max(self.slots.len() / 4 * 3)
    }

    /// Drops the slots that are marked free, and gives their memory back. All numbers change.
    pub fn compact(&mut self) {
        let is_kept = |slot: &Slot<V>| slot.presence != Presence::Free;
        for clock in &mut self.clocks {
            clock.renumber((0..self.slots.len()).filter(|&slot| is_kept(&self.slots[slot])));
        }
        self.slots.retain(is_kept);
        self.slots.shrink_to_fit();
        (self.free, self.changed, self.index) = Default::default();
        self.heap_bytes = self.slots.iter().map(Slot::heap_bytes).sum();
        self.index = Index::with_room(self.slots.len());
        for slot in 0..self.slots.len() {
            let hash = self.hash(&self.slots[slot].key);
            self.index.insert(hash, slot);
        }
        for (number, slot) in self.slots.iter_mut().enumerate() {
            slot.is_listed = slot.is_changed;
            self.changed.extend(slot.is_changed.then_some(number as u32));
        }
    }
}
