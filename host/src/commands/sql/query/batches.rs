//! A viewer's job reads a message at a time, which is many times slower than whole batches.

use std::sync::Arc;

use mqflow_connector_api::Batch;
use mqflow_runtime::{Outlet, Viewer, Witness};

/// Gives that up for speed: a bad message then fails the query before the rows of its batch show.
pub struct InBatches<V>(pub Arc<V>);

impl<V: Viewer> Viewer for InBatches<V> {
    fn outlet(&self, stage: usize, sink: usize) -> Box<dyn Outlet + '_> {
        self.0.outlet(stage, sink)
    }

    fn witness(&self) -> Option<&dyn Witness> {
        Some(self)
    }
}

impl<V: Viewer> Witness for InBatches<V> {
    fn see(&self, _: usize, _: usize, _: &Batch) {}

    fn last_watermark(&self, _: usize, _: usize, reached: i64) -> i64 {
        reached
    }
}
