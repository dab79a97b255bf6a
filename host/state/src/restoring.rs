//! How far a restore has come.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use crate::{BUCKETS, Error, Result};

/// Keys spread evenly over the buckets, which are restored in order. So buckets measure progress.
pub struct Restoring {
    /// Of all the files.
    pub bytes: u64,
    /// For each bucket that is done, the bytes of its whole operator.
    done: AtomicU64,
    is_cancelled: Arc<AtomicBool>,
}

impl Restoring {
    pub(crate) fn new(bytes: u64, is_cancelled: Arc<AtomicBool>) -> Self {
        Self { bytes, done: 0.into(), is_cancelled }
    }

    pub(crate) fn check_wanted(&self) -> Result<()> {
        if self.is_cancelled.load(Relaxed) { Err(Error::fatal("cancelled")) } else { Ok(()) }
    }

    pub(crate) fn pass(&self, buckets: u16, operator_bytes: u64) {
        self.done.fetch_add(u64::from(buckets) * operator_bytes, Relaxed);
    }

    pub fn bytes_done(&self) -> u64 {
        self.done.load(Relaxed) / BUCKETS as u64
    }
}
