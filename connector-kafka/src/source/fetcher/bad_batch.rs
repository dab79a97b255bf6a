//! Gets past a batch of messages that cannot be unpacked.

use std::fmt;
use std::ops::Range;

use mqflow_connector_api::{Batch, Error, Result};
use rdkafka::Offset;
use rdkafka::consumer::Consumer as _;
use rdkafka::error::RDKafkaErrorCode as Code;

use super::{Doubt, Fetcher};
use crate::source::offsets::{self, REQUEST_TIMEOUT};
use crate::source::partition::{Partition, Position};
use crate::source::probe::{KnownTopics, Probe};

pub struct BadBatch {
    pub partition: Partition,
    pub offsets: Range<i64>,
    pub code: Code,
}

impl Fetcher {
    /// The whole batch becomes one message that cannot be read.
    pub(super) fn set_aside(&mut self, bad: &BadBatch, batch: &mut Batch) -> Result<()> {
        let Some(index) = self.index_of(&bad.partition.topic, bad.partition.number) else {
            return Ok(());
        };
        if self.positions[index].end.is_none_or(|end| bad.offsets.start < end) {
            batch.set_origin(format_args!("{}, offset", bad.partition));
            self.columns.push_unreadable(&bad.partition, bad.offsets.start, batch);
            self.context.mark_unreadable(batch, bad).map_err(|error| {
                batch.clear();
                error.with_help("to go on without it, give the table a 'dead-letter.table'")
            })?;
        }
        self.positions[index].epoch = None;
        self.advance(index, bad.offsets.end)
    }

    /// librdkafka does not say where it has met one.
    pub(super) fn pass_bad_batch(&mut self, batch: &mut Batch, code: Code) -> Result<()> {
        let found = BadBatch::find(&self.watch.probe, &self.positions)?;
        found.iter().try_for_each(|bad| self.set_aside(bad, batch))?;
        self.doubt = self.seek_to_positions().err().map(|_| Doubt::Offset);
        let servers = &self.consumer.context().servers;
        found
            .map(drop)
            .ok_or_else(|| Error::retryable(format_args!("cannot read at {servers}: {code}")))
    }
}

impl BadBatch {
    /// One that comes next at any of the positions.
    fn find(probe: &Probe, positions: &[Position]) -> Result<Option<Self>> {
        let topics =
            KnownTopics::ask(&probe.consumer, positions.iter().map(|at| &at.partition), 3)?;
        let mut open = positions.to_vec();
        open.retain(|at| !at.is_finished() && !topics.lacks(&at.partition));
        let mut firsts = probe.look_at(&open)?.into_iter();
        let Some((code, partition, start)) =
            firsts.find_map(|(partition, it)| Some((it.bad_batch?, partition, it.offset)))
        else {
            return Ok(None);
        };
        let asked = [partition.clone()];
        let ends = offsets::look_up(&probe.consumer, Offset::End, &asked, REQUEST_TIMEOUT)?;
        // Asked for any offset in a batch, the broker sends that whole batch.
        let is_inside = |offset| {
            let firsts = probe.look_at(&[Position::new(partition.clone(), offset)])?;
            Ok(firsts.values().any(|first| first.bad_batch.is_some() && first.offset == start))
        };
        let end = first_outside(start..ends.first().map_or(start + 1, |end| end.next), is_inside)?;
        Ok(Some(Self { partition, offsets: start..end, code }))
    }
}

/// The first of `offsets` is inside. Steps double, as a batch is far shorter than its partition.
fn first_outside(offsets: Range<i64>, is_inside: impl Fn(i64) -> Result<bool>) -> Result<i64> {
    let (mut inside, mut outside, mut step) = (offsets.start, offsets.end, 1_i64);
    while inside + 1 < outside {
        let tried = inside + step.min((outside - inside) / 2);
        *(if is_inside(tried)? { &mut inside } else { &mut outside }) = tried;
        step = step.saturating_mul(2);
    }
    Ok(inside + 1)
}

impl fmt::Display for BadBatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fault = match self.code {
            Code::BadCompression => {
                "does not decompress, or is too large for 'properties.receive.message.max.bytes'"
            }
            Code::BadMessage => "is damaged",
            _ => "has an unknown format or compression",
        };
        write!(f, "the batch of offsets {} to {} {fault}", self.offsets.start, self.offsets.end - 1)
    }
}

#[cfg(test)]
mod tests {
    use super::first_outside;

    #[test]
    fn the_end_of_a_batch_of_any_length_is_found() {
        for (end, log_end) in (8..80).flat_map(|end| [(end, end), (end, end + 1), (end, i64::MAX)])
        {
            assert_eq!(first_outside(7..log_end, |offset| Ok(offset < end)), Ok(end));
        }
    }
}
