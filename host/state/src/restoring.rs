//! How far a restore has come.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::BUCKETS;

/// Keys spread evenly over the buckets, which are restored in order. So buckets measure progress.
pub struct Restoring {
    /// Of all the files.
    pub bytes: u64,
    /// For each bucket that is done, the bytes of its whole operator.
    done: AtomicU64,
}

impl Restoring {
    pub(crate) fn new(bytes: u64) -> Self {
        Self { bytes, done: 0.into() }
    }

    pub(crate) fn pass(&self, buckets: u16, operator_bytes: u64) {
        self.done.fetch_add(u64::from(buckets) * operator_bytes, Relaxed);
    }

    pub fn bytes_done(&self) -> u64 {
        self.done.load(Relaxed) / BUCKETS as u64
    }
}
