//! What a reader tells the host of its splits, so that each can have a watermark of its own.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::Batch;

/// What happened to a reader's splits since it last told, by their ids.
///
/// The host applies `taken` before the messages of the last poll, and `ended` and `given_up` after
/// them. A split that was assigned holds the watermark back until some reader takes or ends it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct SplitNews {
    /// This reader has begun to read these.
    pub taken: Vec<String>,
    /// Where in the last batch each run of one split's messages starts, in rising order.
    pub runs: Vec<(usize, String)>,
    /// These are read to their end. That includes one that was so when it was assigned.
    pub ended: Vec<String>,
    /// Another reader goes on with these.
    pub given_up: Vec<String>,
    /// All that are known to have messages waiting. Such a split is never idle, and those that
    /// are far ahead of it are paused.
    pub unread: Vec<String>,
    /// All that may have, as the broker has yet to say. They get no closer to being idle.
    pub in_doubt: Vec<String>,
    /// The [notes](crate::Context::note) that were committed with the splits in `taken`.
    pub notes: BTreeMap<String, String>,
}

impl SplitNews {
    /// Notes that this reader begins to read `split`, even if it has just let go of it.
    pub fn take(&mut self, split: impl Into<String>) {
        let split = split.into();
        self.ended.retain(|id| *id != split);
        self.given_up.retain(|id| *id != split);
        self.taken.push(split);
    }

    /// Notes that the messages that are added to `batch` from here on come from `split`.
    pub fn begin_run(&mut self, batch: &Batch, split: &str) {
        if self.runs.last().is_none_or(|(_, last)| last != split) {
            self.runs.push((batch.len(), split.into()));
        }
    }
}
