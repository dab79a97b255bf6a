//! Checks that each position still lies in the log in which it was taken.

use std::collections::BTreeMap;

use mqflow_connector_api::{BrokenLog, Error, Host, Result};
use rdkafka::Offset;

use super::boundary::Boundary;
use super::config::SourceConfig;
use super::offsets::{self, Offsets, REQUEST_TIMEOUT};
use super::partition::{Partition, Position};
use super::probe::{KnownTopics, Probe};
use crate::descriptor::RESET_POLICY;

pub struct Continuity<'a> {
    pub probe: &'a Probe,
    pub config: &'a SourceConfig,
    pub host: &'a Host,
}

/// What a partition holds now.
struct Log {
    first: i64,
    /// With the leader's epoch.
    end: Position,
}

impl Continuity<'_> {
    /// Fails on a topic that was made again, a log that was cut and messages that were deleted
    /// unread; or reports them, and moves the position as the reset policy allows.
    pub fn restore(&self, positions: &mut [Position]) -> Result<()> {
        let mut open = Vec::from_iter(positions.iter_mut().filter(|at| !at.is_finished()));
        let topics =
            KnownTopics::ask(&self.probe.consumer, open.iter().map(|at| &at.partition), 3)?;
        let partitions = open.iter().map(|at| at.partition.clone());
        let logs = self.logs(&Vec::from_iter(partitions.filter(|it| !topics.lacks(it))))?;
        let same_topic = open.iter().map(|at| &**at).filter(|at| !at.is_remade(&topics));
        let cuts = self.cuts(same_topic, &logs)?;

        let mut gaps = Vec::new();
        for position in &mut open {
            let log = logs.get(&position.partition);
            // A topic may be made again with fewer partitions.
            let (first, end) = log.map_or((0, 0), |log| (log.first, log.end.next));
            if position.is_remade(&topics) {
                self.reset(position, BrokenLog::Remade, first)?;
                position.end = position.end.map(|_| end);
            } else if let Some(cut) = cuts.get(&position.partition) {
                self.reset(position, BrokenLog::CutAt(*cut as u64), *cut)?;
                position.end = position.end.map(|bound| bound.min(end));
            } else if log.is_some() {
                gaps.extend(self.cross_gap(position, first, end));
            }
            if let Some(id) = topics.id_of(&position.partition) {
                position.topic_id = Some(id.clone());
            }
        }
        self.report_gaps(&gaps)
    }

    fn logs(&self, partitions: &[Partition]) -> Result<BTreeMap<Partition, Log>> {
        let consumer = &self.probe.consumer;
        let firsts = offsets::by_time(consumer, Offset::Beginning, partitions)?;
        let ends = offsets::look_up(consumer, Offset::End, partitions, REQUEST_TIMEOUT)?;
        let log = |end: Position| {
            Some((end.partition.clone(), Log { first: *firsts.get(&end.partition)?, end }))
        };
        Ok(ends.into_iter().filter_map(log).collect())
    }

    /// Where each log that was cut below its position parts from the one that was read.
    fn cuts<'a>(
        &self,
        positions: impl Iterator<Item = &'a Position>,
        logs: &BTreeMap<Partition, Log>,
    ) -> Result<Offsets> {
        let suspect = |at: &Position| {
            let Log { first, end } = logs.get(&at.partition)?;
            let may_differ = at.epoch != end.epoch || at.next > end.next;
            (at.epoch.is_some() && at.next > *first && may_differ)
                .then(|| (at.clone(), end.clone()))
        };
        let (suspects, ends): (Vec<_>, Vec<_>) = positions.filter_map(suspect).unzip();
        if suspects.is_empty() {
            return Ok(Offsets::new());
        }
        let firsts = self.probe.look_for_cuts(&suspects, &ends)?;
        let cut = |at: Position| {
            let offset = firsts.get(&at.partition)?.offset;
            (offset < at.next).then_some((at.partition, offset))
        };
        Ok(suspects.into_iter().filter_map(cut).collect())
    }

    /// Either policy reads all that is new, as Java's client does after a cut.
    fn reset(&self, position: &mut Position, how: BrokenLog, next: i64) -> Result<()> {
        if self.config.reset.is_none() {
            let fix =
                self.fix(format!("to read all that is new, set '{RESET_POLICY}' to 'earliest'"));
            return Err(how.refusal(&position.partition, position.next as u64, fix));
        }
        how.report_reset(self.host, &position.partition, position.next as u64, next as u64);
        position.leap_to(next);
        Ok(())
    }

    fn cross_gap(&self, position: &mut Position, first: i64, end: i64) -> Option<String> {
        let gap = position.gap(first, end)?;
        let Some(reset) = &self.config.reset else { return Some(gap) };
        let next = if *reset == Boundary::Earliest { first } else { end };
        self.host.count("missed", (next - position.next).max(0) as u64);
        position.leap_to(next);
        Some(format!("{gap}, going on at offset {next}"))
    }

    fn fix(&self, by_policy: String) -> String {
        match self.config.shuffle_partitions {
            Some(_) => {
                "the state would miss those rows; only --fresh can start the job again".into()
            }
            None => by_policy,
        }
    }

    /// One report for all, as the host leaves out warnings that look alike.
    fn report_gaps(&self, gaps: &[String]) -> Result<()> {
        match self.config.reset {
            _ if gaps.is_empty() => {}
            Some(_) => self.host.warn(gaps.join("; ")),
            None => {
                return Err(Error::fatal(gaps.join("; ")).with_help(self.fix(format!(
                    "to go on without them, set '{RESET_POLICY}' to 'earliest' or 'latest'"
                ))));
            }
        }
        Ok(())
    }
}
