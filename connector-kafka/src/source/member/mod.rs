//! Reads the partitions that the consumer group assigns to this replica.
//!
//! A partition is given up only after a checkpoint has committed it. A member that may have lost
//! its place answers its next checkpoint with [`Error::start_over`], and the job goes on from
//! the group's offsets.

mod assignment;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use mqflow_connector_api::{
    Batch, Context, Error, Host, Polled, Reader, Result, Snapshot, Split, SplitNews, Stall, Table,
};
use rdkafka::consumer::Consumer as _;

use super::config::SourceConfig;
use super::fetcher::{Doubt, Fetcher};
use super::group::{self, Group};
use super::partition::{Partition, Position};
use crate::client::{self, Consumer};
use crate::rebalance::Request;
use crate::shuffle::Trimmer;
use crate::sink::Transactions;

pub struct Member {
    fetcher: Fetcher,
    outside: Arc<Outside>,
    host: Host,
    /// Commits the offsets, if the job writes exactly once.
    transactions: Option<Arc<Transactions>>,
    topics: Vec<String>,
    topics_due: Option<Instant>,
    /// Assigned, but not yet read: `search` looks for their positions.
    awaited: BTreeSet<Partition>,
    search: Option<JoinHandle<Result<Vec<Position>>>>,
    leaving: Option<Leaving>,
    /// The offsets of the checkpoint under way, and of the last complete one.
    snapshot: Vec<Position>,
    completed: Vec<Position>,
    /// librdkafka overlooks an expulsion during a rebalance, so one that takes most of a session
    /// counts as such. This is when none was last under way.
    steady_at: Instant,
    is_rebalancing: bool,
    patience: Duration,
    /// Why the job must start over.
    fault: Option<Error>,
    /// A topic was made again. The group has forgotten its offsets, so the new ones are committed
    /// before the job starts over.
    is_reset: bool,
    is_reset_in_checkpoint: bool,
    /// The id under which it got its partitions. Under any other they are not its own.
    member_id: String,
    /// By the splits' ids.
    notes: BTreeMap<String, String>,
    /// Only for a repartition topic.
    trimmer: Option<Trimmer>,
    /// Lasts while the group keeps this member waiting.
    stall: Stall,
}

/// Partitions that the group wants back.
struct Leaving {
    request: Request,
    positions: Vec<Position>,
    is_in_checkpoint: bool,
}

/// Clients for questions that take time, as the member's own must keep being polled.
struct Outside {
    config: SourceConfig,
    consumer: Arc<Consumer>,
    group: Group,
}

impl Member {
    pub fn open(
        table: &Table,
        context: &Context,
        transactions: Option<Arc<Transactions>>,
    ) -> Result<Self> {
        let config = SourceConfig::parse(table)?;
        Ok(Self {
            fetcher: Fetcher::new(table, &config, context)?,
            patience: config.session_timeout()? * 3 / 4,
            trimmer: config.shuffle_partitions.map(|_| Trimmer::new()),
            member_id: String::new(),
            notes: BTreeMap::new(),
            outside: Arc::new(Outside {
                consumer: Arc::new(config.consumer(context)?),
                group: Group::open(&config, context)?,
                config,
            }),
            host: context.host.clone(),
            transactions,
            topics: Vec::new(),
            topics_due: Some(Instant::now()),
            awaited: BTreeSet::new(),
            search: None,
            leaving: None,
            snapshot: Vec::new(),
            completed: Vec::new(),
            steady_at: Instant::now(),
            is_rebalancing: false,
            fault: None,
            is_reset: false,
            is_reset_in_checkpoint: false,
            stall: Stall::new(&context.host),
        })
    }

    /// Whether offsets are this reader's to commit, and the group may still take them.
    fn commits(&self) -> bool {
        self.transactions.is_none() && self.fault.is_none() && self.check_place().is_ok()
    }
}

impl Reader for Member {
    fn assign(&mut self, _splits: Vec<Split>) -> Result<()> {
        Ok(())
    }

    fn poll(&mut self, batch: &mut Batch, timeout: Duration) -> Result<Polled> {
        if self.fetcher.doubt == Some(Doubt::Remade) && self.fault.is_none() && !self.is_reset {
            self.fetcher.restore_positions(&self.outside.config)?;
            self.is_reset = true;
        }
        if self.fault.is_some() || self.is_reset {
            thread::sleep(timeout);
            return Ok(Polled::NeedsCheckpoint);
        }
        if self.topics_due.is_some_and(|due| due <= Instant::now()) {
            self.subscribe()?;
        }
        let polled_at = Instant::now();
        let filled = self.fetcher.fill(batch, timeout);
        self.fault = self.follow_group(polled_at).err();
        filled?;
        if self.fault.is_some() || self.leaving.is_some() {
            return Ok(Polled::NeedsCheckpoint);
        }
        self.fetcher.fall_back()?;
        self.position_awaited().map(|()| Polled::More)
    }

    fn split_news(&mut self) -> Result<Option<SplitNews>> {
        self.fetcher.take_news()
    }

    fn pause(&mut self, splits: &[String]) -> Result<()> {
        self.fetcher.pause(splits)
    }

    fn annotate(&mut self, notes: BTreeMap<String, String>) -> Result<()> {
        self.notes = notes;
        Ok(())
    }

    fn snapshot(&mut self, _checkpoint: u64) -> Result<Snapshot> {
        self.fault.clone().map_or_else(|| self.check_place(), Err)?;
        self.fetcher.settle()?;
        let leaving = self.leaving.as_mut().map_or(&[][..], |leaving| {
            leaving.is_in_checkpoint = true;
            &leaving.positions
        });
        self.snapshot = self.fetcher.to_commit(leaving);
        for position in &mut self.snapshot {
            let own = self.notes.get(&position.partition.split_id());
            position.note = own.or(self.fetcher.context.note.as_ref()).cloned();
        }
        self.is_reset_in_checkpoint = self.is_reset;
        if let Some(transactions) = self.transactions.as_ref().filter(|_| !self.snapshot.is_empty())
        {
            let offsets = group::to_commit(&self.snapshot)?;
            transactions.enlist(self.fetcher.consumer.clone(), &self.member_id, offsets);
        }
        Ok(Snapshot::default())
    }

    fn checkpoint_completed(&mut self, _checkpoint: u64) -> Result<()> {
        self.completed = std::mem::take(&mut self.snapshot);
        if let Some(trimmer) = self.trimmer.as_mut().filter(|_| self.transactions.is_some()) {
            client::serve_events(&self.outside.consumer);
            trimmer.trim(&self.outside.consumer, group::to_commit(&self.completed)?, &self.host);
        }
        // librdkafka rejoins the group only after the commit has been answered.
        let committed = match self.commits() {
            true if self.is_reset => group::commit_in_time(&self.fetcher.consumer, &self.completed),
            true => group::start_commit(&self.fetcher.consumer, &self.completed),
            false => Ok(()),
        };
        if self.fault.is_none()
            && let Some(leaving) = self.leaving.take_if(|leaving| leaving.is_in_checkpoint)
        {
            self.fault = self.give_up(leaving).err();
        }
        if self.is_reset_in_checkpoint {
            self.fault.get_or_insert(Error::start_over("a topic was made again"));
        }
        committed
    }

    fn close(&mut self) -> Result<()> {
        if self.commits() {
            group::commit_in_time(&self.fetcher.consumer, &self.completed)
        } else {
            Ok(())
        }
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        self.fetcher.release(|_| true);
        let consumer = &self.fetcher.consumer;
        if let Some(leaving) = self.leaving.take() {
            let _ = leaving.request.answer(consumer);
        }
        consumer.context().rebalances.close(consumer);
    }
}
