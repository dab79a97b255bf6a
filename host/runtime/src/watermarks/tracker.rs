//! A source's watermark, from those of its splits. It reads no clock: its callers say how much
//! time has passed.

use std::collections::BTreeMap;
use std::time::Duration;

use mqflow_connector_api::SplitNews;

use super::NO_TIME;
use super::split::{Backlog, SplitTime};
use super::waiting::Waiting;

/// Stands for the source itself among the saved watermarks of its splits.
pub const WHOLE_SOURCE: &str = "";
/// Starts the id of a reader that does not tell its splits apart.
const READER_PREFIX: &str = "reader ";
/// A split that gives nothing for this long keeps no other waiting, whatever its reader says.
pub const PATIENCE: Duration = Duration::from_secs(5);

pub fn reader_as_split(index: usize) -> String {
    format!("{READER_PREFIX}{index}")
}

#[derive(Default)]
pub struct Tracker {
    pub idle_timeout: Option<Duration>,
    splits: BTreeMap<String, SplitTime>,
    waiting: Waiting,
    /// For how long no waiting split was taken and no message came.
    standstill: Duration,
    /// The highest watermark of the splits that have ended, with that split's id.
    highest_ended: Option<(i64, String)>,
    /// The lowest of those that ended since the start, and had rows.
    pub lowest_ended: Option<i64>,
    /// The one that went out. It never falls.
    watermark: Option<i64>,
    /// Where a reader that counts as one split starts, as it may have any of the others' splits.
    lowest_saved_reader: Option<i64>,
}

impl Tracker {
    /// `ids` are all splits that the source has.
    pub fn restore<'a>(
        ids: impl IntoIterator<Item = &'a String>,
        saved: &BTreeMap<String, i64>,
        idle_timeout: Option<Duration>,
    ) -> Self {
        let mut tracker = Self { idle_timeout, ..Self::default() };
        let mut saved = saved.clone();
        tracker.watermark = saved.remove(WHOLE_SOURCE);
        for id in ids {
            tracker.waiting.add(id, saved.remove(id).unwrap_or(NO_TIME));
        }
        let readers = saved.iter().filter(|(id, _)| id.starts_with(READER_PREFIX));
        tracker.lowest_saved_reader = readers.map(|(_, watermark)| *watermark).min();
        tracker.highest_ended = saved.into_iter().map(|(id, watermark)| (watermark, id)).max();
        tracker
    }

    pub fn save(&self) -> Vec<(String, i64)> {
        let ended = self.highest_ended.iter().map(|(watermark, id)| (id.as_str(), *watermark));
        let waiting = self.waiting.iter().rev().take_while(|(_, watermark)| *watermark > NO_TIME);
        // A reader with no watermark yet counts towards the lowest.
        let read = (self.splits().map(|(id, split)| (id, split.watermark)))
            .filter(|(id, watermark)| *watermark > NO_TIME || id.starts_with(READER_PREFIX));
        let all = ended.chain(waiting).chain(read).chain([(WHOLE_SOURCE, self.watermark())]);
        all.map(|(id, watermark)| (id.into(), watermark)).collect()
    }

    /// A split that was found holds the watermark until it is read, so that its rows are not late.
    pub fn expect(&mut self, id: &str) {
        if !self.splits.contains_key(id) {
            self.waiting.add(id, NO_TIME);
        }
    }

    /// For splits whose reader answers for them as one.
    pub fn stop_expecting(&mut self, id: &str) {
        self.waiting.remove(id);
    }

    fn take(&mut self, reader: usize, id: &str) -> &mut SplitTime {
        self.standstill = Duration::ZERO;
        let saved = self.waiting.remove(id);
        let saved = saved.or(self.lowest_saved_reader.filter(|_| id.starts_with(READER_PREFIX)));
        let new = || SplitTime::new(reader, saved.unwrap_or(NO_TIME));
        let split = self.splits.entry(id.into()).or_insert_with(new);
        split.reader = reader;
        split
    }

    /// Comes before the rows of a batch of this many `messages`.
    pub fn begin_batch(
        &mut self,
        reader: usize,
        news: &SplitNews,
        messages: usize,
        polled_for: Duration,
    ) {
        self.standstill += polled_for;
        news.taken.iter().for_each(|id| _ = self.take(reader, id));
        self.splits_of(reader).for_each(|(_, split)| split.backlog = Backlog::CaughtUp);
        for (ids, backlog) in [(&news.in_doubt, Backlog::InDoubt), (&news.unread, Backlog::Unread)]
        {
            for id in ids {
                self.splits.get_mut(id).into_iter().for_each(|split| split.backlog = backlog);
            }
        }
        self.splits_of(reader).for_each(|(_, split)| split.pass_time(polled_for));
        let ends = news.runs.iter().skip(1).map(|(start, _)| *start).chain([messages]);
        for ((start, id), end) in news.runs.iter().zip(ends).filter(|(run, end)| run.0 < *end) {
            self.take(reader, id).count((end - start) as u64);
        }
    }

    /// Comes after the rows that gave `watermark`.
    pub fn raise(&mut self, id: &str, watermark: i64) {
        if let Some(split) = self.splits.get_mut(id) {
            split.watermark = split.watermark.max(watermark);
        }
    }

    pub fn end_batch(&mut self, reader: usize, news: &SplitNews) {
        news.ended.iter().for_each(|id| self.end(id));
        for id in &news.given_up {
            // Another reader may have told of taking it already.
            if self.splits.get(id).is_some_and(|split| split.reader == reader) {
                self.splits.remove(id);
            }
        }
    }

    pub fn end_reader(&mut self, reader: usize) {
        let ids: Vec<String> = self.splits_of(reader).map(|(id, _)| id.clone()).collect();
        ids.iter().for_each(|id| self.end(id));
    }

    fn end(&mut self, id: &str) {
        let last = self.splits.remove(id).map(|split| split.watermark).or(self.waiting.remove(id));
        let ended = last.filter(|last| *last > NO_TIME).map(|last| (last, id.to_owned()));
        self.lowest_ended = ended.iter().map(|it| it.0).chain(self.lowest_ended).min();
        self.highest_ended = self.highest_ended.take().max(ended);
    }

    pub fn splits(&self) -> impl Iterator<Item = (&str, &SplitTime)> {
        self.splits.iter().map(|(id, split)| (id.as_str(), split))
    }

    pub fn splits_of(&mut self, reader: usize) -> impl Iterator<Item = (&String, &mut SplitTime)> {
        self.splits.iter_mut().filter(move |(_, split)| split.reader == reader)
    }

    /// The splits that count towards the watermark. Of the waiting ones, the lowest stands for all.
    fn holders(&self) -> impl Iterator<Item = (&str, i64)> {
        let active = self.splits().filter(|(_, split)| !split.is_idle(self.idle_timeout));
        active.map(|(id, split)| (id, split.watermark)).chain(self.waiting.iter().next())
    }

    /// The lowest split that counts. It has no time of its own while it waits for its turn.
    pub fn holder(&self) -> Option<(&str, i64, Option<&SplitTime>)> {
        let (id, watermark) = self.holders().min_by_key(|(_, watermark)| *watermark)?;
        Some((id, watermark, self.splits.get(id)))
    }

    pub fn is_idle(&self) -> bool {
        self.holders().next().is_none()
    }

    /// How far messages of this split alone can raise the watermark.
    pub fn ceiling_for(&self, id: &str) -> i64 {
        let others = self.holders().filter(|(other, _)| *other != id);
        others.map(|(_, watermark)| watermark).min().unwrap_or(i64::MAX)
    }

    pub fn highest(&self) -> i64 {
        let ended = self.highest_ended.as_ref().map(|(watermark, _)| *watermark);
        self.splits.values().map(|split| split.watermark).chain(ended).max().unwrap_or(NO_TIME)
    }

    /// Where the watermark could be. With every split idle or ended that is the highest of
    /// them, so that it does not matter which was the last.
    pub fn reached(&self) -> i64 {
        self.holder().map_or_else(|| self.highest(), |(_, watermark, _)| watermark)
    }

    pub fn advance(&mut self) {
        self.watermark = Some(self.watermark().max(self.reached()));
    }

    pub fn watermark(&self) -> i64 {
        self.watermark.unwrap_or(NO_TIME)
    }

    /// The lowest watermark of the splits worth waiting for: those that are working off a backlog,
    /// and with `or_live` also those that keep up with a flow of messages.
    pub fn lowest_busy(&self, or_live: bool) -> Option<i64> {
        let is_busy = |split: &&SplitTime| {
            let is_live = or_live && split.watermark > NO_TIME && !split.is_idle(self.idle_timeout);
            split.silence < PATIENCE && (split.backlog == Backlog::Unread || is_live)
        };
        let waiting = self.waiting.iter().next().filter(|_| self.standstill < PATIENCE);
        let busy = self.splits.values().filter(is_busy).map(|split| split.watermark);
        busy.chain(waiting.map(|(_, watermark)| watermark)).min()
    }
}
