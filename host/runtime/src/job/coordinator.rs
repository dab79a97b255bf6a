//! Hears from all threads of an attempt, and takes their checkpoints.

use std::sync::atomic::Ordering;
use std::sync::mpsc::{Receiver, Sender};
use std::time::{Duration, Instant};

use mqflow_connector_api::{Guarantee, Snapshot, Split};
use mqflow_state::{Checkpoint, Store};
use tracing::debug;

use super::attempt::Attempt;
use super::crash_point;
use super::services::Signals;
use super::source_tasks::SourceTasks;
use super::stages::Ending;
use super::subtask::Command;
use super::supervisor::RunningJob;
use super::writers::Writers;
use crate::bad::Refusals;
use crate::failure::{Failure, Outcome};
use crate::keyed::{Crew, Share};
use crate::replicas::Fleet;
use crate::stalls::Stalled;
use crate::tables::Stage;

/// How soon a signal is noticed.
const STOP_CHECK_INTERVAL: Duration = Duration::from_millis(50);
/// How many numbers one write reserves for checkpoints that have nothing to store.
const RESERVED_NUMBERS: u64 = 1000;

/// What subtasks, keyed threads and discoverers tell the coordinator.
pub enum Report {
    Found {
        source: usize,
        splits: Vec<Split>,
    },
    /// The subtask has written all that it read, and waits.
    AtBarrier {
        source: usize,
        snapshot: Snapshot,
        messages: u64,
        /// Of all its source's splits, by their ids. Only one of a source's subtasks gives any.
        watermarks: Vec<(String, i64)>,
    },
    /// The keyed thread has written all that came of the rows before the barrier, and waits.
    Saved(Share),
    /// A replica's keyed thread has done the same, and has uploaded its partitions.
    Uploaded,
    NeedsCheckpoint,
    Finished,
    Closed,
    Failed(Failure),
}

pub struct Coordinator<'a> {
    job: &'a RunningJob,
    stage: &'a Stage,
    signals: &'a Signals,
    store: &'a mut Store,
    writers: &'a Writers<'a>,
    refusals: Refusals<'a>,
    sources: Vec<SourceTasks<'a>>,
    /// A replica's keyed threads, which read repartition topics.
    members: Vec<Sender<Command>>,
    fleet: Option<&'a Fleet>,
    crew: Crew<'a>,
    next_number: u64,
    /// The last checkpoint, and the splits found since.
    checkpoint: Checkpoint,
    inbox: Receiver<Report>,
    subtasks: usize,
    /// Subtasks and keyed threads that will give no more rows.
    finished: usize,
    /// Threads that have yet to answer a barrier or a close.
    awaited: usize,
    checkpoint_due: Instant,
}

impl<'a> Coordinator<'a> {
    pub fn new(
        attempt: &'a Attempt<'a>,
        store: &'a mut Store,
        writers: &'a Writers<'a>,
        refusals: Refusals<'a>,
        (sources, members, crew): (Vec<SourceTasks<'a>>, Vec<Sender<Command>>, Crew<'a>),
        checkpoint: Checkpoint,
        inbox: Receiver<Report>,
    ) -> Self {
        let job = attempt.job;
        Self {
            stage: attempt.stage,
            signals: &attempt.signals,
            subtasks: sources.iter().map(|source| source.subtasks.len()).sum::<usize>()
                + members.len(),
            fleet: attempt.fleet.get(),
            checkpoint_due: Instant::now() + job.plan.settings.checkpoint_interval,
            next_number: store.state().last_number,
            finished: 0,
            awaited: 0,
            job,
            store,
            writers,
            refusals,
            sources,
            members,
            crew,
            checkpoint,
            inbox,
        }
    }

    pub fn run(mut self) -> Outcome<Ending> {
        self.job.metrics.is_flowing.store(true, Ordering::Relaxed);
        let ending = if self.job.is_preview() { self.look_on() } else { self.run_to_end() };
        self.job.metrics.is_flowing.store(false, Ordering::Relaxed);
        ending
    }

    fn goes_on(&self) -> bool {
        self.finished < self.threads() && !self.job.is_stopping()
    }

    fn threads(&self) -> usize {
        self.subtasks + self.crew.threads()
    }

    fn ending(&self) -> Ending {
        if self.finished == self.threads() { Ending::Finished } else { Ending::Stopped }
    }

    /// With no checkpoint and no close, no reader ever acknowledges a message.
    fn look_on(&mut self) -> Outcome<Ending> {
        while self.goes_on() {
            self.receive(STOP_CHECK_INTERVAL)?;
        }
        Ok(self.ending())
    }

    fn run_to_end(&mut self) -> Outcome<Ending> {
        while self.goes_on() {
            self.store.check_owned()?;
            self.refusals.deliver()?;
            let is_wanted = self.signals.checkpoint_wanted.load(Ordering::Relaxed);
            match self.checkpoint_due.checked_duration_since(Instant::now()).filter(|_| !is_wanted)
            {
                Some(wait) => self.receive(wait.min(STOP_CHECK_INTERVAL))?,
                None => self.take_checkpoint(false)?,
            }
        }
        self.take_checkpoint(true)?;
        self.writers.close()?;
        if self.checkpoint.sinks.values().any(|it| !it.is_dispensable) {
            self.store.update(|state| self.writers.drop_commits(&mut state.completed.sinks))?;
        }
        self.ask_all(|| Command::Close, self.subtasks)?;
        Ok(self.ending())
    }

    fn receive(&mut self, timeout: Duration) -> Outcome<()> {
        if let Some(failure) = self.signals.failure.get() {
            return Err(failure.clone());
        }
        let Ok(report) = self.inbox.recv_timeout(timeout) else { return Ok(()) };
        match report {
            Report::Found { source, splits } => {
                self.sources[source].add_splits(&mut self.checkpoint, splits)
            }
            Report::AtBarrier { source, snapshot, messages, watermarks } => {
                self.sources[source].record(&mut self.checkpoint, snapshot, messages, watermarks);
                self.awaited -= 1;
            }
            Report::Saved(share) => {
                self.crew.collect(share);
                self.awaited -= 1;
            }
            Report::NeedsCheckpoint => self.checkpoint_due = Instant::now(),
            Report::Finished => self.finished += 1,
            Report::Uploaded | Report::Closed => self.awaited -= 1,
            Report::Failed(failure) => return Err(failure),
        }
        Ok(())
    }

    fn tell_all(&self, command: impl Fn() -> Command) {
        for subtask in self.sources.iter().flat_map(|source| &source.subtasks).chain(&self.members)
        {
            let _ = subtask.send(command());
        }
    }

    fn ask_all(&mut self, command: impl Fn() -> Command, answers: usize) -> Outcome<()> {
        self.awaited = answers;
        self.tell_all(command);
        while self.awaited > 0 {
            self.receive(STOP_CHECK_INTERVAL)?;
        }
        Ok(())
    }

    /// The store knows of a number before any sink does, so that no restart gives it again.
    fn take_number(&mut self) -> Outcome<u64> {
        let number = self.next_number;
        self.next_number += 1;
        if number > self.store.state().last_number {
            self.store.update(|state| state.last_number = number + RESERVED_NUMBERS)?;
        }
        Ok(number)
    }

    /// Whether the last checkpoint would write all keys only for them to be cleared. Without it, a
    /// crash before that goes back to the one before, which loses nothing and may repeat rows.
    fn is_state_spent(&self) -> bool {
        let Stage { sources, sinks, operators, .. } = self.stage;
        matches!(self.ending(), Ending::Finished)
            && !operators.is_empty()
            && !self.job.plan.settings.keeps_state_at_end
            && !self.writers.has_commit_point()
            && sources.iter().all(|source| source.plan.guarantee == Guarantee::ExactlyOnce)
            && sinks.iter().all(|sink| sink.plan.guarantee < Guarantee::ExactlyOnce)
    }

    /// Subtasks wait only while keyed threads save and writers prepare, and while a commit point commits.
    fn take_checkpoint(&mut self, is_last: bool) -> Outcome<()> {
        let started = Instant::now();
        *self.signals.checkpoint_began.lock() = Some(started);
        let id = self.take_number()?;
        self.checkpoint.id = id;
        let is_spent = is_last && self.is_state_spent();
        if is_spent {
            self.crew.give_up_state();
        }
        self.ask_all(|| Command::Barrier(id), self.threads())?;
        self.sources.iter().for_each(|source| source.record_seen_keys(&mut self.checkpoint));
        let covers_messages = self.sources.iter().any(SourceTasks::has_covered_messages);
        let step_done = |step| crash_point::after(step, covers_messages);
        step_done("pause");
        self.signals.checkpoint_wanted.store(false, Ordering::Relaxed);
        self.refusals.deliver_all()?;
        self.checkpoint.sinks = self.writers.prepare(id, is_last.then(|| self.ending()))?;
        self.refusals.check_none_left()?;
        step_done("prepare");

        let has_commit_point = self.writers.has_commit_point();
        if has_commit_point {
            self.fleet.map(Fleet::confirm).transpose()?;
            self.crew.record(&mut self.checkpoint)?;
            self.store.update(|state| state.pending = Some(self.checkpoint.clone()))?;
            step_done("store-pending");
            self.writers.commit(id, true)?;
            step_done("decide");
        }
        if !is_last {
            self.crew.resume();
            self.tell_all(|| Command::Resume);
        }
        self.crew.record(&mut self.checkpoint)?;
        // Between queues with no positions there is nothing to store, and no disk to wait for.
        let is_news = !self.checkpoint.has_same_content(&self.store.state().completed);
        if has_commit_point || (is_news && !is_spent) {
            self.store.update(|state| {
                state.completed = self.checkpoint.clone();
                state.pending = None;
                state.last_number = if is_last { id } else { id + 1 };
            })?;
        }
        step_done("store");
        self.store.confirm_owned()?;
        self.writers.commit(id, false)?;
        step_done("commit");
        self.tell_all(|| Command::Completed(id));
        step_done("acknowledge");

        self.sources.iter_mut().for_each(SourceTasks::complete_checkpoint);
        *self.signals.checkpoint_began.lock() = None;
        self.job.metrics.stalls.clear(Stalled::Job);
        self.job.metrics.record_checkpoint(started.elapsed());
        debug!("checkpoint {id} took {:.1?}", started.elapsed());
        // However long one takes, the job gets time to work before the next.
        let interval = self.job.plan.settings.checkpoint_interval;
        self.checkpoint_due = (started + interval).max(Instant::now() + interval / 2);
        Ok(())
    }
}
