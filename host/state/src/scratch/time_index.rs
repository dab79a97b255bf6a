//! Spilled keys in the order of their timers, or of their expiries.
//!
//! Removals wait for the next batch, so whoever takes an entry checks it against its key.

use std::collections::VecDeque;
use std::sync::Arc;

use lsm_tree::KvPair;

use super::tree::{Reads, Scratch, Tree};
use crate::key::Key;
use crate::record::{beyond_sort_key, from_sort_key, order, push_sort_key};
use crate::{Result, bucket_of};

const READ_AHEAD_BYTES: usize = 16 << 10;
const TIME_BYTES: usize = 8;

pub struct TimeIndex {
    tree: Tree,
    unwritten: Vec<Change>,
    unwritten_bytes: usize,
    /// The first entries. It is empty only when there are none.
    ahead: VecDeque<KvPair>,
}

struct Change {
    time: i64,
    bucket: u16,
    key: Key,
    is_set: bool,
}

impl TimeIndex {
    pub fn new(scratch: &Arc<Scratch>) -> Self {
        let tree = Tree::new(scratch, Reads::InOrder);
        Self { tree, unwritten: Vec::new(), unwritten_bytes: 0, ahead: VecDeque::new() }
    }

    #[inline]
    pub fn memory_bytes(&self) -> usize {
        self.unwritten_bytes
    }

    pub fn disk_bytes(&self) -> u64 {
        self.tree.disk_bytes()
    }

    /// Has no effect until `write`.
    pub fn change(&mut self, time: i64, key: &[u8], is_set: bool) {
        let change = Change { time, bucket: bucket_of(key), key: Key::new(key), is_set };
        self.unwritten_bytes += size_of::<Change>() + change.key.heap_bytes();
        self.unwritten.push(change);
    }

    pub fn write(&mut self, memory_bytes: usize) -> Result<()> {
        if self.unwritten.is_empty() {
            return Ok(());
        }
        let mut changes = std::mem::take(&mut self.unwritten);
        self.unwritten_bytes = 0;
        // Entries are set just before a write, so of two for one key that is the later.
        changes.sort_unstable_by(|a, b| {
            let by_key = || order((a.bucket, &a.key), (b.bucket, &b.key));
            a.time.cmp(&b.time).then_with(by_key).then(b.is_set.cmp(&a.is_set))
        });
        changes.dedup_by(|a, b| a.time == b.time && *a.key == *b.key);

        // Reading from here skips the deletions of all that was taken.
        let mut first = self.ahead.front().map(|(entry, _)| entry.to_vec());
        let (mut batch, mut entry) = (self.tree.batch(), Vec::new());
        for Change { time, bucket, key, is_set } in changes {
            entry.clear();
            entry.extend((time ^ i64::MIN).to_be_bytes());
            push_sort_key(bucket, &key, &mut entry);
            batch.write(&entry, is_set.then(|| beyond_sort_key(&key)))?;
            if is_set && first.as_ref().is_none_or(|first| entry < *first) {
                first = Some(entry.clone());
            }
        }
        batch.finish(memory_bytes)?;
        self.ahead.clear();
        first.map_or(Ok(()), |first| self.read_ahead(&first))
    }

    pub fn first(&self) -> Option<i64> {
        let (entry, _) = self.ahead.front()?;
        Some(i64::from_be_bytes(*entry.first_chunk::<TIME_BYTES>()?) ^ i64::MIN)
    }

    pub fn pop(&mut self) -> Result<Option<Key>> {
        let Some((entry, beyond)) = self.ahead.pop_front() else { return Ok(None) };
        if self.ahead.is_empty() {
            self.read_ahead(&[&entry[..], &[0]].concat())?;
        }
        Ok(Some(Key::new(from_sort_key(&entry[TIME_BYTES..], &beyond).1)))
    }

    fn read_ahead(&mut self, start: &[u8]) -> Result<()> {
        let mut bytes = 0;
        for pair in self.tree.read_from(start) {
            let (entry, beyond) = pair?;
            bytes += size_of::<KvPair>() + entry.len() + beyond.len();
            self.ahead.push_back((entry, beyond));
            if bytes >= READ_AHEAD_BYTES {
                break;
            }
        }
        Ok(())
    }
}
