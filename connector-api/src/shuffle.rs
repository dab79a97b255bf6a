//! What a broker must offer for replicas to share a job with keyed state.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{State, Table};

/// See [`crate::Connector::plan_shuffle`].
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ShuffleRequest {
    /// Letters, digits and `-`. It is unique within the job, and the same at each start.
    pub name: String,
    /// How many splits the log is to have.
    pub splits: usize,
    /// In place of the connector's default. Only in a job whose sinks have no transactions.
    pub transaction_timeout: Option<Duration>,
}

/// A log in a source's broker, through which replicas send each other the rows of one operator.
///
/// - The writer is a [commit point](crate::SinkPlan::commit_point). It shares one transaction with
///   the job's others, and with the progress of all its readers. Its one metadata column holds
///   the index of each message's split.
/// - A reader gives only committed messages, none of a [paused](crate::Reader::pause) split, and
///   none in the poll after which it tells of taking that split. It deletes what is committed.
/// - A finder with no [`Table::replica`] makes the log if it is missing, and finds its ends.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ShufflePlan {
    /// What the broker calls the log.
    pub name: String,
    /// What it must be like, for a user who has to make it.
    pub needs: String,
    /// The ids of its splits, by their indexes.
    pub splits: Vec<String>,
    /// For this connector's finder and readers.
    pub source: Table,
    /// For its writer.
    pub sink: Table,
}

/// What a broker keeps of the replicas' progress in one split.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Progress {
    /// The split's id.
    pub id: String,
    /// As in a [`crate::Split`]. `None` if the broker has none.
    pub position: Option<State>,
    /// What was [committed with it](crate::Context::note).
    pub note: Option<String>,
}
