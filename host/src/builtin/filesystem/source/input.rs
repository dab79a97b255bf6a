//! A file's content from a saved position on, unpacked, unless it is of a kind that cannot be read.

use std::io::{self, BufReader, Cursor, ErrorKind, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytes;
use mqflow_connector_api::{Error, Result};

use super::framing::Framing;
use super::position::FilePosition;
use super::stored_file::{StoredFile, Stream};

const PACKED_BUFFER_BYTES: usize = 64 << 10;
const RENAME: &str = "unpack it first, or end its name with .gz";

pub type Input = BufReader<Stream>;

/// The file's content from `saved` on, and the checksum before that. If it is another file, all of
/// its content and no checksum.
pub fn wind(
    file: &StoredFile,
    saved: &FilePosition,
    framing: &Framing,
) -> Result<(Input, Option<u32>)> {
    let fault = |cause| file.fault(cause);
    let (mut stream, is_packed) = unpacked(file).map_err(fault)?;
    let mut start = Vec::new();
    stream.by_ref().take(4).read_to_end(&mut start).map_err(fault)?;
    check_kind(file, &start, framing)?;
    let is_utf16 = framing.is_text() && is_marked_utf16(&start);
    let content = |bytes: Stream| -> Input {
        let text = if is_utf16 { Box::new(DecodeReaderBytes::new(bytes)) } else { bytes };
        BufReader::with_capacity(256 << 10, text)
    };
    if saved.offset > 0 && file.is_pipe() {
        return Err(fault(ErrorKind::NotSeekable.into()));
    } else if saved.offset > 0 && saved.stamp == Some(file.stamp) && !is_utf16 && !is_packed {
        return Ok((content(file.stream_from(saved.offset)), saved.checksum));
    }
    let mut input = content(Box::new(Cursor::new(start).chain(stream)));
    if saved.offset == 0 {
        return Ok((input, Some(0)));
    }
    match saved.recognise(&mut input, &file.stamp).map_err(fault)? {
        None => Ok((content(unpacked(file).map_err(fault)?.0), None)),
        checksum => Ok((input, checksum)),
    }
}

fn extension(file: &StoredFile) -> String {
    Path::new(&file.id).extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// Also tells whether it was packed. Streams that were joined end to end are all read.
fn unpacked(file: &StoredFile) -> io::Result<(Stream, bool)> {
    let packed = || BufReader::with_capacity(PACKED_BUFFER_BYTES, file.stream_from(0));
    let stream: Stream = match extension(file).as_str() {
        _ if file.is_empty() => return Ok((Box::new(io::empty()), false)),
        "gz" | "gzip" => Box::new(flate2::bufread::MultiGzDecoder::new(packed())),
        "deflate" => Box::new(flate2::bufread::ZlibDecoder::new(packed())),
        "bz2" => Box::new(bzip2::bufread::MultiBzDecoder::new(packed())),
        "xz" => Box::new(lzma_rust2::XzReader::new(packed(), true)),
        "zst" => Box::new(zstd::Decoder::with_buffer(packed())?),
        _ => return Ok((file.stream_from(0), false)),
    };
    Ok((stream, true))
}

fn is_marked_utf16(start: &[u8]) -> bool {
    matches!(start, [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..]) && !start.ends_with(&[0, 0])
}

/// Refuses the files that would otherwise be read as nonsense.
fn check_kind(file: &StoredFile, start: &[u8], framing: &Framing) -> Result<()> {
    let (kind, help) = match start {
        [_, ..] if matches!(extension(file).as_str(), "snappy" | "zip") => {
            ("compressed in a way that is not supported", "unpack it first")
        }
        _ if !framing.is_text() || is_marked_utf16(start) => return Ok(()),
        [0x1F, 0x8B, ..] => ("compressed", RENAME),
        b"PK\x03\x04" | b"\xD0\xCF\x11\xE0" => ("a workbook or an archive", "save it as CSV"),
        b"Obj\x01" => ("an Avro container", "set 'format' = 'avro'"),
        [0, ..] | [_, 0, _, 0] | [0xFF, 0xFE, 0, 0] => {
            ("UTF-32, or UTF-16 without a byte order mark", "save it as UTF-8")
        }
        _ => return Ok(()),
    };
    Err(Error::fatal(format_args!("cannot read {}: it is {kind}", file.id)).with_help(help))
}
