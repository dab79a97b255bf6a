//! The calls and replies that cross the boundary as JSON.

use std::collections::BTreeMap;

use abi_stable::std_types::RString;
use serde::{Deserialize, Serialize};

use crate::{
    Barrier, Context, DataType, Discovery, Error, FunctionContext, Recovery, ReplayRequest,
    ShuffleRequest, Split, Table,
};

#[derive(Serialize, Deserialize)]
pub enum ModuleCall {
    Describe,
    PlanSource { connector: usize, table: Table },
    PlanSink { connector: usize, table: Table },
    UnclaimedSplits { connector: usize, table: Table, saved: Vec<Split> },
    PlanLookup { connector: usize, table: Table, key_columns: Vec<usize> },
    DescribeFunctions,
    BindFunction { function: usize, given: Vec<DataType> },
    DescribeSplits { connector: usize, saved: Vec<Split> },
    PlanReplay { connector: usize, table: Table, request: ReplayRequest },
    PlanShuffle { connector: usize, table: Table, request: ShuffleRequest },
}

#[derive(Serialize, Deserialize)]
pub struct Open {
    pub connector: usize,
    pub role: Role,
    pub table: Table,
    pub context: Context,
}

/// In place of an [`Open`].
#[derive(Serialize, Deserialize)]
pub struct OpenFunction {
    pub function: usize,
    pub context: FunctionContext,
}

#[derive(Serialize, Deserialize)]
pub enum Role {
    Finder,
    Reader,
    Writer,
    Lookup { key_columns: Vec<usize> },
}

#[derive(Serialize, Deserialize)]
pub enum EndpointCall {
    Find(Discovery),
    Assign(Vec<Split>),
    Snapshot(u64),
    CheckpointCompleted(u64),
    LastCommitted,
    Recover(Recovery),
    Prepare(Barrier),
    Commit(u64),
    Close,
    Flush,
    Discard,
    SplitNews,
    Pause(Vec<String>),
    Progress,
    SetProgress(Vec<(Split, String)>),
    HasReaders,
    Annotate(BTreeMap<String, String>),
}

#[derive(Serialize, Deserialize)]
pub enum Reply<T> {
    Ok(T),
    Err(Error),
    /// The plugin is older than the call.
    Unsupported,
}

pub fn unsupported() -> RString {
    to_json(&Reply::<()>::Unsupported)
}

pub fn to_json(value: &impl Serialize) -> RString {
    // These types hold only strings, numbers and string-keyed maps, which always serialize; an
    // empty text would be refused by the other side.
    serde_json::to_string(value).unwrap_or_default().into()
}
