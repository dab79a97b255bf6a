//! The object `checkpoint`, which only its owner can replace.

use std::sync::Arc;
use std::time::Duration;

use mqflow_objects::Folder;

use super::Tenure;
use super::lease::Lease;
use crate::copies::{Cache, Copies, Shelf};
use crate::file_format::{self, STATE_FILE};
use crate::{Error, JobState, Result};

pub struct S3Checkpoint {
    folder: Folder,
    pub copies: Arc<Copies>,
    version: Option<String>,
    writes: u64,
    lease: Lease,
}

/// What a folder holds, whoever owns it.
pub fn read(folder: &Folder, is_discarded: bool) -> Result<Option<JobState>> {
    let Some((bytes, _)) = folder.get(STATE_FILE)? else { return Ok(None) };
    let saved = file_format::read(&bytes, folder.url(STATE_FILE));
    if is_discarded { Ok(saved.unwrap_or(None)) } else { saved }
}

impl S3Checkpoint {
    /// Fails in an outage: a server that was never reached is more likely a wrong address.
    pub fn take_over(
        folder: Folder,
        term: Duration,
        is_discarded: bool,
    ) -> Result<(Self, Option<JobState>)> {
        let lease = Lease::take(&folder, term)?;
        let cache = Cache::new(&folder.url(""))?;
        let copies = Copies::new(Shelf::S3(folder.clone()), lease.tenure.clone(), cache);
        let mut this = Self { folder, copies, version: None, writes: 0, lease };
        loop {
            let found = this.folder.get(STATE_FILE)?;
            this.version = found.as_ref().map(|(_, object)| object.version.clone());
            // Had we been frozen since taking the lease, that version could be a successor's.
            this.tenure().confirm()?;
            let url = this.folder.url(STATE_FILE);
            let saved = match found.map_or(Ok(None), |(bytes, _)| file_format::read(&bytes, url)) {
                // No former owner knows this version, and a start that fails must leave it.
                Err(_) if is_discarded => return Ok((this, None)),
                saved => saved?,
            };
            let bytes = this.stamp(&mut saved.clone().unwrap_or_else(JobState::vacant))?;
            this.version = this.folder.put_if(STATE_FILE, bytes, this.version.as_deref())?;
            if this.version.is_some() {
                return Ok((this, saved));
            }
        }
    }

    pub fn tenure(&self) -> &Arc<Tenure> {
        &self.lease.tenure
    }

    pub fn url(&self) -> String {
        self.folder.url("")
    }

    pub fn write(&mut self, state: &mut JobState) -> Result<()> {
        let bytes = mqflow_objects::Bytes::from(self.stamp(state)?);
        let write = || self.folder.put_if(STATE_FILE, bytes.clone(), self.version.as_deref());
        let version = self.tenure().patiently(write)?.ok_or_else(|| self.tenure().lose())?;
        self.version = Some(version);
        self.tenure().confirm()
    }

    /// A version is a hash of the content, so no content may ever come twice.
    fn stamp(&mut self, state: &mut JobState) -> Result<Vec<u8>> {
        self.writes += 1;
        state.stamp = Some(format!("{}-{}", self.lease.holder, self.writes));
        file_format::encode(state).map_err(|cause| {
            Error::fatal(format_args!("cannot write a checkpoint in {}: {cause}", self.url()))
        })
    }
}

impl Drop for S3Checkpoint {
    fn drop(&mut self) {
        self.copies.sweep();
    }
}
