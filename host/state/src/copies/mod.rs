//! Files on a shelf, and their copies in a local folder, which are what is written and read.

mod cache;
mod shelf;

use std::collections::BTreeSet;
use std::io;
use std::path::Path;
use std::sync::Arc;

use mqflow_connector_api as api;
use mqflow_objects::error_in;
use parking_lot::Mutex;
use tempfile::NamedTempFile;
use tracing::warn;

pub use self::cache::Cache;
pub use self::shelf::Shelf;
use crate::{Result, Tenure};

pub struct Copies {
    shelf: Shelf,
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
    pub fn new(shelf: Shelf, tenure: Arc<Tenure>, cache: Cache) -> Arc<Self> {
        let (names, downloading) = Default::default();
        Arc::new(Self { shelf, tenure, cache, names, downloading })
    }

    /// For a folder of the shelf, with a local one inside this one's.
    pub fn below(&self, name: &str) -> Result<Arc<Self>> {
        Ok(Self::new(self.shelf.below(name), self.tenure.clone(), self.cache.inner()?))
    }

    pub fn local_folder(&self) -> &Path {
        self.cache.path()
    }

    pub fn url(&self, name: &str) -> String {
        self.shelf.url(name)
    }

    /// None of them may be deleted before the next write of the checkpoint has succeeded.
    pub fn find_existing(&self) -> Result<()> {
        self.names.lock().known.extend(self.shelf.list()?);
        Ok(())
    }

    /// Tells which files others have left, with the same proviso. Waits out an outage.
    pub fn find_foreign(&self) -> Result<Vec<String>> {
        let mut found = self.tenure.patiently(|| self.shelf.list())?;
        let known = &mut self.names.lock().known;
        found.retain(|name| known.insert(name.clone()));
        Ok(found)
    }

    pub fn names(&self) -> BTreeSet<String> {
        self.names.lock().known.clone()
    }

    pub fn upload(&self, name: &str) -> Result<()> {
        self.names.lock().known.insert(name.into());
        self.tenure.patiently(|| self.shelf.send(name, &self.local_folder().join(name)))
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
                && let Some(mut content) = self.shelf.open(name)?
            {
                let mut draft = NamedTempFile::new_in(self.local_folder()).map_err(failure)?;
                io::copy(&mut content, &mut draft).map_err(failure)?;
                draft.persist(&path).map_err(|it| failure(it.error))?;
            }
            Ok(())
        })?;
        // A successor may have deleted it, which is no damage.
        self.tenure.confirm()
    }

    pub fn local_failure(&self, name: &str, cause: &io::Error) -> api::Error {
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
        match self.shelf.delete_all(doomed.iter().map(String::as_str)) {
            Ok(()) => {}
            Err(cause) if cause.is_retryable() => self.names.lock().doomed.extend(doomed),
            Err(cause) => warn!("{cause}; files that no checkpoint lists stay there"),
        }
    }
}
