//! A folder on S3. A large part is an upload that its commit completes. Bytes too few for a piece
//! of an upload are its tail: a hidden object, which is all that a small part ever needs.

use mqflow_connector_api::{Context, ErrorKind, Result};
use mqflow_objects::{Folder, Location, MOST_PARTS, SMALLEST_PART};
use serde::{Deserialize, Serialize};

use super::store::{HiddenFile, Staged, Store};

/// Ends the hidden object that names an upload, since those cannot be listed.
const NOTE_SUFFIX: &str = ".upload";

#[derive(Clone, Serialize, Deserialize)]
pub struct Upload {
    id: String,
    /// One for each piece.
    pub tags: Vec<String>,
}

#[derive(Clone)]
pub struct Bucket {
    folder: Folder,
    staging: String,
}

struct ObjectFile {
    bucket: Bucket,
    part: Staged,
    tail: Vec<u8>,
}

impl Bucket {
    pub fn open(url: &str, context: &Context) -> Result<Self> {
        let folder = Folder::open(&Location::parse(url)?)?;
        Ok(Self { folder, staging: format!(".staging-{}", context.job_id) })
    }

    fn hidden(&self, name: &str) -> String {
        format!("{}/{name}", self.staging)
    }

    fn note_of(&self, part: &Staged) -> String {
        self.hidden(&part.name) + NOTE_SUFFIX
    }

    fn complete(&self, path: &str, upload: &Upload, tail: Option<&str>) -> Result<bool> {
        let Upload { id, mut tags } = upload.clone();
        if let Some(tail) = tail {
            if self.folder.head(path)?.is_some() {
                return Ok(true);
            }
            let Some((bytes, _)) = self.folder.get(tail)? else { return Ok(false) };
            let tag = self.folder.put_part(path, &id, tags.len(), bytes);
            tags.push(tag.map_err(|error| match error.kind {
                ErrorKind::Fatal => error.with_help(format_args!(
                    "if its upload was aborted, as by a lifecycle rule, only its last rows are \
                     left, in {}; move that object away to go on",
                    self.folder.url(tail)
                )),
                _ => error,
            })?);
        }
        self.folder.complete_upload(path, &id, &tags)
    }
}

impl Store for Bucket {
    fn create(&mut self, part: Staged) -> Result<Box<dyn HiddenFile>> {
        Ok(Box::new(ObjectFile { bucket: self.clone(), part, tail: Vec::new() }))
    }

    fn publish(&mut self, part: &Staged) -> Result<bool> {
        let (path, tail) = (part.path(), part.tail_name().map(|name| self.hidden(&name)));
        let is_there = match (&part.upload, &tail) {
            (Some(upload), _) => self.complete(&path, upload, tail.as_deref())?,
            (None, Some(tail)) if self.folder.copy(tail, &path)? => true,
            (None, _) => self.folder.head(&path)?.is_some(),
        };
        if is_there {
            let note = part.upload.as_ref().map(|_| self.note_of(part));
            tail.iter().chain(&note).try_for_each(|name| self.folder.delete(name))?;
        }
        Ok(is_there)
    }

    fn mark(&mut self, path: &str) -> Result<()> {
        self.folder.put(path, Vec::new())
    }

    fn sync(&mut self) -> Result<()> {
        Ok(())
    }

    fn list_hidden(&self) -> Result<Vec<String>> {
        let objects = self.folder.list(&self.staging)?;
        Ok(objects.iter().filter_map(|it| Some(it.name.rsplit_once('/')?.1.to_owned())).collect())
    }

    fn remove_hidden(&self, name: &str) -> Result<()> {
        let hidden = self.hidden(name);
        if name.ends_with(NOTE_SUFFIX)
            && let Some((note, _)) = self.folder.get(&hidden)?
            && let Some((path, id)) = String::from_utf8_lossy(&note).split_once('\n')
        {
            self.folder.abort_upload(path, id)?;
        }
        self.folder.delete(&hidden)
    }

    /// With room for the row, or the group of rows, that goes past it.
    fn largest_part(&self) -> u64 {
        (MOST_PARTS * 9 / 10 * SMALLEST_PART) as u64
    }
}

impl ObjectFile {
    fn upload_tail(&mut self) -> Result<()> {
        let (folder, path) = (&self.bucket.folder, self.part.path());
        let note = self.bucket.note_of(&self.part);
        let upload = match &mut self.part.upload {
            Some(upload) => upload,
            None => {
                let id = folder.begin_upload(&path)?;
                folder.put(&note, format!("{path}\n{id}"))?;
                self.part.upload.insert(Upload { id, tags: Vec::new() })
            }
        };
        let piece = std::mem::take(&mut self.tail);
        upload.tags.push(folder.put_part(&path, &upload.id, upload.tags.len(), piece)?);
        self.part.tail = None;
        Ok(())
    }
}

impl HiddenFile for ObjectFile {
    /// Some stores want all pieces but the last to be of one size.
    fn write(&mut self, mut bytes: &[u8]) -> Result<()> {
        while let Some(piece) = bytes.split_off(..SMALLEST_PART - self.tail.len()) {
            self.tail.extend_from_slice(piece);
            self.upload_tail()?;
        }
        self.tail.extend_from_slice(bytes);
        Ok(())
    }

    fn held_bytes(&self) -> usize {
        self.tail.len()
    }

    fn save(&mut self, is_final: bool) -> Result<Staged> {
        let has_upload = self.part.upload.is_some();
        if has_upload && self.tail.is_empty() {
            return Ok(self.part.clone());
        }
        if has_upload && is_final {
            self.upload_tail()?;
        } else if self.part.tail.replace(self.tail.len()) != self.part.tail
            && let Some(name) = self.part.tail_name()
        {
            self.bucket.folder.put(&self.bucket.hidden(&name), self.tail.clone())?;
        }
        Ok(self.part.clone())
    }
}
