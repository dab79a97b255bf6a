//! A file that is synced while it grows, so that a checkpoint has little left to wait for.

use std::fs::File;
use std::io::{self, Write};
use std::thread::{self, JoinHandle};

const SYNC_BYTES: usize = 8 << 20;

pub struct SyncingFile {
    file: File,
    unsynced: usize,
    syncing: Option<JoinHandle<io::Result<()>>>,
}

impl SyncingFile {
    pub fn new(file: File) -> Self {
        Self { file, unsynced: 0, syncing: None }
    }

    /// Returns once all that was written is on the disk.
    pub fn sync(&mut self) -> io::Result<()> {
        self.join()?;
        self.file.sync_data()
    }

    /// The system reports a failed write to one sync only, so no result may be dropped.
    fn join(&mut self) -> io::Result<()> {
        let Some(syncing) = self.syncing.take() else { return Ok(()) };
        syncing.join().map_err(|_| io::Error::other("a sync panicked"))?
    }
}

impl Write for SyncingFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.unsynced >= SYNC_BYTES && self.syncing.as_ref().is_none_or(JoinHandle::is_finished)
        {
            self.join()?;
            let file = self.file.try_clone()?;
            (self.syncing, self.unsynced) = (Some(thread::spawn(move || file.sync_data())), 0);
        }
        self.file.write(bytes).inspect(|written| self.unsynced += written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}
