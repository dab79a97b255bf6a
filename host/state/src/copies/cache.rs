//! The temporary folder of a state on a shelf. No later run reads it.

use std::fs::{self, File};
use std::path::Path;
use std::{env, io};

use tempfile::TempDir;
use xxhash_rust::xxh3::xxh3_64;

use crate::{Error, Result};

pub struct Cache {
    folder: TempDir,
    _lock: Option<File>,
}

impl Cache {
    /// Also removes what killed owners of that state left, or a job that keeps crashing would fill
    /// the disk.
    pub fn new(url: &str) -> Result<Self> {
        let (parent, prefix) =
            (env::temp_dir(), format!("mqflow-{:016x}-", xxh3_64(url.as_bytes())));
        for entry in fs::read_dir(&parent).into_iter().flatten().flatten() {
            if entry.file_name().to_string_lossy().starts_with(&prefix)
                && entry.file_type().is_ok_and(|it| it.is_dir())
                && lock(&entry.path()).is_ok()
            {
                let _ = fs::remove_dir_all(entry.path());
            }
        }
        let made = TempDir::with_prefix_in(prefix, &parent)
            .and_then(|folder| Ok(Self { _lock: Some(lock(folder.path())?), folder }));
        made.map_err(|cause| refusal(&parent, &cause))
    }

    pub fn inner(&self) -> Result<Self> {
        let folder = TempDir::new_in(self.path()).map_err(|cause| refusal(self.path(), &cause))?;
        Ok(Self { folder, _lock: None })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

fn refusal(parent: &Path, cause: &io::Error) -> Error {
    Error::refusal(format_args!("cannot make a working folder in {}: {cause}", parent.display()))
        .with_help("state on S3 needs one, as do replicas: name a writable folder in TMPDIR")
}

fn lock(folder: &Path) -> io::Result<File> {
    let handle = File::open(folder)?;
    handle.try_lock()?;
    Ok(handle)
}
