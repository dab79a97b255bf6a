//! Where a sink's parts are kept: first hidden, then published.

use mqflow_connector_api::{Context, Result};
use serde::{Deserialize, Serialize};

use super::disk::Disk;
use super::s3::{Bucket, Upload};

/// What it takes to publish the rows that a hidden part had at a checkpoint.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Staged {
    pub name: String,
    /// The path of its folders, with a `/` after each.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub partition: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub extension: String,
    /// On disk, if the file may have grown since.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub length: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub upload: Option<Upload>,
    /// On S3, the size of the hidden object with the bytes that are in no upload.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tail: Option<usize>,
}

impl Staged {
    /// Its path once it is published.
    pub fn path(&self) -> String {
        format!("{}{}{}", self.partition, self.name, self.extension)
    }

    /// No two checkpoints give one name to tails that differ.
    pub fn tail_name(&self) -> Option<String> {
        let pieces = self.upload.as_ref().map_or(0, |upload| upload.tags.len());
        Some(format!("{}.{pieces}.{}", self.name, self.tail?))
    }
}

/// A table's folder. What is done to it is safe from a crash only after [`Store::sync`].
pub trait Store: Send {
    /// Comes before any source of the job looks for its files.
    fn make_root(&self) -> Result<()> {
        Ok(())
    }

    fn create(&mut self, part: Staged) -> Result<Box<dyn HiddenFile>>;

    /// Safe to repeat. False if the part is there neither hidden nor published.
    fn publish(&mut self, part: &Staged) -> Result<bool>;

    /// Writes an empty file.
    fn mark(&mut self, path: &str) -> Result<()>;

    fn sync(&mut self) -> Result<()>;

    /// The names of all that this job has hidden.
    fn list_hidden(&self) -> Result<Vec<String>>;

    /// It need not be there any more.
    fn remove_hidden(&self, name: &str) -> Result<()>;

    /// The most bytes of one part.
    fn largest_part(&self) -> u64 {
        u64::MAX
    }
}

pub trait HiddenFile: Send {
    fn write(&mut self, bytes: &[u8]) -> Result<()>;

    /// Those in memory, which only the end of the part would free.
    fn held_bytes(&self) -> usize {
        0
    }

    /// Returns once a crash cannot lose what was written. Unless it `is_final`, more may follow.
    fn save(&mut self, is_final: bool) -> Result<Staged>;
}

/// Changes nothing there.
pub fn open(folder: &str, context: &Context, of_replica: bool) -> Result<Box<dyn Store>> {
    Ok(match mqflow_objects::is_url(folder) {
        true => Box::new(Bucket::open(folder, context)?),
        false => Box::new(Disk::new(folder, context, of_replica)),
    })
}
