//! The partitions that a consumer has been given, and their positions.

mod bad_batch;
mod batches;
mod fill;
mod news;

use std::sync::Arc;
use std::{mem, slice};

use mqflow_connector_api::{Context, Result, Stall, Table};
use rdkafka::Offset;
use rdkafka::consumer::Consumer as _;
use rdkafka::error::RDKafkaErrorCode as Code;

use self::news::News;
use super::config::SourceConfig;
use super::continuity::Continuity;
use super::feed::Feed;
use super::metadata::Columns;
use super::offsets;
use super::partition::{Partition, Position};
use super::probe::Probe;
use super::watch::Watch;
use crate::client::Consumer;
use crate::native::epochs::Epoch;
use crate::topics::Topics;
use crate::wire::Path;

/// Why nothing more may be taken from the consumer. librdkafka does not say for which partition.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Doubt {
    /// The broker refused an offset, or its log was cut.
    Offset,
    Remade,
    BadBatch(Code),
}

pub struct Fetcher {
    pub consumer: Arc<Consumer>,
    /// On the batch path. The consumer is then assigned nothing, and only serves the group.
    feed: Option<Feed>,
    /// What the feed has met and cannot read.
    lack: Option<String>,
    insists_on_batches: bool,
    /// Sorted by partition. Messages of any other partition are dropped.
    pub positions: Vec<Position>,
    pub doubt: Option<Doubt>,
    pub watch: Watch,
    pub context: Context,
    pub columns: Columns,
    /// See [`Probe::sample`].
    sample: usize,
    /// Lasts from a failed fetch until a message comes, or none is left to come.
    stall: Option<Stall>,
    /// Only where the host asks for it.
    news: Option<News>,
}

impl Fetcher {
    pub fn new(table: &Table, config: &SourceConfig, context: &Context) -> Result<Self> {
        let probe = Arc::new(Probe::open(config, context)?);
        let path = &config.properties.path;
        path.announce(table, context, "read");
        // Reading meets the same faults, and reports them.
        let sample = if path.is_batches() { 0 } else { probe.sample(&config.topics).unwrap_or(0) };
        let needs_topics = matches!(config.topics, Topics::List(_)) || config.end.is_some();
        Ok(Self {
            consumer: Arc::new(config.reading_consumer(context, sample)?),
            feed: path.is_batches().then(|| config.feed(context)).transpose()?,
            lack: None,
            insists_on_batches: Path::is_forced(&table.options),
            watch: Watch::start(probe, &context.host, needs_topics),
            positions: Vec::new(),
            doubt: None,
            context: context.clone(),
            columns: Columns::of(table)?,
            stall: None,
            news: context.follows_splits.then(News::new),
            sample,
        })
    }

    pub fn start_fetching(&mut self, positions: Vec<Position>) -> Result<()> {
        self.assign(&positions)?;
        self.note_taken(&positions);
        self.positions.extend(positions);
        self.positions.sort_by(|a, b| a.partition.cmp(&b.partition));
        self.watch.follow(&self.positions);
        if self.news.is_some() {
            self.watch.hurry();
        }
        Ok(())
    }

    fn assign(&mut self, positions: &[Position]) -> Result<()> {
        if let Some(feed) = &mut self.feed {
            positions.iter().for_each(|position| feed.seek(position, false));
            return Ok(());
        }
        let assigned = self.consumer.incremental_assign(&offsets::of_positions(positions)?);
        assigned.map_err(|error| self.consumer.context().explain("assign partitions", &error))
    }

    /// Stops reading these, and returns where they stand.
    pub fn release(&mut self, is_leaving: impl Fn(&Partition) -> bool) -> Vec<Position> {
        let released: Vec<_> =
            self.positions.extract_if(.., |at| is_leaving(&at.partition)).collect();
        if let Some(feed) = &mut self.feed {
            released.iter().for_each(|position| feed.remove(&position.partition));
        }
        self.note_given_up(&released);
        self.watch.follow(&self.positions);
        released
    }

    /// See [`Continuity::restore`]. The consumer is of no use afterwards.
    pub fn restore_positions(&mut self, config: &SourceConfig) -> Result<()> {
        Continuity { probe: &self.watch.probe, config, host: &self.context.host }
            .restore(&mut self.positions)?;
        self.watch.follow(&self.positions);
        Ok(())
    }

    /// A new consumer has nothing queued from old positions, and knows no old topic.
    pub fn replace_consumer(&mut self, config: &SourceConfig) -> Result<()> {
        self.consumer = Arc::new(config.reading_consumer(&self.context, self.sample)?);
        if let Some(feed) = &mut self.feed {
            *feed = config.feed(&self.context)?;
        }
        self.positions.iter_mut().for_each(|position| position.is_vouched = false);
        self.assign(&self.positions.clone())?;
        self.doubt = None;
        self.pause_again()
    }

    /// Discards what the consumer has fetched, and fetches it again.
    pub fn seek_to_positions(&self) -> Result<()> {
        if self.feed.is_some() {
            return Ok(());
        }
        // A partition whose fetching has yet to start refuses, and has discarded nothing.
        let mut faults = offsets::seek(&self.consumer, &self.positions)?.into_iter();
        let fault = faults.find(|error| error.rdkafka_error_code() != Some(Code::State));
        fault.map_or(Ok(()), |error| Err(self.consumer.context().explain("seek", &error)))
    }

    /// Brings the positions up to date for a checkpoint, and reports the lag.
    pub fn settle(&mut self) -> Result<()> {
        self.pass_over_hidden_messages()?;
        self.watch.note_progress(&self.positions);
        let seen = self.watch.seen();
        seen.report_lag();
        // Where no message has told the epoch, the leader's tells of any later cut as well.
        for at in self.positions.iter_mut().filter(|at| at.epoch.is_none() && at.next > 0) {
            let end = seen.ends.get(&at.partition).filter(|end| at.next <= end.next);
            at.epoch = end.and_then(|end| end.epoch);
        }
        Ok(())
    }

    /// The positions for the group, which takes no offset for a topic that is gone.
    pub fn to_commit(&self, leaving: &[Position]) -> Vec<Position> {
        let seen = self.watch.seen();
        let all = self.positions.iter().chain(leaving);
        all.filter(|at| !seen.topics.is_deleted(&at.partition)).cloned().collect()
    }

    pub fn index_of(&self, topic: &str, number: i32) -> Option<usize> {
        let found = self.positions.binary_search_by(|Position { partition, .. }| {
            (partition.topic.as_str(), partition.number).cmp(&(topic, number))
        });
        found.ok()
    }

    pub fn advance(&mut self, index: usize, next: i64) -> Result<()> {
        let position = &mut self.positions[index];
        if position.is_finished() || next <= position.next {
            return Ok(());
        }
        position.next = next.min(position.end.unwrap_or(i64::MAX));
        if position.is_finished() {
            // Only saves traffic: later messages are dropped anyway.
            if let Some(feed) = &mut self.feed {
                feed.remove(&position.partition);
            } else {
                let list = offsets::to_list([(&position.partition, Offset::Invalid)])?;
                let _ = self.consumer.pause(&list);
            }
            self.note_ended(index);
        }
        Ok(())
    }

    /// Whether what a leader of this epoch wrote may be taken. Another leader's log may have been
    /// cut, so that is first fetched again after a seek, which has librdkafka ask the broker.
    fn admits(&mut self, index: usize, epoch: Epoch) -> bool {
        let position = &mut self.positions[index];
        if epoch == position.epoch {
            return true;
        }
        let can_ask = epoch.is_some() && position.epoch.is_some() && !position.is_finished();
        if mem::take(&mut position.is_vouched) || !can_ask {
            position.epoch = epoch;
            return true;
        }
        match offsets::seek(&self.consumer, slice::from_ref(position)) {
            Ok(faults) if faults.is_empty() => position.is_vouched = true,
            _ => self.doubt = Some(Doubt::Offset),
        }
        false
    }

    /// Transaction markers and aborted messages take offsets, but never reach `poll`.
    pub fn pass_over_hidden_messages(&mut self) -> Result<()> {
        if self.feed.is_some() {
            return Ok(());
        }
        let consumed = self.consumer.position().and_then(|list| offsets::positions_in(&list));
        for Position { partition, next, epoch, .. } in consumed.unwrap_or_default() {
            if let Some(index) = self.index_of(&partition.topic, partition.number)
                && self.doubt.is_none()
                && next > self.positions[index].next
                && self.admits(index, epoch)
            {
                self.advance(index, next)?;
            }
        }
        Ok(())
    }
}
