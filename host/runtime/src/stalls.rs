//! Why a job is making no progress: its failing retry loops, and its calls that do not return.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use mqflow_connector_api::Side;
use parking_lot::Mutex;
use tracing::{info, warn};

const REMINDER_INTERVAL: Duration = Duration::from_secs(30);
const CAUSES_SHOWN: usize = 3;

/// Who is stalled.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Stalled {
    /// It keeps going back to the same checkpoint.
    Job,
    /// The server that holds its state is away.
    State,
    /// Each plugin numbers its own stalls, so the host adds the number of the reader or writer.
    Connector { endpoint: u64, stall: u64, is_sink: bool },
}

/// Each stall's start and latest cause.
#[derive(Default)]
pub struct Stalls(Mutex<HashMap<Stalled, (Instant, String)>>);

impl Stalls {
    pub fn report(&self, who: Stalled, cause: String) {
        self.0.lock().entry(who).or_insert_with(|| (Instant::now(), String::new())).1 = cause;
    }

    pub fn clear(&self, who: Stalled) {
        self.0.lock().remove(&who);
    }

    /// Each stall's length so far, its cause, and its table's side if a connector reported it.
    pub fn each(&self) -> Vec<(Duration, String, Option<Side>)> {
        let side = |who: &Stalled| match who {
            Stalled::Connector { is_sink: true, .. } => Some(Side::Sink),
            Stalled::Connector { .. } => Some(Side::Source),
            Stalled::Job | Stalled::State => None,
        };
        let stalls = self.0.lock();
        stalls.iter().map(|(who, (since, why))| (since.elapsed(), why.clone(), side(who))).collect()
    }

    /// A sentence about the stalls, if any has lasted longer than `timeout`.
    pub fn longer_than(&self, timeout: Duration) -> Option<String> {
        let stalls = self.0.lock();
        let longest = stalls.values().map(|(since, _)| since.elapsed()).max()?;
        if longest <= timeout {
            return None;
        }
        // A connector's own cause starts a little later than the call that it holds up.
        let lasting = stalls.values().filter(|(since, _)| since.elapsed() > timeout / 2);
        let mut causes: Vec<&str> = lasting.map(|(_, cause)| cause.as_str()).collect();
        causes.sort_unstable();
        causes.dedup();
        let more = match causes.len().saturating_sub(CAUSES_SHOWN) {
            0 => String::new(),
            count => format!("; and {count} more"),
        };
        causes.truncate(CAUSES_SHOWN);
        Some(format!("no progress for {}s: {}{more}", longest.as_secs(), causes.join("; ")))
    }
}

/// Logs a stall when it begins, from time to time, and when it ends.
#[derive(Default)]
pub struct StallLog {
    logged: Option<Instant>,
}

impl StallLog {
    pub fn update(&mut self, stall: Option<String>) {
        match stall {
            Some(stall) if self.logged.is_none_or(|at| at.elapsed() > REMINDER_INTERVAL) => {
                self.logged = Some(Instant::now());
                warn!("{stall}");
            }
            None if self.logged.take().is_some() => info!("making progress again"),
            _ => {}
        }
    }
}
