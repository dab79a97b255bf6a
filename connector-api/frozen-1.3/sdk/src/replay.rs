//! What a dead letter keeps of a message, and how `mqflow replay` sends it again.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// The metadata keys of what a message has beside its body; `None` for what it lacks.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Envelope {
    /// Bytes or text.
    pub key: Option<String>,
    /// Entries, in which a name may repeat.
    pub headers: Option<String>,
    /// Text.
    pub topic: Option<String>,
    /// An integer.
    pub partition: Option<String>,
    /// An instant.
    pub time: Option<String>,
}

/// What a replay does with a table.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum ReplayUse {
    /// The job writes dead letters to it, which are read. A source that has come to its end must
    /// later go on from its saved positions with just the messages that were added.
    #[default]
    ReadLetters,
    /// The job reads it, and messages are written to where it will find them.
    WriteBack,
    /// Messages are written to it as to any sink.
    Write,
}

/// See [`crate::Connector::plan_replay`].
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ReplayRequest {
    /// What is wanted of the table.
    pub purpose: ReplayUse,
    /// Letters, digits and `-`; the same at each call. It is for the ids that the broker must not
    /// confuse with those of the job, which may be running.
    pub name: String,
    /// Whether the user wants no transactions.
    pub at_least_once: bool,
}

/// How a table's options must change for a replay.
///
/// The host drops those of the other side by itself. For writing it also drops those of formats,
/// and gives the table one physical column in the `raw` format.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ReplayPlan {
    /// Patterns of further keys to drop.
    pub dropped: Vec<String>,
    /// Options to set after that. They may name another `connector`.
    pub options: BTreeMap<String, String>,
    /// What can be written. A key that is no metadata becomes a second physical column of that
    /// name, which the options must make the message's key.
    pub envelope: Envelope,
    /// Whether a message that lacks its topic would not reach the source.
    pub needs_topic: bool,
    /// The same for its headers.
    pub needs_headers: bool,
}

impl ReplayPlan {
    /// Drops the options whose keys match these patterns.
    #[must_use]
    pub fn without(mut self, patterns: &[&str]) -> Self {
        self.dropped.extend(patterns.iter().map(|pattern| (*pattern).into()));
        self
    }

    /// Sets an option.
    #[must_use]
    pub fn with(mut self, key: &str, value: impl Into<String>) -> Self {
        self.options.insert(key.into(), value.into());
        self
    }
}
