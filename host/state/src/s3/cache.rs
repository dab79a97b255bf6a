//! The temporary folder of a state on S3. No later run reads it.

use std::fs::{self, File};
use std::path::Path;
use std::{env, io};

use tempfile::TempDir;
use xxhash_rust::xxh3::xxh3_64;

use crate::{Error, Result};

pub struct Cache {
    folder: TempDir,
    _lock: File,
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
            .and_then(|folder| Ok(Self { _lock: lock(folder.path())?, folder }));
        made.map_err(|cause| {
            let parent = parent.display();
            Error::refusal(format_args!("cannot make a working folder in {parent}: {cause}"))
                .with_help("state on S3 needs one: name a writable folder in TMPDIR")
        })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

fn lock(folder: &Path) -> io::Result<File> {
    let handle = File::open(folder)?;
    handle.try_lock()?;
    Ok(handle)
}
