//! Makes dead letters of the rows that a sink's connector refuses.

use mqflow_connector_api::{Batch, Guarantee, Refusal, Side};

use super::{BadMessages, DeadLetters};
use crate::failure::{InTable, Outcome};
use crate::job::attempt::Attempt;
use crate::job::writers::Writers;
use crate::tables::Source;

/// Only the coordinator uses it, so nothing is written between a `prepare` and its `commit`.
pub struct Refusals<'a> {
    writers: &'a Writers<'a>,
    sources: &'a [Source],
    /// One per source.
    dead_letters: Vec<DeadLetters<'a>>,
}

impl<'a> Refusals<'a> {
    pub fn new(attempt: &Attempt<'a>, writers: &'a Writers<'a>) -> Outcome<Self> {
        let sources = &attempt.stage.sources;
        let open = |(number, source): (usize, &'a Source)| {
            let context = attempt.context(&source.endpoint, Side::Source, 0, None);
            DeadLetters::new((number, source), writers, &context)
        };
        let dead_letters = sources.iter().enumerate().map(open).collect::<Outcome<_>>()?;
        Ok(Self { writers, sources, dead_letters })
    }

    /// Writes those that have come so far.
    pub fn deliver(&mut self) -> Outcome<()> {
        for sink in self.writers.sinks() {
            let refused = sink.take_refused();
            for run in refused.chunk_by(|a, b| a.0 == b.0) {
                self.send(&sink.sink.endpoint.table.name, run)?;
            }
        }
        Ok(())
    }

    /// At a barrier: the checkpoint must cover the dead letters of all its rows.
    pub fn deliver_all(&mut self) -> Outcome<()> {
        self.writers.sinks().try_for_each(|sink| sink.flush())?;
        self.deliver()?;
        self.writers.sinks().for_each(|sink| sink.forget_origins());
        Ok(())
    }

    /// After `prepare`, when it is too late for a dead letter.
    pub fn check_none_left(&self) -> Outcome<()> {
        let mut promising =
            self.writers.sinks().filter(|it| it.sink.plan.guarantee > Guarantee::None);
        promising.try_for_each(|sink| match sink.take_refused().pop() {
            None => Ok(()),
            Some((_, Refusal { position, cause, .. })) => {
                let late = format!("the row from {position} was refused after `flush`: {cause}");
                Err(mqflow_connector_api::Error::retryable(late))
                    .in_table(&sink.sink.endpoint.table)
            }
        })
    }

    /// `refusals` are all of one source.
    fn send(&mut self, sink: &str, refusals: &[(usize, Refusal)]) -> Outcome<()> {
        let (source, mut batch) = (refusals[0].0, Batch::default());
        for (_, refusal) in refusals {
            batch.set_origin(&refusal.position);
            batch.push(refusal.value.as_deref(), None);
        }
        let mut bad = BadMessages::new(&self.sources[source], &batch);
        bad.refused_by = Some(sink);
        // A replay knows a refused row by these words, where the table has no `refused_by`.
        for (index, (_, Refusal { cause, .. })) in (0..).zip(refusals) {
            bad.add(index, format!("table `{sink}` refused it: {cause}").into())?;
        }
        self.dead_letters[source].send(&bad)
    }
}
