//! Learns how large a request a broker takes, where it does not say.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

/// The most bytes to put into one request. Clones share it.
#[derive(Debug, Clone)]
pub struct BatchLimit(Arc<AtomicUsize>);

impl BatchLimit {
    /// Starts at `bytes`.
    pub fn new(bytes: usize) -> Self {
        Self(Arc::new(AtomicUsize::new(bytes)))
    }

    /// The limit now. A row that is larger goes alone.
    pub fn bytes(&self) -> usize {
        self.0.load(Ordering::Relaxed)
    }

    /// The broker found a request of several rows and this many bytes too large. Send its rows
    /// again within the new limit. A single row that is too large is a [`crate::Refusal`].
    pub fn shrink_below(&self, refused_bytes: usize) {
        self.0.fetch_min(refused_bytes / 2, Ordering::Relaxed);
    }

    /// How many of the first rows, given by their sizes, go into one request: at least one.
    pub fn fitting(&self, sizes: impl IntoIterator<Item = usize>) -> usize {
        let (limit, mut total) = (self.bytes(), 0);
        let fits = |(index, size): &(usize, usize)| {
            total += size;
            *index == 0 || total <= limit
        };
        sizes.into_iter().enumerate().take_while(fits).count()
    }
}
