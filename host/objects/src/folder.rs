//! The objects below one location.

use std::ops::Range;
use std::sync::Arc;
use std::time::SystemTime;

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use mqflow_connector_api::{Error, Result};
use object_store::aws::AmazonS3;
use object_store::{GetOptions, ObjectMeta, ObjectStore, ObjectStoreExt, PutMode, UpdateVersion};

use crate::calls::{Fault, call, if_met};
use crate::{Access, Download, Location};

/// A name is relative to it, and is never escaped. The empty name is the location's own key.
#[derive(Clone)]
pub struct Folder {
    pub(crate) client: AmazonS3,
    pub(crate) location: Arc<Location>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Object {
    pub name: String,
    pub size: u64,
    pub modified: SystemTime,
    /// Its ETag, which changes with its content.
    pub version: String,
}

impl Object {
    fn new(name: &str, meta: &ObjectMeta) -> Self {
        let version = quoted(meta.e_tag.as_deref());
        Self { name: name.into(), size: meta.size, modified: meta.last_modified.into(), version }
    }

    /// Asks for this version and no other.
    pub(crate) fn request(&self, range: Range<u64>) -> GetOptions {
        let if_match = Some(self.version.clone()).filter(|version| !version.is_empty());
        GetOptions { if_match, range: Some(range.into()), ..GetOptions::default() }
    }
}

/// Some servers leave the quotes out of some replies.
fn quoted(tag: Option<&str>) -> String {
    tag.map(|tag| format!("\"{}\"", tag.trim_matches('"'))).unwrap_or_default()
}

impl Folder {
    /// With the job's settings and the process's environment. Makes no request.
    pub fn open(at: &Location) -> Result<Self> {
        Self::open_with(at, &Access::of_the_job().map_err(|error| error.at(at))?)
    }

    pub fn open_with(at: &Location, access: &Access) -> Result<Self> {
        Ok(Self { client: access.client(&at.bucket)?, location: Arc::new(at.clone()) })
    }

    /// The objects whose names begin with `name` and a slash.
    pub fn below(&self, name: &str) -> Self {
        Self { client: self.client.clone(), location: Arc::new(self.location.below(name)) }
    }

    pub fn url(&self, name: &str) -> String {
        self.location.url(name)
    }

    /// All objects at any depth below `under`, by name.
    pub fn list(&self, under: &str) -> Result<Vec<Object>> {
        let key = self.location.key(under)?;
        let found: Vec<ObjectMeta> =
            call("list", &self.url(under), || self.client.list(Some(&key)).try_collect())?;
        let named =
            |meta: &ObjectMeta| Some(Object::new(self.location.name_of(&meta.location)?, meta));
        let mut objects: Vec<_> =
            found.iter().filter(|meta| meta.location != key).filter_map(named).collect();
        objects.sort_by(|a, b| a.name.cmp(&b.name));
        // Some tools mark a folder with an empty object, whose last slash the library drops.
        let is_marker = |object: &Object| {
            let folder = format!("{}/", object.name);
            let next = objects.get(objects.partition_point(|it| it.name < folder));
            next.is_some_and(|next| next.name.starts_with(&folder))
        };
        Ok(objects.iter().filter(|it| it.size > 0 || !is_marker(it)).cloned().collect())
    }

    pub fn head(&self, name: &str) -> Result<Option<Object>> {
        let key = self.location.key(name)?;
        if key.is_root() {
            return Ok(None);
        }
        let meta = if_met(call("look at", &self.url(name), || self.client.head(&key)))?;
        Ok(meta.map(|meta| Object::new(name, &meta)))
    }

    pub fn get(&self, name: &str) -> Result<Option<(Bytes, Object)>> {
        let key = self.location.key(name)?;
        if_met(call("read", &self.url(name), || async {
            let reply = self.client.get(&key).await?;
            let object = Object::new(name, &reply.meta);
            Ok((reply.bytes().await?, object))
        }))
    }

    /// What the object has of `range`, or `None` if it is gone or replaced.
    pub fn read_range(&self, object: &Object, range: Range<u64>) -> Result<Option<Bytes>> {
        let (key, range) =
            (self.location.key(&object.name)?, range.start..range.end.min(object.size));
        if range.is_empty() {
            return Ok(Some(Bytes::new()));
        }
        if_met(call("read", &self.url(&object.name), || async {
            self.client.get_opts(&key, object.request(range.clone())).await?.bytes().await
        }))
    }

    pub fn read_from(&self, object: &Object, offset: u64) -> Download {
        Download::new(self.clone(), object.clone(), offset)
    }

    pub fn put(&self, name: &str, bytes: impl Into<Bytes>) -> Result<()> {
        let (key, bytes) = (self.location.key(name)?, bytes.into());
        call("write", &self.url(name), || self.client.put(&key, bytes.clone().into()))?;
        Ok(())
    }

    /// Writes only over that version, or with none only a new object. Gives the new version, or
    /// `None` if another writer came first.
    ///
    /// After a lost reply, the next try fails on the write before it. So an object that holds these
    /// very bytes counts as written, and rivals must never write the same.
    pub fn put_if(
        &self,
        name: &str,
        bytes: impl Into<Bytes>,
        version: Option<&str>,
    ) -> Result<Option<String>> {
        let (key, bytes) = (self.location.key(name)?, bytes.into());
        let mode = version.map_or(PutMode::Create, |version| {
            PutMode::Update(UpdateVersion { e_tag: Some(version.into()), version: None })
        });
        let write = || self.client.put_opts(&key, bytes.clone().into(), mode.clone().into());
        if let Some(reply) = if_met(call("write", &self.url(name), write))? {
            return Ok(Some(quoted(reply.e_tag.as_deref())));
        }
        match self.get(name)? {
            Some((found, object)) if found == bytes => Ok(Some(object.version)),
            found if found.as_ref().map(|(_, object)| object.version.as_str()) == version => {
                Err(Error::retryable(format_args!(
                    "cannot write {}: the server refused a condition that holds",
                    self.url(name)
                )))
            }
            _ => Ok(None),
        }
    }

    /// On the server, which takes up to 5 GiB. Tells whether there was anything to copy.
    pub fn copy(&self, from: &str, to: &str) -> Result<bool> {
        let (source, target) = (self.location.key(from)?, self.location.key(to)?);
        match call("copy", &self.url(from), || self.client.copy(&source, &target)) {
            Ok(()) => Ok(true),
            Err(Fault::Other(error)) if error.is_retryable() => Err(error),
            // Servers differ in what they answer for a missing source.
            Err(fault) => self.head(from)?.map_or(Ok(false), |_| Err(fault.into())),
        }
    }

    pub fn delete(&self, name: &str) -> Result<()> {
        let key = self.location.key(name)?;
        if_met(call("delete", &self.url(name), || self.client.delete(&key))).map(drop)
    }

    /// Several at a time.
    pub fn delete_all<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> Result<()> {
        let keys = names.into_iter().map(|it| self.location.key(it)).collect::<Result<Vec<_>>>()?;
        Ok(call("delete in", &self.url(""), || async {
            let mut replies = self.client.delete_stream(stream::iter(keys.clone()).map(Ok).boxed());
            while let Some(reply) = replies.next().await {
                if !matches!(reply, Err(object_store::Error::NotFound { .. })) {
                    reply?;
                }
            }
            Ok(())
        })?)
    }
}
