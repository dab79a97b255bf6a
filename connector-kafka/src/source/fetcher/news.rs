//! Tells the host of each partition, for its watermarks, and pauses those that are ahead.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::mem;
use std::time::{Duration, Instant};

use mqflow_connector_api::{Batch, Result, SplitNews};
use rdkafka::Offset;
use rdkafka::consumer::Consumer as _;

use super::Fetcher;
use crate::source::offsets;
use crate::source::partition::{Partition, Position};

/// How soon a partition counts as read when it ends in a transaction's marker.
const SETTLE_INTERVAL: Duration = Duration::from_millis(100);

pub struct News {
    untold: SplitNews,
    paused: BTreeSet<Partition>,
    settled_at: Instant,
}

impl News {
    pub fn new() -> Self {
        Self { untold: SplitNews::default(), paused: BTreeSet::new(), settled_at: Instant::now() }
    }
}

impl Fetcher {
    /// The batch's next messages come from this partition.
    pub(super) fn begin_run(news: &mut Option<News>, partition: &Partition, batch: &mut Batch) {
        batch.set_origin(format_args!("{partition}, offset"));
        if let Some(news) = news {
            news.untold.begin_run(batch, &partition.split_id());
        }
    }

    pub(super) fn note_taken(&mut self, positions: &[Position]) {
        let Some(News { untold, .. }) = &mut self.news else { return };
        for position in positions {
            let id = position.partition.split_id();
            untold.notes.extend(position.note.clone().map(|note| (id.clone(), note)));
            if position.is_finished() { untold.ended.push(id) } else { untold.take(id) }
        }
    }

    pub(super) fn note_ended(&mut self, index: usize) {
        if let Some(news) = &mut self.news {
            news.untold.ended.push(self.positions[index].partition.split_id());
        }
    }

    pub(super) fn note_given_up(&mut self, positions: &[Position]) {
        let Some(news) = &mut self.news else { return };
        news.untold.given_up.extend(positions.iter().map(|at| at.partition.split_id()));
        let paused: Vec<_> =
            positions.iter().filter_map(|at| news.paused.take(&at.partition)).collect();
        // librdkafka would remember the pause if the partition came back. It refuses only a
        // partition that it has forgotten.
        let _ = self.set_paused(&paused, false);
    }

    pub fn take_news(&mut self) -> Result<Option<SplitNews>> {
        if let Some(news) = &mut self.news
            && news.settled_at.elapsed() >= SETTLE_INTERVAL
        {
            news.settled_at = Instant::now();
            self.pass_over_hidden_messages()?;
        }
        let Some(news) = &mut self.news else { return Ok(None) };
        let (mut news, seen) = (mem::take(&mut news.untold), self.watch.seen());
        let is_open = |at: &&Position| !at.is_finished() && !seen.topics.lacks(&at.partition);
        for at in self.positions.iter().filter(is_open) {
            let end = seen.ends.get(&at.partition).map(|end| end.next).or(at.end);
            match end.map(|end| at.next.cmp(&end)) {
                Some(Ordering::Equal) if !seen.are_ends_stale => {}
                Some(Ordering::Less) => news.unread.push(at.partition.split_id()),
                // Past the end that was last seen, there may be any number more.
                _ => news.in_doubt.push(at.partition.split_id()),
            }
        }
        Ok(Some(news))
    }

    /// What was fetched for a paused partition is dropped, and fetched again later.
    pub fn pause(&mut self, splits: &[String]) -> Result<()> {
        let Some(news) = &mut self.news else { return Ok(()) };
        let unfinished = self.positions.iter().filter(|at| !at.is_finished());
        let (mut stopping, mut resuming) = (Vec::new(), Vec::new());
        for Position { partition, .. } in unfinished {
            match splits.contains(&partition.split_id()) {
                true if news.paused.insert(partition.clone()) => stopping.push(partition.clone()),
                true => {}
                false => resuming.extend(news.paused.take(partition)),
            }
        }
        self.set_paused(&stopping, true)?;
        self.set_paused(&resuming, false)
    }

    /// For a new consumer.
    pub(super) fn pause_again(&mut self) -> Result<()> {
        let paused: Vec<_> = self.news.iter().flat_map(|news| &news.paused).cloned().collect();
        self.set_paused(&paused, true)
    }

    fn set_paused(&mut self, partitions: &[Partition], is_paused: bool) -> Result<()> {
        if partitions.is_empty() {
            return Ok(());
        }
        if let Some(feed) = &mut self.feed {
            let chosen = self.positions.iter().filter(|at| partitions.contains(&at.partition));
            chosen.for_each(|position| feed.seek(position, is_paused));
            return Ok(());
        }
        let list = offsets::to_list(partitions.iter().map(|it| (it, Offset::Invalid)))?;
        let done = if is_paused { self.consumer.pause(&list) } else { self.consumer.resume(&list) };
        done.map_err(|error| self.consumer.context().explain("pause or resume partitions", &error))
    }
}
