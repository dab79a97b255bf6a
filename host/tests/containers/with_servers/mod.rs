//! Other programs read our files, and we read theirs.

mod flink;
mod pyarrow;
