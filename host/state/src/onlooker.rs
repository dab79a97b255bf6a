//! A look at a job's state that changes nothing, and so can be taken while the job runs.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use mqflow_objects::Folder;

use crate::file_format::{self, STATE_FILE};
use crate::files::{KeyFolder, read_newest};
use crate::{BUCKETS, JobState, Result, StateFile, disk, s3};

/// Counting keys means reading all their files.
const MOST_COUNTED_BYTES: u64 = 64 << 20;

pub enum Onlooker {
    Disk(PathBuf),
    S3(Folder),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Holder {
    Nobody,
    Running,
    /// It has neither given up nor renewed its lease on S3.
    Silent,
}

impl Onlooker {
    pub fn on_disk(chosen: Option<&Path>, job_name: &str) -> Self {
        Self::Disk(chosen.map_or_else(|| disk::default_folder(job_name), Path::to_owned))
    }

    pub fn place(&self) -> String {
        match self {
            Self::Disk(path) => path.display().to_string(),
            Self::S3(folder) => folder.url(""),
        }
    }

    /// With the time at which it was stored.
    pub fn state(&self) -> Result<Option<(JobState, Option<SystemTime>)>> {
        Ok(match self {
            Self::Disk(path) => disk::read(path, false)?.map(|state| {
                (state, fs::metadata(path.join(STATE_FILE)).and_then(|it| it.modified()).ok())
            }),
            Self::S3(folder) => match folder.get(STATE_FILE)? {
                Some((bytes, object)) => file_format::read(&bytes, folder.url(STATE_FILE))?
                    .map(|state| (state, Some(object.modified))),
                None => None,
            },
        })
    }

    /// On S3 this can take some seconds.
    pub fn holder(&self) -> Result<Holder> {
        match self {
            Self::Disk(path) if disk::is_locked(path)? => Ok(Holder::Running),
            Self::Disk(_) => Ok(Holder::Nobody),
            Self::S3(folder) => s3::watch_holder(folder),
        }
    }

    /// `None` if the files are too large to read just for this. Fails if one is damaged, or if a
    /// running job has merged it away.
    pub fn count_keys(&self, files: &[StateFile]) -> Result<Option<u64>> {
        if files.iter().map(|file| file.bytes).sum::<u64>() > MOST_COUNTED_BYTES {
            return Ok(None);
        }
        let keys = match self {
            Self::Disk(path) => KeyFolder::at(path),
            Self::S3(folder) => KeyFolder::copied_from(folder, files)?,
        };
        let mut count = 0;
        read_newest(&keys, files, 0..BUCKETS as u16, |record| {
            count += u64::from(record.value.is_some());
            Ok(())
        })?;
        Ok(Some(count))
    }
}
