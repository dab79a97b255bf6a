//! What a checkpoint keeps of a file: how far it was read, and how to know it again.

use std::fs::Metadata;
use std::io::{self, BufRead};
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use mqflow_connector_api::Split;
use mqflow_objects::Object;
use serde::{Deserialize, Serialize};

/// The coarsest file systems count time in steps of this length.
const CLOCK_STEP: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct FilePosition {
    /// Counts the bytes after unpacking, and after conversion from UTF-16.
    pub offset: u64,
    /// In a container, its rows.
    pub lines: u64,
    /// Whether the place where a header could stand has been passed.
    pub past_header: bool,
    pub done: bool,
    /// The CRC-32 of the bytes before `offset`, or a container's fingerprint. Older state has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checksum: Option<u32>,
    /// Taken before the file was last read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stamp: Option<Stamp>,
    /// When the finished file was first missed, in milliseconds since 1970.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gone_since: Option<u64>,
}

/// While this stays the same, so does the file's content.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Stamp {
    /// The inode, and the time of its creation, as its number is soon used again. In S3, the version.
    file: (u64, Option<u64>),
    pub size: u64,
    changed: (i64, i64),
    /// A second change may have the same time, so the file gets another look once this is over.
    is_recent: bool,
}

impl Stamp {
    pub fn of(file: &Metadata) -> Self {
        let age = (millis(SystemTime::now()) as i64 / 1000).abs_diff(file.ctime());
        Self {
            file: (file.ino(), file.created().ok().map(millis)),
            size: file.len(),
            changed: (file.ctime(), file.ctime_nsec()),
            is_recent: age <= CLOCK_STEP.as_secs(),
        }
    }

    pub fn of_object(object: &Object) -> Self {
        let version = crc32fast::hash(object.version.trim_matches('"').as_bytes());
        Self { file: (version.into(), None), size: object.size, changed: (0, 0), is_recent: false }
    }

    /// Whether a copy of the `earlier` file may be under way.
    pub fn may_be_refilling(&self, earlier: &Self) -> bool {
        self.is_recent && self.size < earlier.size
    }
}

impl FilePosition {
    pub fn reopened(self, stamp: Stamp) -> Self {
        Self { done: false, stamp: Some(stamp), gone_since: None, ..self }
    }

    /// Reads `input` up to this position. Returns the checksum so far, unless it is another file.
    pub fn recognise(&self, input: &mut impl BufRead, stamp: &Stamp) -> io::Result<Option<u32>> {
        let (mut hasher, mut left) = (crc32fast::Hasher::new(), self.offset);
        while left > 0 {
            let bytes = input.fill_buf()?;
            let length = left.min(bytes.len() as u64) as usize;
            if length == 0 {
                return Ok(None);
            }
            hasher.update(&bytes[..length]);
            input.consume(length);
            left -= length as u64;
        }
        // A finished file may have been appended to. A new one that starts like it is all new.
        let is_longer = self.done && !input.fill_buf()?.is_empty();
        let is_new = is_longer && self.stamp.is_none_or(|saved| saved.file != stamp.file);
        let checksum = hasher.finalize();
        Ok((!is_new && self.checksum.is_none_or(|saved| saved == checksum)).then_some(checksum))
    }
}

pub fn describe_split(split: &Split) -> mqflow_connector_api::Result<String> {
    let progress = match split.position.get()? {
        FilePosition { gone_since: Some(_), .. } => "read to the end, and gone since".into(),
        FilePosition { done: true, .. } => "read to the end".into(),
        FilePosition { offset: 0, lines: 0, .. } => "not begun".into(),
        FilePosition { lines, .. } => format!("read up to line or row {lines}"),
    };
    Ok(format!("file {}: {progress}", split.id))
}

pub fn millis(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64
}
