//! The time by which caches expire and retries wait.

use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// The system's, unless it is made with [`Clock::manual`].
#[derive(Clone, Default)]
pub struct Clock(Option<Arc<Mutex<Duration>>>);

impl Clock {
    /// For tests: it moves only in `sleep`, which returns at once.
    pub fn manual() -> Self {
        Self(Some(Arc::default()))
    }

    /// Since some fixed moment.
    pub fn now(&self) -> Duration {
        static START: LazyLock<Instant> = LazyLock::new(Instant::now);
        self.0.as_ref().map_or_else(|| START.elapsed(), |now| *now.lock())
    }

    pub fn sleep(&self, duration: Duration) {
        match &self.0 {
            Some(now) => *now.lock() += duration,
            None => std::thread::sleep(duration),
        }
    }
}
