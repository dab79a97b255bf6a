//! All writers of a stage. Subtasks write to them, and the coordinator prepares and commits them.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use mqflow_connector_api::{
    Barrier, Batch, Error, Recovery, Refusal, Result, Side, Stall, State, Writer,
};
use mqflow_state::{Checkpoint, SinkState};
use parking_lot::Mutex;

use super::attempt::Attempt;
use super::lockstep::Tapped;
use super::services::Mailbox;
use super::stages::Ending;
use super::supervisor::RunningJob;
use crate::failure::{InTable, Outcome};
use crate::flow::encode::Output;
use crate::flow::outlet::{Outlet, Place};
use crate::keyed::Senders;
use crate::replicas::ShuffleWriter;
use crate::resume::positions::stored;
use crate::schemas::Waiting;
use crate::tables::Sink;

pub struct Writers<'a> {
    job: &'a RunningJob,
    stage: usize,
    /// None at all where a viewer takes the rows.
    sinks: Vec<SinkWriters<'a>>,
    /// They are part of the commit point.
    pub shuffles: Vec<ShuffleWriter<'a>>,
}

pub struct SinkWriters<'a> {
    pub sink: &'a Sink,
    pub waiting: Waiting<'a>,
    pub senders: Mutex<Senders>,
    writers: Vec<Mutex<Watched>>,
    /// `None` where a refused row has nowhere to go.
    refusals: Option<RefusalSources>,
}

struct Watched {
    writer: Box<dyn Writer>,
    stall: Stall,
}

/// Tells which source a refused row came from.
struct RefusalSources {
    mailbox: Arc<Mailbox>,
    sources: Vec<usize>,
    /// Where there are several: the source of each origin written since the last checkpoint.
    origins: Mutex<HashMap<Vec<u8>, usize>>,
}

impl SinkWriters<'_> {
    pub fn write(&self, index: usize, batch: &Batch) -> Outcome<()> {
        self.call(index, "the sink is not taking rows", |writer| writer.write(batch))
    }

    /// Before `batch`, which holds rows of that source, is written.
    pub fn note_origins(&self, source: usize, batch: &Batch) {
        let Some(refusals) = self.refusals.as_ref().filter(|it| it.sources.len() > 1) else {
            return;
        };
        let mut origins: Vec<_> = (0..batch.len()).filter_map(|row| batch.origin(row)).collect();
        origins.dedup();
        refusals.origins.lock().extend(origins.into_iter().map(|it| (it.to_vec(), source)));
    }

    pub fn forget_origins(&self) {
        self.refusals.iter().for_each(|refusals| refusals.origins.lock().clear());
    }

    /// Each with the number of its source.
    pub fn take_refused(&self) -> Vec<(usize, Refusal)> {
        let Some(RefusalSources { mailbox, sources, origins }) = &self.refusals else {
            return Vec::new();
        };
        let origins = origins.lock();
        let with_source = |refusal: Refusal| {
            let whole = refusal.position.as_str();
            let before_offset = whole.rsplit_once(' ').map_or(whole, |(origin, _)| origin);
            let found =
                [whole, before_offset].into_iter().find_map(|it| origins.get(it.as_bytes()));
            (*found.unwrap_or(&sources[0]), refusal)
        };
        mailbox.take_refused().into_iter().map(with_source).collect()
    }

    pub fn flush(&self) -> Outcome<()> {
        if self.refusals.is_some() {
            self.each(UNCONFIRMED, |_, writer| writer.flush())?;
        }
        Ok(())
    }

    /// `if_stalled` is what the user reads if the call takes too long.
    fn call<T>(
        &self,
        index: usize,
        if_stalled: &str,
        call: impl FnOnce(&mut dyn Writer) -> Result<T>,
    ) -> Outcome<T> {
        let Watched { writer, stall } = &mut *self.writers[index].lock();
        stall.report(if_stalled);
        let result = call(writer.as_mut());
        stall.clear();
        result.in_table(&self.sink.endpoint.table)
    }

    fn each<T>(
        &self,
        if_stalled: &str,
        mut call: impl FnMut(usize, &mut dyn Writer) -> Result<T>,
    ) -> Outcome<Vec<T>> {
        let indexes = 0..self.writers.len();
        indexes.map(|index| self.call(index, if_stalled, |writer| call(index, writer))).collect()
    }

    fn is_commit_point(&self) -> bool {
        self.sink.plan.commit_point.is_some()
    }
}

const UNCONFIRMED: &str = "the sink has not confirmed its rows";
const UNCOMMITTED: &str = "the sink has not confirmed its commit";

impl<'a> Writers<'a> {
    /// `takes_refusals` says whether anyone will collect them.
    pub fn open(attempt: &Attempt<'a>, takes_refusals: bool) -> Outcome<Self> {
        let open_sink = |(number, sink): (usize, &'a Sink)| {
            let endpoint = &sink.endpoint;
            let sources = attempt.stage.sources_taking_refusals(number).filter(|_| takes_refusals);
            let refusals = sources.map(|sources| RefusalSources {
                mailbox: Arc::default(),
                origins: Mutex::default(),
                sources,
            });
            let writers = (0..endpoint.parallelism).map(|index| {
                let mailbox = refusals.as_ref().map(|it| it.mailbox.clone());
                let context = attempt.context(endpoint, Side::Sink, index, mailbox);
                let writer =
                    endpoint.registered.connector.open_writer(&endpoint.request, &context)?;
                Ok(Mutex::new(Watched { writer, stall: Stall::new(&context.host) }))
            });
            let writers = writers.collect::<Result<_>>().in_table(&endpoint.table)?;
            let waiting =
                Waiting::new(attempt.job, &attempt.context(endpoint, Side::Sink, 0, None).host);
            Ok(SinkWriters {
                sink,
                waiting,
                senders: Mutex::new(Senders::new(0, None)),
                writers,
                refusals,
            })
        };
        let sinks = attempt.stage.sinks.iter().enumerate().filter(|_| !attempt.job.is_preview());
        let sinks = sinks.map(open_sink).collect::<Outcome<_>>()?;
        // They come last, so that an exactly-once sink's settings shape the transaction.
        let shuffles = attempt.stage.shuffles.iter().map(|it| ShuffleWriter::open(attempt, it));
        let shuffles = shuffles.collect::<Outcome<_>>()?;
        Ok(Self { job: attempt.job, stage: attempt.stage_number, sinks, shuffles })
    }

    pub fn sinks(&self) -> impl Iterator<Item = &SinkWriters<'a>> {
        self.sinks.iter()
    }

    /// The way into a sink for one reader of that source, or with none for a keyed thread.
    pub fn outlet(
        &'a self,
        source: Option<usize>,
        sink: usize,
        sender: Place,
    ) -> Outcome<Box<dyn Outlet + 'a>> {
        // An update is one message, but an operator and a plugin of rows number each half.
        let sources = &self.job.plan.stages[self.stage].sources;
        let step = u32::from(source.is_none_or(|source| sources[source].value.is_rows()));
        if let Some(viewer) = &self.job.viewer {
            return Ok(viewer.outlet(self.stage, sink));
        }
        let own =
            Box::new(Output::new(source, step, &self.sinks[sink], sender, &self.job.metrics)?);
        Ok(match &self.job.plan.lockstep {
            Some(it) => Box::new(Tapped([own, it.tap.outlet(self.stage, sink)])),
            None => own,
        })
    }

    pub fn has_commit_point(&self) -> bool {
        !self.shuffles.is_empty() || self.sinks.iter().any(SinkWriters::is_commit_point)
    }

    pub fn last_committed(&self) -> Outcome<Option<u64>> {
        let Some(point) = self.sinks.iter().find(|sink| sink.is_commit_point()) else {
            return Ok(None);
        };
        point.call(0, UNCOMMITTED, |writer| writer.last_committed())
    }

    pub fn recover(&self, checkpoint: &Checkpoint) -> Outcome<()> {
        for sink in &self.sinks {
            let endpoint = &sink.sink.endpoint;
            let saved = checkpoint.sinks.get(&endpoint.state_key);
            let saved =
                saved.filter(|saved| saved.connector == endpoint.registered.descriptor.name);
            let states = saved.map(|saved| saved.writers.as_slice()).unwrap_or_default();
            sink.each(UNCOMMITTED, |index, writer| {
                let mut recovery = Recovery::default();
                recovery.checkpoint = checkpoint.id;
                recovery.was_closed = saved.is_some_and(|saved| saved.is_dispensable)
                    && !sink.sink.plan.state_is_dispensable;
                recovery.states = states
                    .iter()
                    .skip(index)
                    .step_by(endpoint.parallelism)
                    .map(State::new)
                    .collect::<Result<_>>()?;
                writer.recover(&recovery)
            })?;
        }
        let mut recovery = Recovery::default();
        recovery.checkpoint = checkpoint.id;
        self.each_shuffle(|writer| writer.recover(&recovery))
    }

    fn each_shuffle(&self, call: impl Fn(&mut dyn Writer) -> Result<()>) -> Outcome<()> {
        self.shuffles.iter().try_for_each(|shuffle| shuffle.call(&call))
    }

    /// `ending` is how the job ends after this checkpoint, if it does.
    pub fn prepare(
        &self,
        checkpoint: u64,
        ending: Option<Ending>,
    ) -> Outcome<BTreeMap<String, SinkState>> {
        let mut barrier = Barrier::default();
        barrier.checkpoint = checkpoint;
        barrier.is_last = ending.is_some();
        self.each_shuffle(|writer| writer.prepare(&barrier).map(drop))?;
        let mut prepared = BTreeMap::new();
        for sink in &self.sinks {
            barrier.watermark = match ending {
                Some(Ending::Finished) => Some(i64::MAX),
                _ => Some(sink.senders.lock().watermark()).filter(|it| *it > i64::MIN),
            };
            let endpoint = &sink.sink.endpoint;
            let mut writers = sink.each(UNCONFIRMED, |_, writer| writer.prepare(&barrier))?;
            writers.retain(|state| !State::is_empty(state));
            if writers.is_empty() {
                continue;
            }
            if endpoint.request.replica.is_some() {
                return Err(state_in_replica()).in_table(&endpoint.table);
            }
            let connector = endpoint.registered.descriptor.name.clone();
            prepared.insert(
                endpoint.state_key.clone(),
                SinkState {
                    connector,
                    is_dispensable: sink.sink.plan.state_is_dispensable,
                    writers: writers.iter().map(stored).collect(),
                },
            );
        }
        Ok(prepared)
    }

    /// Commits the commit point's writers, or all the others.
    pub fn commit(&self, checkpoint: u64, commit_point: bool) -> Outcome<()> {
        if commit_point {
            self.each_shuffle(|writer| writer.commit(checkpoint))?;
        }
        let mut chosen = self.sinks.iter().filter(|sink| sink.is_commit_point() == commit_point);
        chosen.try_for_each(|sink| sink.each(UNCOMMITTED, |_, it| it.commit(checkpoint)).map(drop))
    }

    pub fn close(&self) -> Outcome<()> {
        self.each_shuffle(|writer| writer.close())?;
        self.sinks.iter().try_for_each(|sink| sink.each(UNCOMMITTED, |_, it| it.close()).map(drop))
    }

    /// After `close`, a later start has no commit to look into.
    pub fn drop_commits(&self, saved: &mut BTreeMap<String, SinkState>) {
        for Sink { endpoint, plan, .. } in self.sinks.iter().map(|sink| sink.sink) {
            if let Some(state) = saved.get_mut(&endpoint.state_key) {
                state.is_dispensable |= plan.state_outlasts_stop;
            }
        }
        saved.retain(|_, state| state.is_dispensable);
    }
}

/// Only `prepare` shows it. No source has been told of that checkpoint, so nothing is lost.
fn state_in_replica() -> Error {
    Error::configuration(
        "its connector keeps rows in checkpoints, and a replica's checkpoints end with its process",
    )
    .with_help("leave out --replica")
}
