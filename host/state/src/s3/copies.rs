//! Files of keys on S3, and their copies in a local folder, which are what is written and read.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use mqflow_connector_api as api;
use mqflow_objects::{Bytes, Folder, error_in};
use parking_lot::Mutex;
use tempfile::NamedTempFile;
use tracing::warn;

use super::Tenure;
use super::cache::Cache;
use crate::Result;

/// A larger file goes up in parts, so that it is never in memory whole.
const PART_BYTES: u64 = 8 << 20;

pub struct Copies {
    folder: Folder,
    tenure: Arc<Tenure>,
    cache: Cache,
    names: Mutex<Names>,
    /// Tables that restore side by side need the same files.
    downloading: Mutex<()>,
}

#[derive(Default)]
struct Names {
    /// What we found at the start or have sent. A later listing could show a successor's files.
    known: BTreeSet<String>,
    doomed: BTreeSet<String>,
}

impl Copies {
    pub(super) fn new(folder: Folder, tenure: Arc<Tenure>) -> Result<Self> {
        let cache = Cache::new(&folder.url(""))?;
        Ok(Self { folder, tenure, cache, names: Mutex::default(), downloading: Mutex::default() })
    }

    pub fn local_folder(&self) -> &Path {
        self.cache.path()
    }

    pub fn url(&self, name: &str) -> String {
        self.folder.url(name)
    }

    /// None of them may be deleted before the next write of the checkpoint has succeeded.
    pub fn find_existing(&self) -> Result<()> {
        let found = self.folder.list("")?;
        self.names.lock().known.extend(found.into_iter().map(|object| object.name));
        Ok(())
    }

    pub fn names(&self) -> BTreeSet<String> {
        self.names.lock().known.clone()
    }

    pub fn upload(&self, name: &str) -> Result<()> {
        self.names.lock().known.insert(name.into());
        self.tenure.patiently(|| self.send(name))
    }

    fn send(&self, name: &str) -> api::Result<()> {
        let unreadable = |cause| self.local_failure(name, &cause);
        let file = &File::open(self.local_folder().join(name)).map_err(unreadable)?;
        let size = file.metadata().map_err(unreadable)?.len();
        let next_part = || -> api::Result<Bytes> {
            let mut part = Vec::with_capacity(size.min(PART_BYTES) as usize);
            file.take(PART_BYTES).read_to_end(&mut part).map_err(unreadable)?;
            Ok(Bytes::from(part))
        };
        if size <= PART_BYTES {
            return self.folder.put(name, next_part()?);
        }
        let id = self.folder.begin_upload(name)?;
        let parts = 0..size.div_ceil(PART_BYTES) as usize;
        let sent = (parts.map(|index| self.folder.put_part(name, &id, index, next_part()?)))
            .collect::<api::Result<Vec<_>>>()
            .and_then(|tags| self.folder.complete_upload(name, &id, &tags));
        if sent == Ok(true) {
            return Ok(());
        }
        let _ = self.folder.abort_upload(name, &id);
        sent?;
        Err(api::Error::retryable(format_args!("the upload of {} is gone", self.url(name))))
    }

    /// Leaves the local file missing if the object is.
    pub fn download(&self, name: &str) -> Result<()> {
        let path = self.local_folder().join(name);
        if path.exists() {
            return Ok(());
        }
        let _turn = self.downloading.lock();
        self.tenure.patiently(|| {
            let failure = |it| error_in(&it).unwrap_or_else(|| self.local_failure(name, &it));
            if !path.exists()
                && let Some(object) = self.folder.head(name)?
            {
                let mut draft = NamedTempFile::new_in(self.local_folder()).map_err(failure)?;
                io::copy(&mut self.folder.read_from(&object, 0), &mut draft).map_err(failure)?;
                draft.persist(&path).map_err(|it| failure(it.error))?;
            }
            Ok(())
        })?;
        // A successor may have deleted it, which is no damage.
        self.tenure.confirm()
    }

    fn local_failure(&self, name: &str, cause: &io::Error) -> api::Error {
        let (url, folder) = (self.url(name), self.local_folder().display());
        api::Error::fatal(format_args!("cannot keep a copy of {url} in {folder}: {cause}"))
            .with_help("make room on that disk, or name a folder on another in TMPDIR")
    }

    /// The next [`Self::sweep`] deletes the object.
    pub fn doom(&self, name: &str) {
        let mut names = self.names.lock();
        let known = names.known.take(name);
        names.doomed.extend(known);
    }

    /// What stays is for the next sweep, or the next start.
    pub fn sweep(&self) {
        if !self.tenure.is_untroubled() {
            return;
        }
        let doomed = std::mem::take(&mut self.names.lock().doomed);
        match self.folder.delete_all(doomed.iter().map(String::as_str)) {
            Ok(()) => {}
            Err(cause) if cause.is_retryable() => self.names.lock().doomed.extend(doomed),
            Err(cause) => warn!("{cause}; files that no checkpoint lists stay there"),
        }
    }
}
