//! The rows of one Parquet file or Avro container, from a saved position on.

use std::sync::Arc;

use mqflow_connector_api::{Batch, Error, Result};

use super::position::FilePosition;
use super::stored_file::StoredFile;
use crate::builtin::filesystem::containers::{Container, ContainerReader, RangedRead};

const SAMPLE_BYTES: u64 = 64 << 10;

pub struct ContainerRows {
    pub position: FilePosition,
    /// Whether the saved position was in another file of this name.
    pub is_replacement: bool,
    /// `None` if there is nothing left to read.
    reader: Option<Box<dyn ContainerReader>>,
}

impl ContainerRows {
    pub fn resume(
        file: &Arc<StoredFile>,
        saved: FilePosition,
        container: &Container,
    ) -> Result<Self> {
        if file.is_pipe() {
            let message = format!("cannot read {}: this format needs a regular file", file.id);
            return Err(Error::fatal(message).with_help("save what the pipe gives in a file"));
        }
        let checksum = Some(fingerprint(file)?);
        let is_same = saved.checksum == checksum;
        let position = if is_same { saved } else { FilePosition::default() };
        let has_rows = !(position.done || file.is_empty());
        Ok(Self {
            reader: has_rows.then(|| container.reader(file.clone(), position.lines)),
            position: FilePosition { checksum, ..position.reopened(file.stamp) },
            is_replacement: !is_same && saved.lines > 0,
        })
    }

    pub fn fill(&mut self, id: &str, batch: &mut Batch) -> Result<()> {
        let Some(reader) = &mut self.reader else {
            self.position.done = true;
            return Ok(());
        };
        batch.set_origin(format_args!("{id}, row"));
        let has_more = reader.fill(batch);
        (self.position.lines, self.position.offset) = (reader.position(), reader.offset());
        let named = |error: Error| if error.message.contains(id) { error } else { error.at(id) };
        self.position.done = !has_more.map_err(named)?;
        Ok(())
    }
}

/// Of the size and both ends, as most columns may never be read. Those hold Parquet's sizes and
/// statistics, and Avro's random marker.
fn fingerprint(file: &StoredFile) -> Result<u32> {
    let (size, mut hasher) = (file.size(), crc32fast::Hasher::new());
    hasher.update(&size.to_le_bytes());
    let head = size.min(SAMPLE_BYTES);
    for range in [0..head, size.saturating_sub(SAMPLE_BYTES).max(head)..size] {
        if !range.is_empty() {
            hasher.update(&file.read(range)?);
        }
    }
    Ok(hasher.finalize())
}
