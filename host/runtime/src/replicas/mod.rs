//! Runs a job with keyed state as one of several replicas.
//!
//! A repartition topic takes the place of each exchange. Threads write to it through an `outbox`,
//! and a `member` of its group runs the operator on each `part` that the broker assigns. One
//! transaction holds all that a replica wrote, and all its offsets. Each offset's note names the
//! files of that partition, so the broker's one decision covers the state too.
//!
//! `spreading` hands one process's checkpoint to the replicas, and `gathering` takes it back.

mod fleet;
mod gathering;
mod hearing;
mod holding;
mod logs;
mod member;
mod message;
mod outbox;
mod part;
mod spreading;

use std::thread;

use parking_lot::Mutex;

pub use self::fleet::{Fleet, check_unedited};
pub use self::gathering::{check_all_stopped, gather};
pub use self::member::Member;
pub use self::message::Times;
pub use self::outbox::{Outboxes, ShuffleWriter};
pub use self::spreading::share;
use crate::failure::Outcome;
use crate::job::attempt::internal_fault;

/// Work on partitions mostly waits for the object store.
const AT_ONCE: usize = 16;

/// The results come in no fixed order.
fn side_by_side<T: Send, R: Send>(
    items: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> Outcome<R> + Sync,
) -> Outcome<Vec<R>> {
    let items = Vec::from_iter(items);
    let (threads, items) = (items.len().min(AT_ONCE), Mutex::new(items));
    let work_off = || std::iter::from_fn(|| items.lock().pop()).map(&work).collect::<Vec<_>>();
    thread::scope(|scope| {
        let threads = Vec::from_iter((0..threads).map(|_| scope.spawn(work_off)));
        let results =
            threads.into_iter().map(|it| it.join().unwrap_or_else(|_| vec![Err(internal_fault())]));
        results.flatten().collect()
    })
}
