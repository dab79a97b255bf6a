//! A queue of bytes.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use mqflow_connector_api::{
    Barrier, Batch, Connector, Context, Descriptor, Error, Guarantee, Options, Payload, Polled,
    Reader, Recovery, Result, SinkPlan, Snapshot, SourcePlan, Split, State, Table, Writer,
};
use mqflow_runtime::registry::Registry;

use super::{assert_passes, assert_says};

#[derive(Clone, Copy, PartialEq)]
enum Flaw {
    None,
    AcknowledgesInPoll,
    AcknowledgesInSnapshot,
    StartsOver,
    BlocksWhenIdle,
    CannotRecover,
}

#[derive(Default)]
struct Queue {
    bodies: Vec<Vec<u8>>,
    acknowledged: usize,
}

/// The connector, its reader and its writer.
#[derive(Clone)]
struct Memory {
    flaw: Flaw,
    source: Option<Guarantee>,
    has_sink: bool,
    queue: Arc<Mutex<Queue>>,
    next: usize,
}

impl Memory {
    fn acknowledge_if(&self, condition: bool) {
        if condition {
            self.queue.lock().unwrap().acknowledged = self.next;
        }
    }
}

impl Connector for Memory {
    fn describe(&self) -> Descriptor {
        let mut descriptor = Descriptor::new("memory", "A queue in memory");
        descriptor.source = self.source;
        descriptor.sink = self.has_sink.then_some(Guarantee::AtLeastOnce);
        descriptor
    }

    fn plan_source(&self, table: &Table) -> Result<SourcePlan> {
        let mut plan = SourcePlan::new(Payload::new(table, "raw", Options::default()));
        plan.guarantee = self.source.unwrap();
        Ok(plan)
    }

    fn plan_sink(&self, table: &Table) -> Result<SinkPlan> {
        Ok(SinkPlan::new(Payload::new(table, "raw", Options::default())))
    }

    fn open_reader(&self, _: &Table, _: &Context) -> Result<Box<dyn Reader>> {
        let acknowledged = self.queue.lock().unwrap().acknowledged;
        let next = if self.flaw == Flaw::StartsOver { 0 } else { acknowledged };
        Ok(Box::new(Self { next, ..self.clone() }))
    }

    fn open_writer(&self, _: &Table, _: &Context) -> Result<Box<dyn Writer>> {
        Ok(Box::new(self.clone()))
    }
}

impl Reader for Memory {
    fn assign(&mut self, _: Vec<Split>) -> Result<()> {
        Ok(())
    }

    fn poll(&mut self, batch: &mut Batch, timeout: Duration) -> Result<Polled> {
        let body = self.queue.lock().unwrap().bodies.get(self.next).cloned();
        match body {
            Some(body) => batch.push(Some(&body), None),
            None if self.flaw == Flaw::BlocksWhenIdle => std::thread::sleep(Duration::MAX),
            None => std::thread::sleep(timeout),
        }
        self.next += batch.len();
        self.acknowledge_if(self.flaw == Flaw::AcknowledgesInPoll);
        Ok(Polled::More)
    }

    fn snapshot(&mut self, _: u64) -> Result<Snapshot> {
        self.acknowledge_if(self.flaw == Flaw::AcknowledgesInSnapshot);
        Ok(Snapshot::default())
    }

    fn checkpoint_completed(&mut self, _: u64) -> Result<()> {
        self.acknowledge_if(true);
        Ok(())
    }
}

impl Writer for Memory {
    fn recover(&mut self, recovery: &Recovery) -> Result<()> {
        let fails = self.flaw == Flaw::CannotRecover && recovery.checkpoint > 0;
        if fails { Err(Error::fatal("no such checkpoint")) } else { Ok(()) }
    }

    fn write(&mut self, batch: &Batch) -> Result<()> {
        let bodies = (0..batch.len()).map(|index| batch.values().get(index).unwrap().to_vec());
        self.queue.lock().unwrap().bodies.extend(bodies);
        Ok(())
    }

    fn prepare(&mut self, _: &Barrier) -> Result<State> {
        Ok(State::default())
    }
}

/// With no sink, its queue is filled beforehand.
fn verdict_on(flaw: Flaw, source: Option<Guarantee>, has_sink: bool) -> (i32, String) {
    let memory = Memory { flaw, source, has_sink, queue: Arc::default(), next: 0 };
    if !has_sink {
        memory.queue.lock().unwrap().bodies.extend((0..20).map(|byte| vec![byte]));
    }
    super::verdict_on(&Registry::of(vec![Box::new(memory)]), &[])
}

#[track_caller]
fn assert_fails(flaw: Flaw, guarantee: Guarantee, expected: [&str; 2]) {
    assert_says(verdict_on(flaw, Some(guarantee), true), 1, &expected);
}

#[test]
fn a_sound_connector_passes() {
    assert_passes(verdict_on(Flaw::None, Some(Guarantee::AtLeastOnce), true), "ok ok ok ok ok");
}

#[test]
fn a_source_alone_is_checked_on_the_messages_that_are_there() {
    let verdict = |flaw| verdict_on(flaw, Some(Guarantee::AtLeastOnce), false);
    assert_passes(verdict(Flaw::None), "skip ok ok skip ok");
    assert_says(verdict(Flaw::AcknowledgesInPoll), 1, &["with no sink", "FAIL  kill and resume"]);
}

#[test]
fn a_sink_alone_is_written_to_and_recovered() {
    assert_passes(verdict_on(Flaw::None, None, true), "skip ok ok ok");
    assert_says(
        verdict_on(Flaw::CannotRecover, None, true),
        1,
        &["with no source", "FAIL  recover"],
    );
}

#[test]
fn acknowledging_before_the_checkpoint_fails() {
    for flaw in [Flaw::AcknowledgesInPoll, Flaw::AcknowledgesInSnapshot] {
        let expected = ["FAIL  kill and resume", "only in `checkpoint_completed`"];
        assert_fails(flaw, Guarantee::AtLeastOnce, expected);
    }
}

#[test]
fn a_rewinding_source_that_starts_over_fails() {
    let expected = ["FAIL  restore from a position", "from before the saved position"];
    assert_fails(Flaw::StartsOver, Guarantee::ExactlyOnce, expected);
}

#[test]
fn a_poll_that_never_returns_fails() {
    let expected = ["FAIL", "`Reader::poll` did not return"];
    assert_fails(Flaw::BlocksWhenIdle, Guarantee::AtLeastOnce, expected);
}
