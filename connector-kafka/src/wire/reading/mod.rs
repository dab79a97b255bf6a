//! Reads the records that a fetch has brought for one partition.

mod header;
mod inflate;
mod record;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::ops::Range;

use bytes::{Buf, Bytes};
use kafka_protocol::messages::fetch_response::PartitionData;
use rdkafka::error::RDKafkaErrorCode as Code;

use self::header::{Frame, HEADER_BYTES, Header};
pub use self::inflate::Inflater;
pub use self::record::Record;

/// The key of a control record, after its version.
const ABORT_MARKER: [u8; 2] = [0, 0];

/// How far a log has been read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Place {
    pub next: i64,
    /// That of the leader who wrote the last batch.
    pub epoch: Option<i32>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Stop {
    /// The caller wants no more for now.
    Full,
    End,
    /// What is left of a batch that cannot be read.
    Bad(Range<i64>, Code),
    /// See [`Frame::Foreign`].
    Foreign,
}

pub struct FetchedLog {
    /// Starts with the batch that is being read.
    rest: Bytes,
    open: Option<OpenBatch>,
    checks_crcs: bool,
    high_watermark: i64,
    /// The first offset and the producer of each aborted transaction ahead, the nearest last.
    aborts_ahead: Vec<(i64, i64)>,
    aborting: BTreeSet<i64>,
}

struct OpenBatch {
    header: Header,
    bytes_read: usize,
    records_left: i64,
}

/// What the batches' headers tell, unchecked.
pub struct Extent {
    pub end: Option<Place>,
    pub last_batch_bytes: usize,
    pub is_foreign: bool,
}

impl FetchedLog {
    /// The broker lists aborted transactions only for `read_committed`.
    pub fn new(data: PartitionData, checks_crcs: bool) -> Self {
        let aborted = data.aborted_transactions.into_iter().flatten();
        let mut aborts_ahead =
            Vec::from_iter(aborted.map(|it| (it.first_offset, it.producer_id.0)));
        aborts_ahead.sort_unstable_by_key(|abort| Reverse(*abort));
        Self {
            rest: data.records.unwrap_or_default(),
            open: None,
            checks_crcs,
            high_watermark: data.high_watermark,
            aborts_ahead,
            aborting: BTreeSet::new(),
        }
    }

    pub fn bytes(&self) -> usize {
        self.rest.len()
    }

    pub fn extent(&self) -> Extent {
        let (mut rest, mut end, mut last_batch_bytes) = (&self.rest[..], None, 0);
        loop {
            match Frame::at_start_of(rest) {
                Frame::Whole(header) => {
                    end = Some(Place { next: header.end_offset, epoch: header.epoch });
                    (rest, last_batch_bytes) = (&rest[header.bytes..], header.bytes);
                }
                last => {
                    return Extent {
                        end,
                        last_batch_bytes,
                        is_foreign: matches!(last, Frame::Foreign),
                    };
                }
            }
        }
    }

    /// Gives `take` each visible record from `place` on, while it answers `true`, and moves `place`
    /// past them and all that is hidden. After [`Stop::Full`], `inflater` must serve no other log.
    pub fn read(
        &mut self,
        inflater: &mut Inflater,
        place: &mut Place,
        mut take: impl FnMut(&Record<'_>) -> bool,
    ) -> Stop {
        loop {
            let mut batch = match self.open.take().map_or_else(|| self.open(inflater, place), Ok) {
                Ok(batch) => batch,
                Err(stop) => return stop,
            };
            let header = batch.header;
            let records = self.records(&header, inflater);
            let (mut rest, mut wants_more) = (&records[batch.bytes_read..], true);
            while wants_more && !rest.is_empty() {
                let Some(record) = Record::take(&mut rest, &header) else {
                    return self.bad(&header, place, Code::BadMessage);
                };
                batch.records_left -= 1;
                if record.offset >= place.next {
                    wants_more = take(&record);
                    *place = Place { next: record.offset + 1, epoch: header.epoch };
                }
            }
            if !rest.is_empty() {
                batch.bytes_read = records.len() - rest.len();
                self.open = Some(batch);
            } else if batch.records_left > 0 && place.next < header.end_offset {
                return self.bad(&header, place, Code::BadMessage);
            } else {
                self.pass(&header, place);
            }
            if !wants_more {
                return Stop::Full;
            }
        }
    }

    /// Goes on to the next batch that has visible records.
    fn open(&mut self, inflater: &mut Inflater, place: &mut Place) -> Result<OpenBatch, Stop> {
        loop {
            let header = match Frame::at_start_of(&self.rest) {
                Frame::Whole(header) => header,
                Frame::Partial => return Err(Stop::End),
                Frame::Foreign => return Err(Stop::Foreign),
            };
            match self.unpack(&header, inflater) {
                Ok(true) => {
                    return Ok(OpenBatch {
                        header,
                        bytes_read: 0,
                        records_left: header.count.into(),
                    });
                }
                Err(code) if header.end_offset > place.next => {
                    return Err(self.bad(&header, place, code));
                }
                _ => self.pass(&header, place),
            }
        }
    }

    /// Whether the batch's records are visible.
    fn unpack(&mut self, header: &Header, inflater: &mut Inflater) -> Result<bool, Code> {
        if self.checks_crcs {
            header.check_crc(&self.rest)?;
        }
        while let Some((_, producer)) = self.aborts_ahead.pop_if(|it| it.0 < header.end_offset) {
            self.aborting.insert(producer);
        }
        let is_aborted = header.is_transactional() && self.aborting.contains(&header.producer);
        // Of the control batches, only one that may end an aborted transaction matters.
        if is_aborted != header.is_control() || header.bytes == HEADER_BYTES && header.count == 0 {
            return Ok(false);
        }
        if header.codec() != 0 {
            inflater.inflate(header.codec(), &self.rest[HEADER_BYTES..header.bytes])?;
        }
        if header.is_control() {
            let marker = Record::take(&mut self.records(header, inflater), header);
            let key = marker.and_then(|it| it.key?.get(2..4)).ok_or(Code::BadMessage)?;
            if key == ABORT_MARKER {
                self.aborting.remove(&header.producer);
            }
        }
        Ok(!header.is_control())
    }

    fn records<'a>(&'a self, header: &Header, inflater: &'a Inflater) -> &'a [u8] {
        if header.codec() == 0 { &self.rest[HEADER_BYTES..header.bytes] } else { &inflater.output }
    }

    fn pass(&mut self, header: &Header, place: &mut Place) {
        self.rest.advance(header.bytes);
        if header.end_offset > place.next {
            *place = Place { next: header.end_offset, epoch: header.epoch };
        }
    }

    /// The header may be damaged too, so its last offset counts only up to what surely follows.
    fn bad(&self, header: &Header, place: &Place, code: Code) -> Stop {
        let start = header.first_offset.max(place.next);
        let following = match Frame::at_start_of(&self.rest[header.bytes..]) {
            Frame::Whole(next) => next.first_offset,
            _ => self.high_watermark,
        };
        Stop::Bad(start..header.end_offset.min(following).max(start.saturating_add(1)), code)
    }
}
