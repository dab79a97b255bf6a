//! State in a folder on S3.
//!
//! The lease keeps a second process out, but safety does not rest on it, nor on any clock:
//!
//! - The checkpoint is only ever written over the version that this process last saw, and a new
//!   owner begins by rewriting it. So no write of a former owner succeeds.
//! - A file is deleted only after such a write has left it out, or if this process made it and
//!   never listed it. So no later owner can need it, however late the deletion arrives.

mod checkpoint;
mod lease;
mod tenure;

pub use checkpoint::{S3Checkpoint, read};
pub use lease::watch_holder;
pub use tenure::Tenure;
