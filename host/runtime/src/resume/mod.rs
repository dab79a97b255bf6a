//! From saved state to a job's start.

pub mod beginning;
pub mod fit;
pub mod fresh;
pub mod moving;
pub mod operators;
pub mod positions;
pub mod restore;
