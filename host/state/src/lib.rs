//! What a job keeps between runs. Knows no SQL and no connector.

mod buckets;
mod budget;
mod checkpoint;
mod copies;
mod disk;
mod error;
mod file_format;
mod files;
mod key;
mod keyed;
mod onlooker;
mod owner;
mod record;
mod restoring;
mod s3;
mod scratch;
mod seen_keys;
mod shared;
mod store;
mod table;

pub use buckets::{BUCKETS, bucket_of, thread_of};
pub use checkpoint::{
    Checkpoint, Heard, JobState, OperatorState, Phase, Replicas, ShuffleState, SinkState,
    SourceState, StateFile,
};
pub use disk::default_folder;
pub use error::{Error, Result};
pub use keyed::{KeyedState, Saved, Shard};
pub use onlooker::{Holder, Onlooker};
pub use owner::Owner;
pub use restoring::Restoring;
pub use s3::Tenure;
pub use seen_keys::{KeyGroup, KeyHash, SeenKeys};
pub use shared::{Partition, PartitionId, Partitions, SharedState};
pub use store::Store;
pub use table::{AnyTable, Entry, Size, Stored, Table};
