//! The bytes of one file, on disk or in S3.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::time::SystemTime;

use bytes::Bytes;
use mqflow_connector_api::{Error, Result};
use mqflow_objects::{Folder, Object};

use super::position::Stamp;
use crate::builtin::filesystem::containers::RangedRead;

pub type Stream = Box<dyn Read + Send>;

pub struct StoredFile {
    pub id: String,
    pub stamp: Stamp,
    pub modified: SystemTime,
    body: Body,
}

enum Body {
    Disk(Arc<File>),
    Pipe(Arc<File>),
    S3(Folder, Object),
}

/// Has a place of its own in the file, so several can read it.
struct DiskStream(Arc<File>, u64);

impl Read for DiskStream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read_at(buffer, self.1).inspect(|length| self.1 += *length as u64)
    }
}

impl StoredFile {
    pub fn on_disk(id: &str, file: File) -> io::Result<Self> {
        let facts = file.metadata()?;
        let body = if facts.is_file() { Body::Disk(file.into()) } else { Body::Pipe(file.into()) };
        Ok(Self { id: id.into(), stamp: Stamp::of(&facts), modified: facts.modified()?, body })
    }

    pub fn in_s3(id: &str, folder: &Folder, object: Object) -> Self {
        let (stamp, modified) = (Stamp::of_object(&object), object.modified);
        Self { id: id.into(), stamp, modified, body: Body::S3(folder.clone(), object) }
    }

    /// A pipe can be read only once, and from its start.
    pub fn is_pipe(&self) -> bool {
        matches!(self.body, Body::Pipe(_))
    }

    pub fn is_empty(&self) -> bool {
        self.stamp.size == 0 && !self.is_pipe()
    }

    pub fn stream_from(&self, offset: u64) -> Stream {
        match &self.body {
            Body::Pipe(file) if offset == 0 => Box::new(file.clone()),
            Body::Disk(file) | Body::Pipe(file) => Box::new(DiskStream(file.clone(), offset)),
            Body::S3(folder, object) => Box::new(folder.read_from(object, offset)),
        }
    }

    /// After a retryable one, the file must be opened again.
    pub fn fault(&self, cause: io::Error) -> Error {
        if matches!(self.body, Body::S3(..)) && cause.kind() == ErrorKind::NotFound {
            return Error::retryable(format_args!("{} changed while it was read", self.id));
        }
        mqflow_objects::error_in(&cause)
            .unwrap_or_else(|| Error::fatal(format_args!("cannot read {}: {cause}", self.id)))
    }
}

impl RangedRead for StoredFile {
    fn size(&self) -> u64 {
        self.stamp.size
    }

    fn read(&self, range: Range<u64>) -> Result<Bytes> {
        match &self.body {
            Body::Disk(file) | Body::Pipe(file) => {
                let mut bytes = vec![0; range.end.saturating_sub(range.start) as usize];
                file.read_exact_at(&mut bytes, range.start).map_err(|cause| self.fault(cause))?;
                Ok(bytes.into())
            }
            Body::S3(folder, object) => (folder.read_range(object, range)?)
                .ok_or_else(|| self.fault(ErrorKind::NotFound.into())),
        }
    }
}
