//! Objects that are written in parts, and appear at once. Another process can finish an upload.

use bytes::Bytes;
use mqflow_connector_api::Result;
use object_store::multipart::{MultipartStore, PartId};

use crate::Folder;
use crate::calls::{Fault, call, if_met};

/// For every part but the last.
pub const SMALLEST_PART: usize = 5 << 20;
pub const MOST_PARTS: usize = 10_000;

impl Folder {
    /// Gives the upload's id.
    pub fn begin_upload(&self, name: &str) -> Result<String> {
        let key = self.location.key(name)?;
        Ok(call("begin to write", &self.url(name), || self.client.create_multipart(&key))?)
    }

    /// Parts count from 0. Gives the part's tag.
    pub fn put_part(
        &self,
        name: &str,
        id: &str,
        index: usize,
        bytes: impl Into<Bytes>,
    ) -> Result<String> {
        let (key, id, bytes) = (self.location.key(name)?, id.to_owned(), bytes.into());
        let write = || self.client.put_part(&key, &id, index, bytes.clone().into());
        Ok(call("write a part of", &self.url(name), write)?.content_id)
    }

    /// Safe to repeat. False if neither the upload nor its object is there.
    pub fn complete_upload(&self, name: &str, id: &str, tags: &[String]) -> Result<bool> {
        let (key, id) = (self.location.key(name)?, id.to_owned());
        let parts = || tags.iter().map(|tag| PartId { content_id: tag.clone() }).collect();
        let complete = || self.client.complete_multipart(&key, &id, parts());
        match call("finish writing", &self.url(name), complete) {
            Ok(_) => Ok(true),
            Err(Fault::Unmet(_)) => Ok(self.head(name)?.is_some()),
            Err(Fault::Other(error)) => Err(error),
        }
    }

    pub fn abort_upload(&self, name: &str, id: &str) -> Result<()> {
        let (key, id) = (self.location.key(name)?, id.to_owned());
        let abort = || self.client.abort_multipart(&key, &id);
        if_met(call("give up writing", &self.url(name), abort)).map(drop)
    }
}
