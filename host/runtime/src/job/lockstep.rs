//! A run whose rows depend on no thread's speed: one message at a time goes all the way to the sinks.

use std::sync::Arc;

use mqflow_connector_api::Batch;
use mqflow_types::Rows;
use parking_lot::{Condvar, Mutex};

use super::subtask::POLL_TIMEOUT;
use crate::failure::Outcome;
use crate::flow::outlet::{Mark, Outlet, Viewer};
use crate::tables::Stage;

/// Needs one thread for each source and each operator.
pub struct Lockstep {
    /// The source with the lowest watermark reads next. Of several, it is the first of these tables.
    pub order: Vec<String>,
    /// Is given each row that a sink has taken, dead letters too.
    pub tap: Arc<dyn Viewer>,
}

/// Which of a stage's sources may read.
pub struct Turns {
    /// By source: its watermark and its place in the order, until it ends.
    claims: Mutex<Vec<Option<(i64, usize)>>>,
    has_changed: Condvar,
}

impl Turns {
    pub fn new(lockstep: &Lockstep, stage: &Stage) -> Self {
        let claims = stage.sources.iter().map(|source| {
            let place = lockstep.order.iter().position(|it| *it == source.endpoint.table.name);
            Some((i64::MIN, place.unwrap_or(usize::MAX)))
        });
        Self { claims: Mutex::new(claims.collect()), has_changed: Condvar::new() }
    }

    /// Waits no longer than a poll would. The turn lasts until this source's next `pass`.
    pub fn has_come(&self, source: usize) -> bool {
        let mut claims = self.claims.lock();
        self.has_changed.wait_while_for(&mut claims, |it| next(it) != Some(source), POLL_TIMEOUT);
        next(&claims) == Some(source)
    }

    /// `watermark` is `None` once the source has ended.
    pub fn pass(&self, source: usize, watermark: Option<i64>) {
        let mut claims = self.claims.lock();
        claims[source] = watermark.zip(claims[source].map(|(_, place)| place));
        if next(&claims) != Some(source) {
            self.has_changed.notify_all();
        }
    }
}

fn next(claims: &[Option<(i64, usize)>]) -> Option<usize> {
    (0..claims.len()).filter(|source| claims[*source].is_some()).min_by_key(|it| claims[*it])
}

/// A sink's outlet, and then its tap's.
pub struct Tapped<'a>(pub [Box<dyn Outlet + 'a>; 2]);

impl Outlet for Tapped<'_> {
    fn hold(&mut self, rows: &Rows, input: &Batch) -> Result<(), String> {
        self.0.iter_mut().try_for_each(|outlet| outlet.hold(rows, input))
    }

    fn held_bytes(&self) -> usize {
        self.0.iter().map(|outlet| outlet.held_bytes()).sum()
    }

    fn clear(&mut self) {
        self.0.iter_mut().for_each(|outlet| outlet.clear());
    }

    fn write(&mut self) -> Outcome<()> {
        self.0.iter_mut().try_for_each(|outlet| outlet.write())
    }

    fn mark(&mut self, mark: Mark) -> Outcome<()> {
        self.0.iter_mut().try_for_each(|outlet| outlet.mark(mark))
    }
}
