//! The connector's own producer. Writers append to record batches, and a thread for each leader
//! sends those whole.
//!
//! A batch is tried again until it is confirmed or too old. Any other end halts the producer and
//! fails each later flush, so that the job returns to its checkpoint.

mod appender;
mod coordinator;
mod inquiry;
mod limits;
mod partition;
mod queues;
mod sender;
mod steward;

use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use mqflow_connector_api::{Error, Result, Stall};
use parking_lot::{Condvar, Mutex, MutexGuard};
use rdkafka::ClientConfig;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};

use self::appender::Appender;
use self::coordinator::Coordinator;
use self::limits::Limits;
use self::queues::Queues;
use super::carrier::{ABORT_TIMEOUT, Carrier, GroupOffsets, Outlet};
use super::producer::Producer;
use crate::client::Callbacks;
use crate::wire::{Cancel, Fault, Settings};

/// How soon a waiting writer sees that the job has given up.
const WAIT_SLICE: Duration = Duration::from_millis(20);

pub struct Direct(Arc<Shared>);

struct Shared {
    settings: Arc<Settings>,
    limits: Limits,
    callbacks: Arc<Callbacks>,
    coordinator: Option<Coordinator>,
    queues: Mutex<Queues>,
    /// Senders wait for batches, writers for answers, and the steward for a need of metadata.
    batches: Condvar,
    answers: Condvar,
    needs: Condvar,
    is_closed: Arc<AtomicBool>,
    threads: Mutex<Vec<JoinHandle<()>>>,
}

impl Direct {
    pub fn new(config: &ClientConfig, callbacks: Arc<Callbacks>) -> Result<Self> {
        let mut settings = Settings::of(config)?;
        settings.creates_topics = Settings::switch(config, "allow.auto.create.topics", true);
        let settings = Arc::new(settings);
        let shared = Arc::new(Shared {
            coordinator: Coordinator::of(config, &settings, &callbacks),
            limits: Limits::of(config),
            queues: Mutex::default(),
            batches: Condvar::new(),
            answers: Condvar::new(),
            needs: Condvar::new(),
            is_closed: Arc::default(),
            threads: Mutex::default(),
            settings,
            callbacks,
        });
        shared.spawn("kafka-metadata", steward::run)?;
        Ok(Self(shared))
    }

    fn coordinator(&self) -> Result<&Coordinator> {
        self.0.coordinator.as_ref().ok_or_else(|| Error::fatal("there is no transactional id"))
    }

    /// Ends the threads, after which nothing more is sent.
    fn close(&self) {
        let shared = &self.0;
        let mut queues = shared.queues.lock();
        shared.is_closed.store(true, Ordering::SeqCst);
        shared.halt(&mut queues);
        drop(queues);
        shared.coordinator.iter().for_each(Coordinator::interrupt);
        // The steward may yet add one.
        let next = || shared.threads.lock().pop();
        std::iter::from_fn(next).for_each(|thread| drop(thread.join()));
    }
}

impl Carrier for Direct {
    fn outlet<'a>(&'a self, producer: &'a Producer) -> Box<dyn Outlet + 'a> {
        Box::new(Appender::new(&self.0, producer))
    }

    fn try_flush(&self) -> bool {
        let mut queues = self.0.queues.lock();
        if queues.unconfirmed > 0 {
            self.0.hurry(&mut queues);
        }
        queues.unconfirmed == 0
    }

    fn check_alive(&self, _action: &str) -> Result<()> {
        let mut queues = self.0.queues.lock();
        if let Some(place) = self.0.limits.lifetime.and_then(|it| queues.older_than(it)) {
            self.0.fail_at(&mut queues, place, Code::MessageTimedOut);
        }
        drop(queues);
        self.0.callbacks.check_deliveries()
    }

    fn start_transactions(&self) -> Result<()> {
        let identity = self.coordinator()?.start()?;
        self.0.queues.lock().identity = Some(identity);
        Ok(())
    }

    fn commit(&self, offsets: &[GroupOffsets]) -> Result<()> {
        if self.0.queues.lock().unconfirmed > 0 {
            return Err(Error::retryable("a transaction has messages that are not confirmed"));
        }
        self.coordinator()?.commit(offsets)
    }

    fn abort(&self) {
        let mut queues = self.0.queues.lock();
        self.0.halt(&mut queues);
        let is_busy = |queues: &mut Queues| queues.has_requests_under_way();
        self.0.answers.wait_while_for(&mut queues, is_busy, ABORT_TIMEOUT);
        // On a broker before 3.6, a batch that comes after the abort begins a transaction that
        // never ends. The next start or the timeout aborts safely.
        let may_abort = !queues.has_requests_under_way();
        drop(queues);
        self.close();
        self.0.coordinator.iter().filter(|_| may_abort).for_each(Coordinator::abort);
    }
}

impl Drop for Direct {
    fn drop(&mut self) {
        self.close();
    }
}

impl Shared {
    fn spawn(
        self: &Arc<Self>,
        name: &str,
        work: impl FnOnce(&Arc<Self>) + Send + 'static,
    ) -> Result<()> {
        let shared = self.clone();
        let thread = thread::Builder::new().name(name.into()).spawn(move || {
            if catch_unwind(AssertUnwindSafe(|| work(&shared))).is_err() {
                let error = Error::fatal("a thread of the Kafka producer has panicked");
                shared.fail(&mut shared.queues.lock(), error);
            }
        });
        let thread =
            thread.map_err(|cause| Error::fatal(format_args!("cannot start a thread: {cause}")))?;
        self.threads.lock().push(thread);
        Ok(())
    }

    fn cancel(&self) -> Cancel {
        let is_closed = self.is_closed.clone();
        Arc::new(move || is_closed.load(Ordering::SeqCst))
    }

    /// Waits a moment for an answer, while no batch lingers.
    fn hurry(&self, queues: &mut MutexGuard<'_, Queues>) {
        queues.hurried += 1;
        self.batches.notify_all();
        self.answers.wait_for(queues, WAIT_SLICE);
        queues.hurried -= 1;
    }

    /// Ends early if the producer halts.
    fn pause(&self, time: Duration) {
        let until = Instant::now() + time;
        self.needs.wait_while_until(&mut self.queues.lock(), |queues| !queues.is_halted, until);
    }

    fn need_metadata(&self, queues: &mut Queues) {
        queues.needs_metadata = true;
        self.needs.notify_all();
    }

    fn halt(&self, queues: &mut Queues) {
        queues.is_halted = true;
        for waiters in [&self.batches, &self.answers, &self.needs] {
            waiters.notify_all();
        }
    }

    /// The first failure counts. Others follow from it.
    fn fail(&self, queues: &mut Queues, error: Error) {
        if !queues.is_halted {
            self.callbacks.fail_deliveries(error);
            self.halt(queues);
        }
    }

    fn fail_at(&self, queues: &mut Queues, place: queues::Place, code: Code) {
        let action = format!("write to {}", queues.describe(place));
        self.fail(queues, self.callbacks.explain(action, &KafkaError::Global(code)));
    }
}

/// Tells the user of a connection that failed.
fn report(callbacks: &Callbacks, stall: &mut Stall, fault: &Fault) {
    let text: &dyn Display = match fault.code {
        Code::BrokerDestroy => return,
        Code::OperationTimedOut => &format!("Timed out: {fault}"),
        _ => fault,
    };
    callbacks.host.warn(text);
    stall.report(text);
}

/// The pause after this many failures in a row, which doubles from the first to the longest.
fn pause_after(failures: u32, (first, longest): (Duration, Duration)) -> Duration {
    (first * (1 << failures.saturating_sub(1).min(16))).min(longest)
}
