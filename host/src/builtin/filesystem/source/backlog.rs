//! What is left to read of a source's files. Its readers share it, so none idles while files wait.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};

use mqflow_connector_api::Host;
use parking_lot::Mutex;

use super::position::FilePosition;

/// One figure for all files, as one per file would grow without end.
const LAG_LABEL: &str = "files";

/// Gives the readers of one source the same backlog.
#[derive(Default)]
pub struct Backlogs {
    newest: Mutex<Weak<Backlog>>,
}

impl Backlogs {
    /// By the SDK's rules of order, a source's readers open in a row, from index 0.
    pub fn of_reader(&self, index: usize) -> Arc<Backlog> {
        let mut newest = self.newest.lock();
        let backlog = newest.upgrade().filter(|_| index > 0).unwrap_or_default();
        *newest = Arc::downgrade(&backlog);
        backlog
    }
}

#[derive(Default)]
pub struct Backlog(Mutex<Left>);

#[derive(Default)]
struct Left {
    /// No reader reports these at a checkpoint, so the host keeps their saved positions.
    waiting: VecDeque<(String, FilePosition)>,
    unfinished_files: usize,
    bytes: u64,
    bytes_read: u64,
    records_read: u64,
}

impl Backlog {
    pub fn add(&self, path: String, position: FilePosition) {
        self.expect(&path, &position);
        self.0.lock().waiting.push_back((path, position));
    }

    /// Counts a file that is about to be read.
    pub fn expect(&self, path: &str, position: &FilePosition) {
        // A file that cannot be read gets its error when its turn comes.
        let on_disk = || std::fs::metadata(path).map_or(0, |file| file.len());
        let size = position.stamp.map_or_else(on_disk, |stamp| stamp.size);
        let mut left = self.0.lock();
        left.bytes += size.saturating_sub(position.offset);
        left.unfinished_files += 1;
    }

    pub fn has_waiting(&self) -> bool {
        !self.0.lock().waiting.is_empty()
    }

    pub fn take_file(&self) -> Option<(String, FilePosition)> {
        self.0.lock().waiting.pop_front()
    }

    /// For one that could not be opened yet.
    pub fn put_back(&self, path: String, position: FilePosition) {
        self.0.lock().waiting.push_front((path, position));
    }

    /// Reports the records left as the lag, estimated from the size of those read so far.
    pub fn advance(&self, bytes: u64, records: usize, ends_file: bool, host: &Host) {
        let mut left = self.0.lock();
        left.unfinished_files -= usize::from(ends_file);
        left.bytes = if left.unfinished_files == 0 { 0 } else { left.bytes.saturating_sub(bytes) };
        left.bytes_read += bytes;
        left.records_read += records as u64;
        let records_per_byte = left.records_read as f64 / left.bytes_read.max(1) as f64;
        // Under the lock, or an older figure could replace a newer one.
        host.lag(LAG_LABEL, (left.bytes as f64 * records_per_byte).ceil() as u64);
    }
}
