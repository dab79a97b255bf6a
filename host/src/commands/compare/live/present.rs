//! The end of the period: what the live job has yet to write.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use mqflow_connector_api::{Moment, Period};
use mqflow_runtime::failure::Outcome;
use mqflow_types::SqlType;

use super::super::ledger::{Counts, Entry, Keep, Ledger, Spot};
use super::pairs::Pairs;
use super::{Evidence, Trial};

/// A live job that keeps up has written within this time what was on its way.
const SECOND_LOOK_AFTER: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Present<'a> {
    /// The replay's rows that wait for a watermark.
    pub open: Vec<&'a Entry>,
    /// Those that are too new to be in the sink.
    pub unwritten: Vec<&'a Entry>,
    /// The others that it lacks.
    pub missing: Vec<&'a Entry>,
    /// The sink's rows that the replay has replaced or deleted long enough ago.
    pub outdated: Vec<&'a Entry>,
    /// How many of the sink's rows are about to be replaced.
    pub stale: usize,
    /// Whether input or output came meanwhile, in a job whose state makes their order a race.
    pub is_racing: bool,
}

impl Trial<'_> {
    /// Sorts all that the sink lacks, and takes from the strays what it explains.
    pub fn explain_present<'a>(
        &self,
        evidence: &'a Evidence,
        pairs: &mut Pairs<'a>,
    ) -> Outcome<Present<'a>> {
        let mut present = Present::default();
        let replay = &evidence.replay.ledger;
        let replaced: HashMap<_, _> = replay.former.iter().copied().collect();
        let is_replaced = |entry: &Entry| replaced.contains_key(&entry.print);
        let (mut settled, mut at_last_write) = (None, None);
        if self.is_timed
            && (!pairs.unpaired.is_empty() || pairs.strays.iter().any(|it| is_replaced(it)))
        {
            present.is_racing = self.look_again(evidence, pairs, &mut present.stale)?;
            let end = Moment::Time(evidence.end.saturating_sub(self.lag));
            let period = Period::between(evidence.replayed.start, end);
            settled = Some(self.subject.replay(&self.output, period, Keep::Prints)?.ledger);
            if self.output.is_updating && !present.is_racing {
                at_last_write = self.rows_at_last_write(evidence)?;
            }
        }
        let was_current = |entry: &Entry| at_last_write.as_ref().map(|it| it.has(entry.print));
        let due = Due::new(replay, settled.as_ref());
        // Once the sink has a row that came later, the live job is past this one.
        let (is_racing, written) = (present.is_racing, &pairs.in_replay);
        let is_open = |spot: Spot| self.is_timed && spot.is_open && !written.goes_past(spot);
        let may_come = |spot: Spot| self.is_timed && (is_racing || !written.goes_past(spot));

        let is_window_written = self.written_windows(evidence);
        let (lacking, mut rest) = (&mut pairs.lacking, Vec::new());
        for entry in pairs.unpaired.drain(..) {
            let list = match entry.spot {
                _ if is_window_written(entry) => &mut rest,
                spot if is_open(spot) && lacking.take(entry.print) => &mut present.open,
                spot if (may_come(spot) || was_current(entry) == Some(false))
                    && due.is_new(spot)
                    && lacking.take(entry.print) =>
                {
                    &mut present.unwritten
                }
                _ => &mut rest,
            };
            list.push(entry);
        }
        present.missing.extend(rest.into_iter().filter(|entry| lacking.take(entry.print)));

        let is_back = |it: &Entry| pairs.earlier.has(it.print) || pairs.of_period.has(it.print);
        // A count that is one too high also passes through the sink's value, but by other steps.
        let mut steps = evidence.sink.ledger.former.iter();
        let is_on_track = is_racing || steps.all(|(print, _)| replaced.contains_key(print));
        let is_past = |it: &Entry| is_replaced(it) || was_current(it) == Some(true);
        for entry in pairs.strays.extract_if(.., |it| is_past(it) && !is_back(it)) {
            let is_behind = |by: &Spot| {
                is_open(*by) || (is_on_track && may_come(*by) && !due.replaced.has(entry.print))
            };
            if was_current(entry) == Some(true) || replaced.get(&entry.print).is_some_and(is_behind)
            {
                present.stale += 1;
            } else {
                present.outdated.push(entry);
            }
        }
        Ok(present)
    }

    /// Pairs off what the sink has got since it was read. Tells whether the job is in a race.
    fn look_again(
        &self,
        evidence: &Evidence,
        pairs: &mut Pairs,
        stale: &mut usize,
    ) -> Outcome<bool> {
        std::thread::sleep(SECOND_LOOK_AFTER.saturating_sub(evidence.sink_read_at.elapsed()));
        let (first, second) = (&evidence.sink, self.sink.read(evidence.sink_start, Keep::Prints)?);
        let (then, now) = (first.ledger.counts(), second.ledger.counts());
        let (added, mut gone) = (now.clone().without(&then), then.clone().without(&now));
        let passing = second.ledger.former_counts().without(&first.ledger.former_counts());

        let (lacked, strays) = (pairs.lacking.total(), pairs.strays.len());
        pairs.lacking = std::mem::take(&mut pairs.lacking).without(&added).without(&passing);
        pairs.strays.retain(|entry| !gone.take(entry.print));
        pairs.same += lacked - pairs.lacking.total();
        *stale += strays - pairs.strays.len();

        let since = Period::between(Moment::Time(evidence.end), Moment::Latest);
        Ok(self.output.lineage.has_state
            && (first.tally != second.tally || self.subject.has_input(&self.output, since)?))
    }

    /// What the input up to the sink's newest message gives, if that is within --lag. The live job
    /// may have paused there, in all partitions at once.
    fn rows_at_last_write(&self, evidence: &Evidence) -> Outcome<Option<Counts>> {
        let newest = evidence.sink.ledger.entries().filter_map(|entry| entry.spot.stamp).max();
        let recent = evidence.end.saturating_sub(self.lag)..evidence.end;
        let replay = |stamp: i64| Ok(self.counts_of(evidence.replayed.start, stamp + 1)?.0);
        newest.filter(|stamp| recent.contains(stamp)).map(replay).transpose()
    }

    /// Tells the rows of a window of which the sink has some row.
    fn written_windows(&self, evidence: &Evidence) -> impl Fn(&Entry) -> bool {
        let mut columns = self.output.columns_where(|column| column.names_window);
        // Another statement's window may wait for another watermark, and a date names many windows.
        let is_exact = |at: &usize| self.output.shape.fields[*at].sql_type != SqlType::Date;
        columns.retain(|at| self.output.sinks.len() == 1 && is_exact(at));
        let is_named = !columns.is_empty();
        let window_of = move |entry: &Entry| self.output.print(&entry.row, &columns);
        let written: HashSet<_> = evidence.sink.ledger.entries().map(&window_of).collect();
        move |entry| is_named && written.contains(&window_of(entry))
    }
}

/// What the live job must have done, as it follows from the input up to --lag ago.
#[derive(Default)]
struct Due {
    /// The places in the replay of the rows that it need not have written.
    new: HashSet<u64>,
    replaced: Counts,
}

impl Due {
    fn new(replay: &Ledger, settled: Option<&Ledger>) -> Self {
        let Some(settled) = settled else { return Self::default() };
        let written = settled.entries().filter(|it| !it.spot.is_open).map(|it| it.print).collect();
        let replaced = settled.former.iter().filter(|(_, by)| !by.is_open).map(|it| it.0).collect();
        Self { new: replay.places_of(replay.counts().without(&written)), replaced }
    }

    fn is_new(&self, spot: Spot) -> bool {
        self.new.contains(&spot.place)
    }
}
