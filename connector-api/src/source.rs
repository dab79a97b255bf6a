//! Reading: a finder lists splits, and the host deals them to readers.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Batch, Error, Progress, Result, SplitNews, State};

/// A part of a source that one reader reads in order, such as a partition or a file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Split {
    /// Unique within the table, and the same on every start.
    pub id: String,
    /// Where reading goes on.
    pub position: State,
}

impl Split {
    /// A split that is read from `position`.
    pub fn new(id: impl Into<String>, position: &impl Serialize) -> Result<Self> {
        Ok(Self { id: id.into(), position: State::new(position)? })
    }
}

/// What the host knows when it asks for splits.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Discovery {
    /// The splits that were restored or found before.
    pub known: Vec<Split>,
    /// Whether the table has no state, so that its start mode applies. A split found at any other
    /// time is new data, and must be read from its beginning.
    pub first_start: bool,
}

impl Discovery {
    /// Whether a split of this id is known.
    pub fn knows(&self, id: &str) -> bool {
        self.known.iter().any(|split| split.id == id)
    }
}

/// Lists a source's splits.
pub trait SplitFinder: Send {
    /// Returns the splits that are not yet known. Their positions must be concrete, never "latest":
    /// the host stores those of the first start before it reads anything.
    fn find(&mut self, discovery: &Discovery) -> Result<Vec<Split>>;

    /// The user discards the state of the job whose id is in the [`crate::Context`]. Ends what the
    /// broker would keep for that job alone, such as a session. No other call follows.
    fn discard(&mut self) -> Result<()> {
        Ok(())
    }

    /// What replicas have committed, for every split that exists. With
    /// [`crate::Table::only_committed`] it waits for the transactions that could change that.
    /// This and the next two are called only where the connector
    /// [plans shuffles](crate::Connector::plan_shuffle).
    fn progress(&mut self) -> Result<Vec<Progress>> {
        Err(keeps_no_progress())
    }

    /// Commits these positions, each with its note. Fails while there are readers.
    fn set_progress(&mut self, _progress: &[(Split, String)]) -> Result<()> {
        Err(keeps_no_progress())
    }

    /// Whether the broker counts any replica as reading this table.
    fn has_readers(&mut self) -> Result<bool> {
        Err(keeps_no_progress())
    }
}

fn keeps_no_progress() -> Error {
    Error::configuration("this connector cannot tell or set the progress of replicas")
}

pub(crate) struct SplitPerReader(pub usize);

impl SplitFinder for SplitPerReader {
    fn find(&mut self, discovery: &Discovery) -> Result<Vec<Split>> {
        let ids = (0..self.0).map(|index| index.to_string());
        ids.filter(|id| !discovery.knows(id)).map(|id| Split::new(id, &())).collect()
    }
}

/// What a reader says after a poll, whether or not it added messages.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Polled {
    /// Take a checkpoint now: the broker's window is full, a message's visibility is running out,
    /// or the broker wants a split back.
    NeedsCheckpoint,
    /// Every assigned split of a bounded source is read to its end.
    Finished,
    /// There may be more.
    #[serde(other)]
    More,
}

/// What a checkpoint keeps of one reader.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Snapshot {
    /// The positions just after the last message that `poll` returned. A split left out keeps its
    /// earlier position.
    pub splits: Vec<Split>,
    /// The ids of splits that are gone for good, and that this reader has let go. They leave the
    /// state, and one that is found again is new.
    pub forgotten: Vec<String>,
}

impl Snapshot {
    /// A snapshot of these positions.
    pub fn new(splits: Vec<Split>) -> Self {
        Self { splits, forgotten: Vec::new() }
    }
}

/// Reads some of a source's splits. All calls come from one thread.
///
/// The calls stop for as long as the sink is slow, so heartbeats need a thread of their own.
pub trait Reader: Send {
    /// Adds splits to read. Called before the first poll, even with none, and whenever more are found.
    fn assign(&mut self, splits: Vec<Split>) -> Result<()>;

    /// Adds the messages that are ready to the empty `batch`, until it is full. Waits up to `timeout`
    /// for the first. The messages added count as read even if the call then fails.
    fn poll(&mut self, batch: &mut Batch, timeout: Duration) -> Result<Polled>;

    /// Called after each poll, even one that failed, where [`crate::Context::follows_splits`] is set.
    /// A reader that gives `None` is not asked again, and has one watermark for all its splits.
    fn split_news(&mut self) -> Result<Option<SplitNews>> {
        Ok(None)
    }

    /// These splits are ahead in event time: read only the others, until a call leaves them out.
    /// Messages that were fetched already may still come. Called only on a reader that gives
    /// [`SplitNews`], and its polls go on meanwhile.
    fn pause(&mut self, _splits: &[String]) -> Result<()> {
        Ok(())
    }

    /// For the reader of a [shuffle](crate::ShufflePlan), before each snapshot: the
    /// [notes](crate::Context::note) to commit with it, by the splits' ids.
    fn annotate(&mut self, _notes: BTreeMap<String, String>) -> Result<()> {
        Err(keeps_no_progress())
    }

    /// Reports positions for a checkpoint, which covers every message polled so far. The one
    /// before it is complete. To go back to that one, return [`crate::Error::start_over`].
    fn snapshot(&mut self, checkpoint: u64) -> Result<Snapshot>;

    /// Every sink has what `checkpoint`, and each one before it, covers. Only now may offsets be
    /// committed, or messages be acknowledged or deleted. Should not wait for the broker.
    fn checkpoint_completed(&mut self, _checkpoint: u64) -> Result<()> {
        Ok(())
    }

    /// The job ends in good order: waits until the broker has the last acknowledgements.
    /// After a failure the reader is only dropped.
    fn close(&mut self) -> Result<()> {
        Ok(())
    }
}
