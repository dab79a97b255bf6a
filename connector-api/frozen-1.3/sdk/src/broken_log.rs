//! A source that is no longer the one in which a position was saved.

use std::fmt;

use crate::{Error, Host};

/// How a split's log differs from the one that was read. Reading on would skip messages.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum BrokenLog {
    /// The topic was deleted and made again.
    Remade,
    /// The broker lost the log's end, from this offset on, and may have written others there.
    CutAt(u64),
    /// One of the two, where the broker cannot tell which.
    Replaced,
}

impl BrokenLog {
    /// The error that ends a job with no reset policy. `fix` says how to set one.
    pub fn refusal(self, split: impl fmt::Display, position: u64, fix: impl fmt::Display) -> Error {
        let cause = self.describe(split, position);
        Error::configuration(format_args!("{cause}, so reading on would skip messages"))
            .with_help(fix)
    }

    /// Tells the user that the table's reset policy has moved the split to `offset`.
    pub fn report_reset(self, host: &Host, split: impl fmt::Display, position: u64, offset: u64) {
        host.count("resets", 1);
        let cause = self.describe(split, position);
        host.warn(format_args!("{cause}; as the reset policy says, reading from offset {offset}"));
    }

    fn describe(self, split: impl fmt::Display, position: u64) -> String {
        let what = match self {
            Self::Remade => "the topic was deleted and made again".into(),
            Self::CutAt(offset) => format!("the broker's log was cut at offset {offset}"),
            Self::Replaced => "the topic was made again, or the broker's log was cut".into(),
        };
        format!("{split} was read up to offset {position}, but since then {what}")
    }
}
