//! Works out each source's watermark, and keeps its splits in step.
//!
//! A source's readers share one tracker, and each sends the watermark of the whole source after its
//! own rows. So a reader with no split holds nothing back, splits may move between readers, and
//! no operator's watermark is above the one that a row has met in its reader.

mod alignment;
mod follower;
mod split;
mod stuck;
#[cfg(test)]
mod tests;
mod times;
mod tracker;
mod waiting;

use std::sync::Arc;
use std::time::Instant;

use mqflow_connector_api::Split;
use mqflow_state::Checkpoint;
use parking_lot::Mutex;

pub use self::follower::Follower;
use self::stuck::StuckWatch;
pub use self::times::RowTimes;
use self::tracker::Tracker;
pub use self::tracker::WHOLE_SOURCE;
use crate::settings::Settings;
use crate::tables::Stage;

const NO_TIME: i64 = i64::MIN;

/// Of all sources of a stage, by their numbers.
#[derive(Clone)]
pub struct Watermarks {
    sources: Arc<Mutex<Vec<Option<SourceWatermarks>>>>,
}

/// What the readers of one source share.
struct SourceWatermarks {
    tracker: Tracker,
    /// The sources whose rows meet its own in keyed state.
    meets: Vec<usize>,
    /// Since when the watermark could have been higher.
    behind_since: Option<Instant>,
    stuck: StuckWatch,
    shown_at: Option<Instant>,
    warned_at: Option<Instant>,
    readers_at_barrier: usize,
}

impl Watermarks {
    /// `checkpoint` has all splits that were found at the start.
    pub fn restore(stage: &Stage, checkpoint: &Checkpoint, settings: &Settings) -> Self {
        let reads: Vec<_> = stage.sources.iter().map(|source| source.node).collect();
        let meetings = alignment::meeting(&stage.graph, &reads);
        let sources = stage.sources.iter().zip(meetings).map(|(source, meets)| {
            source.watermark.as_ref()?;
            let saved = &checkpoint.sources[&source.endpoint.state_key];
            let timeout = source.watermark_options.idle_timeout.unwrap_or(settings.idle_timeout);
            let timeout = Some(timeout).filter(|it| !it.is_zero());
            Some(SourceWatermarks {
                tracker: Tracker::restore(saved.splits.keys(), &saved.watermarks, timeout),
                meets,
                behind_since: None,
                stuck: StuckWatch::new(settings.stall_timeout),
                shown_at: None,
                warned_at: None,
                readers_at_barrier: 0,
            })
        });
        Self { sources: Arc::new(Mutex::new(sources.collect())) }
    }

    /// Comes before any reader gets them, or the first to be read could make the others late.
    pub fn expect(&self, source: usize, found: &[Split]) {
        if let Some(source) = &mut self.sources.lock()[source] {
            found.iter().for_each(|split| source.tracker.expect(&split.id));
        }
    }
}
