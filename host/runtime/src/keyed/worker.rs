//! One thread of a keyed operator: feeds it rows and time, and saves its state at a barrier.

use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::time::{Duration, Instant};

use mqflow_operators::{Operator, OperatorError};
use mqflow_state::Size;

use super::Share;
use super::inbox::{Content, Inbox, Parcel};
use super::output::Output;
use super::senders::Senders;
use crate::failure::{Failure, Outcome};
use crate::flow::outlet::Mark;
use crate::job::coordinator::Report;

/// How late a timer on the wall clock may fire.
pub const TICK: Duration = Duration::from_millis(10);
/// In lockstep a tick follows each parcel of rows, and none may come between.
const NEVER: Duration = Duration::from_secs(365 * 86_400);

pub struct Worker<'a> {
    /// The operator's index in the stage.
    pub(super) number: usize,
    pub(super) thread: usize,
    pub(super) operator: Box<dyn Operator>,
    pub(super) inbox: Arc<Inbox>,
    pub(super) senders: Senders,
    pub(super) output: Output<'a>,
    pub(super) reports: Sender<Report>,
    /// What the metrics hold of this thread.
    pub(super) size: Size,
    /// It will give no more rows, but still takes part in checkpoints.
    pub(super) is_finished: bool,
    pub(super) is_in_lockstep: bool,
    /// Their accumulators must be freed before they are closed.
    pub(super) has_user_functions: bool,
}

enum Fault {
    OfOperator(OperatorError),
    Other(Failure),
}

impl From<OperatorError> for Fault {
    fn from(error: OperatorError) -> Self {
        Self::OfOperator(error)
    }
}

impl From<mqflow_state::Error> for Fault {
    fn from(error: mqflow_state::Error) -> Self {
        Self::OfOperator(OperatorError::State(error))
    }
}

impl From<Failure> for Fault {
    fn from(failure: Failure) -> Self {
        Self::Other(failure)
    }
}

impl Worker<'_> {
    /// Runs until its inbox is closed.
    pub fn run(mut self) -> Outcome<()> {
        match self.work() {
            Ok(()) => {
                if !self.inbox.wants_state() && !self.has_user_functions {
                    self.operator.table().discard();
                }
                Ok(())
            }
            Err(Fault::OfOperator(error)) => self.output.explain(error).map_or(Ok(()), Err),
            Err(Fault::Other(failure)) => Err(failure),
        }
    }

    fn work(&mut self) -> Result<(), Fault> {
        // The saved watermark is the highest of all threads', so it may fire timers at once.
        let mut next_tick = Instant::now();
        while !self.inbox.is_closed() {
            if Instant::now() >= next_tick {
                self.read_clock()?;
                self.advance()?;
                self.report_size();
                next_tick = Instant::now() + if self.is_in_lockstep { NEVER } else { TICK };
            }
            if let Some(parcel) = self.inbox.receive(next_tick) {
                self.read_clock()?;
                self.take(parcel)?;
            }
        }
        Ok(())
    }

    fn read_clock(&mut self) -> Result<(), Fault> {
        self.output.now = self.output.now.max(mqflow_expr::surroundings::now_millis());
        Ok(self.operator.table().upkeep(self.output.now)?)
    }

    fn take(&mut self, Parcel { sender, content, .. }: Parcel) -> Result<(), Fault> {
        match content {
            Content::Rows { .. } if self.is_finished => Ok(()),
            Content::Rows { input, rows, keys } => {
                self.output.metrics.rows_in.add(rows.messages.len() as u64);
                self.operator.rows(input, &rows, &keys, &mut self.output)?;
                if self.is_in_lockstep { self.advance() } else { self.pass_on_time() }
            }
            Content::Mark(mark) => match self.senders.hear(sender, mark) {
                true => self.save(),
                false if self.senders.watermark() > self.output.watermark => self.advance(),
                false => self.pass_on_time(),
            },
        }
    }

    fn advance(&mut self) -> Result<(), Fault> {
        let watermark = self.senders.watermark();
        if std::mem::replace(&mut self.output.watermark, watermark) < watermark {
            self.output.metrics.set_watermark(self.thread, watermark);
        }
        if !self.is_finished {
            self.operator.time(&mut self.output)?;
        }
        self.pass_on_time()
    }

    /// Tells the next operators how far the rows so far have come.
    fn pass_on_time(&mut self) -> Result<(), Fault> {
        if self.is_finished {
            return Ok(());
        }
        let Output { routes, watermark, .. } = &mut self.output;
        if *watermark == i64::MAX || self.operator.is_done() || !routes.want_more() {
            return self.finish();
        }
        let is_idle = self.senders.are_idle();
        if !is_idle {
            routes.mark(Mark::Active)?;
        }
        routes.mark(Mark::Watermark(self.operator.watermark_out(*watermark)))?;
        if is_idle {
            routes.mark(Mark::Idle)?;
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<(), Fault> {
        self.operator.flush(&mut self.output)?;
        self.is_finished = true;
        self.inbox.decline_rows();
        self.output.routes.mark(Mark::Watermark(i64::MAX))?;
        self.report(Report::Finished);
        Ok(())
    }

    /// Then waits, so that no timer writes a row between a sink's `prepare` and its `commit`.
    fn save(&mut self) -> Result<(), Fault> {
        self.operator.flush(&mut self.output)?;
        self.pass_on_time()?;
        self.output.routes.mark(Mark::Barrier)?;
        let saved = self.inbox.wants_state().then(|| self.operator.table().save()).transpose()?;
        self.report_size();
        let watermark = self.senders.watermark_to_save();
        self.report(Report::Saved(Share { operator: self.number, watermark, saved }));
        self.inbox.wait_for_resume();
        Ok(())
    }

    fn report_size(&mut self) {
        self.output.metrics.resize(&mut self.size, self.operator.table().size());
    }

    fn report(&self, report: Report) {
        // With the coordinator gone, the inbox is closed.
        let _ = self.reports.send(report);
    }
}
