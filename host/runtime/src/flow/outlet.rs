//! Where a thread hands on the rows for one sink or keyed operator.

use mqflow_connector_api::Batch;
use mqflow_types::Rows;

use crate::failure::Outcome;
use crate::replicas::Times;

/// What a thread says between its rows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mark {
    /// In milliseconds. `i64::MAX` is the end of its input.
    Watermark(i64),
    /// It holds no watermark back, until it is active again or sends a row.
    Idle,
    Active,
    /// It has sent all that the checkpoint under way covers.
    Barrier,
}

/// One of the threads of a source or of a keyed operator.
#[derive(Clone, Copy)]
pub struct Place {
    pub index: usize,
    pub parallelism: usize,
}

/// It holds rows back until `write`, so that a bad message can be kept from every sink.
pub trait Outlet: Send {
    /// `input` is the batch that the rows came from. An error says what is wrong with some row,
    /// and spoils what is held until `clear`.
    fn hold(&mut self, rows: &Rows, input: &Batch) -> Result<(), String>;

    fn held_bytes(&self) -> usize;

    fn clear(&mut self);

    fn write(&mut self) -> Outcome<()>;

    /// Follows all that was written.
    fn mark(&mut self, _mark: Mark) -> Outcome<()> {
        Ok(())
    }

    /// For a repartition topic, at a barrier: sends all that was written, and then `times`.
    fn relay(&mut self, _times: Option<&Times>) -> Outcome<()> {
        Ok(())
    }

    /// Whether it wants no more rows. A subtask ends once all its outlets are full.
    fn is_full(&self) -> bool {
        false
    }
}

/// Takes a job's rows in place of its sinks. Such a job only looks at its sources: it takes no
/// checkpoint, so no broker hears of any progress.
pub trait Viewer: Send + Sync {
    /// Both are indexes in the plan.
    fn outlet(&self, stage: usize, sink: usize) -> Box<dyn Outlet + '_>;

    /// Whole batches are many times faster than a message at a time, but a bad message then fails
    /// the job before the rows of its batch show.
    fn takes_whole_batches(&self) -> bool {
        false
    }

    fn witness(&self) -> Option<&dyn Witness> {
        None
    }
}

/// Sees the input of a job that is read to its end for a [`Viewer`].
pub trait Witness: Sync {
    /// Both are indexes in the plan.
    fn see(&self, stage: usize, source: usize, batch: &Batch);

    /// A reader has ended, and its slowest split with rows has `reached` this watermark. Gives the
    /// one to send before that of the end of input.
    fn last_watermark(&self, stage: usize, source: usize, reached: i64) -> i64;
}
