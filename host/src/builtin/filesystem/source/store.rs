//! Where a source's files are: on disk, or in S3. A file's id is its path or its URL.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use mqflow_connector_api::{Error, Result, Table};
use mqflow_objects::{Folder, Object};

use super::position::Stamp;
use super::stored_file::StoredFile;
use super::{cannot, location_of, path_of};

#[derive(Clone)]
pub enum Store {
    Disk(PathBuf),
    S3(Folder),
}

/// What is under the name of a file that was read.
pub enum Sighting {
    File(Stamp),
    /// It has nothing to read again.
    Pipe,
    Gone,
}

/// Looks at many files. In S3 one listing stands for a request about each.
pub struct Survey(Option<HashMap<String, Stamp>>);

impl Store {
    pub fn of(table: &Table) -> Result<Self> {
        match location_of(table)? {
            Some(location) => Folder::open(&location).map(Self::S3),
            None => path_of(table).map(Self::Disk),
        }
    }

    /// What follows the table's path in `id`.
    pub fn name_of<'a>(&self, id: &'a str) -> &'a str {
        let name = match self {
            Self::Disk(root) => Path::new(id).strip_prefix(root).ok().and_then(Path::to_str),
            Self::S3(folder) => id.strip_prefix(&folder.url("")),
        };
        name.unwrap_or(id).trim_start_matches('/')
    }

    /// The path as Flink has it: absolute, and without scheme or bucket.
    pub fn full_path(&self, id: &str) -> Result<String> {
        match self {
            Self::Disk(_) => (std::path::absolute(id).map(|path| path.display().to_string()))
                .map_err(cannot("read", Path::new(id))),
            Self::S3(_) => Ok(format!("/{}", id.splitn(4, '/').nth(3).unwrap_or_default())),
        }
    }

    /// `None` if it is gone.
    pub fn open(&self, id: &str) -> Result<Option<Arc<StoredFile>>> {
        let file = match self {
            Self::Disk(_) => match File::open(id).and_then(|it| StoredFile::on_disk(id, it)) {
                Err(cause) if cause.kind() == ErrorKind::NotFound => None,
                opened => Some(opened.map_err(cannot("read", Path::new(id)))?),
            },
            Self::S3(folder) => {
                folder.head(self.name_of(id))?.map(|it| StoredFile::in_s3(id, folder, it))
            }
        };
        Ok(file.map(Arc::new))
    }

    pub fn open_unfinished(&self, id: &str) -> Result<Arc<StoredFile>> {
        let gone = || Error::fatal(format_args!("cannot read {id}: it does not exist"));
        self.open(id).and_then(|file| file.ok_or_else(gone)).map_err(|error| match error.help {
            None if !error.is_retryable() => error.with_help(
                "the job has yet to finish this file: make it readable, or put an empty file in its \
                 place if it is gone for good",
            ),
            _ => error,
        })
    }

    pub fn survey(&self) -> Result<Survey> {
        let Self::S3(folder) = self else { return Ok(Survey(None)) };
        let stamped = |object: Object| (folder.url(&object.name), Stamp::of_object(&object));
        Ok(Survey(Some(objects_in(folder)?.into_iter().map(stamped).collect())))
    }
}

/// Those under the path, or else the one that it names.
pub fn objects_in(folder: &Folder) -> Result<Vec<Object>> {
    let objects = folder.list("")?;
    if objects.is_empty() { Ok(Vec::from_iter(folder.head("")?)) } else { Ok(objects) }
}

impl Survey {
    pub fn look_at(&self, id: &str) -> io::Result<Sighting> {
        if let Some(listed) = &self.0 {
            return Ok(listed.get(id).map_or(Sighting::Gone, |stamp| Sighting::File(*stamp)));
        }
        match fs::metadata(id) {
            Ok(file) if file.is_file() => Ok(Sighting::File(Stamp::of(&file))),
            Ok(file) if !file.is_dir() => Ok(Sighting::Pipe),
            Err(cause)
                if !matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                Err(cause)
            }
            _ => Ok(Sighting::Gone),
        }
    }
}
