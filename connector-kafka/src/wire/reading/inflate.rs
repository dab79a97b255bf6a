//! Decompresses one batch at a time, into memory that the next one uses again.

use std::io::Read;

use flate2::bufread::MultiGzDecoder;
use lz4_flex::frame::FrameDecoder;
use rdkafka::error::RDKafkaErrorCode as Code;
use zstd::zstd_safe::{self, DCtx};

/// Starts the framing that Java puts around snappy's blocks. Two version numbers follow.
const XERIAL: &[u8] = b"\x82SNAPPY\0";
const XERIAL_HEADER_BYTES: usize = 16;
/// Snappy's best is 64 bytes from 3.
const SNAPPY_GROWTH: usize = 22;
/// More than this is kept only while the batches need it.
const KEPT_BYTES: usize = 4 << 20;

pub struct Inflater {
    pub(super) output: Vec<u8>,
    limit: usize,
    zstd: Option<DCtx<'static>>,
}

impl Inflater {
    /// A batch may inflate to `limit` bytes.
    pub fn new(limit: usize) -> Self {
        Self { output: Vec::new(), limit, zstd: None }
    }

    pub(super) fn inflate(&mut self, codec: i16, input: &[u8]) -> Result<(), Code> {
        if self.output.capacity() > KEPT_BYTES.max(4 * self.output.len()) {
            self.output = Vec::new();
        }
        self.output.clear();
        let done = match codec {
            1 => self.read(MultiGzDecoder::new(input)),
            2 => self.snappy(input),
            3 => self.lz4(input),
            4 => self.zstd(input),
            _ => return Err(Code::NotImplemented),
        };
        done.filter(|()| self.output.len() <= self.limit).ok_or(Code::BadCompression)
    }

    fn read(&mut self, decoder: impl Read) -> Option<()> {
        let room = self.limit.checked_sub(self.output.len())?;
        decoder.take(room as u64 + 1).read_to_end(&mut self.output).ok().map(drop)
    }

    fn lz4(&mut self, mut input: &[u8]) -> Option<()> {
        while !input.is_empty() {
            self.read(FrameDecoder::new(&mut input))?;
        }
        Some(())
    }

    fn snappy(&mut self, mut input: &[u8]) -> Option<()> {
        if !input.starts_with(XERIAL) {
            return self.snappy_block(input);
        }
        while !input.is_empty() {
            if input.starts_with(XERIAL) {
                input = input.get(XERIAL_HEADER_BYTES..)?;
            } else {
                let length = u32::from_be_bytes(input.split_off(..4)?.try_into().ok()?);
                self.snappy_block(input.split_off(..length as usize)?)?;
            }
        }
        Some(())
    }

    fn snappy_block(&mut self, block: &[u8]) -> Option<()> {
        let (start, length) = (self.output.len(), snap::raw::decompress_len(block).ok()?);
        if length > (self.limit - start).min(block.len() * SNAPPY_GROWTH) {
            return None;
        }
        self.output.resize(start + length, 0);
        snap::raw::Decoder::new().decompress(block, &mut self.output[start..]).ok().map(drop)
    }

    /// Java's frames do not state their size. Trying again is rare, and spares a window's copy.
    fn zstd(&mut self, input: &[u8]) -> Option<()> {
        let context = self.zstd.get_or_insert_with(DCtx::create);
        let mut room = input.len() * 4;
        loop {
            self.output.reserve_exact(room.min(self.limit));
            let Err(code) = context.decompress(&mut self.output, input) else { return Some(()) };
            let is_short = zstd_safe::get_error_name(code) == "Destination buffer is too small";
            if !is_short || self.output.capacity() >= self.limit {
                return None;
            }
            room = self.output.capacity().max(1024) * 2;
            self.output = Vec::new();
        }
    }
}
