//! Compresses a batch's records as the Java client does.

use std::io::{self, Write as _};

use lz4_flex::frame::{BlockMode, BlockSize, FrameEncoder, FrameInfo};

/// The magic bytes and two versions that open a stream of Java's Snappy library.
const SNAPPY_HEADER: &[u8] = b"\x82SNAPPY\0\0\0\0\x01\0\0\0\x01";
const SNAPPY_BLOCK: usize = 64 << 10;
const GZIP_LEVELS: (u32, u32) = (6, 9);

/// With its number in a batch's attributes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Codec {
    Gzip = 1,
    Snappy = 2,
    Lz4 = 3,
    Zstd = 4,
}

impl Codec {
    pub fn named(name: &str) -> Option<Self> {
        let all = [
            ("gzip", Self::Gzip),
            ("snappy", Self::Snappy),
            ("lz4", Self::Lz4),
            ("zstd", Self::Zstd),
        ];
        all.into_iter().find_map(|(its_name, codec)| (its_name == name).then_some(codec))
    }
}

pub struct Compressor {
    codec: Option<Codec>,
    level: Option<u32>,
    packed: Vec<u8>,
    /// Kept, as it is costly to make.
    zstd: Option<zstd::bulk::Compressor<'static>>,
}

impl Compressor {
    /// Only gzip and zstd have levels here.
    pub fn new(codec: Option<Codec>, level: Option<u32>) -> Self {
        Self { codec, level, packed: Vec::new(), zstd: None }
    }

    /// `None` if the records are best sent as they are.
    pub fn shrink(&mut self, records: &[u8]) -> Option<(Codec, &[u8])> {
        let codec = self.codec?;
        self.pack(codec, records).ok()?;
        (self.packed.len() < records.len()).then_some((codec, &self.packed))
    }

    fn pack(&mut self, codec: Codec, records: &[u8]) -> io::Result<()> {
        let packed = &mut self.packed;
        packed.clear();
        match codec {
            Codec::Gzip => {
                let (usual, highest) = GZIP_LEVELS;
                let level = flate2::Compression::new(self.level.unwrap_or(usual).min(highest));
                let mut encoder = flate2::write::GzEncoder::new(packed, level);
                encoder.write_all(records)?;
                encoder.finish()?;
            }
            Codec::Snappy => {
                packed.extend_from_slice(SNAPPY_HEADER);
                let mut encoder = snap::raw::Encoder::new();
                for block in records.chunks(SNAPPY_BLOCK) {
                    let block = encoder.compress_vec(block)?;
                    packed.extend_from_slice(&(block.len() as u32).to_be_bytes());
                    packed.extend_from_slice(&block);
                }
            }
            Codec::Lz4 => {
                // Java reads no linked blocks.
                let frame = FrameInfo::new()
                    .block_size(BlockSize::Max64KB)
                    .block_mode(BlockMode::Independent);
                let mut encoder = FrameEncoder::with_frame_info(frame, packed);
                encoder.write_all(records)?;
                encoder.finish()?;
            }
            Codec::Zstd => {
                let level = self.level.map_or(zstd::DEFAULT_COMPRESSION_LEVEL, |it| it as i32);
                let encoder = match &mut self.zstd {
                    Some(encoder) => encoder,
                    none => none.insert(zstd::bulk::Compressor::new(level)?),
                };
                packed.reserve(zstd::zstd_safe::compress_bound(records.len()));
                encoder.compress_to_buffer(records, packed)?;
            }
        }
        Ok(())
    }
}
