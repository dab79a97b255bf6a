//! A file that is being read: its messages, and what each of them says about the file.

use std::sync::Arc;

use mqflow_connector_api::{Batch, Host, Result, Table};

use super::container_rows::ContainerRows;
use super::framing::Framing;
use super::header::Header;
use super::partitions::Partitions;
use super::position::{FilePosition, millis};
use super::records::Records;
use super::store::Store;
use super::stored_file::StoredFile;
use super::{FILE_MODIFIED, FILE_NAME, FILE_SIZE, container_of};
use crate::builtin::filesystem::containers::Container;

/// How one table's files are read.
pub struct Layout {
    pub store: Store,
    container: Option<Container>,
    framing: Framing,
    header: Header,
    partitions: Partitions,
    metadata_keys: Vec<String>,
    host: Host,
}

pub struct OpenFile {
    pub id: String,
    /// Whether a read has failed, so that it must be opened again at its position.
    pub is_broken: bool,
    content: Content,
    key: Option<Vec<u8>>,
    /// One per metadata column.
    metadata: Vec<Fact>,
}

enum Content {
    Records(Box<Records>),
    Rows(ContainerRows),
}

enum Fact {
    Text(String),
    Number(u64),
}

impl Layout {
    pub fn of(table: &Table, host: &Host) -> Result<Self> {
        Ok(Self {
            store: Store::of(table)?,
            container: container_of(table)?,
            framing: Framing::of(table)?,
            header: Header::new(table, host.clone())?,
            partitions: Partitions::of(table)?,
            metadata_keys: table.metadata.clone(),
            host: host.clone(),
        })
    }

    pub fn open_unfinished(&self, id: &str, saved: FilePosition) -> Result<OpenFile> {
        self.resume(self.store.open_unfinished(id)?, saved)
    }

    /// Goes on from `saved` if that is a position in this file, and else starts at its beginning.
    pub fn resume(&self, file: Arc<StoredFile>, saved: FilePosition) -> Result<OpenFile> {
        let id = file.id.clone();
        let (key, path) =
            (self.partitions.key_of(&id, self.store.name_of(&id))?, self.store.full_path(&id)?);
        let metadata = Vec::from_iter(self.metadata_keys.iter().map(|key| match key.as_str() {
            FILE_NAME => Fact::Text(path.rsplit('/').next().unwrap_or_default().into()),
            FILE_SIZE => Fact::Number(file.stamp.size),
            FILE_MODIFIED => Fact::Number(millis(file.modified)),
            _ => Fact::Text(path.clone()),
        }));
        let (is_replacement, content) = match &self.container {
            Some(container) => ContainerRows::resume(&file, saved, container)
                .map(|rows| (rows.is_replacement, Content::Rows(rows)))?,
            None => Records::resume(file, saved, &self.framing)
                .map(|records| (records.is_replacement, Content::Records(records.into())))?,
        };
        if is_replacement && saved.done {
            self.host.info(format_args!("{id} is a new file; reading it"));
        } else if is_replacement {
            self.host.warn(format_args!(
                "{id} was replaced before it was read to its end; reading the new file from its start"
            ));
        }
        Ok(OpenFile { id, is_broken: false, content, key, metadata })
    }

    fn fill_with_records(&self, records: &mut Records, batch: &mut Batch) -> Result<()> {
        batch.set_origin(format_args!("{}, line", records.file.id));
        while !batch.is_full()
            && let Some(line) = records.advance(&self.framing)?
        {
            if !self.header.takes(records, line, &self.framing)? {
                batch.push(Some(records.record()), Some(line));
            }
            if records.position.past_header {
                records.pass_lines(&self.framing, batch);
            }
        }
        records.settle();
        Ok(())
    }
}

impl OpenFile {
    pub fn position(&self) -> FilePosition {
        match &self.content {
            Content::Records(records) => records.position,
            Content::Rows(rows) => rows.position,
        }
    }

    /// Even after an error, the position is just past the last message.
    pub fn fill(&mut self, layout: &Layout, batch: &mut Batch) -> Result<()> {
        let before = batch.len();
        let filled = match &mut self.content {
            Content::Records(records) => layout.fill_with_records(records, batch),
            Content::Rows(rows) => rows.fill(&self.id, batch),
        };
        self.is_broken = filled.is_err();
        let added = before..batch.len();
        if let Some(key) = &self.key {
            added.clone().for_each(|_| batch.keys_mut().push(Some(key)));
        }
        for (column, fact) in batch.metadata_mut().iter_mut().zip(&self.metadata) {
            added.clone().for_each(|_| match fact {
                Fact::Text(text) => column.push_text(Some(text)),
                Fact::Number(number) => column.push_integer(Some(*number as i64)),
            });
        }
        filled
    }
}
