//! The part of a source that a command asks for, whatever the table's options say.

use serde::{Deserialize, Serialize};

/// A place in each of a source's splits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Moment {
    /// Before the oldest message that is left.
    Earliest,
    /// After the newest message, when the splits are found.
    Latest,
    /// Before the first message with this time or a later one, in milliseconds since 1970. Where
    /// there is none, the same as `Latest`.
    Time(i64),
}

/// See [`crate::Table::period`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Period {
    /// Where a [first start](crate::Discovery::first_start) begins.
    pub start: Moment,
    /// Where reading ends, which makes the source bounded. With `None`, the table's options decide.
    /// A finder then also returns the known splits, with this end in place of their saved one.
    #[serde(default)]
    pub end: Option<Moment>,
}

impl Period {
    /// What a source follows that always starts at its beginning.
    pub const FROM_EARLIEST: Self = Self::starting_at(Moment::Earliest);

    /// From `start` on, to the table's own end.
    pub const fn starting_at(start: Moment) -> Self {
        Self { start, end: None }
    }

    /// From `start` up to `end`.
    pub const fn between(start: Moment, end: Moment) -> Self {
        Self { start, end: Some(end) }
    }
}
