//! What holds for every database: the connector does what Flink's does, and survives kills.

mod columns;
mod flink;
mod kills;
mod tables;
