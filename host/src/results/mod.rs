//! A query's rows, for the commands that show or judge them in place of writing them.

mod collector;
mod difference;
mod final_table;
mod grid;
mod shape;

pub use collector::{Collected, Collector, sink_titles};
pub use difference::Difference;
pub use final_table::FinalTable;
pub use grid::{Grid, escape};
pub use shape::Shape;

/// Such as `1 row` or `2 rows`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
