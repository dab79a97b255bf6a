//! One operator's keys on one thread. After an error, a table is only fit to be dropped.

mod checkpoints;
mod clock;
mod entry;
mod gauge;
mod index;
mod memory;
mod spilling;

use std::sync::atomic::Ordering::Relaxed;

pub use entry::Entry;
use get_size2::GetSize;
use memory::{Memory, Presence};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::key::Key;
use crate::record::{EXPIRY, TIMER};
use crate::scratch::Spilled;
use crate::{Result, Saved, Shard};

/// How many keys [`Table::warm`] reads ahead.
const WARMED_KEYS: usize = 32;
/// Less than this stays in the processor's cache anyway.
const CACHED_BYTES: usize = 4 << 20;

/// A value in a table. Its bytes under postcard are a stored format.
pub trait Stored: Serialize + DeserializeOwned + GetSize + Default + Send + 'static {}

impl<V: Serialize + DeserializeOwned + GetSize + Default + Send + 'static> Stored for V {}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Size {
    pub keys: u64,
    pub memory_bytes: u64,
    pub disk_bytes: u64,
}

/// What the runtime asks of a table, whatever its values.
pub trait AnyTable {
    /// Sets the wall clock, in milliseconds, and drops keys that have expired.
    fn upkeep(&mut self, now: i64) -> Result<()>;
    /// Writes what changed since the last call.
    fn save(&mut self) -> Result<Saved>;
    fn size(&self) -> Size;
    /// No timer is earlier than this.
    fn earliest_timer(&self) -> Option<i64>;
    /// Frees a large table's memory on another thread, which an ending process need not wait for.
    /// The table is then only fit to be dropped.
    fn discard(&mut self);
}

pub struct Table<V> {
    /// Where both have a key, this is right.
    memory: Memory<V>,
    spilled: Spilled,
    shard: Shard,
    keys: u64,
    /// Those that are not in memory.
    cold_keys: u64,
    now: i64,
    /// The slot of the last entry, whose value may have grown.
    touched: Option<usize>,
    /// The bytes at which to look at the budget again.
    next_report: usize,
    /// A key in use that is too large to move out and in again for each row.
    giant: Option<Key>,
}

impl<V: Stored> Table<V> {
    /// Restores the shard's keys.
    pub fn open(shard: Shard) -> Result<Self> {
        let mut table = Self {
            memory: Memory::default(),
            spilled: Spilled::new(&shard.scratch),
            shard,
            keys: 0,
            cold_keys: 0,
            now: i64::MIN,
            touched: None,
            next_report: 0,
            giant: None,
        };
        table.restore()?;
        Ok(table)
    }

    pub fn get(&mut self, key: &[u8]) -> Result<Option<&V>> {
        self.stay_in_budget()?;
        let slot = self.find(self.memory.hash(key), key)?.map(|slot| &self.memory.slots[slot]);
        Ok(slot.filter(|slot| slot.presence == Presence::Live).map(|slot| &slot.value))
    }

    /// To be called before each row `at` of a batch. Now and then it brings the keys of the next
    /// rows into the processor's cache, with as much of their values as `touch` reads.
    #[inline]
    pub fn warm<'a>(
        &self,
        (at, rows): (usize, usize),
        key_of: impl Fn(usize) -> &'a [u8],
        touch: impl Fn(&V) -> usize,
    ) {
        if at.is_multiple_of(WARMED_KEYS) && self.memory.bytes() > CACHED_BYTES {
            self.memory.warm((at..rows).map(key_of), touch);
        }
    }

    /// Marks the key as changed, and gives it the default value if it has none.
    pub fn entry(&mut self, key: &[u8]) -> Result<Entry<'_, V>> {
        self.stay_in_budget()?;
        let hash = self.memory.hash(key);
        let (slot, is_new) = match self.find(hash, key)? {
            Some(slot) => (slot, self.memory.slots[slot].presence != Presence::Live),
            None => (self.memory.insert(hash, key, V::default()), true),
        };
        self.memory.slots[slot].presence = Presence::Live;
        self.memory.mark_changed(slot);
        self.keys += u64::from(is_new);
        self.touched = Some(slot);
        Ok(Entry { table: self, slot, is_new })
    }

    /// Clears the earliest timer that is no later than `until`, and gives its time and key.
    /// Timers of one time come in no fixed order.
    pub fn pop_timer(&mut self, until: i64) -> Result<Option<(i64, Vec<u8>)>> {
        while let Some((time, slot)) = self.next_due(TIMER, until)? {
            if self.has_expired(slot) {
                self.remove(slot);
                continue;
            }
            self.set_time(slot, TIMER, None);
            self.memory.mark_changed(slot);
            return Ok(Some((time, self.memory.slots[slot].key.to_vec())));
        }
        Ok(None)
    }

    /// The key's slot, which may hold its deletion.
    fn find(&mut self, hash: u32, key: &[u8]) -> Result<Option<usize>> {
        let slot = match self.memory.find(hash, key) {
            Some(slot) => {
                self.memory.slots[slot].is_hot = true;
                slot
            }
            None => match self.load(key)? {
                Some(slot) => slot,
                None => return Ok(None),
            },
        };
        if self.has_expired(slot) {
            self.remove(slot);
            return Ok(self.memory.find(hash, key));
        }
        Ok(Some(slot))
    }

    fn has_expired(&self, slot: usize) -> bool {
        self.memory.clocks[EXPIRY].get(slot).is_some_and(|expiry| expiry <= self.now)
    }

    /// The caller must clear the time, as the disk's index has moved past it.
    fn next_due(&mut self, clock: usize, until: i64) -> Result<Option<(i64, usize)>> {
        loop {
            self.stay_in_budget()?;
            let due = self.memory.clocks[clock].first().filter(|(time, _)| *time <= until);
            let index = &mut self.spilled.indexes[clock];
            let is_earlier = |time: &i64| due.map_or(*time <= until, |(due, _)| *time < due);
            let Some(time) = index.first().filter(is_earlier) else { return Ok(due) };
            // The time of a key in memory is in that clock, so an earlier entry is outdated.
            if let Some(key) = index.pop()?
                && self.memory.find(self.memory.hash(&key), &key).is_none()
                && let Some(slot) = self.load(&key)?
                && self.memory.clocks[clock].get(slot) == Some(time)
            {
                return Ok(Some((time, slot)));
            }
        }
    }

    fn set_time(&mut self, number: usize, clock: usize, time: Option<i64>) {
        let old = self.memory.clocks[clock].get(number);
        if old == time {
            return;
        }
        let slot = &mut self.memory.slots[number];
        if let Some(old) = old.filter(|_| std::mem::take(&mut slot.is_indexed[clock])) {
            self.spilled.indexes[clock].change(old, &slot.key, false);
        }
        self.memory.clocks[clock].set(number, time);
    }

    fn remove(&mut self, slot: usize) {
        self.set_time(slot, TIMER, None);
        self.set_time(slot, EXPIRY, None);
        self.memory.clear_value(slot);
        self.keys -= 1;
        self.touched = None;
        if self.memory.slots[slot].is_saved {
            self.memory.mark_changed(slot);
        } else {
            self.memory.release(slot);
        }
    }

    fn memory_bytes(&self) -> usize {
        self.memory.bytes() + self.spilled.memory_bytes()
    }
}

impl<V: Stored> AnyTable for Table<V> {
    fn upkeep(&mut self, now: i64) -> Result<()> {
        self.now = self.now.max(now);
        while let Some((_, slot)) = self.next_due(EXPIRY, self.now)? {
            self.remove(slot);
        }
        if self.memory.is_mostly_free() {
            self.memory.compact();
        }
        self.report_and_spill()
    }

    fn save(&mut self) -> Result<Saved> {
        self.save_changes()
    }

    fn discard(&mut self) {
        if self.memory.bytes() > CACHED_BYTES {
            let memory = std::mem::take(&mut self.memory);
            // If no thread starts, it is freed here.
            let _ = std::thread::Builder::new().spawn(move || drop(memory));
        }
    }

    fn size(&self) -> Size {
        Size {
            keys: self.keys,
            memory_bytes: self.memory_bytes() as u64,
            disk_bytes: self.spilled.disk_bytes() + self.shard.listed_bytes.load(Relaxed),
        }
    }

    fn earliest_timer(&self) -> Option<i64> {
        let in_memory = self.memory.clocks[TIMER].first().map(|(time, _)| time);
        in_memory.into_iter().chain(self.spilled.indexes[TIMER].first()).min()
    }
}
