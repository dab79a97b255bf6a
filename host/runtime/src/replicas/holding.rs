//! The partitions that the broker has assigned to one thread: loading, at work, or on their way out.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, TryRecvError};
use std::thread::Scope;
use std::time::Instant;

use tracing::info;

use super::logs::{list_in, lost_offset, note_of};
use super::part::Part;
use super::{Fleet, side_by_side};
use crate::failure::{Failure, Outcome};
use crate::job::attempt::{Attempt, internal_fault};

pub struct Holding<'a> {
    attempt: &'a Attempt<'a>,
    fleet: &'a Fleet,
    /// The operator's, in the stage.
    index: usize,
    /// By their splits' ids.
    slots: BTreeMap<String, Slot<'a>>,
}

struct Slot<'a> {
    /// The one that it came with.
    list_name: String,
    content: Content<'a>,
    /// It does no more work, and is the next owner's once a checkpoint has committed it.
    is_leaving: bool,
    /// Whether the checkpoint under way is its last.
    is_at_end: bool,
}

enum Content<'a> {
    Loading(Load<'a>),
    /// The cause may be that a successor has deleted its files. A commit rules that out.
    Failed(Failure),
    /// It left before it was loaded.
    Unwanted,
    Working(Box<Part<'a>>),
}

struct Load<'a> {
    result: Receiver<Outcome<Part<'a>>>,
    began: Instant,
    is_cancelled: Arc<AtomicBool>,
}

impl Drop for Load<'_> {
    fn drop(&mut self) {
        self.is_cancelled.store(true, Ordering::Relaxed);
    }
}

impl<'a> Slot<'a> {
    fn part(&mut self) -> Option<&mut Part<'a>> {
        if let Content::Working(part) = &mut self.content { Some(part) } else { None }
    }
}

impl<'a> Holding<'a> {
    pub fn new((attempt, fleet): (&'a Attempt<'a>, &'a Fleet), index: usize) -> Self {
        Self { attempt, fleet, index, slots: BTreeMap::new() }
    }

    /// Loads it on a thread of its own, so that the others go on.
    pub fn take<'s>(
        &mut self,
        split: &str,
        note: Option<&String>,
        scope: &'s Scope<'s, '_>,
    ) -> Outcome<()>
    where
        'a: 's,
    {
        let (Attempt { job, stage, job_id, .. }, fleet, index) =
            (self.attempt, self.fleet, self.index);
        let shuffle = &stage.shuffles[index];
        let number = shuffle.plan.splits.iter().position(|id| id == split);
        let (number, list_name) =
            number.zip(list_in(note, job_id)).ok_or_else(|| lost_offset(split, true))?;

        let (metrics, is_cancelled) = (job.metrics.operator(&shuffle.operator), Arc::default());
        let (sender, result) = mpsc::channel();
        let load = Load { result, began: Instant::now(), is_cancelled: Arc::clone(&is_cancelled) };
        let name = list_name.clone();
        scope.spawn(move || {
            let _ = sender.send(Part::load(
                (stage, fleet),
                (index, number),
                &name,
                metrics,
                is_cancelled,
            ));
        });
        let content = Content::Loading(load);
        self.slots
            .insert(split.into(), Slot { list_name, content, is_leaving: false, is_at_end: false });
        Ok(())
    }

    pub fn give_up(&mut self, split: &str) {
        let Some(slot) = self.slots.get_mut(split) else { return };
        slot.is_leaving = true;
        if slot.part().is_none() {
            slot.content = Content::Unwanted;
        }
    }

    /// Puts those to work that have been loaded, and gives the splits that must still wait.
    pub fn collect_loaded(&mut self) -> Vec<String> {
        let mut waiting = Vec::new();
        for (split, slot) in &mut self.slots {
            if let Content::Loading(Load { result, began, .. }) = &slot.content {
                match result.try_recv() {
                    Ok(Ok(part)) => {
                        info!("loaded {} keys of {split} in {:.1?}", part.keys(), began.elapsed());
                        slot.content = Content::Working(part.into());
                    }
                    Ok(Err(failure)) => slot.content = Content::Failed(failure),
                    Err(TryRecvError::Disconnected) => {
                        slot.content = Content::Failed(internal_fault())
                    }
                    Err(TryRecvError::Empty) => {}
                }
            }
            waiting.extend(slot.part().is_none().then(|| split.clone()));
        }
        waiting
    }

    pub fn part(&mut self, split: &str) -> Option<&mut Part<'a>> {
        self.slots.get_mut(split).filter(|slot| !slot.is_leaving)?.part()
    }

    /// Not those that are leaving: the commit of their output could come without their state.
    pub fn working(&mut self) -> impl Iterator<Item = (&String, &mut Part<'a>)> {
        let staying = self.slots.iter_mut().filter(|(_, slot)| !slot.is_leaving);
        staying.filter_map(|(split, slot)| Some((split, slot.part()?)))
    }

    pub fn loaded(&mut self) -> impl Iterator<Item = &mut Part<'a>> {
        self.slots.values_mut().filter_map(Slot::part)
    }

    /// At a barrier. Gives the note for each split's offset.
    pub fn upload(&mut self) -> Outcome<BTreeMap<String, String>> {
        side_by_side(self.loaded(), Part::upload)?;
        let job_id = &self.attempt.job_id;
        let notes = self.slots.iter_mut().map(|(split, slot)| {
            slot.is_at_end = slot.is_leaving || matches!(slot.content, Content::Failed(_));
            let list_name = match &slot.content {
                Content::Working(part) => part.files.list_name(),
                _ => &slot.list_name,
            };
            (split.clone(), note_of(job_id, list_name))
        });
        Ok(notes.collect())
    }

    /// That checkpoint is committed.
    pub fn confirm(&mut self) -> Outcome<()> {
        side_by_side(self.loaded(), |part| {
            part.files.confirm();
            Ok(())
        })?;
        self.slots.extract_if(.., |_, slot| slot.is_at_end).try_for_each(|(_, slot)| {
            match slot.content {
                Content::Failed(failure) => Err(failure),
                _ => Ok(()),
            }
        })
    }
}
