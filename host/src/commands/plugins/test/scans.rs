//! The contract of a source that ends: each check writes first, and then reads the whole table.

use mqflow_connector_api::{Error, Guarantee, Recovery, Result};
use mqflow_planner::graph::Changes;

use super::checks::{NO_GUARANTEE, RESTORE_HELP};
use super::messages::{Mark, Numbers};
use super::reading::{Reading, Saved};
use super::subject::{SinkSide, SourceSide, Subject};
use super::suite::{Check, Suite, Verdict};
use super::watch::Watch;
use super::writing::{INSERTS_ONLY, MESSAGES, Writing};

pub fn suite(subject: &Subject, source: &SourceSide, sink: &SinkSide, watch: Watch) -> Suite {
    let mut checks: Vec<Check<Trial>> =
        vec![("round trip", Trial::round_trip), ("restore from a position", Trial::restore)];
    if sink.rows.is_some() {
        checks.push(("row kinds", Trial::kinds));
    }
    checks.push(("clean close", Trial::clean_close));
    let (source, sink, mark) = (source.clone(), sink.clone(), Mark::random(subject));
    let trial =
        Trial { source, sink, mark, watch: watch.clone(), writing: None, sent: Numbers::new() };
    Suite::new(&subject.name, watch, trial, checks)
}

struct Trial {
    source: SourceSide,
    sink: SinkSide,
    mark: Mark,
    watch: Watch,
    /// Handed from each check to the next.
    writing: Option<Writing>,
    sent: Numbers,
}

impl Trial {
    fn round_trip(&mut self) -> Result<Verdict> {
        const HELP: &str = "check that the source and the sink name the same table; `prepare` or \
                            `commit` must store all that was written";
        let mut writing = self.take_writing()?;
        self.sent = writing.send(MESSAGES)?;
        let mut reading = self.scan(None)?;
        reading.expect(&self.sent, "that were written", HELP)?;
        writing.compare(&self.sent, &reading.content)?;
        reading.close()?;
        let detail = format!("{} came back unchanged", writing.describe(&self.sent));
        self.writing = Some(writing);
        Ok(Verdict::Passed(detail))
    }

    fn restore(&mut self) -> Result<Verdict> {
        if self.source.guarantee == Guarantee::None {
            return Ok(Verdict::Skipped(NO_GUARANTEE));
        }
        let mut reading = Reading::open(&self.source, &self.mark, &self.watch, None)?;
        reading.read_until(self.watch.timeout, |seen| !seen.is_empty())?;
        let saved = reading.close()?;
        let covered = saved.covered.clone();
        let after = &self.sent - &covered;
        let mut reading = self.scan(Some(saved))?;
        reading.expect(&after, "after the saved position", RESTORE_HELP)?;
        reading.check_none_again(&covered)?;
        reading.close()?;
        Ok(match after.len() {
            0 => Verdict::Skipped("one poll gave all messages: give options for smaller fetches"),
            count => Verdict::Passed(format!("all {count} messages after it came")),
        })
    }

    fn kinds(&mut self) -> Result<Verdict> {
        if self.sink.rows == Some(Changes::Inserts) {
            return Ok(Verdict::Skipped(INSERTS_ONLY));
        }
        let mut writing = self.take_writing()?;
        writing.change(&self.sent)?;
        let reading = self.scan(None)?;
        writing.compare(&self.sent, &reading.content)?;
        if reading.replaced > 0 && self.source.rows == Some(Changes::Inserts) {
            return Err(Error::fatal("after an update, a key has several rows")
                .with_help("let an `UpdateAfter` replace the row of its key"));
        }
        reading.close()?;
        self.writing = Some(writing);
        Ok(Verdict::Passed("updates and deletes left the right rows".into()))
    }

    fn clean_close(&mut self) -> Result<Verdict> {
        self.take_writing()?.close()?;
        Ok(Verdict::Passed("the readers and the writer closed".into()))
    }

    fn take_writing(&mut self) -> Result<Writing> {
        let open = || Writing::open(&self.sink, &self.mark, &self.watch, &Recovery::default());
        self.writing.take().map_or_else(open, Ok)
    }

    fn scan(&self, from: Option<Saved>) -> Result<Reading> {
        let timeout = self.watch.timeout;
        let mut reading = Reading::open(&self.source, &self.mark, &self.watch, from)?;
        if reading.step_until(timeout, |reading| reading.is_finished)? {
            return Ok(reading);
        }
        Err(Error::fatal(format_args!("a bounded source did not end within {timeout:?}"))
            .with_help(
                "return `Polled::Finished` once all splits are read; test with a small table",
            ))
    }
}
