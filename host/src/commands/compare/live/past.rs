//! The start of the period: the sink's rows that stem from earlier input.

use mqflow_connector_api::{Moment, Period};
use mqflow_runtime::failure::Outcome;
use tracing::info;

use super::super::ledger::{Entry, Keep};
use super::pairs::{Extent, Pairs};
use super::{Evidence, Trial};
use crate::results::counted;

#[derive(Default)]
pub struct Past<'a> {
    pub earlier: Vec<&'a Entry>,
    /// Rows with no time, which may stem from input that was not read.
    pub undated: usize,
    pub duplicates: usize,
    /// Those that nothing explains.
    pub extra: Vec<&'a Entry>,
    /// Whether the live job may have seen input that no replay has.
    pub is_lost: bool,
}

impl Trial<'_> {
    /// Sorts all the strays that are left.
    pub fn explain_past<'a>(
        &self,
        evidence: &Evidence,
        pairs: &mut Pairs<'a>,
    ) -> Outcome<Past<'a>> {
        let is_lost = match evidence.has_unread_past {
            true => self.is_limited,
            false => evidence.replay.tally.lacks_beginning(),
        };
        let mut past = Past { is_lost, ..Past::default() };
        let (mut warm_up, mut unclaimed) = (Extent::default(), pairs.earlier.clone());
        let Pairs { strays, earlier, of_period, in_sink, .. } = pairs;
        past.earlier.extend(strays.extract_if(.., |it| {
            unclaimed.take(it.print) || (earlier.has(it.print) && !of_period.has(it.print))
        }));
        past.earlier.iter().for_each(|entry| warm_up.add(entry.spot));

        // Stamps may be event times. They tell a row's age if none of the period's is too old.
        let are_stamps_true = self.is_timed && in_sink.stamps.is_none_or(|it| it.0 >= self.start);
        let is_old = |entry: &Entry| {
            let is_amid_older = warm_up.goes_past(entry.spot) && in_sink.begins_after(entry.spot);
            (are_stamps_true && entry.spot.stamp.is_some_and(|stamp| stamp < self.start))
                || (is_amid_older && !self.output.is_updating)
        };
        past.earlier.extend(strays.extract_if(.., |entry| is_old(entry)));

        let is_copy = |entry: &Entry| self.may_repeat_rows() && of_period.has(entry.print);
        if evidence.has_unread_past && !self.is_limited && !strays.iter().all(|it| is_copy(it)) {
            let rows = counted(strays.len(), "row");
            info!("looking for {rows} of the sink in all earlier input; --warm-up limits that");
            let all = Period::between(Moment::Earliest, Moment::Time(evidence.end));
            let wanted = Keep::Only(strays.iter().map(|entry| entry.print).collect());
            let found = self.subject.replay(&self.output, all, wanted)?;
            let mut older = found.ledger.counts().without(&evidence.replay.ledger.counts());
            past.earlier.extend(strays.extract_if(.., |entry| older.take(entry.print)));
            past.is_lost = found.tally.lacks_beginning();
        }

        for entry in strays.drain(..) {
            if is_copy(entry) {
                past.duplicates += 1;
            } else if past.is_lost && entry.spot.stamp.is_none() {
                past.undated += 1;
                past.earlier.push(entry);
            } else if past.is_lost && in_sink.begins_after(entry.spot) {
                past.earlier.push(entry);
            } else {
                past.extra.push(entry);
            }
        }
        Ok(past)
    }
}
