//! The progress that a consumer group keeps.

use std::collections::BTreeSet;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use mqflow_connector_api::{Context, Error, Result};
use rdkafka::consumer::{CommitMode, Consumer as _};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode as Code};
use rdkafka::{Offset, TopicPartitionList};

use super::boundary::Boundary;
use super::config::SourceConfig;
use super::offsets::{self, OffsetLookup, Offsets, REQUEST_TIMEOUT};
use super::partition::{Partition, Position};
use crate::client::{self, Consumer};

/// The metadata of our commits. A job commits every partition that it knows, so in a group with
/// this mark a partition without an offset is a new one.
const MARK: &str = "mqflow";
const NO_ID: &str = "-";
const COMMIT_TIMEOUT: Duration = Duration::from_secs(5);
const COMMIT_PAUSE: Duration = Duration::from_millis(50);

pub fn to_commit(positions: &[Position]) -> Result<TopicPartitionList> {
    let list = offsets::list_of(positions.iter())?;
    for (entry, position) in list.elements().iter_mut().zip(positions) {
        entry.set_metadata(metadata_of(position));
    }
    Ok(list)
}

/// The mark, the topic's id, and the host's note. Groups store it.
fn metadata_of(Position { topic_id, note, .. }: &Position) -> String {
    match (topic_id, note) {
        (id, Some(note)) => format!("{MARK} {} {note}", id.as_deref().unwrap_or(NO_ID)),
        (Some(id), None) => format!("{MARK} {id}"),
        (None, None) => MARK.into(),
    }
}

/// Tells whether it has our mark.
fn read_metadata(metadata: &str, position: &mut Position) -> bool {
    let mut words = metadata.splitn(3, ' ');
    if words.next() != Some(MARK) {
        return false;
    }
    position.topic_id = words.next().filter(|id| *id != NO_ID).map(String::from);
    position.note = words.next().map(String::from);
    true
}

pub fn start_commit(consumer: &Consumer, offsets: &[Position]) -> Result<()> {
    if offsets.is_empty() {
        return Ok(());
    }
    consumer.commit(&to_commit(offsets)?, CommitMode::Async).map_err(commit_failed)
}

pub fn commit_in_time(consumer: &Arc<Consumer>, offsets: &[Position]) -> Result<()> {
    if offsets.is_empty() {
        return Ok(());
    }
    // librdkafka's commit takes no timeout.
    let (consumer, list, (sender, outcome)) =
        (consumer.clone(), to_commit(offsets)?, mpsc::channel());
    std::thread::spawn(move || sender.send(commit_past_rebalance(&consumer, &list)));
    outcome.recv_timeout(COMMIT_TIMEOUT).map_err(commit_failed)?.map_err(commit_failed)
}

/// Replicas often stop together, and the broker refuses a commit that crosses the rebalance which
/// the first one set off. Unless the member was expelled, the partitions are still its own after it.
fn commit_past_rebalance(consumer: &Consumer, list: &TopicPartitionList) -> KafkaResult<()> {
    let started = Instant::now();
    loop {
        match consumer.commit(list, CommitMode::Sync) {
            Err(KafkaError::ConsumerCommit(
                Code::RebalanceInProgress | Code::IllegalGeneration,
            )) if !consumer.assignment_lost() && started.elapsed() < COMMIT_TIMEOUT => {
                std::thread::sleep(COMMIT_PAUSE);
            }
            outcome => return outcome,
        }
    }
}

/// Offsets that lag can repeat messages, but lose none.
fn commit_failed(cause: impl std::fmt::Display) -> Error {
    Error::retryable(format_args!("the group's offsets were left uncommitted: {cause}"))
}

/// Reads the group's offsets from outside it.
pub struct Group {
    /// Only once open transactions have ended.
    settled: Consumer,
}

impl Group {
    pub fn open(config: &SourceConfig, context: &Context) -> Result<Self> {
        Ok(Self { settled: config.group_consumer(context, true)? })
    }

    /// The group's offsets, and the start mode's where it has none.
    pub fn starts(
        &self,
        lookup: &OffsetLookup<'_>,
        partitions: &[Partition],
    ) -> Result<Vec<Position>> {
        let (mut positions, is_marked) = stored(&self.settled, partitions)?;
        positions.extend(positions_at(first_offsets(lookup, partitions, &positions, is_marked)?));
        Ok(positions)
    }

    /// Where a member goes on. The group was seeded, so a partition without an offset is new.
    pub fn positions(
        &self,
        lookup: &OffsetLookup<'_>,
        partitions: &[Partition],
    ) -> Result<Vec<Position>> {
        let (mut positions, _) = stored(&self.settled, partitions)?;
        positions.extend(positions_at(first_offsets(lookup, partitions, &positions, true)?));
        Ok(positions)
    }
}

pub fn positions_at(offsets: Offsets) -> Vec<Position> {
    offsets.into_iter().map(|(partition, next)| Position::new(partition, next)).collect()
}

/// Commits the start mode's offsets where the group has none, so that "latest" is one moment for
/// all replicas. The broker takes this commit only while the group has no members, so it can
/// overwrite nobody's progress.
pub fn seed(lookup: &OffsetLookup<'_>, partitions: &[Partition]) -> Result<()> {
    let (offsets, is_marked) = stored(lookup.consumer, partitions)?;
    if is_marked || offsets.len() == partitions.len() {
        return Ok(());
    }
    let seeds = first_offsets(lookup, partitions, &offsets, false)?;
    let Err(error) =
        lookup.consumer.commit(&to_commit(&positions_at(seeds.clone()))?, CommitMode::Sync)
    else {
        return Ok(());
    };
    let busy = [Code::UnknownMemberId, Code::RebalanceInProgress, Code::IllegalGeneration];
    if !error.rdkafka_error_code().is_some_and(|code| busy.contains(&code)) {
        return Err(lookup.consumer.context().explain("commit the group's first offsets", &error));
    }
    // Another replica was quicker, or members will start at the same place without seeds.
    if stored(lookup.consumer, partitions)?.1
        || seeds == first_offsets(lookup, partitions, &offsets, true)?
    {
        return Ok(());
    }
    Err(Error::configuration("the start mode cannot set first offsets while the group has members")
        .with_help("stop them all once, or give this table its own 'properties.group.id'"))
}

fn first_offsets(
    lookup: &OffsetLookup<'_>,
    partitions: &[Partition],
    stored: &[Position],
    are_new: bool,
) -> Result<Offsets> {
    let stored = BTreeSet::from_iter(stored.iter().map(|at| &at.partition));
    let missing: Vec<Partition> =
        partitions.iter().filter(|each| !stored.contains(each)).cloned().collect();
    lookup.resolve(if are_new { &Boundary::Earliest } else { &lookup.config.start }, &missing)
}

/// Also whether any of them has our mark.
pub fn stored(consumer: &Consumer, partitions: &[Partition]) -> Result<(Vec<Position>, bool)> {
    if partitions.is_empty() {
        return Ok((Vec::new(), false));
    }
    let asked = offsets::to_list(partitions.iter().map(|partition| (partition, Offset::Invalid)))?;
    let answer = client::committed_offsets(consumer, &asked, REQUEST_TIMEOUT).and_then(|list| {
        let (mut positions, mut is_marked) = (offsets::positions_in(&list)?, false);
        let numbered =
            list.elements().into_iter().filter(|it| matches!(it.offset(), Offset::Offset(_)));
        for (entry, position) in numbered.zip(&mut positions) {
            is_marked |= read_metadata(entry.metadata(), position);
        }
        Ok((positions, is_marked))
    });
    client::serve_events(consumer);
    answer.map_err(|error| consumer.context().explain("read the group's offsets", &error))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_metadata_of_offsets_never_changes() {
        let blank = || Position::new(Partition { topic: "t".into(), number: 0 }, 7);
        for (text, id, note) in [
            ("mqflow", None, None),
            ("mqflow 0a", Some("0a"), None),
            ("mqflow - job list", None, Some("job list")),
            ("mqflow 0a job", Some("0a"), Some("job")),
        ] {
            let mut position = blank();
            assert!(read_metadata(text, &mut position));
            assert_eq!((position.topic_id.as_deref(), position.note.as_deref()), (id, note));
            assert_eq!(metadata_of(&position), text);
        }
        assert!(!read_metadata("", &mut blank()));
    }
}
