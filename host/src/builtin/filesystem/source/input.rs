//! A file's content from a saved position on, unless it is of a kind that cannot be read.

use std::fs::File;
use std::io::{self, BufReader, Cursor, Read, Seek, SeekFrom};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytes;
use mqflow_connector_api::{Error, Result};

use super::framing::Framing;
use super::position::{FilePosition, Stamp};

const COMPRESSED_EXTENSIONS: [&str; 8] =
    ["bz2", "deflate", "gz", "gzip", "snappy", "xz", "zip", "zst"];

pub type Input = BufReader<Box<dyn Read + Send>>;

/// The file's content from `saved` on, and the checksum before that. If it is another file, all of
/// its content and no checksum. `start` has already been read from it.
pub fn wind(
    mut file: File,
    start: Vec<u8>,
    is_utf16: bool,
    saved: &FilePosition,
    stamp: &Stamp,
) -> io::Result<(Input, Option<u32>)> {
    let content = |bytes: Box<dyn Read + Send>| -> Input {
        let text = if is_utf16 { Box::new(DecodeReaderBytes::new(bytes)) } else { bytes };
        BufReader::with_capacity(256 << 10, text)
    };
    if saved.offset == 0 {
        // No seek, so that a pipe can be read.
        return Ok((content(Box::new(Cursor::new(start).chain(file))), Some(0)));
    }
    if saved.stamp == Some(*stamp) && !is_utf16 {
        file.seek(SeekFrom::Start(saved.offset))?;
        return Ok((content(Box::new(file)), saved.checksum));
    }
    file.rewind()?;
    let mut input = content(Box::new(file.try_clone()?));
    match saved.recognise(&mut input, stamp)? {
        None => file.rewind().map(|()| (content(Box::new(file)), None)),
        checksum => Ok((input, checksum)),
    }
}

pub fn is_marked_utf16(start: &[u8]) -> bool {
    matches!(start, [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..]) && !start.ends_with(&[0, 0])
}

/// Refuses the files that would otherwise be read as nonsense.
pub fn check_kind(path: &Path, start: &[u8], framing: &Framing) -> Result<()> {
    let extension = path.extension().unwrap_or_default();
    let (kind, help) = match start {
        _ if COMPRESSED_EXTENSIONS.iter().any(|it| extension.eq_ignore_ascii_case(it)) => {
            ("compressed", "unpack it first")
        }
        _ if !framing.is_text() || is_marked_utf16(start) => return Ok(()),
        [0x1F, 0x8B, ..] => ("compressed", "unpack it first"),
        b"PK\x03\x04" | b"\xD0\xCF\x11\xE0" => ("a workbook or an archive", "save it as CSV"),
        [0, ..] | [_, 0, _, 0] | [0xFF, 0xFE, 0, 0] => {
            ("UTF-32, or UTF-16 without a byte order mark", "save it as UTF-8")
        }
        _ => return Ok(()),
    };
    Err(Error::fatal(format_args!("cannot read {}: it is {kind}", path.display())).with_help(help))
}
