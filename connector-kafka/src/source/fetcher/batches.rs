//! Takes the feed's record batches: their records go into a batch, and its faults become doubts or
//! stalls.

use std::mem;
use std::time::Duration;

use mqflow_connector_api::{Batch, Error, Result};
use rdkafka::consumer::Consumer as _;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use uuid::Uuid;

use super::bad_batch::BadBatch;
use super::{Doubt, Fetcher};
use crate::client::may_pass;
use crate::descriptor::CLIENT;
use crate::source::feed::Fetched;
use crate::wire::{Fault, FetchedLog, Place, Stop};

/// A poll returns after this much, even if all of it was hidden.
const BYTES_PER_POLL: usize = 16 << 20;

impl Fetcher {
    /// Returns whether any position has moved.
    pub(super) fn fill_from_feed(&mut self, batch: &mut Batch, mut wait: Duration) -> Result<bool> {
        // It reads nothing, but serves the group.
        while let Some(polled) = self.consumer.poll(Duration::ZERO).map(|it| it.map(drop)) {
            polled.or_else(|error| self.judge(&error))?;
        }
        let faults = self.feed.iter().flat_map(|feed| feed.take_faults());
        Vec::from_iter(faults).into_iter().try_for_each(|fault| self.judge_fault(fault))?;

        let (mut bytes, mut is_confirmed) = (0, false);
        while !batch.is_full()
            && bytes < BYTES_PER_POLL
            && self.doubt.is_none()
            && self.lack.is_none()
        {
            let next = self.feed.as_mut().and_then(|feed| feed.next(mem::take(&mut wait)));
            let Some(fetched) = next else { break };
            let Some(index) = self.index_of(&fetched.partition.topic, fetched.partition.number)
            else {
                continue;
            };
            let Some(log) = &fetched.log else {
                self.doubt_offset();
                break;
            };
            bytes += log.bytes();
            let may_be_read = self.is_same_topic(index, fetched.topic_id)
                && (fetched.is_by_id
                    || mem::replace(&mut is_confirmed, true)
                    || self.confirm_topics());
            if may_be_read && !self.read(fetched, index, batch)? {
                break;
            }
        }
        Ok(bytes > 0)
    }

    fn is_same_topic(&mut self, index: usize, id: Option<Uuid>) -> bool {
        let (position, mut text) = (&mut self.positions[index], Uuid::encode_buffer());
        let Some(id) = id.map(|id| &*id.simple().encode_lower(&mut text)) else { return true };
        match position.topic_id.as_deref() {
            Some(known) if known == id => {}
            Some(_) if position.next > 0 => self.doubt = Some(Doubt::Remade),
            _ => position.topic_id = Some(id.into()),
        }
        self.doubt.is_none()
    }

    /// Returns whether the batch may take more.
    fn read(&mut self, mut fetched: Fetched, index: usize, batch: &mut Batch) -> Result<bool> {
        let Some(log) = &mut fetched.log else { return Ok(true) };
        let (stop, place) = self.copy_records(log, index, batch);
        if !self.positions[index].is_finished() {
            self.positions[index].epoch = place.epoch;
        }
        self.advance(index, place.next)?;
        let Some(feed) = self.feed.as_mut().filter(|_| !self.positions[index].is_finished()) else {
            return Ok(true);
        };
        match stop {
            Stop::End => return Ok(true),
            Stop::Foreign => {
                self.lack = Some(format!("the message format of {}", fetched.partition));
            }
            Stop::Bad(offsets, code) if batch.is_empty() => {
                let bad = BadBatch { partition: fetched.partition, offsets, code };
                let passed = self.set_aside(&bad, batch);
                self.assign(&[self.positions[index].clone()])?;
                passed?;
            }
            // A bad batch is met again by the next poll, which it has to itself.
            Stop::Full | Stop::Bad(..) => feed.put_back(fetched),
        }
        Ok(false)
    }

    fn copy_records(
        &mut self,
        log: &mut FetchedLog,
        index: usize,
        batch: &mut Batch,
    ) -> (Stop, Place) {
        let Self { positions, feed, columns, news, .. } = self;
        let position = &positions[index];
        let mut place = Place { next: position.next, epoch: position.epoch };
        let Some(feed) = feed else { return (Stop::End, place) };
        let (partition, end) = (&position.partition, position.end.unwrap_or(i64::MAX));
        let mut is_first = true;
        let stop = log.read(&mut feed.inflater, &mut place, |record| {
            if record.offset >= end {
                return false;
            }
            if mem::take(&mut is_first) {
                Self::begin_run(news, partition, batch);
            }
            columns.push(partition, record, batch);
            record.offset + 1 < end && !batch.is_full()
        });
        (stop, place)
    }

    fn judge_fault(&mut self, Fault { code, reason }: Fault) -> Result<()> {
        match code {
            Code::UnsupportedVersion => self.lack = Some(format!("a broker this old ({reason})")),
            Code::BrokerTransportFailure
            | Code::Resolve
            | Code::OperationTimedOut
            | Code::Authentication
            | Code::SSL => {
                self.context.host.warn(&reason);
                self.report_stall(reason);
            }
            Code::UnknownTopicId | Code::InconsistentTopicId => self.report_stall(reason),
            Code::Fatal => return Err(Error::fatal(reason)),
            code if may_pass(code) => self.report_stall(reason),
            code => {
                let error = KafkaError::MessageConsumption(code);
                return Err(self.consumer.context().explain("read", &error));
            }
        }
        Ok(())
    }

    /// Goes on through librdkafka, if the feed has met what only that can read. A member must not
    /// be in a rebalance.
    pub fn fall_back(&mut self) -> Result<()> {
        let Some(lack) = &self.lack else { return Ok(()) };
        if self.insists_on_batches {
            let cause = format!("is 'batches', but only librdkafka can read {lack}");
            return Err(Error::option(CLIENT, cause).with_help("set it to 'auto'"));
        }
        self.context.host.info(format_args!("going on through librdkafka, for {lack}"));
        (self.feed, self.lack) = (None, None);
        self.assign(&self.positions.clone())?;
        self.pause_again()
    }
}
