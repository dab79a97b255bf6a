//! One try at a stage: opens its connectors at the last checkpoint and starts its threads.

use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, OnceLock, mpsc};
use std::thread::{self, Scope};

use mqflow_connector_api::{Context, Host, Side};
use mqflow_state::Store;

use super::coordinator::{Coordinator, Report};
use super::discovery::Discoverer;
use super::lockstep::Turns;
use super::services::{Mailbox, Signals, TableServices};
use super::source_tasks::SourceTasks;
use super::stages::Ending;
use super::subtask::Subtask;
use super::supervisor::RunningJob;
use super::writers::Writers;
use crate::bad::Refusals;
use crate::failure::{Failure, InTable, Outcome};
use crate::flow::outlet::Place;
use crate::flow::repeats::RepeatFilter;
use crate::keyed::Wiring;
use crate::replicas::{Fleet, Member};
use crate::resume::positions::Positions;
use crate::resume::restore;
use crate::tables::{Endpoint, Stage};
use crate::watermarks::Watermarks;

pub struct Attempt<'a> {
    pub job: &'a RunningJob,
    pub stage: &'a Stage,
    pub stage_number: usize,
    /// False when the job has gone back to a checkpoint.
    pub is_first: bool,
    pub job_id: String,
    pub id: String,
    pub signals: Arc<Signals>,
    /// Only in lockstep.
    pub turns: Option<Arc<Turns>>,
    /// Only where replicas share state, and once it runs.
    pub fleet: OnceLock<Fleet>,
}

impl<'a> Attempt<'a> {
    pub fn new(job: &'a RunningJob, stage_number: usize, store: &Store) -> Self {
        let stage = &job.plan.stages[stage_number];
        Self {
            job,
            stage,
            stage_number,
            is_first: true,
            job_id: store.state().job_id.clone(),
            id: format!("{:016x}", fastrand::u64(..)),
            signals: Arc::default(),
            fleet: OnceLock::new(),
            turns: job.plan.lockstep.as_ref().map(|it| Arc::new(Turns::new(it, stage))),
        }
    }

    /// With a mailbox, the connector may report bad messages.
    pub fn context(
        &self,
        endpoint: &Endpoint,
        side: Side,
        index: usize,
        mailbox: Option<Arc<Mailbox>>,
    ) -> Context {
        let place = Place { index, parallelism: endpoint.parallelism };
        self.context_of((&endpoint.table.name, side), place, mailbox)
    }

    /// `table` is a name for the log and the metrics.
    pub fn context_of(
        &self,
        table: (&str, Side),
        Place { index, parallelism }: Place,
        mailbox: Option<Arc<Mailbox>>,
    ) -> Context {
        let settings = &self.job.plan.settings;
        let of_tables = self.stage.endpoints().map(|endpoint| endpoint.parallelism);
        let of_shuffles = self.stage.shuffles.iter().map(|shuffle| shuffle.parallelism + 1);
        let buffers: usize = of_tables.chain(of_shuffles).sum();
        let mut context = Context::default();
        context.job_name.clone_from(&self.job.plan.name);
        context.job_id.clone_from(&self.job_id);
        context.attempt_id.clone_from(&self.id);
        context.index = index;
        context.parallelism = parallelism;
        context.note = self.fleet.get().map(|_| self.job_id.clone());
        context.buffer_bytes = settings.buffer_bytes / buffers;
        context.checkpoint_interval = settings.checkpoint_interval;
        context.is_preview = self.job.is_preview();
        context.takes_bad_messages = mailbox.is_some();
        let mailbox = mailbox.unwrap_or_default();
        let services = TableServices::new(&self.job.metrics, table, self.signals.clone(), mailbox);
        context.host = Host::new(services);
        context
    }

    /// Sets `has_run` once every connector has opened.
    pub fn run(&self, store: &mut Store, has_run: &mut bool) -> Outcome<Ending> {
        self.job.metrics.tables().iter().for_each(|table| table.start_attempt());
        // Opening a writer can shut out that of a process which has taken the state over.
        store.confirm_owned()?;
        let fleet = store.shared().map(|shared| Fleet::enter(self, shared)).transpose()?;
        let fleet = fleet.map(|fleet| self.fleet.get_or_init(|| fleet));
        let writers = Writers::open(self, true)?;
        let sharing = &self.job.plan.sharing;
        if sharing.replica.is_some() {
            // The broker's offsets tell whether its commit went through.
            store.update(|state| state.pending = None)?;
        } else {
            restore::settle_pending(store, &writers, &self.job.plan.settings)?;
        }
        let (mut checkpoint, discoverers) =
            restore::find_splits(self, &store.state().completed, sharing.replica.as_ref())?;
        // Start positions such as "latest" must be fixed before anything can crash.
        store.update(|state| {
            state.completed = checkpoint.clone();
            state.last_number = state.next_number();
        })?;
        writers.recover(&checkpoint)?;
        // After a freeze, what they have just taken for leftovers could be a successor's work.
        store.confirm_owned()?;
        checkpoint.sinks.clear();
        let state = store.keyed(self.job.plan.settings.state_memory_bytes)?;
        let mut wiring = Wiring::new(self, &writers, &state)?;

        let watermarks = &Watermarks::restore(self.stage, &checkpoint, &self.job.plan.settings);
        let (reports, inbox) = mpsc::channel();
        let mut subtasks = Vec::new();
        let mut tasks = Vec::new();
        for (number, source) in
            self.stage.sources.iter().enumerate().filter(|_| !sharing.is_gathering)
        {
            let endpoint = &source.endpoint;
            let saved = &checkpoint.sources[&endpoint.state_key];
            let repeats = (source.repeats.as_ref())
                .map(|rule| Arc::new(RepeatFilter::new(rule, saved.seen_keys.as_ref())));
            let mut commands = Vec::new();
            for index in 0..endpoint.parallelism {
                let (sender, receiver) = mpsc::channel();
                let place = Place { index, parallelism: endpoint.parallelism };
                subtasks.push(Subtask::open(
                    self,
                    (number, index),
                    &writers,
                    wiring.routes(source.node, place)?,
                    (repeats.clone(), watermarks),
                    receiver,
                    reports.clone(),
                )?);
                commands.push(sender);
            }
            let splits = saved.to_splits();
            let metrics = self.job.metrics.of(&endpoint.table.name, Side::Source);
            tasks.push(SourceTasks::new(
                endpoint,
                commands,
                splits.in_table(&endpoint.table)?,
                repeats,
                metrics,
            ));
        }
        let (members, to_members) = match fleet {
            Some(fleet) => Member::open_all((self, fleet), &writers, &mut wiring, &reports)?,
            None => Default::default(),
        };
        let (workers, crew) = wiring.into_workers(&checkpoint, &reports)?;
        let refusals = Refusals::new(self, &writers)?;
        *has_run = true;
        if self.job.is_stopping_alone() {
            // Its caller may have stopped waiting for a slow broker, and expects no more rows.
            return Ok(Ending::Stopped);
        }

        let ending = thread::scope(|scope| {
            for worker in workers {
                self.spawn(scope, &reports, move || worker.run());
            }
            for member in members {
                self.spawn(scope, &reports, move || member.run());
            }
            for subtask in subtasks {
                self.spawn(scope, &reports, move || subtask.run());
            }
            for discoverer in discoverers.into_iter().filter(Discoverer::is_periodic) {
                let (sender, receiver) = mpsc::channel();
                tasks[discoverer.number].discoverer = Some(sender);
                let found = reports.clone();
                self.spawn(scope, &reports, move || discoverer.run(&receiver, &found, watermarks));
            }
            let coordinator = Coordinator::new(
                self,
                store,
                &writers,
                refusals,
                (tasks, to_members, crew),
                checkpoint,
                inbox,
            );
            self.guard(|| coordinator.run())
        });
        // The coordinator's own error may be no more than the cancellation that followed the cause.
        ending.map_err(|failure| self.signals.failure.get().cloned().unwrap_or(failure))
    }

    fn spawn<'scope>(
        &'scope self,
        scope: &'scope Scope<'scope, '_>,
        reports: &mpsc::Sender<Report>,
        work: impl FnOnce() -> Outcome<()> + Send + 'scope,
    ) {
        let reports = reports.clone();
        scope.spawn(move || {
            if let Err(failure) = self.guard(work) {
                let _ = reports.send(Report::Failed(failure));
            }
        });
    }

    /// An error or a panic cancels the attempt, so that no other thread waits for this one.
    fn guard<T>(&self, work: impl FnOnce() -> Outcome<T>) -> Outcome<T> {
        let outcome = panic::catch_unwind(AssertUnwindSafe(work));
        outcome.unwrap_or_else(|_| Err(internal_fault())).inspect_err(|failure| self.fail(failure))
    }

    fn fail(&self, failure: &Failure) {
        if self.signals.failure.set(failure.clone()).is_ok() && !failure.is_retryable() {
            self.job.fail(failure);
        }
    }
}

pub fn internal_fault() -> Failure {
    Failure::fatal("a thread of the job panicked")
        .with_help("this is a fault in mqflow: please report it with the lines above")
}
