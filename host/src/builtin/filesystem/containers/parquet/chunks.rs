//! Serves the library's small reads from a window on each column's chunk, so that requests are few
//! and a row group is never in memory whole.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;

use bytes::{Buf, Bytes};
use mqflow_connector_api::Error;
use parking_lot::Mutex;
use parquet::errors::{ParquetError, Result};
use parquet::file::reader::{ChunkReader, Length};

use super::super::RangedRead;
use super::limits;

/// Of all windows together, beside the page that each must hold.
const WINDOW_BYTES: u64 = 16 << 20;

#[derive(Clone)]
pub struct Chunks(Arc<Shared>);

struct Shared {
    file: Arc<dyn RangedRead>,
    tail: Bytes,
    /// By their starts.
    windows: Mutex<Vec<Window>>,
    /// The library would turn it into text, and lose whether waiting may help.
    failure: Mutex<Option<Error>>,
}

struct Window {
    chunk: Range<u64>,
    start: u64,
    bytes: Bytes,
}

impl Chunks {
    /// `chunks` lie within the file.
    pub fn new(file: Arc<dyn RangedRead>, tail: Bytes, mut chunks: Vec<Range<u64>>) -> Self {
        chunks.sort_by_key(|chunk| (chunk.start, chunk.end));
        let window = |chunk| Window { chunk, start: 0, bytes: Bytes::new() };
        let windows = Mutex::new(chunks.into_iter().map(window).collect());
        Self(Arc::new(Shared { file, tail, windows, failure: Mutex::default() }))
    }

    pub fn take_failure(&self) -> Option<Error> {
        self.0.failure.lock().take()
    }

    fn fail(&self, error: Error) -> ParquetError {
        ParquetError::General(self.0.failure.lock().insert(error).to_string())
    }

    /// At least `length` bytes from `start` on.
    fn at_least(&self, start: u64, length: usize) -> Result<Bytes> {
        let Shared { file, tail, windows, .. } = &*self.0;
        let mut windows = windows.lock();
        let ahead = (WINDOW_BYTES / windows.len().max(1) as u64).clamp(64 << 10, 4 << 20);
        let end = start.saturating_add(length as u64);
        let index = windows.partition_point(|window| window.chunk.start <= start).checked_sub(1);
        let Some(window) = index.map(|at| &mut windows[at]).filter(|it| end <= it.chunk.end) else {
            return Err(ParquetError::General("a page lies outside its column".into()));
        };
        if let Some(within) = start.checked_sub(file.size() - tail.len() as u64) {
            return Ok(tail.slice(within as usize..));
        }
        if start < window.start || end > window.start + window.bytes.len() as u64 {
            window.bytes = file
                .read(start..window.chunk.end.min(end + ahead))
                .map_err(|error| self.fail(error))?;
            window.start = start;
        }
        Ok(window.bytes.slice((start - window.start) as usize..))
    }
}

impl Length for Chunks {
    fn len(&self) -> u64 {
        self.0.file.size()
    }
}

impl ChunkReader for Chunks {
    type T = Onward;

    fn get_read(&self, start: u64) -> Result<Onward> {
        Ok(Onward { chunks: self.clone(), start, next: start, bytes: Bytes::new() })
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes> {
        match length {
            0 => Ok(Bytes::new()),
            _ => Ok(self.at_least(start, length)?.slice(..length)),
        }
    }
}

/// For a page's header, whose length is not known.
pub struct Onward {
    chunks: Chunks,
    start: u64,
    /// Where `bytes` end.
    next: u64,
    bytes: Bytes,
}

impl Read for Onward {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        if self.bytes.is_empty() {
            self.bytes = self.chunks.at_least(self.next, 1).map_err(io::Error::other)?;
            if self.next == self.start {
                limits::check_page(&self.bytes).map_err(|it| self.chunks.fail(it))?;
            }
            self.next += self.bytes.len() as u64;
        }
        (&mut self.bytes).reader().read(into)
    }
}
