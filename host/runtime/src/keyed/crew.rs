//! The coordinator's hold on all keyed threads. Dropping it is what ends them.

use std::sync::Arc;

use mqflow_state::{Checkpoint, KeyedState, Saved};

use super::inbox::Inbox;
use crate::failure::Outcome;
use crate::tables::Stateful;

/// One thread's part of a checkpoint.
pub struct Share {
    /// Its index in the stage.
    pub operator: usize,
    pub watermark: Option<i64>,
    /// `None` after [`Crew::give_up_state`].
    pub saved: Option<Saved>,
}

pub struct Crew<'a> {
    operators: &'a [Stateful],
    state: &'a KeyedState,
    inboxes: Vec<Arc<Inbox>>,
    shares: Vec<Share>,
}

impl<'a> Crew<'a> {
    pub(super) fn new(
        operators: &'a [Stateful],
        state: &'a KeyedState,
        inboxes: Vec<Arc<Inbox>>,
    ) -> Self {
        Self { operators, state, inboxes, shares: Vec::new() }
    }

    pub fn threads(&self) -> usize {
        self.inboxes.len()
    }

    /// The next barrier saves no keys, so its checkpoint must never be stored.
    pub fn give_up_state(&self) {
        self.inboxes.iter().for_each(|inbox| inbox.decline_state());
    }

    pub fn collect(&mut self, share: Share) {
        self.shares.push(share);
    }

    /// Makes the collected shares durable, and part of `checkpoint`.
    pub fn record(&mut self, checkpoint: &mut Checkpoint) -> Outcome<()> {
        if self.shares.is_empty() {
            return Ok(());
        }
        for Share { operator, watermark, .. } in &self.shares {
            if let Some(state) = checkpoint.operators.get_mut(&self.operators[*operator].plan.name)
            {
                // Idleness can leave threads apart. A lower one would reopen another's windows.
                state.watermark = state.watermark.max(*watermark);
            }
        }
        Ok(self.state.fold(checkpoint, self.shares.drain(..).flat_map(|it| it.saved).collect())?)
    }

    pub fn resume(&self) {
        self.inboxes.iter().for_each(|inbox| inbox.resume());
    }
}

impl Drop for Crew<'_> {
    fn drop(&mut self) {
        self.inboxes.iter().for_each(|inbox| inbox.close());
    }
}
