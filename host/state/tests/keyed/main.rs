//! Tables and their checkpoints, through the crate's interface.

mod faults;
mod format;
mod job;
mod limits;
mod model;
mod s3;
mod shared;
