//! Where files outlast the process that made them: on S3, or in a folder that replicas share.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use mqflow_connector_api::{Error, Result};
use mqflow_objects::{Bytes, Folder, error_in};
use walkdir::WalkDir;

/// A larger file goes up in parts, so that it is never in memory whole.
const PART_BYTES: u64 = 8 << 20;

/// Each name is written once, and nobody learns of it before that is done.
#[derive(Clone)]
pub enum Shelf {
    Disk(PathBuf),
    S3(Folder),
}

impl Shelf {
    pub fn below(&self, name: &str) -> Self {
        match self {
            Self::Disk(path) => Self::Disk(path.join(name)),
            Self::S3(folder) => Self::S3(folder.below(name)),
        }
    }

    pub fn url(&self, name: &str) -> String {
        match self {
            Self::Disk(path) => path.join(name).display().to_string(),
            Self::S3(folder) => folder.url(name),
        }
    }

    /// At any depth.
    pub fn list(&self) -> Result<Vec<String>> {
        let path = match self {
            Self::S3(folder) => {
                return Ok(folder.list("")?.into_iter().map(|it| it.name).collect());
            }
            Self::Disk(path) => path,
        };
        let files = WalkDir::new(path).into_iter().flatten().filter(|it| it.file_type().is_file());
        Ok(files
            .filter_map(|it| Some(it.path().strip_prefix(path).ok()?.to_str()?.into()))
            .collect())
    }

    /// Returns once it would survive a power cut.
    pub fn send(&self, name: &str, local: &Path) -> Result<()> {
        let failure = |cause| self.failure("write", name, &cause);
        let mut file = File::open(local).map_err(failure)?;
        let size = file.metadata().map_err(failure)?.len();
        let folder = match self {
            Self::Disk(path) => return copy_durably(&mut file, path, name).map_err(failure),
            Self::S3(folder) => folder,
        };
        let next_part = || -> Result<Bytes> {
            let mut part = Vec::with_capacity(size.min(PART_BYTES) as usize);
            (&file).take(PART_BYTES).read_to_end(&mut part).map_err(failure)?;
            Ok(Bytes::from(part))
        };
        if size <= PART_BYTES {
            return folder.put(name, next_part()?);
        }
        let id = folder.begin_upload(name)?;
        let parts = 0..size.div_ceil(PART_BYTES) as usize;
        let sent = (parts.map(|index| folder.put_part(name, &id, index, next_part()?)))
            .collect::<Result<Vec<_>>>()
            .and_then(|tags| folder.complete_upload(name, &id, &tags));
        if sent == Ok(true) {
            return Ok(());
        }
        let _ = folder.abort_upload(name, &id);
        sent?;
        Err(Error::retryable(format_args!("the upload of {} is gone", self.url(name))))
    }

    /// `None` if there is no such file. The reader's errors go through [`error_in`].
    pub fn open(&self, name: &str) -> Result<Option<Box<dyn Read>>> {
        match self {
            Self::S3(folder) => {
                Ok(folder.head(name)?.map(|object| Box::new(folder.read_from(&object, 0)) as _))
            }
            Self::Disk(path) => match File::open(path.join(name)) {
                Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
                opened => Ok(Some(Box::new(opened.map_err(|it| self.failure("read", name, &it))?))),
            },
        }
    }

    pub fn delete_all<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> Result<()> {
        let path = match self {
            Self::S3(folder) => return folder.delete_all(names),
            Self::Disk(path) => path,
        };
        names.into_iter().try_for_each(|name| match fs::remove_file(path.join(name)) {
            Err(cause) if cause.kind() != io::ErrorKind::NotFound => {
                Err(self.failure("delete", name, &cause))
            }
            _ => Ok(()),
        })
    }

    fn failure(&self, verb: &str, name: &str, cause: &io::Error) -> Error {
        let own = || Error::fatal(format_args!("cannot {verb} {}: {cause}", self.url(name)));
        error_in(cause).unwrap_or_else(own)
    }
}

fn copy_durably(file: &mut File, folder: &Path, name: &str) -> io::Result<()> {
    let missing = folder.ancestors().take_while(|it| !it.as_os_str().is_empty() && !it.exists());
    let changed = 1 + missing.count();
    fs::create_dir_all(folder)?;
    let mut copy = File::create(folder.join(name))?;
    io::copy(file, &mut copy)?;
    copy.sync_data()?;
    folder.ancestors().take(changed).try_for_each(|it| File::open(it)?.sync_all())
}
