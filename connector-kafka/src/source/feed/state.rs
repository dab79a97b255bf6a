//! What the reader and the feed's threads share.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use rdkafka::error::RDKafkaErrorCode as Code;
use uuid::Uuid;

use super::Fetched;
use super::limits::Limits;
use crate::source::partition::{Partition, Position};
use crate::wire::{Cancel, Fault, FetchedLog, Leader, Place, Settings};

/// What an entry of the queue costs beside its records.
const BYTES_PER_ENTRY: usize = 512;

pub struct Shared {
    pub settings: Arc<Settings>,
    pub limits: Limits,
    pub state: Mutex<State>,
    pub for_reader: Condvar,
    pub for_threads: Condvar,
    is_closed: Arc<AtomicBool>,
}

#[derive(Default)]
pub struct State {
    pub slots: BTreeMap<Partition, Slot>,
    pub queue: VecDeque<Fetched>,
    queued_bytes: usize,
    pub brokers: BTreeMap<i32, String>,
    /// The brokers that have a thread.
    pub lanes: BTreeSet<i32>,
    pub wants_metadata: bool,
    /// The last of each code.
    pub faults: Vec<Fault>,
    pub rounds: u64,
}

/// A partition, as far as it has been fetched.
pub struct Slot {
    pub place: Place,
    pub end: Option<i64>,
    pub route: Option<Route>,
    /// The leader whose log is known to hold `place`, unless `is_cut`.
    pub checked_at: Option<Route>,
    pub is_cut: bool,
    /// Lasts until the reader seeks.
    pub is_halted: bool,
    pub retry_at: Option<Instant>,
    /// The only round whose answer counts. An earlier one had another place or leader.
    pub asked_in: u64,
    pub served_in: u64,
    pub last_batch_bytes: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Route {
    pub leader: Leader,
    pub topic_id: Option<Uuid>,
}

impl Slot {
    pub fn new(position: &Position, route: Option<Route>, is_halted: bool) -> Self {
        Self {
            place: Place { next: position.next, epoch: position.epoch },
            end: position.end,
            route,
            checked_at: None,
            is_cut: false,
            is_halted,
            retry_at: None,
            asked_in: 0,
            served_in: 0,
            last_batch_bytes: 0,
        }
    }

    pub fn is_led_by(&self, broker: i32) -> bool {
        self.route.is_some_and(|route| route.leader.broker == broker)
    }

    pub fn has_all(&self) -> bool {
        self.end.is_some_and(|end| self.place.next >= end)
    }
}

impl State {
    pub fn has_room(&self, limits: &Limits) -> bool {
        self.queued_bytes < limits.queue_bytes()
    }

    pub fn push(&mut self, fetched: Fetched) {
        self.queued_bytes += weight(&fetched);
        self.queue.push_back(fetched);
    }

    pub fn pop(&mut self) -> Option<Fetched> {
        self.queue.pop_front().inspect(|fetched| self.queued_bytes -= weight(fetched))
    }

    pub fn remove(&mut self, partition: &Partition) -> Option<Slot> {
        let slot = self.slots.remove(partition)?;
        self.queue.retain(|fetched| fetched.partition != *partition);
        self.queued_bytes = self.queue.iter().map(weight).sum();
        Some(slot)
    }

    pub fn report(&mut self, fault: Fault) {
        self.faults.retain(|it| it.code != fault.code);
        self.faults.push(fault);
    }
}

fn weight(fetched: &Fetched) -> usize {
    BYTES_PER_ENTRY + fetched.log.as_ref().map_or(0, FetchedLog::bytes)
}

impl Shared {
    pub fn new(settings: Settings, limits: Limits) -> Self {
        Self {
            settings: Arc::new(settings),
            limits,
            state: Mutex::default(),
            for_reader: Condvar::new(),
            for_threads: Condvar::new(),
            is_closed: Arc::default(),
        }
    }

    /// A thread that is lost fails the job, which would otherwise wait for it without end.
    pub fn spawn(self: &Arc<Self>, work: impl FnOnce(&Arc<Self>) + Send + 'static) {
        let shared = self.clone();
        thread::spawn(move || {
            if panic::catch_unwind(AssertUnwindSafe(|| work(&shared))).is_err() {
                shared.state.lock().report(Fault::new(Code::Fatal, "a fetching thread panicked"));
            }
        });
    }

    pub fn ask_for_metadata(&self, state: &mut State) {
        state.wants_metadata = true;
        self.for_threads.notify_all();
    }

    pub fn close(&self) {
        let mut state = self.state.lock();
        self.is_closed.store(true, Ordering::Relaxed);
        *state = State::default();
        self.for_threads.notify_all();
    }

    pub fn is_closed(&self) -> bool {
        self.is_closed.load(Ordering::Relaxed)
    }

    pub fn cancel(&self) -> Cancel {
        let is_closed = self.is_closed.clone();
        Arc::new(move || is_closed.load(Ordering::Relaxed))
    }

    /// Pauses for `pause`, and doubles it up to `longest`.
    pub fn back_off(&self, pause: &mut Duration, longest: Duration) {
        let (mut state, until) = (self.state.lock(), Instant::now() + (*pause).min(longest));
        while !self.is_closed() && !self.for_threads.wait_until(&mut state, until).timed_out() {}
        *pause = (*pause * 2).min(longest);
    }
}
