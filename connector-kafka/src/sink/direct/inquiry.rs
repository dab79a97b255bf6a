//! Requests to the coordinator of a transaction or of a group, repeated while it moves or is busy.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use kafka_protocol::messages::FindCoordinatorRequest;
use kafka_protocol::protocol::StrBytes;
use mqflow_connector_api::{Result, Stall};
use parking_lot::Mutex;
use rdkafka::error::RDKafkaErrorCode as Code;

use super::{pause_after, report};
use crate::client::{Callbacks, may_pass};
use crate::wire::{Cancel, Cluster, Connection, Fault, Settings, code_of, join_address};

/// The last transaction ends within milliseconds, and the next one's first rows wait for that.
const BUSY_PAUSES: (Duration, Duration) = (Duration::from_millis(2), Duration::from_millis(50));
const NAP: Duration = Duration::from_millis(20);

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Subject {
    Group(StrBytes),
    Transaction(StrBytes),
}

/// When all waiting ends. Clones share it, so that another thread can bring it forward.
#[derive(Clone)]
pub struct Deadline(Arc<Mutex<Instant>>);

impl Deadline {
    pub fn passed() -> Self {
        Self(Arc::new(Mutex::new(Instant::now())))
    }

    pub fn set_in(&self, time: Duration) {
        *self.0.lock() = Instant::now() + time;
    }

    fn has_passed(&self) -> bool {
        Instant::now() >= *self.0.lock()
    }
}

/// A broker's answer, or its refusal.
pub type Answer<T> = std::result::Result<T, Code>;

pub struct Inquiry {
    settings: Arc<Settings>,
    callbacks: Arc<Callbacks>,
    deadline: Deadline,
    cancel: Cancel,
    cluster: Cluster,
    connections: BTreeMap<Subject, Connection>,
}

impl Inquiry {
    pub fn new(settings: &Arc<Settings>, callbacks: &Arc<Callbacks>, deadline: &Deadline) -> Self {
        let watched = deadline.clone();
        let cancel: Cancel = Arc::new(move || watched.has_passed());
        Self {
            cluster: Cluster::new(settings, &cancel),
            settings: settings.clone(),
            callbacks: callbacks.clone(),
            deadline: deadline.clone(),
            connections: BTreeMap::new(),
            cancel,
        }
    }

    /// `request` must be safe to repeat. `action` follows "cannot".
    pub fn ask<T>(
        &mut self,
        action: &str,
        subject: &Subject,
        request: impl Fn(&mut Connection) -> Result<Answer<T>, Fault>,
    ) -> Result<T> {
        let callbacks = self.callbacks.clone();
        let mut stall = Stall::new(&callbacks.host);
        let (mut failures, mut cause) = (0, Code::OperationTimedOut.to_string());
        while !self.deadline.has_passed() {
            let mut pauses = self.settings.retry_pauses;
            match self.try_once(subject, &request) {
                Ok(Ok(answer)) => return Ok(answer),
                Ok(Err(Code::ConcurrentTransactions)) => pauses = BUSY_PAUSES,
                Ok(Err(code)) if may_pass(code) && code != Code::UnknownProducerId => {
                    self.connections.remove(subject);
                    cause = code.to_string();
                    stall.report(format_args!("cannot {action}: {cause}"));
                }
                Ok(Err(code)) => {
                    let next_may_work = code != Code::InvalidTransactionalState;
                    return Err(callbacks.judge(action, code, code, next_may_work));
                }
                Err(fault) if fault.code == Code::UnsupportedVersion => {
                    return Err(callbacks.judge(action, &fault, fault.code, false));
                }
                Err(fault) if fault.code == Code::BrokerDestroy => break,
                Err(fault) => {
                    report(&callbacks, &mut stall, &fault);
                    cause = fault.reason;
                }
            }
            failures += 1;
            callbacks.host.check_cancelled()?;
            let until = Instant::now() + pause_after(failures, pauses);
            while Instant::now() < until && !self.deadline.has_passed() {
                std::thread::sleep(until.saturating_duration_since(Instant::now()).min(NAP));
            }
        }
        Err(callbacks.judge(action, cause, Code::OperationTimedOut, true))
    }

    fn try_once<T>(
        &mut self,
        subject: &Subject,
        request: impl Fn(&mut Connection) -> Result<Answer<T>, Fault>,
    ) -> Result<Answer<T>, Fault> {
        let mut connection = match self.connections.remove(subject).filter(|it| !it.is_stale()) {
            Some(connection) => connection,
            None => match self.find(subject)? {
                Ok(address) => Connection::open(&self.settings, &address, &self.cancel)?,
                Err(code) => return Ok(Err(code)),
            },
        };
        let answer = request(&mut connection)?;
        self.connections.insert(subject.clone(), connection);
        Ok(answer)
    }

    fn find(&mut self, subject: &Subject) -> Result<Answer<String>, Fault> {
        let (kind, key) = match subject {
            Subject::Group(key) => (0, key),
            Subject::Transaction(key) => (1, key),
        };
        let request = FindCoordinatorRequest::default().with_key_type(kind).with_key(key.clone());
        // This teaches it the other brokers, in case those of the table's list go away.
        self.cluster.metadata([])?;
        let found = self.cluster.ask_any(|connection| {
            connection.call(&request, connection.version::<FindCoordinatorRequest>(1..=3)?)
        })?;
        Ok(answer([found.error_code]).map(|()| join_address(&found.host, found.port)))
    }
}

/// What the codes of a response's parts come to. An error that will not pass counts most.
pub fn answer(codes: impl IntoIterator<Item = i16>) -> Answer<()> {
    let errors = codes.into_iter().filter_map(code_of);
    let worst = errors.min_by_key(|code| (*code == Code::OperationNotAttempted, may_pass(*code)));
    worst.map_or(Ok(()), Err)
}
