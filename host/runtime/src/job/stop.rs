//! SIGINT and SIGTERM, and the deadline that follows them.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering};
use std::thread;
use std::time::Duration;

use signal_hook::consts::{SIGINT, SIGTERM};

use crate::failure::{Failure, Outcome};

const WATCH_INTERVAL: Duration = Duration::from_millis(50);
/// What the main thread gets after the deadline, to say why it gave up.
const LAST_WORDS: Duration = Duration::from_secs(1);

#[derive(Clone, Default)]
pub struct Stop {
    is_asked: Arc<AtomicBool>,
    exit_status: Arc<AtomicI32>,
    pub(crate) ends_the_process: bool,
}

impl Stop {
    /// The process ends within `deadline` of a signal, even if nobody reads its log. So the thread
    /// that sees to that must never write one.
    pub fn on_signals(deadline: Duration) -> Outcome<Self> {
        let stop = Self { ends_the_process: true, ..Self::default() };
        for signal in [SIGINT, SIGTERM] {
            // Registered first, so that it sees the flag set only on a second signal.
            signal_hook::flag::register_conditional_default(signal, stop.is_asked.clone())
                .and_then(|_| signal_hook::flag::register(signal, stop.is_asked.clone()))
                .map_err(|cause| Failure::fatal(format_args!("cannot handle signals: {cause}")))?;
        }
        let watched = stop.clone();
        thread::spawn(move || {
            while !watched.is_asked() {
                thread::sleep(WATCH_INTERVAL);
            }
            thread::sleep(deadline.saturating_add(LAST_WORDS));
            signal_hook::low_level::exit(watched.exit_status.load(Ordering::Relaxed))
        });
        Ok(stop)
    }

    pub fn ask(&self) {
        self.is_asked.store(true, Ordering::Relaxed);
    }

    pub fn is_asked(&self) -> bool {
        self.is_asked.load(Ordering::Relaxed)
    }

    /// Keeps an exit at the deadline from passing for a success.
    pub fn note(&self, failure: &Failure) {
        self.exit_status.store(failure.exit_status(), Ordering::Relaxed);
    }
}
