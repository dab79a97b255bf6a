//! Cuts one file into records: a line each, or the lines of one CSV row or JSON value.

use std::io::{self, BufRead};
use std::ops::Range;
use std::sync::Arc;

use mqflow_connector_api::{Batch, Error, Result};
use mqflow_formats::{MAX_MESSAGE_BYTES, OpenField};
use mqflow_types::lanes;

use super::framing::{Content, FRAMING, Framing, Open};
use super::input::{Input, wind};
use super::position::FilePosition;
use super::stored_file::StoredFile;

const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

pub struct Records {
    pub file: Arc<StoredFile>,
    /// Its checksum lags until [`Self::settle`].
    pub position: FilePosition,
    /// Whether the saved position was in another file of this name.
    pub is_replacement: bool,
    input: Input,
    /// The bytes at the start of `input`'s buffer that are read, but not yet in the checksum.
    passed: usize,
    hasher: crc32fast::Hasher,
    /// The current record, unless it is `in_place`.
    record: Vec<u8>,
    /// Where the current record is in `input`'s buffer, if it still is.
    in_place: Option<Range<usize>>,
    /// What the current record stands for, if that is Base64.
    decoded: Option<Vec<u8>>,
}

impl Records {
    /// Goes on from `saved` if that is a position in this file, and else starts at its beginning.
    pub fn resume(file: Arc<StoredFile>, saved: FilePosition, framing: &Framing) -> Result<Self> {
        let (input, checksum) = wind(&file, &saved, framing)?;
        let position = if checksum.is_some() { saved } else { FilePosition::default() };
        Ok(Self {
            position: position.reopened(file.stamp),
            file,
            is_replacement: checksum.is_none(),
            input,
            passed: 0,
            hasher: crc32fast::Hasher::new_with_initial(checksum.unwrap_or_default()),
            record: Vec::new(),
            in_place: None,
            decoded: None,
        })
    }

    /// Brings the position's checksum up to date, which is slow line by line. Drops the record.
    pub fn settle(&mut self) {
        self.hasher.update(&self.input.buffer()[..self.passed]);
        self.input.consume(std::mem::take(&mut self.passed));
        self.in_place = None;
        self.position.checksum = Some(self.hasher.clone().finalize());
    }

    /// Reads the next record, and returns the number of its first line.
    pub fn advance(&mut self, framing: &Framing) -> Result<Option<u64>> {
        let first_line = self.position.lines + 1;
        if let Some((length, line_length)) = self.buffered_record(framing) {
            self.in_place = Some(self.passed..self.passed + length);
            self.passed += line_length;
            self.position.offset += line_length as u64;
            self.position.lines += 1;
        } else if !self.gather_record(framing)? {
            self.position.done = true;
            return Ok(None);
        }
        if matches!(framing.content, Content::Base64) {
            let mut decoded = self.decoded.take().unwrap_or_default();
            decoded.clear();
            base64_simd::STANDARD.decode_append(self.record(), &mut decoded).map_err(|_| {
                self.fault(first_line, "not Base64")
                    .with_help(format_args!("remove '{FRAMING}' if the file holds plain text"))
            })?;
            self.decoded = Some(decoded);
        }
        Ok(Some(first_line))
    }

    /// Adds the records that the buffer starts with, while each is one line of JSON or raw bytes.
    pub fn pass_lines(&mut self, framing: &Framing, batch: &mut Batch) {
        if !matches!(framing.content, Content::Json | Content::Raw) {
            return;
        }
        let bytes = &self.input.buffer()[self.passed..];
        let (mut start, mut lines) = (0, self.position.lines);
        for end in lanes::positions(bytes, b'\n') {
            let line = &bytes[start..=end];
            if batch.is_full()
                || (!line.starts_with(b"{\"") && framing.open_after(line, None).is_some())
            {
                break;
            }
            (start, lines) = (end + 1, lines + 1);
            batch.push(Some(without_line_end(line)), Some(lines));
        }
        self.passed += start;
        self.position.offset += start as u64;
        self.position.lines = lines;
    }

    /// The usual case, which needs no copy: the buffer starts with a record of one whole line.
    /// The buffer is empty at a byte order mark, and far smaller than the limit on a record.
    fn buffered_record(&self, framing: &Framing) -> Option<(usize, usize)> {
        let bytes = &self.input.buffer()[self.passed..];
        let end = match framing.content {
            Content::Csv(_) => memchr::memchr2(b'\n', b'\r', bytes)?,
            _ => memchr::memchr(b'\n', bytes)?,
        };
        let is_crlf = bytes[end] == b'\r' && *bytes.get(end + 1)? == b'\n';
        let line = &bytes[..=end + usize::from(is_crlf)];
        framing.open_after(line, None).is_none().then(|| (without_line_end(line).len(), line.len()))
    }

    /// Copies the next record's lines together. False at the end of the file.
    fn gather_record(&mut self, framing: &Framing) -> Result<bool> {
        let first_line = self.position.lines + 1;
        let limit = match framing.content {
            Content::Base64 => MAX_MESSAGE_BYTES.div_ceil(3) * 4,
            _ => MAX_MESSAGE_BYTES,
        };
        let most_with_marks = BYTE_ORDER_MARK.len() + limit + "\r\n".len();
        self.settle();
        self.record.clear();
        let (mut open, before) = (None, self.position);
        loop {
            let start = self.record.len();
            let cr_ends_line = matches!(framing.content, Content::Csv(_));
            if let Err(cause) = self.append_line(cr_ends_line, most_with_marks) {
                self.position = before;
                return Err(self.file.fault(cause));
            }
            let length = (self.record.len() - start) as u64;
            self.hasher.update(&self.record[start..]);
            if self.position.offset == 0 && self.record.starts_with(BYTE_ORDER_MARK) {
                self.record.drain(..BYTE_ORDER_MARK.len());
            }
            self.position.offset += length;
            if without_line_end(&self.record).len() > limit {
                let cause = format!("longer than the limit of {} MiB", MAX_MESSAGE_BYTES >> 20);
                return Err(self.unending(first_line, &cause, open));
            }
            if self.record.len() == start && open.is_some() {
                let cause = match open {
                    Some(Open::Field(OpenField::Escaped)) => {
                        "the file ends after an escaped line break"
                    }
                    _ => "a quote or bracket that opens here is never closed",
                };
                return Err(self.unending(first_line, cause, open));
            } else if self.record.is_empty() {
                return Ok(false);
            }
            self.position.lines += 1;
            open = framing.open_after(&self.record[start..], open);
            if open.is_none() {
                break;
            }
        }
        self.record.truncate(without_line_end(&self.record).len());
        Ok(true)
    }

    pub fn record(&self) -> &[u8] {
        match (&self.decoded, &self.in_place) {
            (Some(decoded), _) => decoded,
            (None, Some(place)) => &self.input.buffer()[place.clone()],
            (None, None) => &self.record,
        }
    }

    pub fn fault(&self, line: u64, cause: &str) -> Error {
        Error::fatal(format_args!("{}, line {line}: {cause}", self.file.id))
    }

    fn unending(&self, line: u64, cause: &str, open: Option<Open>) -> Error {
        self.fault(line, cause).with_help(match open {
            None => "the file must hold one message per line".into(),
            _ => format!("mend the file, or set '{FRAMING}' = 'lines' to read each line by itself"),
        })
    }

    /// Appends a line with its ending, but gives up once the record has over `most` bytes.
    fn append_line(&mut self, cr_ends_line: bool, most: usize) -> io::Result<()> {
        let other_end = if cr_ends_line { b'\r' } else { b'\n' };
        while self.record.len() <= most {
            let bytes = self.input.fill_buf()?;
            let end = memchr::memchr2(b'\n', other_end, bytes);
            let length = end.map_or(bytes.len(), |end| end + 1);
            self.record.extend_from_slice(&bytes[..length]);
            self.input.consume(length);
            if end.is_some()
                && self.record.ends_with(b"\r")
                && self.input.fill_buf()?.starts_with(b"\n")
            {
                self.record.push(b'\n');
                self.input.consume(1);
            }
            if end.is_some() || length == 0 {
                break;
            }
        }
        Ok(())
    }
}

#[inline]
fn without_line_end(line: &[u8]) -> &[u8] {
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    line.strip_suffix(b"\r").unwrap_or(line)
}

#[cfg(test)]
mod tests {
    use mqflow_connector_api::Options;
    use mqflow_formats::CsvRows;
    use mqflow_testkit::Job;

    use super::*;

    fn open(id: &str, position: FilePosition, framing: &Framing) -> Records {
        let file = StoredFile::on_disk(id, std::fs::File::open(id).unwrap()).unwrap();
        Records::resume(file.into(), position, framing).unwrap()
    }

    #[test]
    fn records_and_offsets_hold_across_refills_of_the_buffer() {
        let rows = CsvRows::new(&Options::default()).unwrap();
        let framing = Framing { content: Content::Csv(Box::new(rows)), joins_lines: true };
        let lines = [("a", "\r\n"), ("\"b\nc\"", "\n"), ("d", "\r"), ("e", "\n")].repeat(70_000);
        let text: String = lines.iter().flat_map(|&(record, end)| [record, end]).collect();
        let folder = Job::new("");
        let id = folder.write("in", text.as_bytes()).display().to_string();
        let mut file = open(&id, FilePosition::default(), &framing);
        let mut offset = 0;
        for (record, end) in lines {
            file.advance(&framing).unwrap().unwrap();
            offset += (record.len() + end.len()) as u64;
            assert_eq!((file.record(), file.position.offset), (record.as_bytes(), offset));
        }
        assert_eq!(file.advance(&framing).unwrap(), None);
        file.settle();
        assert_eq!(file.position.checksum, Some(crc32fast::hash(text.as_bytes())));
    }

    #[test]
    fn reading_resumes_after_every_record() {
        let rows = CsvRows::new(&Options::default()).unwrap();
        let framing = Framing { content: Content::Csv(Box::new(rows)), joins_lines: true };
        let text = "\u{FEFF}张\r\n\"a\r\nb\"\rc";
        let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for contents in [text.as_bytes(), &utf16] {
            let folder = Job::new("");
            let id = folder.write("in", contents).display().to_string();
            let mut position = FilePosition::default();
            for (line, record) in [(1, "张"), (2, "\"a\r\nb\""), (4, "c")] {
                let mut file = open(&id, position, &framing);
                assert_eq!(file.advance(&framing).unwrap(), Some(line));
                assert_eq!(file.record(), record.as_bytes());
                file.settle();
                position = file.position;
            }
            let mut file = open(&id, position, &framing);
            assert_eq!(file.advance(&framing).unwrap(), None);
        }
    }
}
