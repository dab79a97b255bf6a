//! The contract of an endless source, which reads what the sink writes.

use std::time::{Duration, Instant};

use mqflow_connector_api::{Error, Guarantee, Recovery, Result};
use mqflow_planner::graph::Changes;

use super::messages::{Mark, Numbers};
use super::reading::{POLL_TIMEOUT, Reading, Saved};
use super::subject::{SinkSide, SourceSide, Subject};
use super::suite::{Check, Suite, Verdict};
use super::watch::Watch;
use super::writing::{INSERTS_ONLY, MESSAGES, Writing};

const PROBE_INTERVAL: Duration = Duration::from_secs(1);
/// Time for an acknowledgement that was sent too early to reach the broker.
pub const TIME_BEFORE_KILL: Duration = Duration::from_secs(1);
const IDLE_POLLS: u32 = 5;
/// Far above `POLL_TIMEOUT`, so that a busy machine fails no plugin.
const SLOWEST_IDLE_POLL: Duration = Duration::from_secs(5);
pub const NO_GUARANTEE: &str = "with these options the source promises no guarantee";
pub const RESTORE_HELP: &str = "`snapshot` must give the position just after the last message that \
                                `poll` returned, and `assign` must start there. Acknowledge only \
                                what `poll` returned";
pub const KILL_HELP: &str = "acknowledge, delete or commit only in `checkpoint_completed`, never in \
                             `poll`, `snapshot` or `drop`, and take up unacknowledged messages at \
                             the start. If the broker redelivers later than this, raise --timeout";

pub fn suite(subject: &Subject, source: &SourceSide, sink: &SinkSide, watch: Watch) -> Suite {
    let mut checks: Vec<Check<Trial>> = vec![
        ("round trip", Trial::round_trip),
        ("restore from a position", Trial::restore),
        ("kill and resume", Trial::kill_and_resume),
        ("idle source", Trial::idle),
        ("clean close", Trial::clean_close),
    ];
    if sink.rows.is_some() {
        checks.insert(1, ("row kinds", Trial::kinds));
    }
    let (source, sink, mark) = (source.clone(), sink.clone(), Mark::random(subject));
    let trial = Trial { source, sink, mark, watch: watch.clone(), open: None };
    Suite::new(&subject.name, watch, trial, checks)
}

struct Trial {
    source: SourceSide,
    sink: SinkSide,
    mark: Mark,
    watch: Watch,
    /// Handed from each check to the next.
    open: Option<(Reading, Writing)>,
}

impl Trial {
    fn round_trip(&mut self) -> Result<Verdict> {
        const HELP: &str = "check that the source and the sink name the same topic or queue, and \
                            that nothing else takes its messages; `prepare` must send all that was written";
        let (mut reading, mut writing) = self.take_open()?;
        // A subscription may begin some time after the reader opens, and miss what came before.
        let start = Instant::now();
        while reading.seen.is_empty() {
            if start.elapsed() > self.watch.timeout {
                let cause =
                    format!("nothing that was written came within {:?}", self.watch.timeout);
                return Err(Error::fatal(cause).with_help(HELP));
            }
            writing.send(1)?;
            reading.read_until(PROBE_INTERVAL, |seen| !seen.is_empty())?;
        }
        let sent = writing.send(MESSAGES)?;
        reading.expect(&sent, "that were written", HELP)?;
        writing.compare(&sent, &reading.content)?;
        let detail = format!("{} came back unchanged", writing.describe(&sent));
        self.open = Some((reading, writing));
        Ok(Verdict::Passed(detail))
    }

    fn kinds(&mut self) -> Result<Verdict> {
        if self.sink.rows == Some(Changes::Inserts) {
            return Ok(Verdict::Skipped(INSERTS_ONLY));
        }
        if self.source.rows == Some(Changes::Inserts) {
            return Ok(Verdict::Skipped("the source gives only inserts, so it shows no change"));
        }
        let (mut reading, mut writing) = self.take_open()?;
        let sent = writing.send(MESSAGES)?;
        reading.expect(&sent, "that were written", "`prepare` must send all that was written")?;
        writing.change(&sent)?;
        let outcome = |reading: &Reading| writing.compare(&sent, &reading.content);
        reading.step_until(self.watch.timeout, |reading| outcome(reading).is_ok())?;
        outcome(&reading)?;
        self.open = Some((reading, writing));
        Ok(Verdict::Passed("updates and deletes came back".into()))
    }

    fn restore(&mut self) -> Result<Verdict> {
        if self.source.guarantee == Guarantee::None {
            return Ok(Verdict::Skipped(NO_GUARANTEE));
        }
        let (mut reading, mut writing) = self.take_open()?;
        let mut sent = writing.send(MESSAGES)?;
        reading.read_until(self.watch.timeout, |seen| !seen.is_disjoint(&sent))?;
        let saved = reading.close()?;
        sent.extend(writing.send(MESSAGES)?);
        let after = &sent - &saved.covered;
        let reading = self.resume(saved, &after, "after the saved position", RESTORE_HELP)?;
        self.open = Some((reading, writing));
        let before = if self.source.guarantee == Guarantee::ExactlyOnce {
            ", and none before it"
        } else {
            ""
        };
        Ok(Verdict::Passed(format!("all {} messages after it came{before}", after.len())))
    }

    fn kill_and_resume(&mut self) -> Result<Verdict> {
        if self.source.guarantee == Guarantee::None {
            return Ok(Verdict::Skipped(NO_GUARANTEE));
        }
        let (mut reading, mut writing) = self.take_open()?;
        reading.checkpoint()?;
        let sent = writing.send(MESSAGES)?;
        reading.read_until(self.watch.timeout, |seen| !seen.is_disjoint(&sent))?;
        let start = Instant::now();
        while !sent.is_subset(&reading.seen) && start.elapsed() < TIME_BEFORE_KILL {
            reading.poll()?;
        }
        reading.snapshot()?;
        let start = Instant::now();
        while start.elapsed() < TIME_BEFORE_KILL {
            reading.poll()?;
        }
        let saved = reading.kill()?;
        let uncovered = &sent - &saved.covered;
        let reading =
            self.resume(saved, &uncovered, "that no completed checkpoint covered", KILL_HELP)?;
        self.open = Some((reading, writing));
        Ok(Verdict::Passed(format!("all {} uncovered messages came again", uncovered.len())))
    }

    fn idle(&mut self) -> Result<Verdict> {
        let (mut reading, writing) = self.take_open()?;
        let (start, mut empty_polls) = (Instant::now(), 0);
        while empty_polls < IDLE_POLLS {
            reading.checkpoint()?;
            let called = Instant::now();
            let is_empty = reading.poll()?;
            let took = called.elapsed();
            if took > SLOWEST_IDLE_POLL {
                let cause = format!("`poll` took {took:.1?} with a timeout of {POLL_TIMEOUT:?}");
                return Err(Error::fatal(cause).with_help(
                    "wait no longer than `timeout`: checkpoints and stops wait for `poll`",
                ));
            }
            if !is_empty && start.elapsed() > self.watch.timeout {
                return Err(Error::fatal("`poll` keeps returning messages or errors").with_help(
                    "stop other producers; with nothing new, `poll` must succeed and add nothing",
                ));
            }
            empty_polls = if is_empty { empty_polls + 1 } else { 0 };
        }
        self.open = Some((reading, writing));
        Ok(Verdict::Passed(format!("{IDLE_POLLS} polls in a row returned empty")))
    }

    fn clean_close(&mut self) -> Result<Verdict> {
        let (reading, writing) = self.take_open()?;
        reading.close()?;
        writing.close()?;
        Ok(Verdict::Passed("the reader and the writer closed".into()))
    }

    fn take_open(&mut self) -> Result<(Reading, Writing)> {
        let Self { source, sink, mark, watch, open } = self;
        match open.take() {
            Some(open) => Ok(open),
            None => Ok((
                Reading::open(source, mark, watch, None)?,
                Writing::open(sink, mark, watch, &Recovery::default())?,
            )),
        }
    }

    /// Opens a reader at `saved`, which must return all of `due`.
    fn resume(&self, saved: Saved, due: &Numbers, which: &str, help: &str) -> Result<Reading> {
        let covered = saved.covered.clone();
        let mut reading = Reading::open(&self.source, &self.mark, &self.watch, Some(saved))?;
        reading.expect(due, which, help)?;
        reading.check_none_again(&covered)?;
        Ok(reading)
    }
}
