//! Moves cold keys to the disk when memory is short, and back when they are used.

use super::memory::{DiskCopy, Presence, Slot};
use super::{Stored, Table};
use crate::Result;
use crate::scratch::Spilled;

/// About what a slot takes in the index and the clocks.
const BOOKKEEPING_BYTES: usize = 32;

impl<V: Stored> Table<V> {
    /// Any slot's number may change.
    #[inline]
    pub(super) fn stay_in_budget(&mut self) -> Result<()> {
        self.measure_touched();
        if self.memory_bytes() > self.next_report { self.report_and_spill() } else { Ok(()) }
    }

    pub(super) fn measure_touched(&mut self) {
        if let Some(slot) = self.touched.take() {
            self.memory.measure_if_due(slot);
        }
    }

    #[cold]
    pub(super) fn report_and_spill(&mut self) -> Result<()> {
        let excess = self.shard.share.report(self.memory_bytes());
        let equal_part = self.shard.share.equal_part();
        if excess > 0 && self.memory_bytes() - self.giant_bytes() > equal_part {
            self.find_giant(equal_part);
            let bytes = self.memory_bytes() - self.giant_bytes();
            // Going well below the limit makes the batch worth its cost.
            let kept = bytes.saturating_sub(excess).max(equal_part) / 4 * 3;
            if bytes > equal_part {
                self.spill(self.choose_cold(1. - kept as f64 / bytes as f64))?;
                self.shard.share.report(self.memory_bytes());
            }
        }
        self.next_report = self.memory_bytes() + self.shard.share.step();
        Ok(())
    }

    fn giant_slot(&self) -> Option<usize> {
        self.giant.as_ref().and_then(|key| self.memory.find(self.memory.hash(key), key))
    }

    fn giant_bytes(&self) -> usize {
        self.giant_slot().map_or(0, |slot| self.memory.slots[slot].heap_bytes())
    }

    fn find_giant(&mut self, equal_part: usize) {
        let giants = self.memory.slots.iter().filter(|slot| slot.heap_bytes() > equal_part / 2);
        let giant = giants.max_by_key(|slot| (slot.is_hot, slot.heap_bytes()));
        self.giant = giant.map(|slot| slot.key.clone());
    }

    /// Slots that hold this part of the memory: deletions, then keys that were not used again,
    /// then others. Low slots mostly came first.
    fn choose_cold(&self, part: f64) -> Vec<u32> {
        let weight = |slot: &Slot<V>| size_of::<Slot<V>>() + BOOKKEEPING_BYTES + slot.heap_bytes();
        let heat = |slot: &Slot<V>| match slot.presence {
            Presence::Live => 1 + u8::from(slot.is_hot),
            Presence::Deleted | Presence::Free => 0,
        };
        let giant = self.giant_slot();
        let slots = self.memory.slots.iter().enumerate().filter(|(it, _)| Some(*it) != giant);
        let total: usize = slots.clone().map(|(_, slot)| weight(slot)).sum();
        let (mut chosen, mut wanted) = (Vec::new(), (total as f64 * part) as usize);
        for level in 0..3 {
            for (number, slot) in slots.clone().filter(|(_, slot)| heat(slot) == level) {
                if wanted == 0 && level > 0 {
                    return chosen;
                }
                wanted = wanted.saturating_sub(weight(slot));
                chosen.extend((slot.presence != Presence::Free).then_some(number as u32));
            }
        }
        chosen
    }

    fn spill(&mut self, slots: Vec<u32>) -> Result<()> {
        let mut loader = self.spilled.loader(self.shard.share.equal_part());
        let mut buffer = Vec::new();
        for (bucket, number) in self.memory.in_order(slots) {
            let number = number as usize;
            let slot = &self.memory.slots[number];
            if slot.disk_copy != DiskCopy::Current {
                loader.write(self.memory.record(bucket, number, &mut buffer)?, slot.is_changed)?;
            }
            for (clock, time) in self.memory.times(number).into_iter().enumerate() {
                if let Some(time) = time.filter(|_| !slot.is_indexed[clock]) {
                    loader.index(clock, time, &slot.key)?;
                }
            }
            self.cold_keys += u64::from(slot.presence == Presence::Live);
            self.memory.slots[number].presence = Presence::Free;
        }
        self.memory.compact();
        self.memory.slots.iter_mut().for_each(|slot| slot.is_hot = false);
        loader.finish()
    }

    /// Brings in a key that is not in memory.
    pub(super) fn load(&mut self, key: &[u8]) -> Result<Option<usize>> {
        if self.cold_keys == 0 {
            return Ok(None);
        }
        let Some(found) = self.spilled.get(key)? else { return Ok(None) };
        let record = found.record()?;
        let value = self.shard.decode(record.value.unwrap_or_default())?;
        let number = self.memory.insert_saved(key, value, record.times);
        let slot = &mut self.memory.slots[number];
        (slot.disk_copy, slot.is_indexed) =
            (DiskCopy::Current, record.times.map(|it| it.is_some()));
        self.cold_keys -= 1;
        Ok(Some(number))
    }

    /// Frees the disk once every key is back in memory. No change may be waiting for a checkpoint.
    pub(super) fn drop_needless_spill(&mut self) {
        if self.cold_keys > 0 || self.spilled.is_unused() {
            return;
        }
        self.spilled = Spilled::new(&self.shard.scratch);
        for slot in &mut self.memory.slots {
            (slot.disk_copy, slot.is_indexed) = (DiskCopy::None, [false; 2]);
            if slot.presence == Presence::Deleted {
                slot.presence = Presence::Free;
            }
        }
        self.memory.compact();
    }
}
