//! A batch's way through one subtask: decode it, drop repeats, and lead the rows along the routes.

use std::sync::Arc;

use mqflow_connector_api::{Batch, Host};
use mqflow_types::Rows;

use super::decode::BatchDecoder;
use super::outlet::Mark;
use super::repeats::{RepeatFilter, Sifted};
use super::routes::{Held, Routes};
use crate::bad::{BadMessages, DeadLetters};
use crate::failure::Outcome;
use crate::replicas::Times;
use crate::tables::Source;
use crate::watermarks::Follower;

/// The output of several messages that is held back at a time.
const GROUP_BYTES: usize = 16 << 20;
/// The same for a single message, past which its work is done twice.
const MESSAGE_BYTES: usize = 64 << 20;

pub struct Pipeline<'a> {
    source: &'a Source,
    decoder: BatchDecoder<'a>,
    repeats: Option<Arc<RepeatFilter<'a>>>,
    routes: Routes<'a>,
    dead_letters: DeadLetters<'a>,
    host: Host,
    /// The most messages in a group. It follows the size of their output.
    stride: u32,
}

impl<'a> Pipeline<'a> {
    pub fn new(
        source: &'a Source,
        decoder: BatchDecoder<'a>,
        repeats: Option<Arc<RepeatFilter<'a>>>,
        routes: Routes<'a>,
        dead_letters: DeadLetters<'a>,
        host: Host,
    ) -> Self {
        Self { source, decoder, repeats, routes, dead_letters, host, stride: u32::MAX }
    }

    pub fn process(&mut self, batch: &Batch, follower: Option<&mut Follower<'_>>) -> Outcome<()> {
        let mut bad = BadMessages::new(self.source, batch);
        let rows = self.decoder.decode(batch, &mut bad)?;
        let passed = match follower {
            Some(follower) => self.pass_on_timed(rows, follower, &mut bad),
            None => self.pass_on(rows, &mut bad),
        };
        // A lookup that has failed is the cause of all else, and no message is to blame.
        self.routes.finders.check().and(passed)?;
        self.routes.finders.forget();
        self.dead_letters.send(&bad)
    }

    pub(super) fn pass_on(&mut self, rows: Rows, bad: &mut BadMessages<'_>) -> Outcome<()> {
        match self.repeats.clone() {
            Some(filter) => self.deliver_fresh(&filter, rows, bad),
            None => self.deliver(rows, bad),
        }
    }

    /// Finds out whether the one message of `rows` is bad, and writes nothing.
    pub(super) fn rehearse(&mut self, rows: &Rows, bad: &mut BadMessages<'_>) -> Outcome<()> {
        let rehearsed = self.routes.rehearse(rows, bad.batch());
        rehearsed.or_else(|cause| bad.add(rows.messages[0], cause.into()))
    }

    pub fn mark(&mut self, mark: Mark) -> Outcome<()> {
        self.routes.mark(mark)
    }

    pub fn relay(&mut self, times: Option<&Times>) -> Outcome<()> {
        self.routes.relay(times)
    }

    pub fn wants_more(&mut self) -> bool {
        self.routes.want_more()
    }

    fn deliver_fresh(
        &mut self,
        filter: &RepeatFilter<'_>,
        mut rows: Rows,
        bad: &mut BadMessages<'_>,
    ) -> Outcome<()> {
        let mut turn = filter.take_turn();
        loop {
            let (Sifted { fresh, repeats }, bad_before) = (turn.sift(rows)?, bad.count());
            self.deliver(fresh.clone(), bad)?;
            rows = repeats;
            if bad.count() == bad_before {
                break;
            }
            turn.forget(&bad.rows_if(true, &fresh)?)?;
            rows = bad.rows_if(false, &rows)?;
        }
        turn.finish();
        if !rows.messages.is_empty() {
            self.host.count("repeats", rows.messages.len() as u64);
        }
        Ok(())
    }

    /// Goes by groups of whole messages whose output fits in memory. All of a group is encoded
    /// before any of it is written, so that a bad message reaches no sink.
    fn deliver(&mut self, rows: Rows, bad: &mut BadMessages<'_>) -> Outcome<()> {
        let (batch, bad_at_first) = (bad.batch(), bad.count());
        let mut start = 0;
        while let Some(&first) = rows.messages.get(start) {
            self.routes.finders.check()?;
            let end = rows.messages.partition_point(|it| it.saturating_sub(first) < self.stride);
            let mut group = rows.part(start..end)?;
            if bad.count() > bad_at_first {
                group = bad.rows_if(false, &group)?;
            }
            let is_single = group.messages.first() == group.messages.last();
            match self.routes.hold(
                &group,
                batch,
                if is_single { MESSAGE_BYTES } else { GROUP_BYTES },
            ) {
                Ok(Held::All { bytes }) => {
                    self.routes.write()?;
                    if bytes < GROUP_BYTES / 4 {
                        self.stride = self.stride.saturating_mul(2);
                    }
                    start = end;
                }
                Ok(Held::UpTo(_)) if is_single => {
                    self.deliver_large(&group, bad)?;
                    start = end;
                }
                Ok(Held::UpTo(reached)) => self.stride = ((reached - first) / 2).max(1),
                Err(cause) => {
                    self.routes.finders.check()?;
                    bad.blame(&group, cause, |rows| self.routes.rehearse(rows, batch))?;
                }
            }
        }
        Ok(())
    }

    /// Runs one message twice: to see that it is good, and to write it slice by slice.
    fn deliver_large(&mut self, rows: &Rows, bad: &mut BadMessages<'_>) -> Outcome<()> {
        let (batch, message) = (bad.batch(), rows.messages[0]);
        if let Err(cause) = self.routes.rehearse(rows, batch) {
            return bad.add(message, cause.into());
        }
        // Only chance or the clock can fail now, and it is too late for a dead letter.
        self.routes.stream(rows, batch)?.map_err(|cause| bad.failure(message, cause.into()))
    }
}
