//! A local state folder: locked by one process, and its checkpoint replaced atomically.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

use crate::file_format::{self, STATE_FILE};
use crate::{Error, JobState, Result};

const DEFAULT_PARENT: &str = ".mqflow";
const DRAFT_FILE: &str = "checkpoint.new";
/// An onlooker holds the lock for an instant, which must not keep a job from starting.
const LOCK_TRIES: u32 = 25;
const LOCK_PAUSE: Duration = Duration::from_millis(10);

pub struct Folder {
    pub path: PathBuf,
    /// Holds the lock, which the system releases however the process ends.
    handle: File,
    pub is_default: bool,
}

impl Folder {
    pub fn lock(chosen: Option<&Path>, job_name: &str) -> Result<Self> {
        let path = chosen.map_or_else(|| default_folder(job_name), Path::to_owned);
        Ok(Self { handle: lock(&path)?, path, is_default: chosen.is_none() })
    }

    pub fn write(&self, state: &JobState) -> Result<()> {
        self.replace(state).map_err(|cause| failure("write a checkpoint in", &self.path, &cause))
    }

    fn replace(&self, state: &JobState) -> io::Result<()> {
        let draft = self.path.join(DRAFT_FILE);
        let mut file = File::create(&draft)?;
        file.write_all(&file_format::encode(state)?)?;
        file.sync_data()?;
        fs::rename(draft, self.path.join(STATE_FILE))?;
        self.handle.sync_all()
    }

    pub fn remove_checkpoint(&self) -> Result<()> {
        (fs::remove_file(self.path.join(STATE_FILE)).and_then(|()| self.handle.sync_all()))
            .map_err(|cause| failure("clear the state in", &self.path, &cause))
    }

    /// It stays if anything else is in it, as does its parent.
    pub fn remove_if_default(&self) {
        if self.is_default {
            let _ = fs::remove_dir(&self.path).and_then(|()| fs::remove_dir(DEFAULT_PARENT));
        }
    }
}

impl Drop for Folder {
    /// Closing is not enough while a child process that is starting shares the handle.
    fn drop(&mut self) {
        let _ = self.handle.unlock();
    }
}

/// State that is to be discarded need not be readable.
pub fn read(path: &Path, is_discarded: bool) -> Result<Option<JobState>> {
    let file = path.join(STATE_FILE);
    let saved = match fs::read(&file) {
        Ok(bytes) => file_format::read(&bytes, file.display()),
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(cause) => Err(failure("read the state in", path, &cause)),
    };
    if is_discarded { Ok(saved.unwrap_or(None)) } else { saved }
}

fn failure(action: &str, path: &Path, cause: &io::Error) -> Error {
    Error::fatal(format_args!("cannot {action} {}: {cause}", path.display()))
}

/// A job's name is text, never a path.
pub fn default_folder(job_name: &str) -> PathBuf {
    const ESCAPED: &AsciiSet = &CONTROLS.add(b'/').add(b'\\').add(b'%');
    let escape = |c: char| match c {
        c if c.is_ascii() => utf8_percent_encode(c.encode_utf8(&mut [0; 4]), ESCAPED).to_string(),
        c => c.to_string(),
    };
    let name = match job_name {
        "." | ".." => job_name.replace('.', "%2E"),
        _ => job_name.chars().map(escape).collect(),
    };
    Path::new(DEFAULT_PARENT).join(name)
}

fn lock(path: &Path) -> Result<File> {
    let unusable = |cause: io::Error| {
        Error::refusal(format_args!("cannot use the state folder {}: {cause}", path.display()))
            .with_help("name a writable one with --state-dir")
    };
    fs::create_dir_all(path).map_err(unusable)?;
    let handle = File::open(path).map_err(unusable)?;
    for _ in 0..LOCK_TRIES {
        match handle.try_lock() {
            Ok(()) => return Ok(handle),
            Err(TryLockError::Error(cause)) => return Err(unusable(cause)),
            Err(TryLockError::WouldBlock) => thread::sleep(LOCK_PAUSE),
        }
    }
    Err(Error::in_use(path.display()))
}

pub fn is_locked(path: &Path) -> Result<bool> {
    match File::open(path).map_err(TryLockError::Error).and_then(|it| it.try_lock_shared()) {
        Ok(()) => Ok(false),
        Err(TryLockError::WouldBlock) => Ok(true),
        Err(TryLockError::Error(cause)) if cause.kind() == io::ErrorKind::NotFound => Ok(false),
        Err(TryLockError::Error(cause)) => Err(failure("read the state in", path, &cause)),
    }
}
