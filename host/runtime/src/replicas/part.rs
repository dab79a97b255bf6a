//! One partition of an operator, at work in this replica.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use mqflow_operators::{Operator, OperatorError, operator_of};
use mqflow_state::{Heard, Partition, Size};
use mqflow_types::{Keys, Rows};

use super::Fleet;
use super::hearing::{Hearing, Sender};
use super::message::Times;
use crate::failure::Outcome;
use crate::job::attempt::internal_fault;
use crate::keyed::Output;
use crate::metrics::OperatorMetrics;
use crate::tables::{Stage, Stateful};

pub struct Part<'a> {
    stateful: &'a Stateful,
    number: usize,
    operator: Box<dyn Operator>,
    pub files: Partition,
    hearing: Hearing,
    /// That of its output.
    watermark: i64,
    metrics: Arc<OperatorMetrics>,
    size: Size,
}

impl<'a> Part<'a> {
    /// Restores partition `number` of the stage's operator of that `index`, which may take long.
    pub fn load(
        (stage, fleet): (&'a Stage, &Fleet),
        (index, number): (usize, usize),
        list_name: &str,
        metrics: Arc<OperatorMetrics>,
        is_cancelled: Arc<AtomicBool>,
    ) -> Outcome<Self> {
        let (stateful, shuffle) = (&stage.operators[index], &stage.shuffles[index]);
        let id = shuffle.partition(number);
        let files = fleet.partitions.open(id, list_name, is_cancelled);
        let files = files.map_err(|it| stateful.failure(it))?;
        let operator = operator_of(&stage.graph, stateful.node, files.shard(id));
        let senders = Vec::from_iter(shuffle.senders.iter().map(|node| Sender {
            name: stage.sender_name(*node),
            splits: fleet.splits_of(*node),
            is_operator: stage.operators.iter().any(|it| it.node == *node),
        }));
        let mut part = Self {
            operator: operator.map_err(|it| stateful.failure(it))?,
            hearing: Hearing::restore(files.state(), &senders),
            watermark: i64::MIN,
            size: Size::default(),
            stateful,
            number,
            files,
            metrics,
        };
        part.show();
        Ok(part)
    }

    pub fn keys(&self) -> u64 {
        self.size.keys
    }

    pub fn rows(
        &mut self,
        input: usize,
        rows: &Rows,
        keys: &Keys,
        output: &mut Output<'_>,
    ) -> Outcome<()> {
        self.metrics.rows_in.add(rows.messages.len() as u64);
        self.step(output, |operator, output| operator.rows(input, rows, keys, output))
    }

    pub fn hear(&mut self, times: Times, output: &mut Output<'_>) -> Outcome<()> {
        let before = self.hearing.watermark();
        self.hearing.hear(times);
        if self.hearing.watermark() > before { self.tick(output) } else { Ok(()) }
    }

    pub fn tick(&mut self, output: &mut Output<'_>) -> Outcome<()> {
        self.step(output, |operator, output| operator.time(output))?;
        self.show();
        Ok(())
    }

    /// Gives what the next operators are to hear, by its number.
    pub fn flush(&mut self, output: &mut Output<'_>) -> Outcome<(String, Heard)> {
        // A restored watermark may be ahead of the timers that have fired.
        self.tick(output)?;
        self.step(output, |operator, output| operator.flush(output))?;
        Ok((
            self.number.to_string(),
            Heard { watermark: self.watermark, is_idle: self.hearing.is_idle() },
        ))
    }

    /// The thread's partitions take turns at its one output.
    fn step(
        &mut self,
        output: &mut Output<'_>,
        work: impl FnOnce(&mut dyn Operator, &mut Output<'_>) -> Result<(), OperatorError>,
    ) -> Outcome<()> {
        output.watermark = self.hearing.watermark();
        output.routes.set_watermark(self.watermark);
        output.now = output.now.max(mqflow_expr::surroundings::now_millis());
        let upkept = self.operator.table().upkeep(output.now).map_err(OperatorError::from);
        (upkept.and_then(|()| work(self.operator.as_mut(), output)))
            .map_err(|error| output.explain(error).unwrap_or_else(internal_fault))?;
        self.watermark = self.watermark.max(self.operator.watermark_out(output.watermark));
        Ok(())
    }

    /// Waits out an outage.
    pub fn upload(&mut self) -> Outcome<()> {
        (self.operator.table().save())
            .and_then(|saved| self.files.store(saved, |state| self.hearing.save(state)))
            .map_err(|error| self.stateful.failure(error))
    }

    fn show(&mut self) {
        self.metrics.resize(&mut self.size, self.operator.table().size());
        self.metrics.set_watermark(self.number, self.hearing.watermark());
    }
}

impl Drop for Part<'_> {
    fn drop(&mut self) {
        self.metrics.resize(&mut self.size, Size::default());
        self.metrics.forget_watermark(self.number);
    }
}
