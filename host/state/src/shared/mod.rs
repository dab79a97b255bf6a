//! State that replicas share. Each partition of an operator has a folder, with files of keys and
//! lists of them. The broker keeps the name of the list that counts, beside the offset.
//!
//! Nothing here is locked or written twice. The broker refuses a stale owner's commit, and a file
//! is deleted only where that makes it safe, however late the deletion arrives:
//!
//! - A commit of ours has dropped it. No later list can have it.
//! - It was there before a commit of ours that left it out. So an earlier owner made it.
//! - We made it, and never listed it.

mod moving;
mod partition;

use std::sync::Arc;
use std::time::{Duration, Instant};

pub use self::partition::{Partition, PartitionId, Partitions};
use crate::copies::Shelf;
use crate::file_format::{self, STATE_FILE};
use crate::files::is_ours;
use crate::{JobState, Onlooker, Owner, Result, Store, Tenure, disk};

const PARTITIONS_FOLDER: &str = "replicas";
/// No lease bounds a replica's hold on the state.
const FOR_EVER: Duration = Duration::from_secs(100 * 365 * 86_400);

pub struct SharedState {
    place: Onlooker,
    owner: Owner,
    /// As `--fresh` asks.
    pub is_discarded: bool,
    pub(crate) tenure: Arc<Tenure>,
}

impl SharedState {
    pub fn new(place: Onlooker, owner: Owner, is_discarded: bool) -> Self {
        let tenure = Arc::new(Tenure::new(place.place(), Instant::now() + FOR_EVER));
        Self { place, owner, is_discarded, tenure }
    }

    pub fn place(&self) -> String {
        self.place.place()
    }

    /// Fails in an outage: a server that was never reached is more likely a wrong address.
    pub fn first_look(&self) -> Result<Option<JobState>> {
        Ok(self.place.state()?.map(|(state, _)| state))
    }

    /// Waits out an outage.
    pub fn look(&self) -> Result<Option<JobState>> {
        match &self.place {
            Onlooker::Disk(path) => disk::read(path, false),
            Onlooker::S3(folder) => match self.tenure.patiently(|| folder.get(STATE_FILE))? {
                Some((bytes, _)) => file_format::read(&bytes, folder.url(STATE_FILE)),
                None => Ok(None),
            },
        }
    }

    /// As one process does, to change the checkpoint.
    pub fn own(&self, lease: Duration) -> Result<Store> {
        match &self.place {
            Onlooker::Disk(path) => {
                Store::open(Some(path), "", self.owner.clone(), self.is_discarded)
            }
            Onlooker::S3(folder) => Store::open_on_s3(folder.clone(), lease, self.is_discarded),
        }
    }

    fn shelf(&self) -> Shelf {
        let whole = match &self.place {
            Onlooker::Disk(path) => Shelf::Disk(path.clone()),
            Onlooker::S3(folder) => Shelf::S3(folder.clone()),
        };
        whole.below(PARTITIONS_FOLDER)
    }

    /// For the `owner` of a checkpoint that is no longer shared.
    pub fn remove_partitions(&self, owner: &Store) -> Result<()> {
        let shelf = self.shelf();
        let mut names = self.tenure.patiently(|| shelf.list())?;
        names.retain(|name| name.rsplit('/').next().is_some_and(is_ours));
        // After a freeze, these could be the files of a successor's replicas.
        owner.confirm_owned()?;
        self.tenure.patiently(|| shelf.delete_all(names.iter().map(String::as_str)))
    }
}
