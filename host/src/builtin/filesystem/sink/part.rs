//! One file that is being written.

use std::time::Instant;

use mqflow_connector_api::{Batch, Payload, Result, Table};

use super::store::{HiddenFile, Staged};
use crate::builtin::filesystem::containers::{Container, ContainerWriter};
use crate::builtin::filesystem::framing::{Content, Framing};
use crate::builtin::filesystem::{file_columns, payload_of};

const BUFFER_BYTES: usize = 128 << 10;
/// A container's size is looked at after this many rows.
const ROWS_AT_ONCE: usize = 4096;

pub enum Encoding {
    Lines,
    Base64,
    Container(Container),
}

impl Encoding {
    pub fn of(table: &Table) -> Result<Self> {
        Ok(match Container::of(table, &file_columns(table))? {
            Some(container) => Self::Container(container),
            None if matches!(Framing::of(table)?.content, Content::Base64) => Self::Base64,
            None => Self::Lines,
        })
    }

    pub fn payload(&self, table: &Table) -> Result<Payload> {
        match self {
            Self::Container(container) => Ok(container.payload()),
            Self::Lines | Self::Base64 => payload_of(table),
        }
    }
}

pub struct Part {
    file: Box<dyn HiddenFile>,
    container: Option<Box<dyn ContainerWriter>>,
    is_base64: bool,
    buffer: Vec<u8>,
    /// The bytes that have left the buffer.
    written: u64,
    pub opened_at: Instant,
    pub written_at: Instant,
}

impl Part {
    pub fn new(file: Box<dyn HiddenFile>, encoding: &Encoding) -> Result<Self> {
        let container = match encoding {
            Encoding::Container(container) => Some(container.writer()?),
            Encoding::Lines | Encoding::Base64 => None,
        };
        let (is_base64, now) = (matches!(encoding, Encoding::Base64), Instant::now());
        let buffer = Vec::new();
        Ok(Self { file, container, is_base64, buffer, written: 0, opened_at: now, written_at: now })
    }

    /// Takes rows off the front of `rows`, until it is larger than `size`. Tells whether it is.
    pub fn write(&mut self, batch: &Batch, rows: &mut &[u32], size: u64) -> Result<bool> {
        self.written_at = Instant::now();
        while let [row, rest @ ..] = *rows {
            let mut unwritten = 0;
            if let Some(container) = &mut self.container {
                let some;
                (some, *rows) = rows.split_at(rows.len().min(ROWS_AT_ONCE));
                container.write(batch, some, &mut self.buffer)?;
                unwritten = container.buffered_bytes();
            } else {
                *rows = rest;
                let message = batch.values().get(*row as usize).unwrap_or_default();
                match self.is_base64 {
                    true => base64_simd::STANDARD.encode_append(message, &mut self.buffer),
                    false => self.buffer.extend_from_slice(message),
                }
                self.buffer.push(b'\n');
            }
            if self.buffer.len() >= BUFFER_BYTES {
                self.empty_buffer()?;
            }
            if self.written + (self.buffer.len() + unwritten) as u64 > size {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn empty_buffer(&mut self) -> Result<()> {
        self.file.write(&self.buffer)?;
        self.written += self.buffer.len() as u64;
        self.buffer.clear();
        self.buffer.shrink_to(2 * BUFFER_BYTES);
        Ok(())
    }

    pub fn held_bytes(&self) -> usize {
        let in_container = self.container.as_ref().map_or(0, |it| it.buffered_bytes());
        in_container + self.buffer.len() + self.file.held_bytes()
    }

    /// Frees what memory it can, and stays open.
    pub fn flush(&mut self) -> Result<()> {
        if let Some(container) = &mut self.container {
            container.flush(&mut self.buffer)?;
        }
        self.empty_buffer()
    }

    /// See [`HiddenFile::save`]. For a container it must be final.
    pub fn save(&mut self, is_final: bool) -> Result<Staged> {
        if let Some(container) = self.container.take() {
            container.finish(&mut self.buffer)?;
        }
        self.empty_buffer()?;
        self.file.save(is_final)
    }
}
