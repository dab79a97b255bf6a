//! Saves a table's changes, and restores it.

use super::memory::{DiskCopy, Memory, Presence};
use super::{Stored, Table};
use crate::files::RunWriter;
use crate::record::{Record, order};
use crate::scratch::Loader;
use crate::{Error, Result, Saved, Shard, bucket_of};

impl<V: Stored> Table<V> {
    pub(super) fn save_changes(&mut self) -> Result<Saved> {
        self.measure_touched();
        let changed = self.memory.take_changed();
        let changed = self.memory.in_order(changed);
        let mut writer = RunWriter::new(&self.shard.folder);
        self.write_changes(&changed, &mut writer)?;
        let saved = self.shard.saved(writer.hand_over()?, self.keys);

        for (_, number) in changed {
            let number = number as usize;
            let slot = &mut self.memory.slots[number];
            slot.is_saved = true;
            match (slot.presence, slot.disk_copy) {
                (Presence::Live, _) => self.memory.measure(number),
                (_, DiskCopy::None) => self.memory.release(number),
                _ => {}
            }
        }
        self.spilled.forget_changes();
        self.drop_needless_spill();
        Ok(saved)
    }

    /// Interleaves the changes in memory with those on disk.
    fn write_changes(&self, in_memory: &[(u16, u32)], writer: &mut RunWriter) -> Result<()> {
        let (mut in_memory, mut buffer) = (in_memory.iter().peekable(), Vec::new());
        let key = |&(bucket, slot): &(u16, u32)| (bucket, &*self.memory.slots[slot as usize].key);
        for found in self.spilled.changes() {
            let found = found?;
            let spilled = found.record()?;
            let spilled_key = (spilled.bucket, spilled.key);
            while let Some(&(bucket, slot)) =
                in_memory.next_if(|it| order(key(it), spilled_key).is_lt())
            {
                writer.push(self.memory.record(bucket, slot as usize, &mut buffer)?)?;
            }
            if in_memory.peek().is_none_or(|it| key(it) != spilled_key) {
                writer.push(spilled)?;
            }
        }
        in_memory.try_for_each(|&(bucket, slot)| {
            writer.push(self.memory.record(bucket, slot as usize, &mut buffer)?)
        })
    }

    /// Fills the table's part of the memory, and streams the rest to the disk undecoded.
    pub(super) fn restore(&mut self) -> Result<()> {
        let mut loader = self.spilled.loader(self.shard.share.equal_part());
        let mut has_room = true;
        self.shard.restorer()(|record: Record| {
            let Some(value) = record.value else { return Ok(()) };
            self.keys += 1;
            if !has_room {
                self.cold_keys += 1;
                return spill_restored(&mut loader, record);
            }
            self.memory.insert_saved(record.key, self.shard.decode(value)?, record.times);
            let (bytes, share) = (self.memory.bytes(), &mut self.shard.share);
            if bytes > self.next_report {
                has_room = share.report(bytes) == 0 && bytes < share.equal_part() / 8 * 7;
                self.next_report = bytes + share.step();
            }
            Ok(())
        })?;
        loader.finish()
    }
}

fn spill_restored(loader: &mut Loader, record: Record) -> Result<()> {
    for (clock, time) in record.times.into_iter().enumerate() {
        time.map_or(Ok(()), |time| loader.index(clock, time, record.key))?;
    }
    loader.write(record, false)
}

impl<V: Stored> Memory<V> {
    /// Each slot with its bucket, in the order of the disk.
    pub(super) fn in_order(&self, slots: Vec<u32>) -> Vec<(u16, u32)> {
        let key = |slot: u32| &*self.slots[slot as usize].key;
        let mut slots: Vec<_> = slots.into_iter().map(|it| (bucket_of(key(it)), it)).collect();
        // One bucket's keys fit in the processor's cache.
        slots.sort_unstable_by_key(|(bucket, _)| *bucket);
        for bucket in slots.chunk_by_mut(|a, b| a.0 == b.0) {
            bucket.sort_unstable_by(|a, b| order((a.0, key(a.1)), (b.0, key(b.1))));
        }
        slots
    }

    pub(super) fn record<'a>(
        &'a self,
        bucket: u16,
        number: usize,
        buffer: &'a mut Vec<u8>,
    ) -> Result<Record<'a>> {
        let slot = &self.slots[number];
        let mut value = None;
        if slot.presence == Presence::Live {
            buffer.clear();
            *buffer =
                postcard::to_extend(&slot.value, std::mem::take(buffer)).map_err(|cause| {
                    Error::fatal(format_args!("cannot store a key's state: {cause}"))
                })?;
            value = Some(buffer.as_slice());
        }
        Ok(Record { bucket, key: &slot.key, value, times: self.times(number) })
    }
}

impl Shard {
    pub(super) fn decode<V: Stored>(&self, bytes: &[u8]) -> Result<V> {
        let cause = match postcard::take_from_bytes(bytes) {
            Ok((value, [])) => return Ok(value),
            Ok(_) => "a value is longer than expected".into(),
            Err(cause) => cause.to_string(),
        };
        let operator = &self.operator;
        Err(Error::refusal(format_args!("the saved state of {operator} does not fit it: {cause}"))
            .with_help("run the script and the mqflow that wrote it"))
    }
}
