//! Lets a retry loop say that it is getting nowhere, and why.

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::{Event, Host};

/// The state of one retry loop. While it has a cause for longer than the host allows, the job
/// logs that cause and is not ready. Dropping it clears the cause.
pub struct Stall {
    host: Host,
    id: u64,
    is_reported: bool,
}

impl Stall {
    /// A loop that is making progress.
    pub fn new(host: &Host) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Self { host: host.clone(), id: NEXT_ID.fetch_add(1, Ordering::Relaxed), is_reported: false }
    }

    /// A try has failed for this cause. It is logged only if the stall lasts.
    pub fn report(&mut self, cause: impl fmt::Display) {
        self.is_reported = true;
        self.host.notify(Event::Stalled(self.id, cause.to_string()));
    }

    /// A try has succeeded. Costs nothing unless one had failed.
    pub fn clear(&mut self) {
        if std::mem::take(&mut self.is_reported) {
            self.host.notify(Event::Resumed(self.id));
        }
    }
}

impl Drop for Stall {
    fn drop(&mut self) {
        self.clear();
    }
}
