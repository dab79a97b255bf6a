//! The host's answers to a connector's callbacks.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use mqflow_connector_api::{Event, HostServices, Refusal, Side};
use parking_lot::Mutex;
use tracing::{debug, info, warn};

use crate::failure::Failure;
use crate::metrics::{JobMetrics, TableMetrics};
use crate::stalls::{Stalled, Stalls};
use crate::throttle::RecentWarnings;

/// What passes between an attempt and its connectors' threads.
#[derive(Default)]
pub struct Signals {
    /// The first error. Once it is set, every connector sees the attempt as cancelled.
    pub failure: OnceLock<Failure>,
    pub checkpoint_wanted: AtomicBool,
    /// When the checkpoint under way began.
    pub checkpoint_began: Mutex<Option<Instant>>,
}

/// The bad messages that a connector has reported, until the host collects them.
#[derive(Default)]
pub struct Mailbox {
    refused: Mutex<Vec<Refusal>>,
    /// Causes, by the index in the batch being polled.
    unreadable: Mutex<HashMap<usize, String>>,
}

impl Mailbox {
    pub fn take_refused(&self) -> Vec<Refusal> {
        std::mem::take(&mut self.refused.lock())
    }

    pub fn take_unreadable(&self) -> HashMap<usize, String> {
        std::mem::take(&mut self.unreadable.lock())
    }
}

pub struct TableServices {
    number: u64,
    metrics: Arc<TableMetrics>,
    stalls: Arc<Stalls>,
    mailbox: Arc<Mailbox>,
    signals: Arc<Signals>,
    recent_warnings: Mutex<RecentWarnings>,
}

impl TableServices {
    pub fn new(
        job: &JobMetrics,
        (table, side): (&str, Side),
        signals: Arc<Signals>,
        mailbox: Arc<Mailbox>,
    ) -> Self {
        static NEXT_NUMBER: AtomicU64 = AtomicU64::new(0);
        Self {
            number: NEXT_NUMBER.fetch_add(1, Ordering::Relaxed),
            metrics: job.of(table, side),
            stalls: job.stalls.clone(),
            recent_warnings: Mutex::default(),
            signals,
            mailbox,
        }
    }

    fn stalled(&self, stall: u64) -> Stalled {
        Stalled::Connector {
            endpoint: self.number,
            stall,
            is_sink: self.metrics.side == Side::Sink,
        }
    }
}

impl HostServices for TableServices {
    fn notify(&self, event: Event) {
        let table = &self.metrics.table;
        match event {
            Event::Warning(text) if self.recent_warnings.lock().admit(&text) => {
                warn!("table `{table}`: {text}")
            }
            Event::Warning(text) | Event::Debug(text) => debug!("table `{table}`: {text}"),
            Event::Info(text) => info!("table `{table}`: {text}"),
            Event::Count(name, increase) => self.metrics.count(name, increase),
            Event::Lag(split, messages) => self.metrics.set_lag(split, messages),
            Event::NeedsCheckpoint => self.signals.checkpoint_wanted.store(true, Ordering::Relaxed),
            Event::LagGone(split) => self.metrics.forget_lag(&split),
            Event::Stalled(stall, cause) => {
                self.stalls.report(self.stalled(stall), format!("table `{table}`: {cause}"))
            }
            Event::Resumed(stall) => self.stalls.clear(self.stalled(stall)),
            Event::Refused(refusal) => self.mailbox.refused.lock().push(refusal),
            Event::Unreadable(index, cause) => {
                self.mailbox.unreadable.lock().insert(index, cause);
            }
            _ => {}
        }
    }

    fn is_cancelled(&self) -> bool {
        self.signals.failure.get().is_some()
    }
}
