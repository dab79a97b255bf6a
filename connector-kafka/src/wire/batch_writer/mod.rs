//! Builds a record batch, in version 2 of the format, in the buffer that it is sent from.

use bytes::{BufMut as _, Bytes};

use super::compress::Compressor;

/// What a batch takes beside its records.
pub const BATCH_HEADER: usize = 61;
/// Where the header's fields start. The length and the checksum cover all that follows them.
const LENGTH_AT: usize = 8;
const CHECKSUM_AT: usize = 17;
const ATTRIBUTES_AT: usize = 21;
const STAMP_AT: usize = 43;
const MAGIC: u8 = 2;
const TRANSACTIONAL: i16 = 1 << 4;

/// A header's name and value. A name may be repeated.
pub type Header<'a, Name> = (Name, Option<&'a [u8]>);

/// By this a broker knows a batch that it has already, and one that comes out of turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    pub producer_id: i64,
    pub epoch: i16,
    pub sequence: i32,
}

impl Stamp {
    /// That of a producer without idempotence.
    pub const NONE: Self = Self { producer_id: -1, epoch: -1, sequence: -1 };
}

pub struct BatchWriter {
    bytes: Vec<u8>,
    /// The size at which it is full, before compression.
    limit: usize,
    count: i32,
    first_timestamp: i64,
    latest_timestamp: i64,
}

impl BatchWriter {
    /// Uses the memory of `buffer`.
    pub fn new(mut buffer: Vec<u8>, limit: usize) -> Self {
        buffer.clear();
        buffer.resize(BATCH_HEADER, 0);
        Self { bytes: buffer, limit, count: 0, first_timestamp: 0, latest_timestamp: i64::MIN }
    }

    pub fn count(&self) -> i32 {
        self.count
    }

    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    pub fn memory(&self) -> usize {
        self.bytes.capacity()
    }

    /// Adds the record if it fits, as the first always does. `headers` is called twice.
    #[inline(always)]
    pub fn push<'a, Name: AsRef<str>, Headers: Iterator<Item = Header<'a, Name>>>(
        &mut self,
        timestamp: i64,
        key: Option<&[u8]>,
        value: Option<&[u8]>,
        headers: impl Fn() -> Headers,
    ) -> bool {
        if self.count == 0 {
            self.first_timestamp = timestamp;
        }
        let delay = timestamp.wrapping_sub(self.first_timestamp);
        let (header_count, header_bytes) = measure_headers(headers());
        let body = 1
            + varint_size(delay)
            + varint_size(self.count.into())
            + field_size(key)
            + field_size(value)
            + varint_size(header_count as i64)
            + header_bytes;
        let end = self.bytes.len() + varint_size(body as i64) + body;
        if end > self.limit && self.count > 0 {
            return false;
        }
        let bytes = &mut self.bytes;
        if end > bytes.capacity() {
            bytes.reserve_exact((2 * bytes.capacity()).min(self.limit).max(end) - bytes.len());
        }
        put_varint(bytes, body as i64);
        // The attributes, of which there are none.
        bytes.push(0);
        put_varint(bytes, delay);
        put_varint(bytes, self.count.into());
        put_field(bytes, key);
        put_field(bytes, value);
        put_varint(bytes, header_count as i64);
        for (name, value) in headers() {
            put_field(bytes, Some(name.as_ref().as_bytes()));
            put_field(bytes, value);
        }
        self.count += 1;
        self.latest_timestamp = self.latest_timestamp.max(timestamp);
        true
    }

    /// The finished batch. One that does not get smaller stays uncompressed.
    pub fn seal(self, compressor: &mut Compressor, stamp: Stamp, is_transactional: bool) -> Bytes {
        let mut bytes = self.bytes;
        let mut attributes = if is_transactional { TRANSACTIONAL } else { 0 };
        if let Some((codec, packed)) = compressor.shrink(&bytes[BATCH_HEADER..]) {
            attributes |= codec as i16;
            bytes.truncate(BATCH_HEADER);
            bytes.extend_from_slice(packed);
        }
        let length = bytes.len() - LENGTH_AT - size_of::<i32>();
        let mut header = &mut bytes[LENGTH_AT..BATCH_HEADER];
        header.put_i32(length as i32);
        // The leader's epoch is the broker's to fill in, as is the offset.
        header.put_i32(-1);
        header.put_u8(MAGIC);
        header.put_bytes(0, ATTRIBUTES_AT - CHECKSUM_AT);
        header.put_i16(attributes);
        header.put_i32(self.count - 1);
        header.put_i64(self.first_timestamp);
        header.put_i64(self.latest_timestamp);
        header.put_bytes(0, header.len() - size_of::<i32>());
        header.put_i32(self.count);
        with_stamp(bytes, stamp)
    }
}

/// A finished batch under another stamp.
pub fn with_stamp(mut batch: Vec<u8>, stamp: Stamp) -> Bytes {
    let mut fields = &mut batch[STAMP_AT..];
    fields.put_i64(stamp.producer_id);
    fields.put_i16(stamp.epoch);
    fields.put_i32(stamp.sequence);
    let checksum =
        crc_fast::checksum(crc_fast::CrcAlgorithm::Crc32Iscsi, &batch[ATTRIBUTES_AT..]) as u32;
    batch[CHECKSUM_AT..ATTRIBUTES_AT].copy_from_slice(&checksum.to_be_bytes());
    batch.into()
}

/// Their number and their size.
#[inline]
pub fn measure_headers<'a>(
    headers: impl Iterator<Item = Header<'a, impl AsRef<str>>>,
) -> (usize, usize) {
    headers.fold((0, 0), |(count, size), (name, value)| {
        (count + 1, size + field_size(Some(name.as_ref().as_bytes())) + field_size(value))
    })
}

/// The size of a batch that holds just this record, uncompressed.
#[inline]
pub fn size_alone<'a>(
    key: Option<&[u8]>,
    value: Option<&[u8]>,
    headers: impl Iterator<Item = Header<'a, impl AsRef<str>>>,
) -> usize {
    let (count, header_bytes) = measure_headers(headers);
    // The attributes, and the timestamp and offset relative to the batch's.
    let body = 3 + field_size(key) + field_size(value) + varint_size(count as i64) + header_bytes;
    BATCH_HEADER + varint_size(body as i64) + body
}

#[inline]
fn zigzag(number: i64) -> u64 {
    ((number << 1) ^ (number >> 63)) as u64
}

#[inline]
fn varint_size(number: i64) -> usize {
    (zigzag(number) | 1).ilog2() as usize / 7 + 1
}

#[inline]
fn field_size(field: Option<&[u8]>) -> usize {
    field.map_or(1, |bytes| varint_size(bytes.len() as i64) + bytes.len())
}

#[inline]
fn put_varint(bytes: &mut Vec<u8>, number: i64) {
    let mut rest = zigzag(number);
    while rest >= 0x80 {
        bytes.push(rest as u8 | 0x80);
        rest >>= 7;
    }
    bytes.push(rest as u8);
}

#[inline]
fn put_field(bytes: &mut Vec<u8>, field: Option<&[u8]>) {
    put_varint(bytes, field.map_or(-1, |field| field.len() as i64));
    if let Some(field) = field {
        bytes.extend_from_slice(field);
    }
}

#[cfg(test)]
mod tests;
