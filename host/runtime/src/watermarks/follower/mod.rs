//! One reader's part in its source's watermark.

mod pacing;
mod showing;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use mqflow_connector_api::{Batch, Host, Reader, Result, Split, SplitNews};
use mqflow_expr::Expr;
use mqflow_state::Heard;
use parking_lot::{MappedMutexGuard, MutexGuard};

use self::pacing::Pacing;
use super::tracker::reader_as_split;
use super::{SourceWatermarks, Watermarks};
use crate::flow::outlet::Mark;
use crate::metrics::TableMetrics;
use crate::tables::{JobPlan, Source, Stage};

/// Of the time between two polls, no more than this counts towards idleness. The rest is a sink
/// or a checkpoint that keeps the job from reading.
const LONGEST_TURN: Duration = Duration::from_millis(100);

pub struct Follower<'a> {
    shared: Watermarks,
    number: usize,
    index: usize,
    source: &'a Source,
    pub expression: &'a Expr,
    /// Between watermarks. `None` is never.
    interval: Option<Duration>,
    pacing: Option<Pacing>,
    /// False once the reader has said that it does not tell its splits apart.
    tells_splits: bool,
    /// Since the last poll.
    assigned: Vec<String>,
    /// Of the batch under way.
    news: SplitNews,
    polled_at: Instant,
    is_idle: bool,
    /// The last times of the splits that it has given up since the last barrier.
    departed: BTreeMap<String, Heard>,
    host: Host,
    metrics: Arc<TableMetrics>,
}

/// The rows of a batch that come from one split.
pub struct Run {
    pub split: String,
    pub rows: Range<usize>,
}

impl<'a> Follower<'a> {
    /// None where the job needs no watermarks of this source.
    pub fn new(
        shared: &Watermarks,
        (plan, stage): (&JobPlan, &'a Stage),
        (number, index): (usize, usize),
        host: &Host,
        metrics: &Arc<TableMetrics>,
    ) -> Option<Self> {
        let source = &stage.sources[number];
        let meets = shared.sources.lock()[number].as_ref()?.meets.clone();
        let interval = Some(plan.settings.watermark_interval).filter(|it| !it.is_zero());
        Some(Self {
            expression: source.watermark.as_ref()?,
            shared: shared.clone(),
            interval: interval.map(|it| if plan.lockstep.is_some() { Duration::ZERO } else { it }),
            pacing: Pacing::new(stage, source, meets),
            tells_splits: true,
            assigned: Vec::new(),
            news: SplitNews::default(),
            polled_at: Instant::now(),
            is_idle: false,
            departed: BTreeMap::new(),
            host: host.clone(),
            metrics: metrics.clone(),
            number,
            index,
            source,
        })
    }

    fn own(&self) -> MappedMutexGuard<'_, SourceWatermarks> {
        MutexGuard::map(self.shared.sources.lock(), |sources| {
            sources[self.number].as_mut().expect("a follower's source has watermarks")
        })
    }

    pub fn is_on_event(&self) -> bool {
        self.source.watermark_options.is_on_event
    }

    pub fn watermark(&self) -> i64 {
        self.own().tracker.watermark()
    }

    pub fn assign(&mut self, splits: &[Split]) {
        self.assigned.extend(splits.iter().map(|split| split.id.clone()));
    }

    /// Comes after each poll, before its rows go on. `began` is None if the poll failed.
    pub fn begin_batch(
        &mut self,
        reader: &mut dyn Reader,
        batch: &Batch,
        began: Option<Instant>,
    ) -> Result<()> {
        let told = if self.tells_splits { reader.split_news()? } else { None };
        self.tells_splits = told.is_some();
        self.news = told.unwrap_or_else(|| self.news_of_whole_reader(batch));
        let last_poll = std::mem::replace(&mut self.polled_at, Instant::now());
        let polled_for = began.map_or(Duration::ZERO, |began| {
            began.elapsed() + began.saturating_duration_since(last_poll).min(LONGEST_TURN)
        });
        let assigned = std::mem::take(&mut self.assigned);
        let mut own = self.own();
        if !self.tells_splits {
            assigned.iter().for_each(|id| own.tracker.stop_expecting(id));
        }
        own.tracker.begin_batch(self.index, &self.news, batch.len(), polled_for);
        own.stuck.pass_time(polled_for / self.source.endpoint.parallelism as u32);
        Ok(())
    }

    fn news_of_whole_reader(&self, batch: &Batch) -> SplitNews {
        let (mut news, id) = (SplitNews::default(), reader_as_split(self.index));
        news.taken.extend((!self.assigned.is_empty()).then(|| id.clone()));
        news.unread.extend(batch.is_full().then(|| id.clone()));
        news.runs.push((0, id));
        news
    }

    /// Covers all rows, given the index of each one's message.
    pub fn runs(&self, messages: &[u32]) -> Vec<Run> {
        let (mut runs, mut start) = (Vec::new(), 0);
        // Messages that no run covers move no watermark.
        let mut split = "";
        let starts = self.news.runs.iter().map(|(first, next)| (*first, next.as_str()));
        for (first, next) in starts.chain([(usize::MAX, "")]) {
            let end = start + messages[start..].partition_point(|it| (*it as usize) < first);
            runs.extend((start < end).then(|| Run { split: split.into(), rows: start..end }));
            (start, split) = (end, next);
        }
        runs
    }

    /// The source's watermark, and how far rows of `split` can raise it.
    pub fn room_for(&self, split: &str) -> Range<i64> {
        let own = self.own();
        own.tracker.watermark()..own.tracker.ceiling_for(split)
    }

    /// Comes after the rows that gave `watermark`.
    pub fn raise(&self, split: &str, watermark: i64) {
        self.own().tracker.raise(split, watermark);
    }

    pub fn end_batch(&mut self) {
        let news = std::mem::take(&mut self.news);
        if !news.given_up.is_empty() {
            let leaving = self.times().into_iter().filter(|(id, _)| news.given_up.contains(id));
            self.departed.extend(leaving);
        }
        self.own().tracker.end_batch(self.index, &news);
    }

    fn times(&self) -> BTreeMap<String, Heard> {
        let has_watermarks = self.interval.is_some() || self.is_on_event();
        let tracker = &self.own().tracker;
        let own =
            tracker.splits().filter(|(_, split)| split.reader == self.index && has_watermarks);
        own.map(|(id, split)| {
            let (watermark, is_idle) = (split.watermark, split.is_idle(tracker.idle_timeout));
            (id.into(), Heard { watermark, is_idle })
        })
        .collect()
    }

    /// Of each split that this reader has had since the last call. Other replicas have the rest.
    pub fn take_times(&mut self) -> BTreeMap<String, Heard> {
        let mut times = std::mem::take(&mut self.departed);
        times.extend(self.times());
        times
    }

    pub fn finish(&self) {
        self.own().tracker.end_reader(self.index);
        self.show(true);
    }

    /// Where the watermark would stand if the splits that have ended had only fallen silent.
    pub fn slowest_ended(&self) -> i64 {
        self.own().tracker.lowest_ended.unwrap_or(i64::MIN)
    }

    /// What the reader's thread must send now.
    pub fn marks(&mut self) -> impl Iterator<Item = Mark> + use<> {
        let mut own = self.own();
        let is_idle = own.tracker.is_idle();
        if own.tracker.reached() > own.tracker.watermark() {
            // Counting from the first gain lets a short input be read whole before any watermark.
            let waited = own.behind_since.get_or_insert_with(Instant::now).elapsed();
            let is_due = self.interval.is_some_and(|interval| is_idle || waited >= interval);
            if is_due || self.is_on_event() {
                own.tracker.advance();
                own.behind_since = None;
            }
        }
        let watermark = Mark::Watermark(own.tracker.watermark());
        drop(own);
        match (std::mem::replace(&mut self.is_idle, is_idle), is_idle) {
            (false, true) => [Some(watermark), Some(Mark::Idle)],
            (true, false) => [Some(Mark::Active), Some(watermark)],
            _ => [Some(watermark), None],
        }
        .into_iter()
        .flatten()
    }

    /// The last of a source's readers to reach a barrier answers for all. The others give nothing.
    pub fn save(&self) -> Vec<(String, i64)> {
        let mut own = self.own();
        own.readers_at_barrier = (own.readers_at_barrier + 1) % self.source.endpoint.parallelism;
        if own.readers_at_barrier == 0 { own.tracker.save() } else { Vec::new() }
    }
}
