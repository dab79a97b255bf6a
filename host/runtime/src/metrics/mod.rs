//! What a job has done so far, by table and by operator.

mod operator;
mod time;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use mqflow_connector_api::{Batch, Side};
use parking_lot::Mutex;

pub use self::operator::OperatorMetrics;
pub use self::time::{SourceTime, show_time};
use crate::stalls::Stalls;

#[derive(Default)]
pub struct Counter(AtomicU64);

impl Counter {
    pub fn add(&self, amount: u64) {
        self.0.fetch_add(amount, Ordering::Relaxed);
    }

    pub fn subtract(&self, amount: u64) {
        self.0.fetch_sub(amount, Ordering::Relaxed);
    }

    pub fn set(&self, value: u64) {
        self.0.store(value, Ordering::Relaxed);
    }

    pub fn get(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }
}

pub struct TableMetrics {
    pub table: String,
    pub side: Side,
    pub messages: Counter,
    pub bytes: Counter,
    /// Messages read that no completed checkpoint covers.
    pub uncommitted: Counter,
    /// What the connector and the host count by name, such as `skipped` and `retries`.
    counts: Mutex<BTreeMap<String, u64>>,
    lag: Mutex<BTreeMap<String, u64>>,
    /// By the source's number, as a job may read a table twice.
    times: Mutex<BTreeMap<usize, SourceTime>>,
}

impl TableMetrics {
    pub fn record_batch(&self, batch: &Batch) {
        self.messages.add(batch.len() as u64);
        self.bytes.add(batch.bytes() as u64);
    }

    pub fn count(&self, name: String, increase: u64) {
        *self.counts.lock().entry(name).or_default() += increase;
    }

    pub fn set_lag(&self, split: String, messages: u64) {
        self.lag.lock().insert(split, messages);
    }

    pub fn forget_lag(&self, split: &str) {
        self.lag.lock().remove(split);
    }

    /// A new attempt may not read the splits of the last.
    pub fn start_attempt(&self) {
        self.uncommitted.set(0);
        self.lag.lock().clear();
        self.times.lock().clear();
    }

    pub fn set_time(&self, source: usize, time: SourceTime) {
        self.times.lock().insert(source, time);
    }

    /// Of the read that is furthest behind, if the job needs this table's watermarks.
    pub fn time(&self) -> Option<SourceTime> {
        self.times.lock().values().min_by_key(|time| time.watermark).cloned()
    }

    pub fn counts(&self) -> BTreeMap<String, u64> {
        self.counts.lock().clone()
    }

    pub fn lags(&self) -> BTreeMap<String, u64> {
        self.lag.lock().clone()
    }

    /// Of all splits together, if the connector reports any.
    pub fn lag(&self) -> Option<u64> {
        self.lag.lock().values().copied().reduce(u64::saturating_add)
    }

    fn summary(&self) -> String {
        let (verb, preposition) = match self.side {
            Side::Source => ("read", "from"),
            Side::Sink => ("wrote", "to"),
        };
        let mut notes: Vec<String> =
            self.counts.lock().iter().map(|(name, count)| format!("{name}: {count}")).collect();
        let lag = self.lag().unwrap_or(0);
        notes.extend((lag > 0).then(|| format!("lag: {lag}")));
        let notes =
            if notes.is_empty() { String::new() } else { format!(" ({})", notes.join(", ")) };
        format!("{verb} {} {preposition} `{}`{notes}", self.messages.get(), self.table)
    }
}

#[derive(Clone, Copy)]
pub struct Checkpoints {
    pub completed: u64,
    /// The job's start, until one has completed.
    pub last_ended: Instant,
    pub last_duration: Duration,
}

impl Default for Checkpoints {
    fn default() -> Self {
        Self { completed: 0, last_ended: Instant::now(), last_duration: Duration::ZERO }
    }
}

#[derive(Default)]
pub struct JobMetrics {
    tables: Mutex<Vec<Arc<TableMetrics>>>,
    operators: Mutex<Vec<Arc<OperatorMetrics>>>,
    checkpoints: Mutex<Checkpoints>,
    /// False while the job starts, and while it goes back to a checkpoint.
    pub is_flowing: AtomicBool,
    /// Set while keyed state is being restored.
    pub restoring: Mutex<Option<Arc<mqflow_state::Restoring>>>,
    /// The index of the stage under way.
    pub stage: Counter,
    /// How often that stage has gone back to a checkpoint.
    pub setbacks: Counter,
    pub stalls: Arc<Stalls>,
}

impl JobMetrics {
    pub fn of(&self, table: &str, side: Side) -> Arc<TableMetrics> {
        let mut tables = self.tables.lock();
        if let Some(known) = tables.iter().find(|each| each.table == table && each.side == side) {
            return known.clone();
        }
        let metrics = Arc::new(TableMetrics {
            table: table.into(),
            side,
            messages: Counter::default(),
            bytes: Counter::default(),
            uncommitted: Counter::default(),
            counts: Mutex::default(),
            lag: Mutex::default(),
            times: Mutex::default(),
        });
        tables.push(metrics.clone());
        metrics
    }

    /// Sources first.
    pub fn tables(&self) -> Vec<Arc<TableMetrics>> {
        let mut tables = self.tables.lock().clone();
        tables.sort_by_key(|table| table.side == Side::Sink);
        tables
    }

    pub fn operator(&self, name: &str) -> Arc<OperatorMetrics> {
        let mut operators = self.operators.lock();
        let known = operators.iter().find(|each| each.name == name).cloned();
        known.unwrap_or_else(|| {
            let metrics = Arc::new(OperatorMetrics::new(name));
            operators.push(metrics.clone());
            metrics
        })
    }

    pub fn operators(&self) -> Vec<Arc<OperatorMetrics>> {
        self.operators.lock().clone()
    }

    pub fn record_checkpoint(&self, last_duration: Duration) {
        let mut checkpoints = self.checkpoints.lock();
        let completed = checkpoints.completed + 1;
        *checkpoints = Checkpoints { completed, last_ended: Instant::now(), last_duration };
    }

    pub fn checkpoints(&self) -> Checkpoints {
        *self.checkpoints.lock()
    }

    pub fn summary(&self) -> String {
        let mut parts: Vec<String> = self.tables().iter().map(|table| table.summary()).collect();
        parts.extend(self.operators().iter().filter_map(|operator| operator.summary()));
        parts.join(", ")
    }

    pub fn uncommitted(&self) -> String {
        let tables = self.tables.lock();
        let sources = tables.iter().filter(|table| table.side == Side::Source);
        let counts: Vec<String> = sources
            .map(|source| format!("{} messages of `{}`", source.uncommitted.get(), source.table))
            .collect();
        if counts.is_empty() { "nothing".into() } else { counts.join(", ") }
    }
}
