//! A local folder. A hidden part has a leading dot, and lies in the root whatever its partition, so
//! that a start need not search all partitions.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use mqflow_connector_api::{Context, Error, Host, Result};

use super::store::{HiddenFile, Staged, Store};
use super::syncing_file::SyncingFile;
use crate::builtin::filesystem::cannot;

/// Ends a replica's hidden files, which no state lists. Its writer keeps each one locked.
const REPLICA_SUFFIX: &str = ".replica";

pub struct Disk {
    root: PathBuf,
    job_prefix: String,
    of_replica: bool,
    /// The folders whose entries have changed since the last sync.
    changed: BTreeSet<PathBuf>,
    host: Host,
}

struct DiskFile {
    file: SyncingFile,
    path: PathBuf,
    part: Staged,
    length: u64,
    synced: u64,
}

impl Disk {
    pub fn new(root: &str, context: &Context, of_replica: bool) -> Self {
        Self {
            root: root.into(),
            job_prefix: format!("part-{}-", context.job_id),
            of_replica,
            changed: BTreeSet::new(),
            host: context.host.clone(),
        }
    }

    fn hidden(&self, name: &str) -> PathBuf {
        let suffix = if self.of_replica { REPLICA_SUFFIX } else { "" };
        self.root.join(format!(".{name}{suffix}"))
    }

    /// Makes the folders above a file that is about to appear.
    fn make_way(&mut self, path: &Path) -> Result<()> {
        let folders = path.ancestors().skip(1).take_while(|folder| folder.starts_with(&self.root));
        self.changed.extend(folders.map(Path::to_owned));
        let folder = path.parent().unwrap_or(&self.root);
        fs::create_dir_all(folder).map_err(cannot("create the folder", folder))
    }
}

impl Store for Disk {
    fn make_root(&self) -> Result<()> {
        fs::create_dir_all(&self.root).map_err(cannot("create the folder", &self.root))
    }

    fn create(&mut self, part: Staged) -> Result<Box<dyn HiddenFile>> {
        let path = self.hidden(&part.name);
        self.changed.insert(self.root.clone());
        let file = loop {
            let file = File::create_new(&path).map_err(cannot("create", &path))?;
            if !self.of_replica {
                // For `truncate`. Only replicas need a file system that has locks.
                let _ = file.try_lock();
                break file;
            }
            // Another replica may have removed it before it was locked.
            let locked = file.lock().and_then(|()| file.metadata());
            if locked.map_err(cannot("lock", &path))?.nlink() > 0 {
                break file;
            }
        };
        Ok(Box::new(DiskFile { file: SyncingFile::new(file), path, part, length: 0, synced: 0 }))
    }

    fn publish(&mut self, part: &Staged) -> Result<bool> {
        let (hidden, path) = (self.hidden(&part.name), self.root.join(part.path()));
        let exists = |path: &Path| path.try_exists().map_err(cannot("look for", path));
        if !exists(&hidden)? {
            // An earlier run may have ended before its sync.
            return Ok(exists(&path)? && self.make_way(&path).map(|()| true)?);
        }
        part.length.map_or(Ok(()), |length| truncate(&hidden, length))?;
        self.make_way(&path)?;
        fs::rename(&hidden, &path).map_err(cannot("publish", &hidden))?;
        Ok(true)
    }

    fn mark(&mut self, path: &str) -> Result<()> {
        let path = self.root.join(path);
        self.make_way(&path)?;
        File::create(&path).map(drop).map_err(cannot("create", &path))
    }

    fn sync(&mut self) -> Result<()> {
        std::mem::take(&mut self.changed).iter().try_for_each(|folder| {
            // Whoever reads the partitions may take one away at once.
            let synced = File::open(folder).and_then(|folder| folder.sync_all());
            unless_gone(synced).map_err(cannot("sync", folder))
        })
    }

    /// Also removes the parts of dead replicas.
    fn list_hidden(&self) -> Result<Vec<String>> {
        let mut names = Vec::new();
        for entry in fs::read_dir(&self.root).map_err(cannot("list", &self.root))? {
            let entry = entry.map_err(cannot("list", &self.root))?;
            let name = entry.file_name();
            let Some(name) = name.to_str().and_then(|name| name.strip_prefix('.')) else {
                continue;
            };
            if name.starts_with("part-") && name.ends_with(REPLICA_SUFFIX) {
                if let Err(cause) = remove_unless_locked(&entry.path()) {
                    self.host.warn(cannot("remove", &entry.path())(cause));
                }
            } else if name.starts_with(&self.job_prefix) {
                names.push(name.to_owned());
            }
        }
        Ok(names)
    }

    fn remove_hidden(&self, name: &str) -> Result<()> {
        let path = self.hidden(name);
        unless_gone(fs::remove_file(&path)).map_err(cannot("remove", &path))
    }
}

impl HiddenFile for DiskFile {
    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.length += bytes.len() as u64;
        self.file.write_all(bytes).map_err(cannot("write into", &self.path))
    }

    fn save(&mut self, is_final: bool) -> Result<Staged> {
        if std::mem::replace(&mut self.synced, self.length) < self.length {
            self.file.sync().map_err(cannot("write into", &self.path))?;
        }
        Ok(Staged { length: (!is_final).then_some(self.length), ..self.part.clone() })
    }
}

/// Cuts off the rows that came after the checkpoint.
fn truncate(path: &Path, length: u64) -> Result<()> {
    let file = File::options().write(true).open(path).map_err(cannot("open", path))?;
    let found = file.metadata().map_err(cannot("open", path))?.len();
    if found < length {
        let cause =
            format!("{} has {found} bytes, but had {length} at the checkpoint", path.display());
        return Err(Error::fatal(cause)
            .with_help("restore it; or rename it without the dot, to go on with what is left"));
    }
    match file.try_lock() {
        // A former owner of the state lives, and would write on into the published file.
        Err(fs::TryLockError::WouldBlock) => replace_with_start(path, length),
        _ => file.set_len(length).and_then(|()| file.sync_all()),
    }
    .map_err(cannot("truncate", path))
}

fn replace_with_start(path: &Path, length: u64) -> io::Result<()> {
    let draft = path.with_extension("copy");
    let mut copy = File::create(&draft)?;
    io::copy(&mut File::open(path)?.take(length), &mut copy)?;
    copy.sync_all()?;
    fs::rename(draft, path)
}

/// The system releases a lock however its process ends.
fn remove_unless_locked(path: &Path) -> io::Result<()> {
    unless_gone(File::options().write(true).open(path).and_then(|file| match file.try_lock() {
        Err(fs::TryLockError::WouldBlock) => Ok(()),
        locked => locked.map_err(io::Error::from).and_then(|()| fs::remove_file(path)),
    }))
}

fn unless_gone(result: io::Result<()>) -> io::Result<()> {
    result.or_else(|cause| if cause.kind() == ErrorKind::NotFound { Ok(()) } else { Err(cause) })
}
