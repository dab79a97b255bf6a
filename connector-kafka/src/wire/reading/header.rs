//! The fixed part of a record batch.

use rdkafka::error::RDKafkaErrorCode as Code;

pub const HEADER_BYTES: usize = 61;
/// The length counts from here.
const LENGTH_END: usize = 12;
const MAGIC_AT: usize = 16;
/// The checksum covers all from here.
const CRC_END: usize = 21;

const CODEC: i16 = 0b111;
const APPEND_TIME: i16 = 1 << 3;
const TRANSACTIONAL: i16 = 1 << 4;
const CONTROL: i16 = 1 << 5;

#[derive(Clone, Copy)]
pub struct Header {
    /// Of the whole batch.
    pub bytes: usize,
    pub first_offset: i64,
    /// The offset after the last record, even if compaction has removed that.
    pub end_offset: i64,
    pub epoch: Option<i32>,
    pub first_timestamp: i64,
    /// The time of every record, if the broker has set it.
    pub append_time: Option<i64>,
    pub producer: i64,
    pub count: i32,
    crc: u32,
    attributes: i16,
}

pub enum Frame {
    Whole(Header),
    /// A fetch may end anywhere.
    Partial,
    /// A message format other than that of Kafka 0.11 and later.
    Foreign,
}

impl Frame {
    pub fn at_start_of(log: &[u8]) -> Self {
        if log.len() <= MAGIC_AT {
            return Self::Partial;
        }
        let length = usize::try_from(i32::from_be_bytes(field(log, 8))).unwrap_or(0);
        let bytes = LENGTH_END + length;
        if log[MAGIC_AT] != 2 || bytes < HEADER_BYTES {
            return Self::Foreign;
        } else if log.len() < bytes {
            return Self::Partial;
        }
        let first_offset = i64::from_be_bytes(field(log, 0));
        let last_delta = i32::from_be_bytes(field(log, 23));
        let attributes = i16::from_be_bytes(field(log, CRC_END));
        Self::Whole(Header {
            bytes,
            first_offset,
            end_offset: first_offset.saturating_add(i64::from(last_delta.max(0)) + 1),
            epoch: Some(i32::from_be_bytes(field(log, 12))).filter(|epoch| *epoch >= 0),
            first_timestamp: i64::from_be_bytes(field(log, 27)),
            append_time: (attributes & APPEND_TIME != 0)
                .then(|| i64::from_be_bytes(field(log, 35))),
            producer: i64::from_be_bytes(field(log, 43)),
            count: i32::from_be_bytes(field(log, 57)),
            crc: u32::from_be_bytes(field(log, 17)),
            attributes,
        })
    }
}

impl Header {
    /// `log` starts with this batch.
    pub fn check_crc(&self, log: &[u8]) -> Result<(), Code> {
        let is_sound = crc_fast::crc32_iscsi(&log[CRC_END..self.bytes]) == self.crc;
        if is_sound { Ok(()) } else { Err(Code::BadMessage) }
    }

    pub fn codec(&self) -> i16 {
        self.attributes & CODEC
    }

    pub fn is_transactional(&self) -> bool {
        self.attributes & TRANSACTIONAL != 0
    }

    pub fn is_control(&self) -> bool {
        self.attributes & CONTROL != 0
    }
}

fn field<const N: usize>(log: &[u8], at: usize) -> [u8; N] {
    log[at..].first_chunk().copied().unwrap_or([0; N])
}
