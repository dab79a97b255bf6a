//! A job against what a live job has written to its sinks.
//!
//! The sink is read first, so that the replay's input covers all that it holds. Equal rows are
//! paired off. A row that is left counts as a difference unless something shows that it is none:
//! `past` explains those at the start of the period, and `present` those at its end.

mod pairs;
mod past;
mod present;
mod verdict;

use std::sync::Arc;
use std::time::Instant;

use mqflow_connector_api::{Guarantee, Moment, Period};
use mqflow_runtime::failure::{Failure, Outcome};
use tracing::info;

use self::pairs::Pairs;
use super::ledger::{Counts, Keep};
use super::output::Output;
use super::read_back::ReadBack;
use super::recorder::Recording;
use super::report::{Finding, Report};
use super::subject::Subject;
use super::{Args, millis, now};

pub fn compare(subject: &Subject, start: i64, args: &Args) -> Outcome<Report> {
    let mut trials = Vec::new();
    for mut output in Output::all_of(&subject.plan) {
        let sink = output.sink(&subject.plan);
        for feed in sink.metadata.iter().filter(|feed| !sink.physical.contains(&feed.column)) {
            output.lineage.columns[feed.column].is_time = true;
            output.left_out.push((feed.column, "is metadata, and a broker may set its own".into()));
        }
        trials.push(Trial::new(subject, Arc::new(output), start, args)?);
    }
    let is_timed = trials.iter().any(|trial| trial.is_timed);
    let findings = trials.iter().map(Trial::run).collect::<Outcome<_>>()?;
    Ok(Report { start: is_timed.then_some(start), findings })
}

/// The comparison of one sink.
struct Trial<'a> {
    subject: &'a Subject<'a>,
    output: Arc<Output>,
    sink: ReadBack<'a>,
    is_timed: bool,
    start: i64,
    /// Where the warm-up of windows begins.
    early: i64,
    /// Whether --warm-up forbids reading before that.
    is_limited: bool,
    lag: i64,
}

/// What was read for a trial.
struct Evidence {
    sink: Recording,
    sink_start: Moment,
    sink_read_at: Instant,
    /// Of the period and its warm-up.
    replay: Recording,
    replayed: Period,
    end: i64,
    /// Whether the sources have input from before the replay.
    has_unread_past: bool,
}

impl<'a> Trial<'a> {
    fn new(
        subject: &'a Subject<'a>,
        output: Arc<Output>,
        start: i64,
        args: &Args,
    ) -> Outcome<Self> {
        let (reach, asked) = (output.lineage.reach, args.warm_up.map(millis));
        if asked.is_some_and(|asked| asked < reach) {
            let (title, seconds) = (&output.title, reach.unsigned_abs().div_ceil(1000));
            let message = format!("--warm-up is shorter than the windows of `{title}`");
            return Err(Failure::invalid(message).with_help(format!("give it at least {seconds}s")));
        }
        let warm_up = asked.unwrap_or(millis(args.last).max(reach.saturating_mul(2)));
        Ok(Self {
            sink: ReadBack::new(subject, &output)?,
            is_timed: subject.is_timed(&output),
            early: start.saturating_sub(warm_up),
            is_limited: asked.is_some(),
            lag: millis(args.lag),
            subject,
            output,
            start,
        })
    }

    fn run(&self) -> Outcome<Finding> {
        let title = &self.output.title;
        let before = Period::between(Moment::Earliest, Moment::Time(self.early));
        let has_past = self.subject.has_input(&self.output, before)?;
        let is_whole = !has_past || (self.output.lineage.endless.is_some() && !self.is_limited);
        let mut sink_start = (has_past && !self.output.is_updating).then_some(self.early);
        loop {
            info!("reading `{title}`, and replaying its input");
            let evidence =
                self.gather(sink_start.map_or(Moment::Earliest, Moment::Time), is_whole)?;
            let (of_period, has_warmed_up) = self.rows_of_period(&evidence)?;
            let pairs =
                Pairs::new(&evidence.replay.ledger, of_period, &evidence.sink.ledger, self.start);
            // A sink may stamp its messages with an event time, which can be of any age.
            let oldest = self.oldest_time(&pairs);
            if sink_start.zip(oldest).is_some_and(|(read_from, oldest)| oldest < read_from) {
                sink_start = None;
                continue;
            }
            return self.judge(&evidence, pairs, has_warmed_up);
        }
    }

    fn gather(&self, sink_start: Moment, is_whole: bool) -> Outcome<Evidence> {
        let sink = self.sink.read(sink_start, Keep::Rows)?;
        let (sink_read_at, end) = (Instant::now(), now());
        let start = if is_whole { Moment::Earliest } else { Moment::Time(self.early) };
        let replayed = Period::between(start, Moment::Time(end));
        let replay = self.subject.replay(&self.output, replayed, Keep::Rows)?;
        let has_unread_past = !is_whole;
        Ok(Evidence { sink, sink_start, sink_read_at, replay, replayed, end, has_unread_past })
    }

    fn counts_of(&self, start: Moment, end: i64) -> Outcome<(Counts, usize)> {
        let period = Period::between(start, Moment::Time(end));
        let Recording { ledger, tally } =
            self.subject.replay(&self.output, period, Keep::Prints)?;
        Ok((ledger.counts(), tally.messages()))
    }

    /// With endless state, those that the period has added or changed. Else those that are the
    /// same with no warm-up. Also tells whether there was input to warm up with.
    fn rows_of_period(&self, evidence: &Evidence) -> Outcome<(Counts, bool)> {
        let all = evidence.replay.ledger.counts();
        if !self.is_timed {
            return Ok((all, false));
        }
        if self.output.lineage.endless.is_some() {
            let (before, messages) = self.counts_of(evidence.replayed.start, self.start)?;
            return Ok((all.without(&before), messages > 0));
        }
        let (cold, messages) = self.counts_of(Moment::Time(self.start), evidence.end)?;
        let earlier = all.clone().without(&cold);
        Ok((all.without(&earlier), messages < evidence.replay.tally.messages()))
    }

    /// Among the rows that the sink lacks.
    fn oldest_time(&self, pairs: &Pairs) -> Option<i64> {
        let columns = self.output.columns_where(|column| column.is_time);
        let values = pairs.unpaired.iter().flat_map(|it| columns.iter().map(|at| &it.row[*at]));
        values.filter_map(|value| value.as_decimal()).map(|nanos| (nanos / 1_000_000) as i64).min()
    }

    fn may_repeat_rows(&self) -> bool {
        self.output.sink(&self.subject.plan).plan.guarantee != Guarantee::ExactlyOnce
    }
}
