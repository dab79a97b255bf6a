//! Merges one operator's runs in the background.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{self, JoinHandle};

use super::policy::{self, MOST_RUNS, Run};
use super::{Draft, KeyFolder, RunWriter, read_newest, runs};
use crate::{BUCKETS, Error, Result, StateFile};

/// Small runs keep coming while large ones are merged.
const MOST_AT_ONCE: usize = 3;

/// Each one's runs are newer than those of the one before.
#[derive(Default)]
pub struct Merges(Vec<Merge>);

impl Merges {
    /// Puts finished merges in the place of their runs, and starts the next. Tells whether there
    /// are new files. With `live_keys`, it keeps the files [lean](policy::is_wasteful).
    pub fn advance(
        &mut self,
        folder: &Arc<KeyFolder>,
        files: &mut Vec<StateFile>,
        live_keys: Option<u64>,
    ) -> Result<bool> {
        let mut has_merged = false;
        for merge in self.0.extract_if(.., |merge| merge.is_finished()) {
            merge.replace_inputs(folder, files)?;
            has_merged = true;
        }
        self.start_next(folder, files, live_keys)?;
        while let Some(smallest) = self.0.pop_if(|_| runs(files).count() > MOST_RUNS) {
            smallest.replace_inputs(folder, files)?;
            has_merged = true;
            self.start_next(folder, files, live_keys)?;
        }
        Ok(has_merged)
    }

    fn start_next(
        &mut self,
        folder: &Arc<KeyFolder>,
        files: &[StateFile],
        live_keys: Option<u64>,
    ) -> Result<()> {
        let runs: Vec<_> = runs(files).collect();
        let last_busy = self.0.last().and_then(|merge| merge.inputs.last());
        let first_free = runs.iter().position(|run| run.last() == last_busy).map_or(0, |it| it + 1);
        let sizes: Vec<_> = runs.iter().map(|run| Run::of(run)).collect();
        let is_wasteful =
            first_free == 0 && live_keys.is_some_and(|it| policy::is_wasteful(&sizes, it));
        let all = is_wasteful.then_some(0..sizes.len());
        if let Some(chosen) = all.or_else(|| policy::choose(&sizes, first_free))
            && self.0.len() < MOST_AT_ONCE
        {
            self.0.push(Merge::start(folder, runs[chosen.clone()].concat(), chosen.start == 0)?);
        }
        Ok(())
    }
}

struct Merge {
    inputs: Vec<StateFile>,
    thread: Option<JoinHandle<Result<Vec<Draft>>>>,
    is_cancelled: Arc<AtomicBool>,
}

impl Merge {
    fn start(folder: &Arc<KeyFolder>, inputs: Vec<StateFile>, has_oldest: bool) -> Result<Self> {
        let is_cancelled = Arc::<AtomicBool>::default();
        let (folder, files, must_stop) = (folder.clone(), inputs.clone(), is_cancelled.clone());
        let merge = move || {
            let mut writer = RunWriter::new(&folder);
            read_newest(&folder, &files, 0..BUCKETS as u16, |record| {
                if must_stop.load(Relaxed) {
                    return Err(Error::fatal("the merge was cancelled"));
                }
                // A deletion must stay for as long as an older run may hold its key.
                if has_oldest && record.value.is_none() { Ok(()) } else { writer.push(record) }
            })?;
            writer.finish()
        };
        let thread = thread::Builder::new().name("state-merge".into()).spawn(merge);
        let thread =
            thread.map_err(|it| Error::fatal(format_args!("cannot start a thread: {it}")))?;
        Ok(Self { inputs, thread: Some(thread), is_cancelled })
    }

    fn is_finished(&self) -> bool {
        self.thread.as_ref().is_none_or(JoinHandle::is_finished)
    }

    /// Waits for the merge to finish.
    fn replace_inputs(mut self, folder: &KeyFolder, files: &mut Vec<StateFile>) -> Result<()> {
        let count = self.inputs.len();
        let Some(start) = files.windows(count).position(|it| it == self.inputs) else {
            return Ok(());
        };
        let Some(thread) = self.thread.take() else { return Ok(()) };
        let drafts = thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        let run = files[start].run;
        folder
            .retire(files.splice(start..start + count, drafts.into_iter().map(|it| it.keep(run))));
        Ok(())
    }
}

impl Drop for Merge {
    fn drop(&mut self) {
        self.is_cancelled.store(true, Relaxed);
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}
