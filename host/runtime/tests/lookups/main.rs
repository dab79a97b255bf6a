//! Lookup joins, against a table that the test changes as the job runs.

mod caches;
mod joins;
mod refusals;
mod retries;
mod rig;
mod updates;
