//! Pairs off the equal rows of a replay and of a sink.

use std::collections::HashMap;

use super::super::ledger::{Counts, Entry, Ledger, Spot};

pub struct Pairs<'a> {
    pub same: usize,
    /// The replay's rows of the period.
    pub of_period: Counts,
    /// Its other rows, as far as no row of the sink has claimed them.
    pub earlier: Counts,
    /// What the sink lacks of the period.
    pub lacking: Counts,
    /// The rows that may be those. Of equal rows, any may be the one that is lacking.
    pub unpaired: Vec<&'a Entry>,
    /// The sink's rows that are none of the period.
    pub strays: Vec<&'a Entry>,
    /// Where the sink has the rows that are.
    pub in_sink: Extent,
    /// Where the replay has them.
    pub in_replay: Extent,
}

impl<'a> Pairs<'a> {
    pub fn new(replay: &'a Ledger, of_period: Counts, sink: &'a Ledger, start: i64) -> Self {
        let earlier = replay.counts().without(&of_period);
        let (mut lacking, mut strays) = (of_period.clone(), Vec::new());
        let (mut in_sink, mut in_replay) = <(Extent, Extent)>::default();
        // An old row must not stand in for an equal one of the period.
        let mut unclaimed = earlier.clone();
        let (old, new): (Vec<_>, Vec<_>) = sink.entries().partition(|entry| {
            entry.spot.stamp.is_some_and(|stamp| stamp < start) && unclaimed.take(entry.print)
        });
        for entry in new.into_iter().rev() {
            match lacking.take(entry.print) {
                true => in_sink.add(entry.spot),
                false => strays.push(entry),
            }
        }
        strays.extend(old);

        let (places, mut unpaired) = (replay.places_of(of_period.clone()), Vec::new());
        for entry in replay.entries().rev().filter(|it| places.contains(&it.spot.place)) {
            match lacking.has(entry.print) {
                true => unpaired.push(entry),
                false => in_replay.add(entry.spot),
            }
        }
        let same = of_period.total() - lacking.total();
        Self { same, of_period, earlier, lacking, unpaired, strays, in_sink, in_replay }
    }
}

/// From where to where some rows lie.
#[derive(Default)]
pub struct Extent {
    /// By lane, the first place and the last.
    places: HashMap<usize, (u64, u64)>,
    /// The lowest and the highest.
    pub stamps: Option<(i64, i64)>,
}

impl Extent {
    pub fn add(&mut self, Spot { lane, place, stamp, .. }: Spot) {
        let (first, last) = self.places.entry(lane).or_insert((place, place));
        (*first, *last) = (place.min(*first), place.max(*last));
        if let Some(stamp) = stamp {
            let (lowest, highest) = self.stamps.get_or_insert((stamp, stamp));
            (*lowest, *highest) = (stamp.min(*lowest), stamp.max(*highest));
        }
    }

    /// Whether `spot` comes before all of them, in its lane and by its stamp.
    pub fn begins_after(&self, spot: Spot) -> bool {
        let Some((stamp, (lowest, _))) = spot.stamp.zip(self.stamps) else { return false };
        match self.places.get(&spot.lane) {
            Some((first, _)) => spot.place < *first && stamp <= lowest,
            None => stamp < lowest,
        }
    }

    /// Whether one of them comes after `spot`, in its lane or by its stamp.
    pub fn goes_past(&self, spot: Spot) -> bool {
        self.places.get(&spot.lane).is_some_and(|(_, last)| spot.place < *last)
            || spot.stamp.zip(self.stamps).is_some_and(|(stamp, (_, highest))| stamp < highest)
    }
}
