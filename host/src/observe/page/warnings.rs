//! The log's last warnings and errors.

use std::collections::VecDeque;
use std::fmt;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use serde::Serialize;
use tracing::field::Field;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::layer::{Context, Layer};

use super::Text;

const MOST_KEPT: usize = 50;

/// Newest first. Unset where no page is served.
static KEPT: OnceLock<Mutex<VecDeque<Warning>>> = OnceLock::new();
static COUNT: AtomicU64 = AtomicU64::new(0);

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Warning {
    /// Of its last time, in milliseconds since 1970.
    at: i64,
    is_error: bool,
    text: Text,
    times: u64,
}

pub fn keep_warnings() {
    KEPT.get_or_init(Mutex::default);
}

pub fn recent() -> VecDeque<Warning> {
    KEPT.get().map(|kept| kept.lock().clone()).unwrap_or_default()
}

/// How many were logged since the start.
pub fn count() -> u64 {
    COUNT.load(Ordering::Relaxed)
}

/// The part of the logger that does nothing until [`keep_warnings`] is called.
pub struct WarningKeeper;

impl<S: Subscriber> Layer<S> for WarningKeeper {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let level = *event.metadata().level();
        let Some(kept) = KEPT.get().filter(|_| level <= Level::WARN) else { return };
        let mut parts = Vec::new();
        event.record(&mut |_: &Field, value: &dyn fmt::Debug| parts.push(format!("{value:?}")));
        let (text, at) = (Text::new(parts.join(" ")), chrono::Utc::now().timestamp_millis());
        COUNT.fetch_add(1, Ordering::Relaxed);
        let mut kept = kept.lock();
        let same = kept.iter().position(|known| known.text == text);
        let earlier = same.and_then(|index| kept.remove(index)).map_or(0, |known| known.times);
        kept.push_front(Warning { at, is_error: level == Level::ERROR, text, times: earlier + 1 });
        kept.truncate(MOST_KEPT);
    }
}
