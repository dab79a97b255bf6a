//! A job's state, owned by one process: in a local folder, on S3, or in memory alone.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use crate::files::KeyFolder;
use crate::s3::{self, S3Checkpoint, Tenure};
use crate::{JobState, KeyedState, Owner, Result, SharedState, disk};

pub struct Store {
    place: Place,
    state: JobState,
    pub(crate) keys: Arc<KeyFolder>,
    /// The files of keys that the stored state may list, whatever `state` has become.
    listed: BTreeSet<String>,
    resumed: bool,
    /// Whether the state is only there to be wound up, as `--fresh` asks.
    is_doomed: bool,
}

enum Place {
    Memory,
    /// As in memory. What lasts is in the broker and in the partitions' files.
    Shared(Arc<SharedState>),
    Disk(disk::Folder),
    S3(S3Checkpoint),
}

impl Store {
    fn new(place: Place, keys: KeyFolder, saved: Option<JobState>, fresh: bool) -> Self {
        let resumed = saved.is_some();
        Self {
            place,
            // Without a checkpoint to tell the orphans, they all stay until one is stored.
            listed: saved.as_ref().map_or_else(|| keys.names(), JobState::file_names),
            state: saved.unwrap_or_else(JobState::fresh),
            keys: Arc::new(keys),
            resumed,
            is_doomed: fresh && resumed,
        }
    }

    pub fn in_memory() -> Self {
        Self::new(Place::Memory, KeyFolder::default(), None, false)
    }

    pub fn of_replica(shared: Arc<SharedState>) -> Self {
        Self { place: Place::Shared(shared), ..Self::in_memory() }
    }

    pub fn shared(&self) -> Option<&Arc<SharedState>> {
        if let Place::Shared(shared) = &self.place { Some(shared) } else { None }
    }

    pub fn open(chosen: Option<&Path>, job_name: &str, owner: Owner, fresh: bool) -> Result<Self> {
        let folder = disk::Folder::lock(chosen, job_name)?;
        let (path, is_default) = (folder.path.clone(), folder.is_default);
        let saved = disk::read(&path, fresh)?;
        let mut store = Self::new(Place::Disk(folder), KeyFolder::at(&path), saved, fresh);
        if let Some(earlier) = store.state.owner.as_ref().filter(|_| is_default && !fresh) {
            earlier.check_successor(&owner, &path)?;
        }
        if is_default || store.state.owner.is_some() {
            store.state.owner = Some(owner);
        }
        store.keys.remove_all_but(&store.listed);
        Ok(store)
    }

    /// Another process can take over once this one has been silent for `lease`.
    pub fn open_on_s3(
        folder: mqflow_objects::Folder,
        lease: Duration,
        fresh: bool,
    ) -> Result<Self> {
        let (checkpoint, saved) = S3Checkpoint::take_over(folder, lease, fresh)?;
        checkpoint.copies.find_existing()?;
        let keys = KeyFolder::shelved(checkpoint.copies.clone());
        let mut store = Self::new(Place::S3(checkpoint), keys, saved, fresh);
        // Only the next write shows that the orphans are no successor's files.
        store.listed.extend(store.keys.names());
        Ok(store)
    }

    /// The state in a folder, which a running job may be using. Nothing is ever stored there.
    pub fn look_at(path: &Path, fresh: bool) -> Result<Option<Self>> {
        Ok(disk::read(path, fresh)?.map(|state| Self::detached(state, fresh)))
    }

    pub fn look_at_s3(folder: &mqflow_objects::Folder, fresh: bool) -> Result<Option<Self>> {
        Ok(s3::read(folder, fresh)?.map(|state| Self::detached(state, fresh)))
    }

    fn detached(state: JobState, is_doomed: bool) -> Self {
        Self { state, is_doomed, ..Self::in_memory() }
    }

    pub fn is_doomed(&self) -> bool {
        self.is_doomed
    }

    /// Stores nothing, so that a start that fails leaves the old state.
    pub fn start_over(&mut self) {
        self.state = JobState { owner: self.state.owner.take(), ..JobState::fresh() };
        (self.resumed, self.is_doomed) = (false, false);
    }

    pub fn state(&self) -> &JobState {
        &self.state
    }

    /// Only state on S3 can be out of reach, or be taken over.
    pub fn tenure(&self) -> Option<&Arc<Tenure>> {
        match &self.place {
            Place::S3(checkpoint) => Some(checkpoint.tenure()),
            Place::Shared(shared) => Some(&shared.tenure),
            Place::Memory | Place::Disk(_) => None,
        }
    }

    /// Fails if another process is known to have taken over. Never waits.
    pub fn check_owned(&self) -> Result<()> {
        self.tenure().map_or(Ok(()), |tenure| tenure.check())
    }

    /// Comes before all that only the owner may do to a sink. Waits out an outage.
    pub fn confirm_owned(&self) -> Result<()> {
        self.tenure().map_or(Ok(()), |tenure| tenure.confirm())
    }

    /// Begins an attempt from the completed checkpoint. The tables of the last must be gone.
    pub fn keyed(&mut self, memory_bytes: usize) -> Result<KeyedState> {
        self.keys.remove_all_but(&self.listed);
        Ok(KeyedState::new(self.keys.clone(), &self.state.completed, memory_bytes))
    }

    /// The folder that the state was read from, if there was any.
    pub fn resumed_from(&self) -> Option<String> {
        match &self.place {
            Place::Disk(folder) if self.resumed => Some(folder.path.display().to_string()),
            Place::S3(checkpoint) if self.resumed => Some(checkpoint.url()),
            _ => None,
        }
    }

    /// Keeps what sinks need to finish their last commit. Stores nothing, so that a crash before
    /// the new positions are known leaves the old ones, not the start modes.
    pub fn forget_positions(&mut self) {
        self.state.completed.sources.clear();
        self.state.pending = None;
        self.resumed = false;
    }

    /// Returns once the changed state would survive a power cut.
    pub fn update(&mut self, change: impl FnOnce(&mut JobState)) -> Result<()> {
        change(&mut self.state);
        let listed = self.state.file_names();
        // After a failed write, either state may be stored.
        self.listed.extend(listed.iter().cloned());
        match &mut self.place {
            Place::Memory | Place::Shared(_) => {}
            Place::Disk(folder) => folder.write(&self.state)?,
            Place::S3(checkpoint) => checkpoint.write(&mut self.state)?,
        }
        self.listed.extend(self.keys.take_retired());
        self.listed.difference(&listed).for_each(|name| self.keys.remove(name));
        self.listed = listed;
        if let Place::S3(checkpoint) = &self.place {
            checkpoint.copies.sweep();
        }
        Ok(())
    }

    /// Removes only what the job wrote: the folder may be the user's.
    pub fn clear(mut self) -> Result<()> {
        match &mut self.place {
            Place::Memory | Place::Shared(_) => return Ok(()),
            Place::Disk(folder) => folder.remove_checkpoint()?,
            // A deletion takes no condition, so a late one could hit a successor's checkpoint.
            Place::S3(checkpoint) => checkpoint.write(&mut JobState::vacant())?,
        }
        self.keys.remove_all_but(&BTreeSet::new());
        if let Place::Disk(folder) = &self.place {
            folder.remove_if_default();
        }
        Ok(())
    }
}
