//! A replica's thread for one operator: reads its repartition topic, and obeys the coordinator.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{self, Scope};
use std::time::Instant;

use mqflow_connector_api::{Batch, Error, Polled, Reader, Side};
use mqflow_types::Keys;

use super::holding::Holding;
use super::message::{Message, RowReader, Times};
use super::{Fleet, ShuffleWriter};
use crate::failure::{Failure, Outcome};
use crate::flow::outlet::Place;
use crate::job::attempt::Attempt;
use crate::job::coordinator::Report;
use crate::job::polling::Polling;
use crate::job::subtask::{BATCH_BYTES, BATCH_MESSAGES, Command, POLL_TIMEOUT};
use crate::job::writers::Writers;
use crate::keyed::{Output, TICK, Wiring};
use crate::metrics::TableMetrics;
use crate::tables::Shuffle;

pub struct Member<'a> {
    attempt: &'a Attempt<'a>,
    fleet: &'a Fleet,
    /// The operator's, in the stage.
    index: usize,
    shuffle: &'a Shuffle,
    reader: Box<dyn Reader>,
    polling: Polling,
    batch: Batch,
    rows: RowReader,
    holding: Holding<'a>,
    paused_splits: Vec<String>,
    output: Output<'a>,
    next_tick: Instant,
    is_at_barrier: bool,
    drain: Option<Drain<'a>>,
    commands: Receiver<Command>,
    reports: Sender<Report>,
    metrics: Arc<TableMetrics>,
}

/// While the state is gathered: once the operators before it have drained, it writes a fence into
/// its own topic, and has drained when every partition has come to that.
struct Drain<'a> {
    /// Until the fence is written.
    writer: Option<&'a ShuffleWriter<'a>>,
    fenced: BTreeSet<String>,
}

impl<'a> Member<'a> {
    /// Also gives the way to command each.
    pub fn open_all(
        (attempt, fleet): (&'a Attempt<'a>, &'a Fleet),
        writers: &'a Writers<'a>,
        wiring: &mut Wiring<'a>,
        reports: &Sender<Report>,
    ) -> Outcome<(Vec<Self>, Vec<Sender<Command>>)> {
        let (Attempt { job, stage, .. }, mut members) = (attempt, Vec::new());
        for (index, (stateful, shuffle)) in stage.operators.iter().zip(&stage.shuffles).enumerate()
        {
            let (name, metrics) = (&*shuffle.plan.name, job.metrics.operator(&shuffle.operator));
            metrics.start_attempt();
            let is_gathering = job.plan.sharing.is_gathering;
            let parallelism = if is_gathering { 1 } else { shuffle.parallelism };
            for place in (0..parallelism).map(|index| Place { index, parallelism }) {
                let mut context = attempt.context_of((name, Side::Source), place, None);
                context.follows_splits = true;
                let reader =
                    shuffle.registered.connector.open_reader(&shuffle.plan.source, &context);
                let reader =
                    reader.and_then(|mut reader| reader.assign(Vec::new()).map(|()| reader));
                let (sender, commands) = mpsc::channel();
                let (routes, writer) =
                    (wiring.routes(stateful.node, place)?, writers.shuffles.get(index));
                let member = Self {
                    reader: reader.map_err(|error| shuffle.failure(error))?,
                    polling: Polling::new(&context.host),
                    batch: Batch::new(0, BATCH_MESSAGES, BATCH_BYTES),
                    rows: RowReader::new(&shuffle.inputs),
                    holding: Holding::new((attempt, fleet), index),
                    paused_splits: Vec::new(),
                    output: Output::new(stateful, routes, None, metrics.clone()),
                    next_tick: Instant::now(),
                    is_at_barrier: false,
                    drain: is_gathering.then(|| Drain { writer, fenced: BTreeSet::new() }),
                    reports: reports.clone(),
                    metrics: job.metrics.of(name, Side::Source),
                    attempt,
                    fleet,
                    index,
                    shuffle,
                    commands,
                };
                members.push((member, sender));
            }
        }
        Ok(members.into_iter().unzip())
    }

    /// Runs until the coordinator is gone. It leaves the group before it waits for its loads to end.
    pub fn run(self) -> Outcome<()> {
        thread::scope(|scope| self.work(scope))
    }

    fn work<'s>(mut self, scope: &'s Scope<'s, '_>) -> Outcome<()>
    where
        'a: 's,
    {
        loop {
            let command = match self.is_at_barrier {
                true => self.commands.recv().map_err(RecvTimeoutError::from),
                false => self.commands.recv_timeout(self.polling.time_to_next()),
            };
            match command {
                Ok(command) => self.obey(command)?,
                Err(RecvTimeoutError::Timeout) => self.read(scope)?,
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
            }
        }
    }

    fn obey(&mut self, command: Command) -> Outcome<()> {
        let failure = |error| self.shuffle.failure(error);
        match command {
            Command::Assign(_) => {}
            Command::Barrier(checkpoint) => {
                self.is_at_barrier = true;
                self.relay()?;
                self.reader.annotate(self.holding.upload()?).map_err(failure)?;
                self.reader.snapshot(checkpoint).map_err(failure)?;
                self.report(Report::Uploaded);
            }
            Command::Resume => self.is_at_barrier = false,
            Command::Completed(checkpoint) => {
                self.polling.note_checkpoint();
                let told = self.reader.checkpoint_completed(checkpoint);
                self.polling.tolerate_outage(told).map_err(failure)?;
                self.holding.confirm()?;
            }
            Command::Close => {
                self.polling.tolerate_outage(self.reader.close()).map_err(failure)?;
                self.report(Report::Closed);
            }
        }
        Ok(())
    }

    /// Sends on all that came of the rows so far, and how far each partition has come.
    fn relay(&mut self) -> Outcome<()> {
        let stage = self.attempt.stage;
        let node = stage.operators[self.index].node;
        if self.fleet.has_drained(node) {
            return Ok(());
        }
        let by_split = self.holding.loaded().map(|part| part.flush(&mut self.output));
        let by_split = by_split.collect::<Outcome<_>>()?;
        let times = Times { sender: stage.sender_name(node), all_splits: None, by_split };
        self.output.routes.relay(Some(&times))?;
        if self.drain.as_ref().is_some_and(|it| it.fenced.len() == self.shuffle.partitions()) {
            self.fleet.set_drained(node);
            self.report(Report::Finished);
        }
        Ok(())
    }

    fn read<'s>(&mut self, scope: &'s Scope<'s, '_>) -> Outcome<()>
    where
        'a: 's,
    {
        let failure = |error| self.shuffle.failure(error);
        let waiting = self.holding.collect_loaded();
        if waiting != self.paused_splits {
            self.reader.pause(&waiting).map_err(failure)?;
            self.next_tick = Instant::now();
        }
        self.paused_splits = waiting;
        self.tick()?;
        self.write_fence()?;

        self.batch.clear();
        let polled = self.reader.poll(&mut self.batch, POLL_TIMEOUT);
        let news = self.reader.split_news().map_err(failure)?.unwrap_or_default();
        news.taken.iter().try_for_each(|id| self.holding.take(id, news.notes.get(id), scope))?;
        for message in 0..self.batch.len() {
            let run = news.runs.iter().rfind(|(start, _)| *start <= message);
            self.deliver(run.map_or("", |(_, split)| split), message)?;
            self.polling.note_messages();
        }
        self.metrics.record_batch(&self.batch);
        news.given_up.iter().for_each(|id| self.holding.give_up(id));
        if self.polling.judge(polled).map_err(|it| self.shuffle.failure(it))?
            == Polled::NeedsCheckpoint
        {
            self.report(Report::NeedsCheckpoint);
        }
        Ok(())
    }

    fn tick(&mut self) -> Outcome<()> {
        if Instant::now() < self.next_tick {
            return Ok(());
        }
        self.next_tick = Instant::now() + TICK;
        let is_fenced =
            |split: &str| self.drain.as_ref().is_some_and(|it| it.fenced.contains(split));
        let mut parts = self.holding.working().filter(|(split, _)| !is_fenced(split));
        parts.try_for_each(|(_, part)| part.tick(&mut self.output))
    }

    fn write_fence(&mut self) -> Outcome<()> {
        let Some(drain) = &mut self.drain else { return Ok(()) };
        let is_due = self.shuffle.senders.iter().all(|node| self.fleet.has_drained(*node));
        if let Some(writer) = drain.writer.take_if(|_| is_due) {
            writer.send_to_all(&Message::Fence(self.attempt.id.as_bytes()))?;
            self.report(Report::NeedsCheckpoint);
        }
        Ok(())
    }

    fn deliver(&mut self, split: &str, message: usize) -> Outcome<()> {
        let unusable = |cause: &str| -> Failure {
            let error =
                Error::fatal(format_args!("cannot use {}: {cause}", self.batch.position(message)));
            let help = "only this job's replicas may write to that topic, all with this mqflow or a later one";
            self.shuffle.failure(error.with_help(help))
        };
        let part = self.holding.part(split).ok_or_else(|| unusable("its state is not loaded"))?;
        match Message::read(self.batch.values().get(message).unwrap_or_default())
            .map_err(unusable)?
        {
            Message::Rows(mut rest) => {
                let key_count = self.attempt.stage.operators[self.index].plan.keys;
                while let Some((input, rows)) = self.rows.take(&mut rest).map_err(unusable)? {
                    let types = &self.shuffle.inputs[input][..key_count];
                    let keys = Keys::of(&rows.columns[..key_count], types, rows.messages.len());
                    part.rows(input, &rows, &keys, &mut self.output)?;
                }
            }
            Message::Times(times) => part.hear(times, &mut self.output)?,
            Message::Fence(id) => {
                if let Some(drain) =
                    self.drain.as_mut().filter(|_| id == self.attempt.id.as_bytes())
                {
                    drain.fenced.insert(split.into());
                    if drain.fenced.len() == self.shuffle.partitions() {
                        self.report(Report::NeedsCheckpoint);
                    }
                }
            }
        }
        Ok(())
    }

    fn report(&self, report: Report) {
        // With the coordinator gone, the next receive ends this thread.
        let _ = self.reports.send(report);
    }
}
