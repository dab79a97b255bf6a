//! The content of the state file. Stored files must always open: add fields with defaults, and for
//! any other change raise the version in `file_format` and migrate.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Owner, SeenKeys};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct JobState {
    pub job_id: String,
    pub completed: Checkpoint,
    /// Stored, but complete only if the job's commit point says that it committed it.
    pub pending: Option<Checkpoint>,
    /// No checkpoint with a higher number has begun. Some begin and are never stored.
    #[serde(default)]
    pub last_number: u64,
    /// Only in a default state folder.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owner: Option<Owner>,
    /// Makes each write to S3 unlike any other.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stamp: Option<String>,
    /// It stands for no state at all, on S3.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_vacant: bool,
    /// Set while the state is the replicas', or on its way to or from them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replicas: Option<Replicas>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Replicas {
    pub phase: Phase,
    /// By the operators' names.
    pub shuffles: BTreeMap<String, ShuffleState>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Phase {
    /// The checkpoint is still whole, and is being copied to the partitions.
    Spreading,
    /// The broker has the positions, and names each partition's files. The checkpoint only tells
    /// what the job was like when it was spread.
    Shared,
    /// The same, but one process is taking the state back, so no replica may commit.
    Gathering,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ShuffleState {
    /// The CRC-32 of its name, of which a part may be a secret.
    pub topic_digest: u32,
    pub partitions: usize,
    /// The types of the rows in it.
    pub layout: String,
}

impl JobState {
    pub fn fresh() -> Self {
        let job_id = format!("{:016x}", fastrand::u64(..));
        Self {
            job_id,
            completed: Checkpoint::default(),
            pending: None,
            last_number: 0,
            owner: None,
            stamp: None,
            is_vacant: false,
            replicas: None,
        }
    }

    /// Whether its positions and keys are out of date, as replicas have gone on from them.
    pub fn is_shared(&self) -> bool {
        self.replicas.as_ref().is_some_and(|it| it.phase != Phase::Spreading)
    }

    pub(crate) fn vacant() -> Self {
        Self { is_vacant: true, ..Self::fresh() }
    }

    pub fn checkpoints(&self) -> impl Iterator<Item = &Checkpoint> {
        [&self.completed].into_iter().chain(&self.pending)
    }

    pub(crate) fn file_names(&self) -> BTreeSet<String> {
        let operators = self.checkpoints().flat_map(|checkpoint| checkpoint.operators.values());
        operators.flat_map(|operator| &operator.files).map(|file| file.name.clone()).collect()
    }

    /// A number that no sink has seen.
    pub fn next_number(&self) -> u64 {
        self.checkpoints().map(|checkpoint| checkpoint.id).fold(self.last_number, u64::max) + 1
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Checkpoint {
    pub id: u64,
    /// The script's `table.dml-sync` steps that are finished, each named by its tables.
    pub finished_stages: Vec<String>,
    pub sources: BTreeMap<String, SourceState>,
    /// Only sinks that have something to keep.
    pub sinks: BTreeMap<String, SinkState>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub operators: BTreeMap<String, OperatorState>,
}

impl Checkpoint {
    pub fn has_same_content(&self, other: &Self) -> bool {
        (&self.finished_stages, &self.sources, &self.sinks, &self.operators)
            == (&other.finished_stages, &other.sources, &other.sinks, &other.operators)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SourceState {
    pub connector: String,
    pub identity: String,
    /// What the table had at the last start, to notice a change.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub start_mode: String,
    /// Each split's position, by its id.
    pub splits: BTreeMap<String, Value>,
    /// Each split's watermark, by its id.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub watermarks: BTreeMap<String, i64>,
    /// Only for a source whose repeats are dropped.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seen_keys: Option<SeenKeys>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SinkState {
    pub connector: String,
    /// It holds no rows, so it may be dropped with its table.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_dispensable: bool,
    pub writers: Vec<Value>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct OperatorState {
    /// What gives the keys and values their meaning, to notice a change.
    pub traits: BTreeMap<String, String>,
    pub watermark: Option<i64>,
    /// Oldest first. Of two files that hold a key, the later one is right.
    pub files: Vec<StateFile>,
    /// Only in a partition's list: by each table or operator that sends to it, and then by its splits.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub heard: BTreeMap<String, BTreeMap<String, Heard>>,
}

/// The last word of one split on its time.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Heard {
    pub watermark: i64,
    pub is_idle: bool,
}

/// A file of keys, which never changes.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct StateFile {
    pub name: String,
    /// The same for the files of one checkpoint or merge, which share no key and are in order.
    pub run: u64,
    /// The first and the last.
    pub buckets: [u16; 2],
    pub rows: u64,
    pub bytes: u64,
    /// XXH3-64 of the whole file.
    pub checksum: u64,
}
