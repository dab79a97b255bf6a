//! Writing, with a two-phase commit.

use serde::{Deserialize, Serialize};

use crate::{Batch, Result, State};

/// The checkpoint that a job starts from.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Recovery {
    /// Its number; 0 when the job has no state.
    pub checkpoint: u64,
    /// What `prepare` returned for it, with the empty ones left out. After a change of parallelism
    /// a writer may get several or none. Its commit may or may not have happened.
    pub states: Vec<State>,
    /// Whether `close` followed that commit, so that nothing is left to finish. Only for states
    /// that [outlast a stop](crate::SinkPlan::state_outlasts_stop).
    pub was_closed: bool,
}

/// The checkpoint that a writer is asked to prepare for.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Barrier {
    /// Its number. It grows by one each time, but may leap after a failure, so that no two
    /// checkpoints of a job ever share one.
    pub checkpoint: u64,
    /// Whether the job stops or ends after it, so that no later one can complete what a writer
    /// holds back. A host older than interface 1.3 never says so.
    pub is_last: bool,
    /// How far the event time of the sink's rows has come, in milliseconds, if the job works that
    /// out. A partitioned table asks for it with `'sink.partition-commit.trigger' =
    /// 'partition-time'`. `i64::MAX` is the end of the input, which is told in any job.
    pub watermark: Option<i64>,
}

/// Writes to a sink. Calls never overlap, but may come from different threads.
///
/// An at-least-once writer needs only `write` and `prepare`.
pub trait Writer: Send {
    /// For a [commit point](crate::SinkPlan::commit_point), before `recover`: the last checkpoint
    /// that this job committed, or `None` if the sink has no record of one.
    fn last_committed(&mut self) -> Result<Option<u64>> {
        Ok(None)
    }

    /// Called before the first write. Finishes the restored checkpoint's commit and discards what
    /// came after it. A commit point records the checkpoint as committed.
    fn recover(&mut self, _recovery: &Recovery) -> Result<()> {
        Ok(())
    }

    /// Starts sending, and blocks while the writer's buffer is full. What it holds back must go out
    /// in time without a further call.
    fn write(&mut self, batch: &Batch) -> Result<()>;

    /// Returns once each row so far is either taken or [refused](crate::Context::refuse). Called
    /// before `prepare` where the host takes refusals; more writes may come in between. Only a
    /// writer that refuses rows after `write` has returned needs it.
    fn flush(&mut self) -> Result<()> {
        Ok(())
    }

    /// Returns once no message written so far can be lost: the broker has confirmed it, or the
    /// returned state can complete it. The checkpoint before this one has been committed.
    ///
    /// Rows of the next may come before `commit`, unless the job has a
    /// [commit point](crate::SinkPlan::commit_point).
    fn prepare(&mut self, barrier: &Barrier) -> Result<State>;

    /// The checkpoint is durable: makes what it covers visible.
    fn commit(&mut self, _checkpoint: u64) -> Result<()> {
        Ok(())
    }

    /// The job ends in good order: waits until the last commit is confirmed. The host clears a
    /// finished job's state only after this. After a failure the writer is only dropped.
    fn close(&mut self) -> Result<()> {
        Ok(())
    }
}
