//! What an operator with state has done so far, in all its threads together.

use std::collections::BTreeMap;

use mqflow_state::Size;
use parking_lot::Mutex;

use super::Counter;

#[derive(Default)]
pub struct OperatorMetrics {
    pub name: String,
    pub rows_in: Counter,
    pub rows_out: Counter,
    pub late_rows: Counter,
    /// Each thread adds what its share has grown by, and subtracts what it has shrunk by.
    pub keys: Counter,
    pub memory_bytes: Counter,
    pub disk_bytes: Counter,
    counts: Mutex<BTreeMap<&'static str, u64>>,
    /// By thread, or by a replica's partition.
    watermarks: Mutex<BTreeMap<usize, i64>>,
}

impl OperatorMetrics {
    pub(super) fn new(name: &str) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    pub fn count(&self, name: &'static str, increase: u64) {
        *self.counts.lock().entry(name).or_default() += increase;
    }

    pub fn counts(&self) -> BTreeMap<&'static str, u64> {
        self.counts.lock().clone()
    }

    /// `counted` is what the sums hold of one table.
    pub fn resize(&self, counted: &mut Size, now: Size) {
        let before = std::mem::replace(counted, now);
        // The sum wraps too, so a fall is added like a rise.
        self.keys.add(now.keys.wrapping_sub(before.keys));
        self.memory_bytes.add(now.memory_bytes.wrapping_sub(before.memory_bytes));
        self.disk_bytes.add(now.disk_bytes.wrapping_sub(before.disk_bytes));
    }

    pub fn forget_watermark(&self, partition: usize) {
        self.watermarks.lock().remove(&partition);
    }

    pub fn set_watermark(&self, thread: usize, watermark: i64) {
        self.watermarks.lock().insert(thread, watermark);
    }

    /// The lowest of its threads', once there is one.
    pub fn watermark(&self) -> Option<i64> {
        self.watermarks.lock().values().copied().min().filter(|lowest| *lowest > i64::MIN)
    }

    /// A new attempt restores its state anew.
    pub fn start_attempt(&self) {
        [&self.keys, &self.memory_bytes, &self.disk_bytes].iter().for_each(|size| size.set(0));
        self.watermarks.lock().clear();
    }

    pub(super) fn summary(&self) -> Option<String> {
        let late = self.late_rows.get();
        (late > 0).then(|| format!("dropped {late} late rows in `{}`", self.name))
    }
}
