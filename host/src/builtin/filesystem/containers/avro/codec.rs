//! The compression of a block.

use std::io::{self, Read, Write};

use lzma_rust2::{XzOptions, XzReader, XzWriter};

use super::MOST_BLOCK_BYTES;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Codec {
    Null,
    Deflate,
    Snappy,
    Bzip2,
    Xz,
    Zstandard,
}

/// In the order of the variants.
pub const NAMES: [(&str, Codec); 6] = [
    ("null", Codec::Null),
    ("deflate", Codec::Deflate),
    ("snappy", Codec::Snappy),
    ("bzip2", Codec::Bzip2),
    ("xz", Codec::Xz),
    ("zstandard", Codec::Zstandard),
];

impl Codec {
    pub fn name(self) -> &'static str {
        NAMES[self as usize].0
    }

    pub fn compress(self, block: &[u8]) -> io::Result<Vec<u8>> {
        let mut out = Vec::new();
        match self {
            Self::Null => out.extend_from_slice(block),
            Self::Deflate => {
                flate2::bufread::DeflateEncoder::new(block, Default::default())
                    .read_to_end(&mut out)?;
            }
            Self::Snappy => {
                out = snap::raw::Encoder::new().compress_vec(block)?;
                out.extend(crc32fast::hash(block).to_be_bytes());
            }
            Self::Bzip2 => {
                bzip2::bufread::BzEncoder::new(block, bzip2::Compression::fast())
                    .read_to_end(&mut out)?;
            }
            Self::Xz => {
                let mut options = XzOptions::with_preset(6);
                // The preset's tables would take 90 MB for each small block.
                options.lzma_options.dict_size = 128 << 10;
                let mut writer = XzWriter::new(out, options)?;
                writer.write_all(block)?;
                out = writer.finish()?;
            }
            Self::Zstandard => out = zstd::bulk::compress(block, zstd::DEFAULT_COMPRESSION_LEVEL)?,
        }
        Ok(out)
    }

    /// Replaces what `block` holds.
    pub fn expand(self, stored: &[u8], block: &mut Vec<u8>) -> io::Result<()> {
        let too_large = || io::Error::other(format!("it exceeds {} MiB", MOST_BLOCK_BYTES >> 20));
        let reader: Box<dyn Read> = match self {
            Self::Null => Box::new(stored),
            Self::Deflate => Box::new(flate2::bufread::DeflateDecoder::new(stored)),
            Self::Bzip2 => Box::new(bzip2::bufread::BzDecoder::new(stored)),
            Self::Xz => Box::new(XzReader::new(stored, false)),
            Self::Zstandard => Box::new(zstd::Decoder::with_buffer(stored)?),
            Self::Snappy => {
                let (stored, checksum) =
                    stored.split_last_chunk().ok_or(io::ErrorKind::UnexpectedEof)?;
                let length = snap::raw::decompress_len(stored)?;
                if length > MOST_BLOCK_BYTES {
                    return Err(too_large());
                }
                block.resize(length, 0);
                snap::raw::Decoder::new().decompress(stored, block)?;
                return match crc32fast::hash(block).to_be_bytes() == *checksum {
                    true => Ok(()),
                    false => Err(io::Error::other("its checksum is wrong")),
                };
            }
        };
        block.clear();
        let length = reader.take(MOST_BLOCK_BYTES as u64 + 1).read_to_end(block)?;
        if length > MOST_BLOCK_BYTES { Err(too_large()) } else { Ok(()) }
    }
}
