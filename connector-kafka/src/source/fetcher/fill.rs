//! Polls the consumer: its messages go into a batch, and its errors become doubts or stalls.

use std::mem;
use std::time::Duration;

use mqflow_connector_api::{Batch, Result, Stall};
use rdkafka::Message;
use rdkafka::consumer::Consumer as _;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::message::BorrowedMessage;

use super::{Doubt, Fetcher};
use crate::client::may_pass;
use crate::native::epochs;
use crate::source::probe::is_bad_batch;

impl Fetcher {
    pub fn fill(&mut self, batch: &mut Batch, timeout: Duration) -> Result<()> {
        if let Some(Doubt::BadBatch(code)) = self.doubt {
            return self.pass_bad_batch(batch, code);
        }
        self.compare_topic_ids();
        let has_read = match self.feed {
            Some(_) => self.fill_from_feed(batch, timeout)?,
            None => self.fill_from_consumer(batch, timeout)?,
        };
        if has_read {
            self.watch.note_progress(&self.positions);
            self.stall = None;
        } else if self.stall.is_some() {
            self.pass_over_hidden_messages()?;
            self.stall.take_if(|_| !self.watch.seen().has_more_than(&self.positions));
        }
        Ok(())
    }

    /// Returns whether any message has come.
    fn fill_from_consumer(&mut self, batch: &mut Batch, timeout: Duration) -> Result<bool> {
        let consumer = self.consumer.clone();
        let (mut wait, mut origin, mut is_first) = (timeout, None, true);
        while !batch.is_full() && self.doubt.is_none() {
            match consumer.poll(mem::take(&mut wait)) {
                Some(Ok(message)) => {
                    if !mem::take(&mut is_first) || self.confirm_topics() {
                        self.add(&message, batch, &mut origin)?;
                    }
                }
                Some(Err(error)) => self.judge(&error)?,
                None => break,
            }
        }
        Ok(!is_first)
    }

    pub(super) fn confirm_topics(&mut self) -> bool {
        self.watch.refresh_ids();
        self.compare_topic_ids();
        self.doubt.is_none()
    }

    fn compare_topic_ids(&mut self) {
        let mut seen = self.watch.seen();
        if !mem::take(&mut seen.is_news) {
            return;
        }
        for position in self.positions.iter_mut().filter(|at| !at.is_finished()) {
            if position.is_remade(&seen.topics) {
                self.doubt = Some(Doubt::Remade);
            } else if let Some(id) = seen.topics.id_of(&position.partition)
                && position.topic_id.as_ref() != Some(id)
            {
                position.topic_id = Some(id.clone());
            }
        }
    }

    /// `origin` is the index of the position that the batch's last message came from.
    fn add(
        &mut self,
        message: &BorrowedMessage<'_>,
        batch: &mut Batch,
        origin: &mut Option<usize>,
    ) -> Result<()> {
        let (topic, number) = (message.topic(), message.partition());
        // Messages come in long runs from one partition.
        let same = origin.filter(|index| {
            let last = &self.positions[*index].partition;
            last.number == number && last.topic == topic
        });
        let index = same.or_else(|| self.index_of(topic, number));
        let Some(index) = index.filter(|index| self.admits(*index, epochs::of_message(message)))
        else {
            return Ok(());
        };
        let (position, offset) = (&self.positions[index], message.offset());
        if position.end.is_none_or(|end| offset < end) {
            if origin.replace(index) != Some(index) {
                Self::begin_run(&mut self.news, &position.partition, batch);
            }
            self.columns.push(&position.partition, message, batch);
        }
        self.advance(index, offset + 1)
    }

    fn report_error(&mut self, error: &KafkaError) {
        let fault = self.consumer.context().take_connection_fault();
        self.report_stall(fault.map_or_else(|| error.to_string(), |(_, reason)| reason));
    }

    pub(super) fn report_stall(&mut self, cause: String) {
        let stall = self.stall.get_or_insert_with(|| Stall::new(&self.context.host));
        stall.report(format_args!("cannot fetch: {cause}"));
    }

    pub(super) fn doubt_offset(&mut self) {
        self.doubt = Some(Doubt::Offset);
        // The cause may be a shorter topic of the same name.
        self.confirm_topics();
    }

    pub(super) fn judge(&mut self, error: &KafkaError) -> Result<()> {
        match error.rdkafka_error_code() {
            Some(Code::AutoOffsetReset) => self.doubt_offset(),
            Some(code) if is_bad_batch(code) => {
                self.pass_over_hidden_messages()?;
                self.doubt.get_or_insert(Doubt::BadBatch(code));
            }
            // The callbacks have logged these, and librdkafka tries again.
            None | Some(Code::GroupAuthorizationFailed) => {}
            Some(Code::Authentication | Code::SSL) => self.report_error(error),
            // A member sees for itself that it has lost its place.
            Some(Code::PollExceeded | Code::UnknownMemberId | Code::IllegalGeneration) => {}
            Some(code) if may_pass(code) => self.report_error(error),
            Some(_) => return Err(self.consumer.context().explain("read", error)),
        }
        Ok(())
    }
}
