//! Runs a bound job.
//!
//! The calling thread only supervises. The job's thread runs stage after stage and coordinates their
//! checkpoints. Each subtask has a thread that leads its reader's batches through `flow`.
//! The threads of `keyed` take part in the same checkpoints.

pub mod attempt;
pub mod coordinator;
pub mod crash_point;
pub mod discovery;
pub mod lockstep;
pub mod polling;
pub mod services;
pub mod source_tasks;
pub mod stages;
pub mod stop;
pub mod subtask;
pub mod supervisor;
pub mod writers;
