//! Asks a source for its splits: once at each start, then at its interval on a thread of its own.

use std::collections::HashSet;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender};
use std::time::Duration;

use mqflow_connector_api::{Context, Discovery, Host, Split, SplitFinder, Table};
use mqflow_state::SourceState;

use super::coordinator::Report;
use crate::failure::{InTable, Outcome};
use crate::resume::positions::Positions;
use crate::tables::Source;
use crate::watermarks::Watermarks;

const SHORTEST_INTERVAL: Duration = Duration::from_millis(10);

pub struct Discoverer<'a> {
    pub number: usize,
    source: &'a Source,
    finder: Box<dyn SplitFinder>,
    discovery: Discovery,
    host: Host,
}

impl<'a> Discoverer<'a> {
    pub fn open(
        number: usize,
        source: &'a Source,
        (request, context): (&Table, &Context),
        saved: Option<&SourceState>,
    ) -> Outcome<Self> {
        let endpoint = &source.endpoint;
        let finder = endpoint.registered.connector.open_finder(request, context);
        let known = saved.map(SourceState::to_splits).transpose().in_table(&endpoint.table)?;
        let mut discovery = Discovery::default();
        discovery.first_start = known.is_none();
        discovery.known = known.unwrap_or_default();
        let finder = finder.in_table(&endpoint.table)?;
        Ok(Self { number, source, finder, discovery, host: context.host.clone() })
    }

    fn forget(&mut self, ids: &[String]) {
        let gone: HashSet<&String> = ids.iter().collect();
        self.discovery.known.retain(|split| !gone.contains(&split.id));
    }

    /// The splits that were not known before. A known one replaces its saved position only to
    /// take a period's end.
    pub fn find(&mut self) -> Outcome<Vec<Split>> {
        let mut found = self.finder.find(&self.discovery).in_table(&self.source.endpoint.table)?;
        let mut ids: HashSet<String> = self.discovery.known.iter().map(|s| s.id.clone()).collect();
        let moves_ends = self.source.endpoint.request.period.is_some_and(|it| it.end.is_some());
        found.retain(|split| ids.insert(split.id.clone()) || moves_ends);
        self.discovery.first_start = false;
        self.discovery.known.extend(found.iter().cloned());
        Ok(found)
    }

    pub fn is_periodic(&self) -> bool {
        self.source.plan.discovery_interval.is_some() && !self.source.plan.bounded
    }

    /// Runs until the sender of `forgotten` is dropped.
    pub fn run(
        mut self,
        forgotten: &Receiver<Vec<String>>,
        reports: &Sender<Report>,
        watermarks: &Watermarks,
    ) -> Outcome<()> {
        let interval =
            self.source.plan.discovery_interval.unwrap_or_default().max(SHORTEST_INTERVAL);
        loop {
            match forgotten.recv_timeout(interval) {
                Ok(ids) => self.forget(&ids),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
            }
            match self.find() {
                Ok(splits) if splits.is_empty() => {}
                Ok(splits) => {
                    let ids: Vec<&str> = splits.iter().map(|split| split.id.as_str()).collect();
                    self.host.info(format_args!("now also reading {}", ids.join(", ")));
                    watermarks.expect(self.number, &splits);
                    let _ = reports.send(Report::Found { source: self.number, splits });
                }
                Err(failure) if failure.is_retryable() => {
                    tracing::warn!("{failure}; will look again")
                }
                Err(failure) => return Err(failure),
            }
        }
    }
}
