//! The source's side of the test: one reader, from its start to its close or its death.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use mqflow_connector_api::{
    Batch, Discovery, Error, Guarantee, Polled, Reader, Result, Row, RowKind, Split,
};
use mqflow_planner::graph::Changes;

use super::attempt::{CHECKPOINT_INTERVAL, attempt};
use super::messages::{Mark, Numbers};
use super::rows::Content;
use super::subject::SourceSide;
use super::watch::Watch;

pub const POLL_TIMEOUT: Duration = Duration::from_millis(100);
/// Small, so that a checkpoint falls between messages that the reader has already fetched.
pub const BATCH_MESSAGES: usize = 4;

/// The last completed checkpoint.
#[derive(Clone, Default)]
pub struct Saved {
    checkpoint: u64,
    splits: BTreeMap<String, Split>,
    pub covered: Numbers,
}

pub struct Reading {
    reader: Box<dyn Reader>,
    cancelled: Arc<AtomicBool>,
    source: SourceSide,
    mark: Mark,
    watch: Watch,
    batch: Batch,
    last_checkpoint: Instant,
    pub saved: Saved,
    /// The test's messages that this reader has returned.
    pub seen: Numbers,
    /// The table that those of them that are rows have left.
    pub content: Content,
    /// How many of those were added while their id had a row.
    pub replaced: usize,
    pub is_finished: bool,
    needs_checkpoint: bool,
}

impl Reading {
    pub fn open(
        source: &SourceSide,
        mark: &Mark,
        watch: &Watch,
        from: Option<Saved>,
    ) -> Result<Self> {
        let (connector, table) = (&source.end.registered.connector, &source.end.table);
        let (context, cancelled) = attempt(&mark.text);
        let mut discovery = Discovery::default();
        discovery.first_start = from.is_none();
        let mut saved = from.unwrap_or_default();
        discovery.known = saved.splits.values().cloned().collect();
        let find = || connector.open_finder(table, &context)?.find(&discovery);
        for split in watch.call("SplitFinder::find", find)? {
            saved.splits.entry(split.id.clone()).or_insert(split);
        }
        let mut reader = watch.call("open_reader", || connector.open_reader(table, &context))?;
        watch.call("Reader::assign", || reader.assign(saved.splits.values().cloned().collect()))?;
        Ok(Self {
            reader,
            cancelled,
            source: source.clone(),
            mark: mark.clone(),
            watch: watch.clone(),
            batch: Batch::new(0, BATCH_MESSAGES, usize::MAX),
            last_checkpoint: Instant::now(),
            saved,
            seen: Numbers::new(),
            content: Content::new(),
            replaced: 0,
            is_finished: false,
            needs_checkpoint: false,
        })
    }

    /// Returns whether the reader had nothing to give, and no error.
    pub fn poll(&mut self) -> Result<bool> {
        self.batch.clear();
        let polled =
            self.watch.call("Reader::poll", || self.reader.poll(&mut self.batch, POLL_TIMEOUT));
        (0..self.batch.len()).try_for_each(|index| self.note(index))?;
        match polled {
            Ok(Polled::Finished) if !self.source.is_bounded => {
                Err(Error::fatal("an endless source reported its end")
                    .with_help("return `Polled::More` from `poll` when there is nothing to read"))
            }
            Ok(polled) => {
                self.is_finished = polled == Polled::Finished;
                self.needs_checkpoint |= polled == Polled::NeedsCheckpoint;
                Ok(self.batch.is_empty())
            }
            Err(error) if error.is_retryable() => {
                tracing::warn!("{error}; will try again");
                std::thread::sleep(CHECKPOINT_INTERVAL);
                Ok(false)
            }
            Err(error) => Err(error),
        }
    }

    fn note(&mut self, index: usize) -> Result<()> {
        let Some(body) = self.batch.values().get(index) else { return Ok(()) };
        let row = self.source.rows.map(|_| Row::read(body)).transpose()?;
        let rows = &self.mark.rows;
        let row =
            row.map(|row| rows.shape.checked(&row.values).map(|it| (row.kind, it))).transpose()?;
        match row {
            Some((kind, _))
                if kind != RowKind::Insert && self.source.rows == Some(Changes::Inserts) =>
            {
                return Err(Error::fatal(format_args!(
                    "a source of inserts gave a row of kind {kind:?}"
                ))
                .with_help("set `has_changes` or `has_upserts` in its plan"));
            }
            _ if self.mark.takes_any => self.seen.extend([crc32fast::hash(body)]),
            None => self.seen.extend(self.mark.number_in(body)?),
            Some((kind, values)) => {
                let Some(number) = rows.number_of(&values) else { return Ok(()) };
                self.seen.insert(number);
                let earlier = self.content.remove(&number);
                if kind.is_addition() {
                    self.replaced += usize::from(earlier.is_some());
                    self.content.insert(number, values);
                }
            }
        }
        Ok(())
    }

    /// Polls as a job does, after a checkpoint if one is due.
    pub fn step(&mut self) -> Result<bool> {
        if self.needs_checkpoint || self.last_checkpoint.elapsed() >= CHECKPOINT_INTERVAL {
            self.checkpoint()?;
        }
        self.poll()
    }

    /// Steps until `done`, and returns whether that came within `limit`.
    pub fn read_until(&mut self, limit: Duration, done: impl Fn(&Numbers) -> bool) -> Result<bool> {
        self.step_until(limit, |reading| done(&reading.seen))
    }

    pub fn step_until(&mut self, limit: Duration, done: impl Fn(&Self) -> bool) -> Result<bool> {
        let start = Instant::now();
        while !done(self) && !self.is_finished && start.elapsed() < limit {
            self.step()?;
        }
        Ok(done(self))
    }

    /// Reads until all of `due` have come. `which` says what they are.
    pub fn expect(&mut self, due: &Numbers, which: &str, help: &str) -> Result<()> {
        let timeout = self.watch.timeout;
        if self.read_until(timeout, |seen| due.is_subset(seen))? {
            return Ok(());
        }
        let (missing, all) = (due.difference(&self.seen).count(), due.len());
        let limit =
            if self.is_finished { "before the end".into() } else { format!("within {timeout:?}") };
        let cause = format!("{missing} of {all} messages {which} did not come {limit}");
        Err(Error::fatal(cause).with_help(help))
    }

    /// For a reader that was opened at a position with these messages before it.
    pub fn check_none_again(&self, covered: &Numbers) -> Result<()> {
        let repeated = self.seen.intersection(covered).count();
        if self.source.guarantee == Guarantee::ExactlyOnce && repeated > 0 {
            let cause = format!("{repeated} messages from before the saved position came again");
            return Err(Error::fatal(cause).with_help(
                "start each split at the position that `assign` gives, which `snapshot` must put \
                 just after the last message; or promise only `Guarantee::AtLeastOnce`",
            ));
        }
        Ok(())
    }

    /// Begins the next checkpoint.
    pub fn snapshot(&mut self) -> Result<Vec<Split>> {
        let next = self.saved.checkpoint + 1;
        Ok(self.watch.call("Reader::snapshot", || self.reader.snapshot(next))?.splits)
    }

    pub fn checkpoint(&mut self) -> Result<()> {
        let splits = self.snapshot()?;
        self.saved.splits.extend(splits.into_iter().map(|split| (split.id.clone(), split)));
        self.saved.covered.extend(&self.seen);
        self.saved.checkpoint += 1;
        self.needs_checkpoint = false;
        self.last_checkpoint = Instant::now();
        let complete = || self.reader.checkpoint_completed(self.saved.checkpoint);
        self.watch.call("Reader::checkpoint_completed", complete)
    }

    /// Ends in good order, after a last checkpoint.
    pub fn close(mut self) -> Result<Saved> {
        self.checkpoint()?;
        let Self { mut reader, watch, saved, .. } = self;
        watch.call("Reader::close", move || reader.close())?;
        Ok(saved)
    }

    /// Ends as after a failure.
    pub fn kill(self) -> Result<Saved> {
        let Self { reader, watch, saved, cancelled, .. } = self;
        cancelled.store(true, Ordering::Relaxed);
        watch.call("Reader::drop", move || {
            drop(reader);
            Ok(saved)
        })
    }
}
