//! The folder of a sink, where a part file is hidden by a leading dot until it is published.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use mqflow_connector_api::Result;

use super::cannot;

/// Ends a replica's hidden files, which no state lists. Its writer keeps each one locked.
const REPLICA_SUFFIX: &str = ".replica";

pub struct Parts {
    pub folder: PathBuf,
    pub of_replica: bool,
}

impl Parts {
    pub fn hidden(&self, name: &str) -> PathBuf {
        let suffix = if self.of_replica { REPLICA_SUFFIX } else { "" };
        self.folder.join(format!(".{name}{suffix}"))
    }

    pub fn create(&self, name: &str) -> Result<File> {
        let path = self.hidden(name);
        loop {
            let file = File::create_new(&path).map_err(cannot("create", &path))?;
            if !self.of_replica {
                return Ok(file);
            }
            // Another replica may have removed it before it was locked.
            let locked = file.lock().and_then(|()| file.metadata());
            if locked.map_err(cannot("lock", &path))?.nlink() > 0 {
                return Ok(file);
            }
        }
    }

    pub fn publish(&self, name: &str) -> Result<()> {
        let hidden = self.hidden(name);
        fs::rename(&hidden, self.folder.join(name)).map_err(cannot("publish", &hidden))?;
        self.sync()
    }

    /// Publishes the part unless that was done. False if the folder has it under neither name.
    pub fn finish(&self, name: &str) -> Result<bool> {
        let exists = |path: &Path| path.try_exists().map_err(cannot("look for", path));
        if exists(&self.hidden(name))? {
            self.publish(name)?;
            return Ok(true);
        }
        Ok(exists(&self.folder.join(name))? && self.sync().map(|()| true)?)
    }

    pub fn sync(&self) -> Result<()> {
        let synced = File::open(&self.folder).and_then(|folder| folder.sync_all());
        synced.map_err(cannot("sync", &self.folder))
    }

    /// The hidden parts whose names start with `prefix`.
    pub fn list_hidden(&self, prefix: &str) -> Result<Vec<PathBuf>> {
        let (start, mut paths) = (format!(".{prefix}"), Vec::new());
        for entry in fs::read_dir(&self.folder).map_err(cannot("list", &self.folder))? {
            let entry = entry.map_err(cannot("list", &self.folder))?;
            if entry.file_name().as_encoded_bytes().starts_with(start.as_bytes()) {
                paths.push(entry.path());
            }
        }
        Ok(paths)
    }

    /// The hidden parts of replicas, live or dead.
    pub fn list_of_replicas(&self) -> Result<Vec<PathBuf>> {
        let mut paths = self.list_hidden("part-")?;
        paths.retain(|path| path.to_string_lossy().ends_with(REPLICA_SUFFIX));
        Ok(paths)
    }
}

pub fn remove(path: &Path) -> io::Result<()> {
    unless_gone(fs::remove_file(path))
}

/// The system releases a lock however its process ends.
pub fn remove_unless_locked(path: &Path) -> io::Result<()> {
    unless_gone(File::options().write(true).open(path).and_then(|file| match file.try_lock() {
        Err(fs::TryLockError::WouldBlock) => Ok(()),
        locked => locked.map_err(io::Error::from).and_then(|()| fs::remove_file(path)),
    }))
}

fn unless_gone(result: io::Result<()>) -> io::Result<()> {
    result.or_else(|cause| if cause.kind() == ErrorKind::NotFound { Ok(()) } else { Err(cause) })
}
