//! One reader's thread: polls, hands batches to its pipeline, and obeys the coordinator in between.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use mqflow_connector_api::{Batch, Error, Polled, Reader, Side, Split};

use super::attempt::Attempt;
use super::coordinator::Report;
use super::lockstep::Turns;
use super::polling::Polling;
use super::services::Mailbox;
use super::writers::Writers;
use crate::bad::DeadLetters;
use crate::failure::{InTable, Outcome};
use crate::flow::decode::BatchDecoder;
use crate::flow::outlet::{Mark, Witness};
use crate::flow::pipeline::Pipeline;
use crate::flow::repeats::RepeatFilter;
use crate::flow::routes::Routes;
use crate::metrics::TableMetrics;
use crate::replicas::Times;
use crate::tables::Source;
use crate::watermarks::{Follower, Watermarks};

pub const BATCH_MESSAGES: usize = 4096;
pub const BATCH_BYTES: usize = 1 << 20;
/// An idle reader delays a barrier by this much.
pub const POLL_TIMEOUT: Duration = Duration::from_millis(10);

pub enum Command {
    Assign(Vec<Split>),
    /// Report positions for this checkpoint, and read nothing until `Resume`.
    Barrier(u64),
    Resume,
    Completed(u64),
    Close,
}

pub struct Subtask<'a> {
    number: usize,
    source: &'a Source,
    reader: Box<dyn Reader>,
    pipeline: Pipeline<'a>,
    /// Only where the job needs the source's watermarks.
    follower: Option<Follower<'a>>,
    /// With the number of the stage.
    witness: Option<(&'a dyn Witness, usize)>,
    turns: Option<Arc<Turns>>,
    batch: Batch,
    commands: Receiver<Command>,
    reports: Sender<Report>,
    polling: Polling,
    /// Only where replicas share state: what it tells the operators at the next barrier.
    times: Option<Times>,
    metrics: Arc<TableMetrics>,
    paused: bool,
    finished: bool,
    since_barrier: u64,
}

impl<'a> Subtask<'a> {
    pub fn open(
        attempt: &Attempt<'a>,
        (number, index): (usize, usize),
        writers: &'a Writers<'a>,
        routes: Routes<'a>,
        (repeats, watermarks): (Option<Arc<RepeatFilter<'a>>>, &Watermarks),
        commands: Receiver<Command>,
        reports: Sender<Report>,
    ) -> Outcome<Self> {
        let source = &attempt.stage.sources[number];
        let endpoint = &source.endpoint;
        let mailbox = Arc::<Mailbox>::default();
        let mut context = attempt.context(endpoint, Side::Source, index, Some(mailbox.clone()));
        let metrics = attempt.job.metrics.of(&endpoint.table.name, Side::Source);
        let plan = (&attempt.job.plan, attempt.stage);
        let follower = Follower::new(watermarks, plan, (number, index), &context.host, &metrics);
        context.follows_splits = follower.is_some();
        let reader = endpoint.registered.connector.open_reader(&endpoint.request, &context);
        let decoder = BatchDecoder::new(attempt.job, source, context.host.clone(), mailbox)?;
        let dead_letters = DeadLetters::new((number, source), writers, &context)?;
        let viewer = attempt.job.viewer.as_ref();
        let witness = viewer.and_then(|viewer| viewer.witness());
        let is_preview = viewer.is_some_and(|viewer| !viewer.takes_whole_batches());
        // A preview shows the rows before a failure, and fails on no message past its limit.
        let batch_messages = if is_preview || attempt.turns.is_some() {
            1
        } else {
            BATCH_MESSAGES.min(source.value.batch_limit())
        };
        Ok(Self {
            reader: reader.in_table(&endpoint.table)?,
            pipeline: Pipeline::new(
                source,
                decoder,
                repeats,
                routes,
                dead_letters,
                context.host.clone(),
            ),
            batch: Batch::new(endpoint.request.metadata.len(), batch_messages, BATCH_BYTES),
            polling: Polling::new(&context.host),
            times: attempt.fleet.get().map(|fleet| fleet.first_times(attempt.stage, source.node)),
            paused: false,
            finished: false,
            since_barrier: 0,
            witness: witness.map(|witness| (witness, attempt.stage_number)),
            turns: attempt.turns.clone(),
            follower,
            metrics,
            number,
            source,
            commands,
            reports,
        })
    }

    /// Runs until it is closed or the coordinator is gone.
    pub fn run(mut self) -> Outcome<()> {
        loop {
            let command = if self.paused || self.finished {
                self.commands.recv().map_err(RecvTimeoutError::from)
            } else {
                self.commands.recv_timeout(self.polling.time_to_next())
            };
            match command {
                Ok(command) => {
                    if let Command::Barrier(_) = command {
                        self.pipeline.mark(Mark::Barrier)?;
                        self.relay()?;
                    }
                    self.obey(command).in_table(&self.source.endpoint.table)?
                }
                Err(RecvTimeoutError::Timeout) => self.read_in_turn()?,
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
            }
        }
    }

    fn relay(&mut self) -> Outcome<()> {
        let (Some(times), Some(follower)) = (&mut self.times, &mut self.follower) else {
            return self.pipeline.relay(None);
        };
        times.by_split = follower.take_times();
        self.pipeline.relay(Some(times))?;
        times.all_splits = None;
        Ok(())
    }

    fn obey(&mut self, command: Command) -> Result<(), Error> {
        match command {
            Command::Assign(splits) => {
                self.follower.iter_mut().for_each(|follower| follower.assign(&splits));
                self.reader.assign(splits)?;
            }
            Command::Barrier(checkpoint) => {
                self.paused = true;
                let snapshot = self.reader.snapshot(checkpoint)?;
                let messages = std::mem::take(&mut self.since_barrier);
                let source = self.number;
                let watermarks = self.follower.as_ref().map(Follower::save).unwrap_or_default();
                self.report(Report::AtBarrier { source, snapshot, messages, watermarks });
            }
            Command::Resume => self.paused = false,
            Command::Completed(checkpoint) => {
                self.polling.note_checkpoint();
                let told = self.reader.checkpoint_completed(checkpoint);
                self.polling.tolerate_outage(told)?;
            }
            Command::Close => {
                let closed = self.reader.close();
                self.polling.tolerate_outage(closed)?;
                self.report(Report::Closed);
            }
        }
        Ok(())
    }

    fn read_in_turn(&mut self) -> Outcome<()> {
        let Some(turns) = self.turns.clone() else { return self.read() };
        if turns.has_come(self.number) {
            self.read()?;
            let watermark = self.follower.as_ref().map_or(i64::MIN, Follower::watermark);
            turns.pass(self.number, (!self.finished).then_some(watermark));
        }
        Ok(())
    }

    fn read(&mut self) -> Outcome<()> {
        let table = &self.source.endpoint.table;
        if let Some(follower) = &mut self.follower
            && !follower.keep_pace(self.reader.as_mut()).in_table(table)?
        {
            self.polling.rest(POLL_TIMEOUT);
            return self.send_marks();
        }
        self.batch.clear();
        let began = Instant::now();
        let polled = self.reader.poll(&mut self.batch, POLL_TIMEOUT);
        if let Some(follower) = &mut self.follower {
            let began = polled.is_ok().then_some(began);
            follower.begin_batch(self.reader.as_mut(), &self.batch, began).in_table(table)?;
        }
        if !self.batch.is_empty() {
            let messages = self.batch.len() as u64;
            self.since_barrier += messages;
            self.metrics.uncommitted.add(messages);
            self.metrics.record_batch(&self.batch);
            self.polling.note_messages();
            self.witness.inspect(|(witness, stage)| witness.see(*stage, self.number, &self.batch));
            self.pipeline.process(&self.batch, self.follower.as_mut())?;
        }
        self.follower.iter_mut().for_each(Follower::end_batch);
        self.send_marks()?;
        let polled = if self.pipeline.wants_more() { polled } else { Ok(Polled::Finished) };
        match self.polling.judge(polled).in_table(&self.source.endpoint.table)? {
            Polled::Finished => {
                self.finished = true;
                self.follower.iter().for_each(Follower::finish);
                if let (Some((witness, stage)), Some(follower)) = (self.witness, &self.follower) {
                    let last = witness.last_watermark(stage, self.number, follower.slowest_ended());
                    self.pipeline.mark(Mark::Watermark(last))?;
                }
                self.pipeline.mark(Mark::Watermark(i64::MAX))?;
                self.report(Report::Finished);
            }
            Polled::NeedsCheckpoint => self.report(Report::NeedsCheckpoint),
            _ => {}
        }
        Ok(())
    }

    fn send_marks(&mut self) -> Outcome<()> {
        let Some(follower) = &mut self.follower else { return Ok(()) };
        self.pipeline.send_marks(follower)?;
        follower.show(false);
        Ok(())
    }

    fn report(&self, report: Report) {
        // With the coordinator gone, the next receive ends this thread.
        let _ = self.reports.send(report);
    }
}
