//! The keyed state of one attempt: it hands out shards, and gathers their changes into checkpoints.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use parking_lot::Mutex;

use crate::buckets::buckets_of;
use crate::budget::{Budget, Share};
use crate::files::{KeyFolder, Merges, RunWriter, Written, read_newest};
use crate::record::Record;
use crate::scratch::Scratch;
use crate::{Checkpoint, Restoring, Result, StateFile};

/// Each restore has a file of every run open, so only this many tables restore at once.
const RESTORE_TURNS: usize = 4;

pub struct KeyedState {
    pub restoring: Arc<Restoring>,
    operators: Mutex<BTreeMap<String, Operator>>,
    folder: Arc<KeyFolder>,
    room: Room,
    /// Whether it has only one shard of one operator.
    is_partition: bool,
}

/// What all tables of an attempt share.
#[derive(Clone)]
pub(crate) struct Room {
    budget: Arc<Budget>,
    scratch: Arc<Scratch>,
    turns: [Arc<Mutex<()>>; RESTORE_TURNS],
}

impl Room {
    pub fn new(scratch: Arc<KeyFolder>, memory_bytes: usize) -> Self {
        Self {
            budget: Budget::new(memory_bytes),
            scratch: Arc::new(Scratch::new(scratch, Budget::cache_bytes(memory_bytes))),
            turns: Default::default(),
        }
    }
}

#[derive(Default)]
struct Operator {
    restored: Arc<[StateFile]>,
    listed_bytes: Arc<AtomicU64>,
    merges: Merges,
}

/// What one table is opened from.
pub struct Shard {
    pub buckets: Range<u16>,
    pub(crate) operator: String,
    pub(crate) folder: Arc<KeyFolder>,
    pub(crate) scratch: Arc<Scratch>,
    pub(crate) share: Share,
    /// Of all the operator's files in its first shard, and nothing in the others.
    pub(crate) listed_bytes: Arc<AtomicU64>,
    restored: Arc<[StateFile]>,
    restoring: Arc<Restoring>,
    turn: Arc<Mutex<()>>,
}

/// One table's changes, on their way into a checkpoint.
pub struct Saved {
    operator: String,
    first_bucket: u16,
    written: Written,
    live_keys: u64,
}

impl KeyedState {
    pub(crate) fn new(folder: Arc<KeyFolder>, restored: &Checkpoint, memory_bytes: usize) -> Self {
        let room = Room::new(folder.clone(), memory_bytes);
        Self { is_partition: false, ..Self::of_partition(folder, restored, room, Arc::default()) }
    }

    pub(crate) fn of_partition(
        folder: Arc<KeyFolder>,
        restored: &Checkpoint,
        room: Room,
        is_cancelled: Arc<AtomicBool>,
    ) -> Self {
        let operators = restored.operators.iter().map(|(name, state)| {
            let restored = state.files.as_slice().into();
            let listed_bytes = Arc::new(bytes_of(&state.files).into());
            (name.clone(), Operator { restored, listed_bytes, merges: Merges::default() })
        });
        let bytes = restored.operators.values().map(|state| bytes_of(&state.files)).sum();
        Self {
            restoring: Arc::new(Restoring::new(bytes, is_cancelled)),
            operators: Mutex::new(operators.collect()),
            room,
            is_partition: true,
            folder,
        }
    }

    pub fn shard(&self, operator: &str, thread: usize, threads: usize) -> Shard {
        let mut operators = self.operators.lock();
        let Operator { restored, listed_bytes, .. } = operators.entry(operator.into()).or_default();
        let is_first = thread == 0 || self.is_partition;
        Shard {
            buckets: buckets_of(thread, threads),
            operator: operator.into(),
            folder: self.folder.clone(),
            scratch: self.room.scratch.clone(),
            share: Share::new(&self.room.budget, if self.is_partition { 1 } else { threads }),
            listed_bytes: if is_first { listed_bytes.clone() } else { Arc::default() },
            restored: restored.clone(),
            restoring: self.restoring.clone(),
            turn: self.room.turns[thread % RESTORE_TURNS].clone(),
        }
    }

    /// Lists the changes of all tables at one barrier, and the merges that have finished, in the
    /// checkpoint before it. Returns once their files would survive a power cut.
    pub fn fold(&self, checkpoint: &mut Checkpoint, mut saved: Vec<Saved>) -> Result<()> {
        saved.sort_by_key(|it| it.first_bucket);
        let live_keys = self.is_partition.then(|| saved.iter().map(|it| it.live_keys).sum());
        let mut writers = BTreeMap::new();
        for Saved { operator, written, .. } in saved {
            writers
                .entry(operator)
                .or_insert_with(|| RunWriter::new(&self.folder))
                .append(written)?;
        }
        let mut has_new_files = false;
        for (name, writer) in writers {
            let drafts = writer.finish()?;
            has_new_files |= !drafts.is_empty();
            let files = &mut checkpoint.operators.entry(name.clone()).or_default().files;
            let run = files.last().map_or(0, |file| file.run + 1);
            files.extend(drafts.into_iter().map(|draft| draft.keep(run)));

            let mut operators = self.operators.lock();
            let operator = operators.entry(name).or_default();
            has_new_files |= operator.merges.advance(&self.folder, files, live_keys)?;
            operator.listed_bytes.store(bytes_of(files), Relaxed);
        }
        if has_new_files { self.folder.sync() } else { Ok(()) }
    }
}

fn bytes_of(files: &[StateFile]) -> u64 {
    files.iter().map(|file| file.bytes).sum()
}

impl Shard {
    /// All buckets, empty, and with no limit on memory.
    pub fn in_memory() -> Self {
        KeyedState::new(Arc::default(), &Checkpoint::default(), isize::MAX as usize).shard("", 0, 1)
    }

    /// Something that gives the restored records in order, and leaves the shard free meanwhile.
    pub(crate) fn restorer<F: FnMut(Record) -> Result<()>>(
        &self,
    ) -> impl FnOnce(F) -> Result<()> + use<F> {
        let (folder, files) = (self.folder.clone(), self.restored.clone());
        let (buckets, turn) = (self.buckets.clone(), self.turn.clone());
        let (restoring, bytes) = (self.restoring.clone(), bytes_of(&files));
        move |mut take| {
            let _turn = turn.lock();
            let mut reached = buckets.start;
            read_newest(&folder, &files, buckets.clone(), |record| {
                if record.bucket > reached {
                    restoring.check_wanted()?;
                    restoring.pass(record.bucket - reached, bytes);
                    reached = record.bucket;
                }
                take(record)
            })?;
            restoring.pass(buckets.end - reached, bytes);
            Ok(())
        }
    }

    pub(crate) fn saved(&self, written: Written, live_keys: u64) -> Saved {
        let (operator, first_bucket) = (self.operator.clone(), self.buckets.start);
        Saved { operator, first_bucket, written, live_keys }
    }
}
