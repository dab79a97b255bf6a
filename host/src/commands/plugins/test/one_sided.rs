//! What can be checked of a source with no sink, or a sink with no source.

use std::time::Instant;

use mqflow_connector_api::{Guarantee, Recovery, Result};
use mqflow_planner::graph::Changes;

use super::checks::{KILL_HELP, NO_GUARANTEE, TIME_BEFORE_KILL};
use super::messages::{Mark, Numbers};
use super::reading::{BATCH_MESSAGES, Reading};
use super::subject::{SinkSide, SourceSide, Subject};
use super::suite::{Check, Suite, Verdict};
use super::watch::Watch;
use super::writing::{INSERTS_ONLY, MESSAGES, Writing};

const NOTHING_CAME: &str = "the source gave nothing: put a few messages there, and test again";

pub fn source_suite(subject: &Subject, source: &SourceSide, watch: Watch) -> Suite {
    let checks: Vec<Check<Trial<SourceSide, Reading>>> = vec![
        ("round trip", |_| Ok(Verdict::Skipped("with no sink, what should come is not known"))),
        ("read", Trial::read),
        ("kill and resume", Trial::kill_and_resume),
        ("idle source", |_| Ok(Verdict::Skipped("with no sink, it is not known when it is idle"))),
        ("clean close", |trial| {
            trial.take_reading()?.close()?;
            Ok(Verdict::Passed("the reader closed".into()))
        }),
    ];
    Trial::suite(subject, source.clone(), watch, checks)
}

pub fn sink_suite(subject: &Subject, sink: &SinkSide, watch: Watch) -> Suite {
    let mut checks: Vec<Check<Trial<SinkSide, Writing>>> = vec![
        ("round trip", |_| Ok(Verdict::Skipped("with no source, look at what arrived yourself"))),
        ("write", Trial::write),
        ("recover", Trial::recover),
        ("clean close", |trial| {
            trial.take_writing()?.close()?;
            Ok(Verdict::Passed("the writer closed".into()))
        }),
    ];
    if sink.rows.is_some() {
        checks.insert(2, ("row kinds", Trial::kinds));
    }
    Trial::suite(subject, sink.clone(), watch, checks)
}

struct Trial<Side, Open> {
    side: Side,
    mark: Mark,
    watch: Watch,
    /// Handed from each check to the next.
    open: Option<Open>,
}

impl<Side: Send + 'static, Open: Send + 'static> Trial<Side, Open> {
    fn suite(subject: &Subject, side: Side, watch: Watch, checks: Vec<Check<Self>>) -> Suite {
        let trial = Self { side, mark: Mark::random(subject), watch: watch.clone(), open: None };
        Suite::new(&subject.name, watch, trial, checks)
    }
}

impl Trial<SourceSide, Reading> {
    fn take_reading(&mut self) -> Result<Reading> {
        let open = || Reading::open(&self.side, &self.mark, &self.watch, None);
        self.open.take().map_or_else(open, Ok)
    }

    fn read(&mut self) -> Result<Verdict> {
        let mut reading = self.take_reading()?;
        reading.read_until(self.watch.timeout, |seen| !seen.is_empty())?;
        let verdict = match (reading.seen.len(), self.side.rows) {
            (0, _) => Verdict::Skipped(NOTHING_CAME),
            (count, Some(_)) => Verdict::Passed(format!("{count} rows fit their columns")),
            (count, None) => Verdict::Passed(format!("{count} messages came")),
        };
        self.open = Some(reading);
        Ok(verdict)
    }

    /// The checkpoint lies after the first poll's messages, or else before them.
    fn kill_and_resume(&mut self) -> Result<Verdict> {
        if self.side.guarantee == Guarantee::None {
            return Ok(Verdict::Skipped(NO_GUARANTEE));
        }
        let mut reading = self.take_reading()?;
        let first = reading.seen.clone();
        if first.len() >= BATCH_MESSAGES && !reading.is_finished {
            reading.checkpoint()?;
        }
        let start = Instant::now();
        let is_enough = |seen: &Numbers| seen.len() >= first.len() + MESSAGES as usize;
        while !reading.is_finished
            && !is_enough(&reading.seen)
            && start.elapsed() < TIME_BEFORE_KILL
        {
            reading.poll()?;
        }
        reading.snapshot()?;
        let uncovered = &reading.seen - &reading.saved.covered;
        let saved = reading.kill()?;
        let mut reading = Reading::open(&self.side, &self.mark, &self.watch, Some(saved))?;
        reading.expect(&uncovered, "that no completed checkpoint covered", KILL_HELP)?;
        self.open = Some(reading);
        Ok(match uncovered.len() {
            0 => Verdict::Skipped("no message came after the checkpoint: put a dozen there"),
            count => Verdict::Passed(format!("all {count} uncovered messages came again")),
        })
    }
}

impl Trial<SinkSide, Writing> {
    fn take_writing(&mut self) -> Result<Writing> {
        let open = || Writing::open(&self.side, &self.mark, &self.watch, &Recovery::default());
        self.open.take().map_or_else(open, Ok)
    }

    fn write(&mut self) -> Result<Verdict> {
        let mut writing = self.take_writing()?;
        let sent = writing.send(MESSAGES)?;
        let detail = format!("it took and committed {}", writing.describe(&sent));
        self.open = Some(writing);
        Ok(Verdict::Passed(detail))
    }

    fn kinds(&mut self) -> Result<Verdict> {
        if self.side.rows == Some(Changes::Inserts) {
            return Ok(Verdict::Skipped(INSERTS_ONLY));
        }
        let mut writing = self.take_writing()?;
        let sent = writing.send(MESSAGES)?;
        writing.change(&sent)?;
        self.open = Some(writing);
        Ok(Verdict::Passed("it took updates and deletes".into()))
    }

    fn recover(&mut self) -> Result<Verdict> {
        let mut writing = self.take_writing()?.fail_and_recover(MESSAGES)?;
        writing.send(1)?;
        self.open = Some(writing);
        Ok(Verdict::Passed("a new writer went on from a prepared checkpoint".into()))
    }
}
