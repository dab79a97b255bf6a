//! The queue of one keyed thread. Its order is that of each sender's calls.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use mqflow_types::{Keys, Rows};
use parking_lot::{Condvar, Mutex};

use crate::flow::outlet::Mark;

pub struct Parcel {
    /// Its number among the operator's senders.
    pub sender: usize,
    pub content: Content,
    pub bytes: usize,
}

pub enum Content {
    Rows { input: usize, rows: Rows, keys: Keys },
    Mark(Mark),
}

pub struct Inbox {
    queue: Mutex<Queue>,
    has_news: Condvar,
    has_room: Condvar,
    /// A sender waits while this many bytes are queued.
    limit: usize,
    /// Whether a sender also waits until its parcel has been dealt with.
    is_in_step: bool,
    is_closed: AtomicBool,
    wants_rows: AtomicBool,
    wants_state: AtomicBool,
}

#[derive(Default)]
struct Queue {
    parcels: VecDeque<Parcel>,
    bytes: usize,
    is_busy: bool,
    is_resumed: bool,
}

impl Inbox {
    pub fn new(limit: usize, is_in_step: bool) -> Self {
        let (queue, has_news, has_room, is_closed) = Default::default();
        let (wants_rows, wants_state) = (true.into(), true.into());
        Self { queue, has_news, has_room, limit, is_in_step, is_closed, wants_rows, wants_state }
    }

    /// A closed inbox drops it: the attempt is over, and takes no more checkpoints.
    pub fn send(&self, parcel: Parcel) {
        let mut queue = self.queue.lock();
        self.has_room.wait_while(&mut queue, |it| it.bytes >= self.limit && !self.is_closed());
        if self.is_closed() {
            return;
        }
        queue.bytes += parcel.bytes + size_of::<Parcel>();
        queue.parcels.push_back(parcel);
        self.has_news.notify_one();
        if self.is_in_step {
            let is_pending = |it: &Queue| it.is_busy || !it.parcels.is_empty();
            self.has_room.wait_while(&mut queue, |it| is_pending(it) && !self.is_closed());
        }
    }

    /// `None` at the deadline, and once it is closed.
    pub fn receive(&self, deadline: Instant) -> Option<Parcel> {
        let mut queue = self.queue.lock();
        self.finish_parcel(&mut queue);
        let is_quiet = |it: &mut Queue| it.parcels.is_empty() && !self.is_closed();
        self.has_news.wait_while_until(&mut queue, is_quiet, deadline);
        let parcel = queue.parcels.pop_front()?;
        queue.bytes -= parcel.bytes + size_of::<Parcel>();
        queue.is_busy = true;
        self.has_room.notify_all();
        Some(parcel)
    }

    pub fn wait_for_resume(&self) {
        let mut queue = self.queue.lock();
        self.finish_parcel(&mut queue);
        self.has_news.wait_while(&mut queue, |it| !it.is_resumed && !self.is_closed());
        queue.is_resumed = false;
    }

    fn finish_parcel(&self, queue: &mut Queue) {
        queue.is_busy = false;
        if self.is_in_step {
            self.has_room.notify_all();
        }
    }

    pub fn resume(&self) {
        self.queue.lock().is_resumed = true;
        self.has_news.notify_one();
    }

    /// Ends every wait, for good.
    pub fn close(&self) {
        let mut queue = self.queue.lock();
        self.is_closed.store(true, Ordering::Relaxed);
        queue.parcels.clear();
        self.has_news.notify_all();
        self.has_room.notify_all();
    }

    pub fn is_closed(&self) -> bool {
        self.is_closed.load(Ordering::Relaxed)
    }

    pub fn wants_rows(&self) -> bool {
        self.wants_rows.load(Ordering::Relaxed)
    }

    /// Whether a barrier makes the thread save its keys.
    pub fn wants_state(&self) -> bool {
        self.wants_state.load(Ordering::Relaxed)
    }

    pub fn decline_state(&self) {
        self.wants_state.store(false, Ordering::Relaxed);
    }

    pub fn decline_rows(&self) {
        self.wants_rows.store(false, Ordering::Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use std::thread;
    use std::time::Duration;

    use super::*;

    fn parcel(sender: usize) -> Parcel {
        Parcel { sender, content: Content::Mark(Mark::Active), bytes: 1000 }
    }

    #[test]
    fn a_fast_sender_stays_within_the_limit_and_keeps_its_order() {
        let inbox = Inbox::new(1500, false);
        thread::scope(|scope| {
            scope.spawn(|| (0..500).for_each(|number| inbox.send(parcel(number))));
            for number in 0..500 {
                assert!(inbox.queue.lock().parcels.len() <= 2);
                let received = inbox.receive(Instant::now() + Duration::from_secs(600));
                assert_eq!(received.map(|it| it.sender), Some(number));
            }
        });
    }

    #[test]
    fn closing_frees_a_blocked_sender_and_a_paused_receiver() {
        let inbox = Inbox::new(1, false);
        inbox.send(parcel(0));
        thread::scope(|scope| {
            scope.spawn(|| inbox.send(parcel(1)));
            scope.spawn(|| inbox.wait_for_resume());
            inbox.close();
        });
        assert!(inbox.receive(Instant::now()).is_none());
    }
}
