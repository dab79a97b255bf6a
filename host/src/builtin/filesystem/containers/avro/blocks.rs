//! Cuts a file into its header and its blocks.

use std::fmt::Display;
use std::sync::Arc;

use bytes::Bytes;
use mqflow_connector_api::{Error, Result};
use mqflow_formats::avro::Input;

use super::super::RangedRead;
use super::codec::NAMES;
use super::{CODEC_KEY, Codec, MAGIC, MOST_BLOCK_BYTES, Marker, SCHEMA_KEY};

const READ_AHEAD: u64 = 1 << 20;
const LONGEST_NUMBER: u64 = 10;

pub struct Header {
    pub schema: String,
    pub codec: Codec,
    marker: Marker,
}

pub struct Blocks {
    file: Arc<dyn RangedRead>,
    /// After an error, back at the start of the header or block.
    pub offset: u64,
    window_start: u64,
    window: Bytes,
}

impl Blocks {
    pub fn new(file: Arc<dyn RangedRead>) -> Self {
        Self { file, offset: 0, window_start: 0, window: Bytes::new() }
    }

    pub fn header(&mut self) -> Result<Header> {
        self.offset = 0;
        if !self.peek(MAGIC.len() as u64)?.starts_with(MAGIC) {
            return Err(unreadable("it does not start with `Obj`, as a container file does")
                .with_help("for a datum on each line, set 'framing' = 'base64'"));
        }
        self.take(MAGIC.len() as u64)?;
        let (mut schema, mut codec) = (None, Bytes::from_static(b"null"));
        while let count @ (..=-1 | 1..) = self.number()? {
            if count < 0 {
                // The size of these entries, for readers that skip them.
                self.number()?;
            }
            for _ in 0..count.unsigned_abs() {
                match (self.bytes()?, self.bytes()?) {
                    (key, value) if key == SCHEMA_KEY => schema = Some(value),
                    (key, value) if key == CODEC_KEY => codec = value,
                    _ => {}
                }
            }
        }
        let schema = schema.ok_or_else(|| unreadable("its header has no schema"))?;
        let Some(&(_, codec)) = NAMES.iter().find(|(name, _)| codec == name.as_bytes()) else {
            let name = String::from_utf8_lossy(&codec[..codec.len().min(40)]);
            return Err(unreadable(format_args!("its codec '{name}' is not supported")));
        };
        Ok(Header {
            schema: String::from_utf8_lossy(&schema).into(),
            codec,
            marker: self.marker()?,
        })
    }

    /// Its number of rows, and its stored bytes.
    pub fn next(&mut self, header: &Header) -> Result<Option<(u64, Bytes)>> {
        let start = self.offset;
        if start == self.file.size() {
            return Ok(None);
        }
        let mut read = || match (u64::try_from(self.number()?), self.bytes()?) {
            (Ok(rows), stored) if self.marker()? == header.marker => Ok(Some((rows, stored))),
            _ => Err(unreadable(format_args!("the block at byte {start} is corrupt"))),
        };
        read().inspect_err(|_| self.offset = start)
    }

    fn marker(&mut self) -> Result<Marker> {
        let mut marker = Marker::default();
        marker.copy_from_slice(&self.take(size_of::<Marker>() as u64)?);
        Ok(marker)
    }

    fn number(&mut self) -> Result<i64> {
        let bytes = self.peek(LONGEST_NUMBER)?;
        let mut input = Input(&bytes);
        let number = input.long().map_err(|_| self.cut_short())?;
        self.offset += (bytes.len() - input.0.len()) as u64;
        Ok(number)
    }

    fn bytes(&mut self) -> Result<Bytes> {
        let length = self.number()?;
        self.take(length as u64)
    }

    fn take(&mut self, length: u64) -> Result<Bytes> {
        if length > self.file.size() - self.offset {
            return Err(self.cut_short());
        }
        if length > MOST_BLOCK_BYTES as u64 {
            let limit = MOST_BLOCK_BYTES >> 20;
            return Err(unreadable(format_args!("a block exceeds the limit of {limit} MiB")));
        }
        self.peek(length).inspect(|_| self.offset += length)
    }

    /// Fewer at the file's end.
    fn peek(&mut self, length: u64) -> Result<Bytes> {
        let (start, size) = (self.offset, self.file.size());
        let end = size.min(start + length);
        if start < self.window_start || end > self.window_start + self.window.len() as u64 {
            self.window = self.file.read(start..size.min(end + READ_AHEAD))?;
            self.window_start = start;
        }
        Ok(self
            .window
            .slice((start - self.window_start) as usize..(end - self.window_start) as usize))
    }

    fn cut_short(&self) -> Error {
        unreadable(format_args!("it is cut short, or corrupt at byte {}", self.offset))
    }
}

pub fn unreadable(cause: impl Display) -> Error {
    super::super::unreadable("Avro", cause)
}
