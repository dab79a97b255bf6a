//! The bad messages of a batch, and how they are found.

use std::collections::BTreeMap;

use mqflow_connector_api::Batch;
use mqflow_types::Rows;

use super::Fault;
use crate::failure::{Failure, Outcome};
use crate::flow::decode::SET_ASIDE;
use crate::tables::Source;

pub struct BadMessages<'a> {
    pub(super) source: &'a Source,
    batch: &'a Batch,
    /// Each message's first fault, by its index in the batch.
    pub(super) faults: BTreeMap<u32, Fault>,
    /// The sink's name, if they are rows that it refused.
    pub(super) refused_by: Option<&'a str>,
}

impl<'a> BadMessages<'a> {
    pub fn new(source: &'a Source, batch: &'a Batch) -> Self {
        Self { source, batch, faults: BTreeMap::new(), refused_by: None }
    }

    pub fn batch(&self) -> &'a Batch {
        self.batch
    }

    pub fn count(&self) -> usize {
        self.faults.len()
    }

    pub fn contains(&self, message: u32) -> bool {
        self.faults.contains_key(&message)
    }

    /// Fails the job, unless the source has a dead-letter table.
    pub fn add(&mut self, message: u32, fault: Fault) -> Outcome<()> {
        if self.source.dead_letters.is_none() {
            let help = match fault.help {
                Some(help) if help.contains("dead-letter.table") => help,
                Some(help) => format!("{help}\n{SET_ASIDE}"),
                None => SET_ASIDE.into(),
            };
            return Err(self.failure(message, Fault { help: Some(help), ..fault }));
        }
        self.faults.entry(message).or_insert(fault);
        Ok(())
    }

    pub fn failure(&self, message: u32, fault: Fault) -> Failure {
        let table = &self.source.endpoint.table.name;
        let text = fault.at(Some(&format!("table `{table}`, {}", self.position(message))));
        Failure { help: fault.help, ..Failure::fatal(text) }
    }

    pub fn position(&self, message: u32) -> String {
        self.batch.position(message as usize)
    }

    /// The rows of the bad messages, or those of the others.
    pub fn rows_if(&self, is_bad: bool, rows: &Rows) -> Outcome<Rows> {
        let is_wanted = |message| self.faults.contains_key(message) == is_bad;
        Ok(rows.select(&rows.messages.iter().map(is_wanted).collect::<Vec<_>>())?)
    }

    /// Adds the messages that made `rows` fail with `cause`. `retry` must have no effects.
    pub fn blame(
        &mut self,
        rows: &Rows,
        cause: String,
        mut retry: impl FnMut(&Rows) -> Result<(), String>,
    ) -> Outcome<()> {
        let before = self.count();
        self.halve(rows, cause.clone(), &mut retry)?;
        if self.count() == before {
            return Err(
                self.failure(rows.messages[0], format!("in the batch from here: {cause}").into())
            );
        }
        Ok(())
    }

    fn halve(
        &mut self,
        rows: &Rows,
        cause: String,
        retry: &mut dyn FnMut(&Rows) -> Result<(), String>,
    ) -> Outcome<()> {
        let (messages, count) = (&rows.messages, rows.messages.len());
        let (first, last) = (messages[0], messages[count - 1]);
        if first == last {
            return self.add(first, cause.into());
        }
        let half = messages.partition_point(|message| *message <= first.midpoint(last));
        for half in [rows.part(0..half)?, rows.part(half..count)?] {
            if let Err(cause) = retry(&half) {
                self.halve(&half, cause, retry)?;
            }
        }
        Ok(())
    }
}
