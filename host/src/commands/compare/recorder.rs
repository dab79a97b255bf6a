//! Runs a plan to its end, and keeps the rows of one of its sinks. Nothing is written.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use mqflow_connector_api::Batch;
use mqflow_runtime::failure::{Failure, Outcome};
use mqflow_runtime::tables::JobPlan;
use mqflow_runtime::{Mark, Outlet, RunningJob, Stop, Viewer, Witness};
use mqflow_state::Store;
use mqflow_types::Rows;
use parking_lot::Mutex;

use super::ledger::{Keep, Ledger, Spot};
use super::output::Output;
use super::stored::Stored;
use super::tally::Tally;

pub struct Recording {
    pub ledger: Ledger,
    pub tally: Tally,
}

/// What to take from a plan. Sinks and sources are each a stage and an index there.
pub struct Wanted {
    pub output: Arc<Output>,
    pub sinks: Vec<(usize, usize)>,
    /// Those to tally, each with whether its messages can expire.
    pub sources: HashMap<(usize, usize), bool>,
    /// With `None`, the run ends at their first message.
    pub keep: Option<Keep>,
    pub memory_mb: u32,
}

struct Recorder {
    wanted: Wanted,
    stored: Mutex<Option<Stored>>,
    ledger: Mutex<Ledger>,
    tally: Mutex<Tally>,
    /// By stage, the lowest at which a source has ended.
    watermarks: Mutex<HashMap<usize, i64>>,
    lanes: AtomicUsize,
}

/// A column after those of the output is the time of each row's message.
pub fn record(mut plan: JobPlan, wanted: Wanted, stored: Option<Stored>) -> Outcome<Recording> {
    for stage in &mut plan.stages {
        stage.sources.iter_mut().for_each(|source| source.endpoint.parallelism = 1);
        stage.operators.iter_mut().for_each(|operator| operator.threads = 1);
    }
    let ledger = Ledger::new(&wanted.output, wanted.keep.clone().unwrap_or(Keep::Prints)).into();
    let (tally, watermarks, lanes) = Default::default();
    let stored = stored.into();
    let recorder = Arc::new(Recorder { wanted, stored, ledger, tally, watermarks, lanes });
    let job = RunningJob::new(plan, Stop::default(), Some(recorder.clone()));
    // The message that was looked for need not be a good one.
    if let Err(failure) = job.run(Store::in_memory(), || {})
        && !recorder.has_enough()
    {
        return Err(failure);
    }
    let empty = Ledger::new(&recorder.wanted.output, Keep::Prints);
    let ledger = std::mem::replace(&mut *recorder.ledger.lock(), empty);
    Ok(Recording { ledger, tally: recorder.tally.lock().clone() })
}

impl Recorder {
    fn has_enough(&self) -> bool {
        self.wanted.keep.is_none() && self.tally.lock().messages() > 0
    }
}

impl Viewer for Recorder {
    fn outlet(&self, stage: usize, sink: usize) -> Box<dyn Outlet + '_> {
        let is_wanted = self.wanted.sinks.contains(&(stage, sink));
        let (held, lanes) = Default::default();
        Box::new(IntoLedger { recorder: self, is_wanted, is_open: false, held, lanes })
    }

    fn takes_whole_batches(&self) -> bool {
        true
    }

    fn witness(&self) -> Option<&dyn Witness> {
        Some(self)
    }
}

impl Witness for Recorder {
    fn see(&self, stage: usize, source: usize, batch: &Batch) {
        if let Some(can_expire) = self.wanted.sources.get(&(stage, source)) {
            self.tally.lock().add((stage, source), batch, *can_expire);
        }
    }

    /// The end of one source must not let another's watermark count alone.
    fn last_watermark(&self, stage: usize, source: usize, reached: i64) -> i64 {
        if !self.wanted.sources.contains_key(&(stage, source)) {
            return reached;
        }
        let mut lowest = self.watermarks.lock();
        *lowest.entry(stage).and_modify(|it| *it = reached.min(*it)).or_insert(reached)
    }
}

struct IntoLedger<'a> {
    recorder: &'a Recorder,
    is_wanted: bool,
    /// Set by the last watermark that the input has given.
    is_open: bool,
    /// With the lane of each row.
    held: Vec<(Rows, Vec<usize>)>,
    /// By the origin of the messages.
    lanes: HashMap<Vec<u8>, usize>,
}

impl Outlet for IntoLedger<'_> {
    fn hold(&mut self, rows: &Rows, input: &Batch) -> Result<(), String> {
        if self.is_full() {
            return Ok(());
        }
        let lane_of = |message: &u32| {
            let origin = input.origin(*message as usize).unwrap_or_default();
            self.lanes.get(origin).copied().unwrap_or_else(|| {
                let lane = self.recorder.lanes.fetch_add(1, Ordering::Relaxed);
                self.lanes.insert(origin.into(), lane);
                lane
            })
        };
        let lanes = rows.messages.iter().map(lane_of).collect();
        let stored = self.recorder.stored.lock().as_mut().map(|it| it.apply(rows)).transpose()?;
        self.held.push((stored.unwrap_or_else(|| rows.clone()), lanes));
        Ok(())
    }

    fn held_bytes(&self) -> usize {
        let columns = self.held.iter().flat_map(|(rows, _)| &rows.columns);
        columns.map(|column| column.get_buffer_memory_size()).sum()
    }

    fn clear(&mut self) {
        self.held.clear();
    }

    fn write(&mut self) -> Outcome<()> {
        let Wanted { output, memory_mb, .. } = &self.recorder.wanted;
        let mut ledger = self.recorder.ledger.lock();
        for (rows, lanes) in self.held.drain(..) {
            for (index, mut row) in rows.values(0..rows.columns.len()).enumerate() {
                let nanos = row.drain(output.shape.fields.len()..).find_map(|it| it.as_decimal());
                let stamp = nanos.map(|nanos| (nanos / 1_000_000) as i64);
                let spot = Spot { lane: lanes[index], place: 0, is_open: self.is_open, stamp };
                ledger.change(output, rows.kind(index), row, spot);
            }
        }
        if ledger.bytes >> 20 < *memory_mb as usize {
            return Ok(());
        }
        let title = &output.title;
        Err(Failure::fatal(format_args!("the rows of `{title}` take more than {memory_mb} MiB"))
            .with_help("shorten --last or --warm-up, or raise --memory-mb"))
    }

    fn mark(&mut self, mark: Mark) -> Outcome<()> {
        self.is_open |= matches!(mark, Mark::Watermark(_));
        Ok(())
    }

    fn is_full(&self) -> bool {
        !self.is_wanted || self.recorder.has_enough()
    }
}
