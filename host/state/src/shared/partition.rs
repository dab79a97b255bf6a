//! The files of one partition of one operator, in the hands of its present owner.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::SharedState;
use crate::copies::{Cache, Copies};
use crate::files::{KeyFolder, is_ours, new_list_name};
use crate::keyed::Room;
use crate::{Error, JobState, KeyedState, OperatorState, Result, Saved, Shard, file_format};

/// So many checkpoints pass between two looks for what a stale owner has left.
const CHECKPOINTS_A_LOOK: u32 = 10;

/// What the partitions of one attempt share.
pub struct Partitions {
    job_id: String,
    copies: Arc<Copies>,
    room: Room,
}

#[derive(Clone, Copy)]
pub struct PartitionId<'a> {
    pub operator: &'a str,
    /// Stands for the operator in a path.
    pub folder: &'a str,
    pub number: usize,
    pub count: usize,
}

pub struct Partition {
    keyed: KeyedState,
    pub(super) keys: Arc<KeyFolder>,
    copies: Arc<Copies>,
    operator: String,
    /// Its checkpoint has this one operator.
    list: JobState,
    list_name: String,
    /// They go once a commit has left them out.
    doubtful: Vec<String>,
    checkpoints: u32,
    awaits_commit: bool,
}

impl Partitions {
    pub fn new(
        shared: &SharedState,
        job_id: &str,
        replica: &str,
        memory_bytes: usize,
    ) -> Result<Self> {
        let cache = Cache::new(&format!("{} {replica}", shared.place()))?;
        let copies = Copies::new(shared.shelf(), shared.tenure.clone(), cache);
        let room = Room::new(Arc::new(KeyFolder::shelved(copies.clone())), memory_bytes);
        Ok(Self { job_id: job_id.into(), copies, room })
    }

    pub(super) fn copies_of(&self, id: PartitionId<'_>) -> Result<Arc<Copies>> {
        self.copies.below(&format!("{}/{}", id.folder, id.number))
    }

    pub(super) fn list_of(&self, operator: &str, state: OperatorState) -> JobState {
        let mut list = JobState { job_id: self.job_id.clone(), ..JobState::fresh() };
        list.completed.operators.insert(operator.into(), state);
        list
    }

    /// Reads the list of that name, and none of the keys. Waits out an outage. Setting
    /// `is_cancelled` ends the restore of its shard.
    pub fn open(
        &self,
        id: PartitionId<'_>,
        list_name: &str,
        is_cancelled: Arc<AtomicBool>,
    ) -> Result<Partition> {
        let copies = self.copies_of(id)?;
        let list = read_list(&copies, list_name)?.filter(|it| {
            it.job_id == self.job_id && it.completed.operators.contains_key(id.operator)
        });
        let list = list.ok_or_else(|| {
            Error::refusal(format_args!("the saved state {} is missing", copies.url(list_name)))
                .with_help("restore it; with no backup, only --fresh can start the job again")
        })?;
        let keys = Arc::new(KeyFolder::shelved(copies.clone()));
        Ok(Partition {
            keyed: KeyedState::of_partition(
                keys.clone(),
                &list.completed,
                self.room.clone(),
                is_cancelled,
            ),
            doubtful: copies.find_foreign()?,
            operator: id.operator.into(),
            list_name: list_name.into(),
            checkpoints: 0,
            awaits_commit: false,
            keys,
            copies,
            list,
        })
    }
}

impl Partition {
    pub fn shard(&self, id: PartitionId<'_>) -> Shard {
        self.keyed.shard(id.operator, id.number, id.count)
    }

    pub fn state(&self) -> &OperatorState {
        &self.list.completed.operators[&self.operator]
    }

    /// What the next commit must name.
    pub fn list_name(&self) -> &str {
        &self.list_name
    }

    /// Uploads the table's changes, and a new list unless all is as it was. `update` sets the time.
    pub fn store(&mut self, saved: Saved, update: impl FnOnce(&mut OperatorState)) -> Result<()> {
        self.checkpoints += 1;
        if self.checkpoints.is_multiple_of(CHECKPOINTS_A_LOOK) {
            self.doubtful.extend(self.copies.find_foreign()?);
        }
        let before = self.list.completed.clone();
        self.keyed.fold(&mut self.list.completed, vec![saved])?;
        update(self.list.completed.operators.entry(self.operator.clone()).or_default());
        if self.list.completed != before {
            let name = write_list(&self.copies, &self.list)?;
            self.doubtful.push(std::mem::replace(&mut self.list_name, name));
        }
        self.doubtful.extend(self.keys.take_retired());
        self.awaits_commit = true;
        Ok(())
    }

    /// The checkpoint under way is committed. That proves nothing if it began before the `open`.
    pub fn confirm(&mut self) {
        if !std::mem::take(&mut self.awaits_commit) {
            return;
        }
        let mut needed: BTreeSet<String> = self.list.file_names();
        needed.insert(self.list_name.clone());
        for name in self.doubtful.drain(..).filter(|name| !needed.contains(name)) {
            self.keys.remove(&name);
        }
        self.copies.sweep();
    }
}

/// Gives its name.
pub(super) fn write_list(copies: &Copies, list: &JobState) -> Result<String> {
    let name = new_list_name();
    (file_format::encode(list).map_err(io::Error::from))
        .and_then(|bytes| fs::write(copies.local_folder().join(&name), bytes))
        .map_err(|cause| copies.local_failure(&name, &cause))?;
    copies.upload(&name).map(|()| name)
}

/// The name comes from the broker, so it may be anything.
fn read_list(copies: &Copies, name: &str) -> Result<Option<JobState>> {
    if !is_ours(name) {
        return Ok(None);
    }
    copies.download(name)?;
    match fs::read(copies.local_folder().join(name)) {
        Ok(bytes) => file_format::read(&bytes, copies.url(name)),
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(cause) => Err(copies.local_failure(name, &cause).into()),
    }
}
