//! The bounded scan: a split for each partition.

mod partitions;
mod reader;
mod rows;

pub use partitions::{Partitions, describe_split};
pub use reader::TableReader;
pub use rows::{ScanRange, ScannedRows};
