//! One partition's batches, which reach the log in their order whatever fails.
//!
//! Those under way are all on one connection. When one fails, no more are sent until each of the
//! others is answered, and then the failed ones go first, with the sequences that they had.

use std::collections::VecDeque;
use std::mem;
use std::time::Instant;

use bytes::Bytes;
use rdkafka::error::RDKafkaErrorCode as Code;

use super::limits::Limits;
use crate::client::may_pass;
use crate::wire::batch_writer::{BatchWriter, Stamp, with_stamp};
use crate::wire::compress::Compressor;

/// A producer's id and epoch.
pub type Identity = (i64, i16);

pub enum Body {
    Open(BatchWriter),
    Sealed(Bytes, Stamp),
}

/// A batch that is not yet confirmed.
pub struct Parcel {
    pub body: Body,
    pub stamp: Option<Stamp>,
    pub created: Instant,
    pub failures: u32,
    /// These three are of the batch before compression.
    pub count: i32,
    pub size: usize,
    pub memory: usize,
    /// The size and fingerprint of the first record, in case the broker finds the batch too large.
    pub first: (usize, u64),
}

impl Parcel {
    pub fn seal(&mut self, compressor: &mut Compressor, is_transactional: bool) -> Bytes {
        let stamp = self.stamp.unwrap_or(Stamp::NONE);
        let bytes = match mem::replace(&mut self.body, Body::Sealed(Bytes::new(), stamp)) {
            Body::Open(writer) => writer.seal(compressor, stamp, is_transactional),
            Body::Sealed(bytes, old) if old == stamp => bytes,
            Body::Sealed(bytes, _) => with_stamp(bytes.into(), stamp),
        };
        self.body = Body::Sealed(bytes.clone(), stamp);
        bytes
    }
}

#[derive(Debug, PartialEq, Eq)]
pub enum Verdict {
    Confirmed,
    Retry,
    Failed(Code),
}

#[derive(Default)]
pub struct Partition {
    pub leader: Option<i32>,
    /// Only the last takes records.
    pub waiting: VecDeque<Parcel>,
    pub resting_until: Option<Instant>,
    /// When each batch that is under way was made, and the broker that has them.
    under_way: VecDeque<Instant>,
    sent_to: Option<i32>,
    returned: Vec<Parcel>,
    /// Whether that broker has confirmed the last one. A broker that does not know the producer
    /// takes any sequence, so until then a second batch could overtake the first.
    is_known: bool,
    next_sequence: i32,
    epoch_bumps: i16,
    needs_new_epoch: bool,
}

impl Partition {
    pub fn is_under_way(&self) -> bool {
        !self.under_way.is_empty()
    }

    pub fn oldest(&self) -> Option<Instant> {
        let next = self.returned.first().or(self.waiting.front()).map(|parcel| parcel.created);
        next.into_iter().chain(self.under_way.front().copied()).min()
    }

    /// The batch that may go to `broker`, once the rest is over.
    pub fn next_for(&self, broker: i32, limits: &Limits) -> Option<&Parcel> {
        let may_follow = limits.is_idempotent && self.is_known && self.sent_to == Some(broker);
        let is_free = self.under_way.is_empty() || (may_follow && self.returned.is_empty());
        self.waiting.front().filter(|_| is_free && self.leader == Some(broker))
    }

    pub fn take(&mut self, identity: Option<Identity>) -> Option<Parcel> {
        let mut parcel = self.waiting.pop_front()?;
        // A broker knows a repeat only among the last five batches, so none may pass this one.
        self.is_known &= parcel.stamp.is_none();
        if let (None, Some((producer_id, epoch))) = (parcel.stamp, identity) {
            let epoch = epoch.saturating_add(self.epoch_bumps);
            parcel.stamp = Some(Stamp { producer_id, epoch, sequence: self.next_sequence });
            self.next_sequence = self.next_sequence.wrapping_add(parcel.count) & i32::MAX;
        }
        self.is_known &= mem::replace(&mut self.sent_to, self.leader) == self.leader;
        self.under_way.push_back(parcel.created);
        Some(parcel)
    }

    /// What an answer means for the oldest batch under way.
    pub fn judge(&mut self, parcel: &Parcel, error: Option<Code>, in_transaction: bool) -> Verdict {
        let follows_a_failure = !self.returned.is_empty();
        match error {
            None | Some(Code::DuplicateSequenceNumber) => Verdict::Confirmed,
            Some(Code::OutOfOrderSequenceNumber | Code::UnknownProducerId) if follows_a_failure => {
                Verdict::Retry
            }
            // The broker has forgotten the producer, and takes sequence 0 of a new epoch. Only the
            // coordinator can give a transaction one, and aborts it to do so.
            Some(Code::UnknownProducerId)
                if !in_transaction && parcel.stamp.is_some_and(|it| it.epoch < i16::MAX) =>
            {
                self.needs_new_epoch = true;
                Verdict::Retry
            }
            // The log may have lost what it had confirmed.
            Some(code @ (Code::OutOfOrderSequenceNumber | Code::UnknownProducerId)) => {
                Verdict::Failed(code)
            }
            Some(code) if may_pass(code) => Verdict::Retry,
            Some(code) => Verdict::Failed(code),
        }
    }

    /// Ends the way of the oldest batch, which is given back if it must be sent again.
    pub fn settle(&mut self, again: Option<Parcel>) {
        self.under_way.pop_front();
        self.returned.extend(again);
        self.is_known = self.returned.is_empty();
        if self.under_way.is_empty() {
            self.returned.drain(..).rev().for_each(|parcel| self.waiting.push_front(parcel));
            if mem::take(&mut self.needs_new_epoch) {
                (self.epoch_bumps, self.next_sequence) = (self.epoch_bumps + 1, 0);
                self.waiting.iter_mut().for_each(|parcel| parcel.stamp = None);
            }
        }
    }
}

#[cfg(test)]
mod tests;
