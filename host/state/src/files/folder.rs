//! Where files of keys and scratch folders lie, and which of them are ours to delete.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use tempfile::TempDir;
use xxhash_rust::xxh3::Xxh3;

use crate::copies::Copies;
use crate::{Error, Result, StateFile};

/// What stands around a name's 16 hexadecimal digits.
type Pattern = (&'static str, &'static str);

const KEYS: Pattern = ("mqflow-keys-", ".parquet");
const LIST: Pattern = ("mqflow-list-", "");
const SCRATCH: Pattern = ("mqflow-scratch-", "");

fn new_name((start, end): Pattern) -> String {
    format!("{start}{:016x}{end}", fastrand::u64(..))
}

fn matches((start, end): Pattern, name: &str) -> bool {
    let digits = name.strip_prefix(start).and_then(|rest| rest.strip_suffix(end));
    digits.is_some_and(|it| it.len() == 16 && it.bytes().all(|digit| digit.is_ascii_hexdigit()))
}

/// For the file that lists those of one partition.
pub fn new_list_name() -> String {
    new_name(LIST)
}

/// Whether it is a file of keys, or a list of such files.
pub fn is_ours(name: &str) -> bool {
    matches(KEYS, name) || matches(LIST, name)
}

#[derive(Default)]
pub struct KeyFolder {
    /// None for state that is on a shelf, or ends with the process.
    kept: Option<PathBuf>,
    shelved: Option<Arc<Copies>>,
    temporary: OnceLock<io::Result<TempDir>>,
    /// Files that a merge replaced, which a stored checkpoint may still list.
    retired: Mutex<Vec<String>>,
}

impl KeyFolder {
    pub fn at(path: &Path) -> Self {
        Self { kept: Some(path.into()), ..Self::default() }
    }

    pub fn shelved(copies: Arc<Copies>) -> Self {
        Self { shelved: Some(copies), ..Self::default() }
    }

    /// A temporary folder with those of `files` that are still there.
    pub fn copied_from(folder: &mqflow_objects::Folder, files: &[StateFile]) -> Result<Self> {
        let copy = Self::default();
        for file in files.iter().filter(|file| matches(KEYS, &file.name)) {
            let Some((bytes, _)) = folder.get(&file.name)? else { continue };
            fs::write(copy.path()?.join(&file.name), bytes)
                .map_err(|cause| copy.failure("copy", cause))?;
        }
        Ok(copy)
    }

    fn given(&self) -> Option<&Path> {
        self.kept.as_deref().or(self.shelved.as_deref().map(Copies::local_folder))
    }

    fn existing(&self) -> Option<&Path> {
        self.given().or_else(|| Some(self.temporary.get()?.as_ref().ok()?.path()))
    }

    fn path(&self) -> Result<&Path> {
        let Some(given) = self.given() else {
            let made = self.temporary.get_or_init(|| TempDir::with_prefix("mqflow-"));
            return made.as_ref().map(TempDir::path).map_err(|cause| self.failure("keep", cause));
        };
        Ok(given)
    }

    /// The disk is full or has failed.
    pub fn failure(&self, action: &str, cause: impl Display) -> Error {
        let folder = self.existing().map_or_else(std::env::temp_dir, Path::to_owned);
        Error::fatal(format_args!("cannot {action} keyed state in {}: {cause}", folder.display()))
            .with_help(match self.kept {
                Some(_) => {
                    "make room on that disk, or move the folder to another and name it with \
                     --state-dir; the job then goes on from its last checkpoint"
                }
                None => "make room on that disk, or name a folder on another in TMPDIR",
            })
    }

    pub fn damage(&self, file: &StateFile, cause: impl Display) -> Error {
        let place = match &self.shelved {
            Some(copies) => copies.url(&file.name),
            None => self.existing().unwrap_or(Path::new("")).join(&file.name).display().to_string(),
        };
        Error::refusal(format_args!("the saved state {place} is damaged: {cause}")).with_help(
            "restore that file, or else the whole folder, from a backup; with none, --fresh \
                 discards the state and starts from each table's start mode",
        )
    }

    pub fn new_scratch_path(&self) -> Result<PathBuf> {
        Ok(self.path()?.join(new_name(SCRATCH)))
    }

    pub fn create(self: &Arc<Self>) -> Result<(Draft, File)> {
        let name = new_name(KEYS);
        let handle = File::create_new(self.path()?.join(&name))
            .map_err(|cause| self.failure("write", cause))?;
        Ok((Draft { folder: self.clone(), file: StateFile { name, ..Default::default() } }, handle))
    }

    /// Checks every byte first, so that nothing ever parses a damaged file.
    pub fn open(&self, file: &StateFile) -> Result<File> {
        let unreadable = |cause: io::Error| match cause.kind() {
            io::ErrorKind::NotFound => self.damage(file, "the file is missing"),
            _ => Error::fatal(format_args!(
                "cannot read the saved state {}: {cause}",
                self.existing().unwrap_or(Path::new("")).join(&file.name).display()
            )),
        };
        self.shelved.iter().try_for_each(|copies| copies.download(&file.name))?;
        let mut handle = File::open(self.path()?.join(&file.name)).map_err(unreadable)?;
        let bytes = handle.metadata().map_err(unreadable)?.len();
        if bytes != file.bytes {
            return Err(self.damage(file, format_args!("it has {bytes} bytes, not {}", file.bytes)));
        }
        let (mut hasher, mut buffer) = (Xxh3::new(), vec![0; bytes.min(64 << 10) as usize]);
        while let read @ 1.. = handle.read(&mut buffer).map_err(unreadable)? {
            hasher.update(&buffer[..read]);
        }
        if hasher.digest() != file.checksum {
            return Err(self.damage(file, "its checksum does not match"));
        }
        Ok(handle)
    }

    /// Makes the names of new files survive a power cut.
    pub fn sync(&self) -> Result<()> {
        self.sync_entry("")
    }

    fn sync_entry(&self, name: &str) -> Result<()> {
        let Some(kept) = &self.kept else { return Ok(()) };
        (File::open(kept.join(name)).and_then(|handle| handle.sync_all()))
            .map_err(|cause| self.failure("write", cause))
    }

    pub fn retire(&self, files: impl Iterator<Item = StateFile>) {
        self.retired.lock().extend(files.map(|file| file.name));
    }

    pub fn take_retired(&self) -> Vec<String> {
        std::mem::take(&mut self.retired.lock())
    }

    /// A file that stays is an orphan for the next start to remove.
    pub fn remove(&self, name: &str) {
        if let Some(folder) = self.existing().filter(|_| is_ours(name)) {
            let _ = fs::remove_file(folder.join(name));
            self.shelved.iter().for_each(|copies| copies.doom(name));
        }
    }

    /// Everything in the folder, whoever made it.
    pub fn names(&self) -> BTreeSet<String> {
        let entries = self.existing().and_then(|folder| fs::read_dir(folder).ok());
        entries
            .into_iter()
            .flatten()
            .flatten()
            .flat_map(|it| it.file_name().into_string())
            .chain(self.shelved.iter().flat_map(|copies| copies.names()))
            .collect()
    }

    /// Removes what earlier attempts left behind. None may still run.
    pub fn remove_all_but(&self, listed: &BTreeSet<String>) {
        let Some(folder) = self.existing() else { return };
        for name in self.names() {
            if matches(SCRATCH, &name) {
                let _ = fs::remove_dir_all(folder.join(name));
            } else if !listed.contains(&name) {
                self.remove(&name);
            }
        }
    }
}

/// A file that no checkpoint lists yet. Dropping it removes it.
pub struct Draft {
    folder: Arc<KeyFolder>,
    pub file: StateFile,
}

impl Draft {
    pub fn sync(&self) -> Result<()> {
        match &self.folder.shelved {
            Some(copies) => copies.upload(&self.file.name),
            None => self.folder.sync_entry(&self.file.name),
        }
    }

    pub fn keep(mut self, run: u64) -> StateFile {
        StateFile { run, ..std::mem::take(&mut self.file) }
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        self.folder.remove(&self.file.name);
    }
}
