//! Writes part files, hidden by a leading dot until their checkpoint is complete.

use std::fs;
use std::io::{BufWriter, Write};
use std::path::PathBuf;

use mqflow_connector_api::{Barrier, Batch, Context, Host, Recovery, Result, State, Table, Writer};
use serde::{Deserialize, Serialize};

use super::framing::{Content, Framing};
use super::parts::{self, Parts};
use super::syncing_file::SyncingFile;
use super::{absolute_path_of, cannot, path_of};

/// A part is named `part-<job>-<checkpoint>-<writer>`. The number only keeps the parts in order.
pub struct PartWriter {
    parts: Parts,
    absolute_folder: String,
    framing: Framing,
    job_prefix: String,
    writer_id: String,
    next_checkpoint: u64,
    open: Option<(String, BufWriter<SyncingFile>)>,
    prepared: Option<String>,
    /// This job's hidden files at the start. Some are for its other writers to publish.
    leftovers: Vec<PathBuf>,
    host: Host,
}

/// The part that a checkpoint covers.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Saved {
    InFolder {
        name: String,
        folder: String,
    },
    /// Older state.
    Name(String),
}

impl PartWriter {
    pub fn open(table: &Table, context: &Context) -> Result<Self> {
        let folder = path_of(table)?;
        fs::create_dir_all(&folder).map_err(cannot("create the folder", &folder))?;
        Ok(Self {
            parts: Parts { folder, of_replica: table.replica.is_some() },
            absolute_folder: absolute_path_of(table)?,
            framing: Framing::of(table)?,
            job_prefix: format!("part-{}-", context.job_id),
            writer_id: format!("{}-{:08x}", context.index, fastrand::u32(..)),
            next_checkpoint: 1,
            open: None,
            prepared: None,
            leftovers: Vec::new(),
            host: context.host.clone(),
        })
    }

    /// The part is in the table's folder, unless 'path' has changed and the files have not moved.
    fn finish(&self, saved: Saved) -> Result<()> {
        let (name, folder) = match saved {
            Saved::InFolder { name, folder } => (name, folder),
            Saved::Name(name) => (name, self.absolute_folder.clone()),
        };
        let earlier = Parts { folder: PathBuf::from(&folder), of_replica: false };
        if !self.parts.finish(&name)? && !earlier.finish(&name)? {
            // No failure: whoever reads the folder may take published files away.
            self.host.warn(format_args!(
                "the last checkpoint's file {name} is missing from {folder}; unless it was taken \
                 away after it was published, its rows are lost: look for .{name}, and rename it \
                 without the dot"
            ));
        }
        Ok(())
    }

    /// Every writer has recovered by now, so no state lists what is still hidden.
    fn remove_leftovers(&mut self) -> Result<()> {
        let mut paths = self.leftovers.drain(..);
        paths.try_for_each(|path| parts::remove(&path).map_err(cannot("remove", &path)))
    }
}

impl Writer for PartWriter {
    fn recover(&mut self, recovery: &Recovery) -> Result<()> {
        self.next_checkpoint = recovery.checkpoint + 1;
        recovery.states.iter().try_for_each(|state| self.finish(state.get()?))?;
        self.leftovers = self.parts.list_hidden(&self.job_prefix)?;
        for path in self.parts.list_of_replicas()? {
            if let Err(cause) = parts::remove_unless_locked(&path) {
                self.host.warn(cannot("remove", &path)(cause));
            }
        }
        Ok(())
    }

    fn write(&mut self, batch: &Batch) -> Result<()> {
        let (_, output) = match &mut self.open {
            Some(open) => open,
            None => {
                let name =
                    format!("{}{:010}-{}", self.job_prefix, self.next_checkpoint, self.writer_id);
                let file = self.parts.create(&name)?;
                self.open
                    .insert((name, BufWriter::with_capacity(256 << 10, SyncingFile::new(file))))
            }
        };
        let mut encoded = Vec::new();
        let written = (0..batch.len()).try_for_each(|index| {
            let message = batch.values().get(index).unwrap_or_default();
            match self.framing.content {
                Content::Base64 => {
                    encoded.clear();
                    base64_simd::STANDARD.encode_append(message, &mut encoded);
                    output.write_all(&encoded)?;
                }
                _ => output.write_all(message)?,
            }
            output.write_all(b"\n")
        });
        written.map_err(cannot("write into", &self.parts.folder))
    }

    fn prepare(&mut self, barrier: &Barrier) -> Result<State> {
        self.next_checkpoint = barrier.checkpoint + 1;
        self.remove_leftovers()?;
        let Some((name, mut output)) = self.open.take() else { return Ok(State::default()) };
        let synced = output.flush().and_then(|()| output.get_mut().sync());
        synced.map_err(cannot("write into", &self.parts.folder))?;
        // A replica has no state from which a later start could publish its files.
        if self.parts.of_replica {
            return self.parts.publish(&name).map(|()| State::default());
        }
        self.parts.sync()?;
        self.prepared = Some(name.clone());
        State::new(&Saved::InFolder { name, folder: self.absolute_folder.clone() })
    }

    fn commit(&mut self, _checkpoint: u64) -> Result<()> {
        self.prepared.take().map_or(Ok(()), |name| self.parts.publish(&name))
    }

    fn close(&mut self) -> Result<()> {
        self.remove_leftovers()
    }
}
