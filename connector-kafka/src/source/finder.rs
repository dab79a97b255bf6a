//! Lists a table's partitions, and fixes where reading each one starts and ends.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use mqflow_connector_api::{
    Context, Discovery, Error, Progress, Result, Split, SplitFinder, Table,
};
use rdkafka::consumer::{CommitMode, Consumer as _};

use super::boundary::Boundary;
use super::config::SourceConfig;
use super::group::{self, Group};
use super::offsets::OffsetLookup;
use super::partition::{Partition, Position};
use super::probe::KnownTopics;
use crate::client::Consumer;
use crate::metadata_request::MetadataRequest;
use crate::native::admin::Admin;
use crate::shuffle;

pub struct PartitionFinder {
    config: SourceConfig,
    consumer: Consumer,
    /// For a start from the group's offsets.
    group: Option<Group>,
    /// Whether the end is a command's, which replaces the saved ones.
    moves_ends: bool,
    context: Context,
}

impl PartitionFinder {
    pub fn open(table: &Table, context: &Context) -> Result<Self> {
        let config = SourceConfig::parse(table)?;
        let group = config.from_group.then(|| Group::open(&config, context)).transpose()?;
        let moves_ends = table.period.is_some_and(|period| period.end.is_some());
        let consumer = config.consumer(context)?;
        Ok(Self { consumer, config, group, moves_ends, context: context.clone() })
    }

    /// A topic that does not exist has none.
    fn all_partition_counts(&self) -> Result<BTreeMap<String, i32>> {
        let serve_events = || while self.consumer.poll(Duration::from_millis(1)).is_some() {};
        let request =
            MetadataRequest { client: self.consumer.client(), serve_events: &serve_events };
        request.partition_counts(&self.config.topics)
    }

    fn partition_counts(&self, first_start: bool) -> Result<BTreeMap<String, i32>> {
        let counts = self.all_partition_counts()?;
        let callbacks = self.consumer.context();
        if let Some((topic, _)) = counts.iter().find(|(_, count)| **count == 0) {
            let message = format!("topic {topic} does not exist at {}", callbacks.servers);
            // A broker that is starting up may not know its topics yet.
            let error =
                if first_start { Error::configuration(message) } else { Error::retryable(message) };
            return Err(error.with_help("create it, or correct 'topic'"));
        }
        if counts.is_empty() && first_start {
            callbacks.host.warn("no topic matches 'topic-pattern' yet");
        }
        Ok(counts)
    }

    fn check_named_partitions_exist(&self, partitions: &[Partition]) -> Result<()> {
        let boundaries =
            [("startup", Some(&self.config.start)), ("bounded", self.config.end.as_ref())];
        for (name, boundary) in boundaries {
            if let Some(Boundary::Specific(offsets)) = boundary
                && let Some(number) = offsets.keys().find(|n| **n as usize >= partitions.len())
            {
                let cause = format!("names partition {number}, but there are {}", partitions.len());
                return Err(Error::option(format!("scan.{name}.specific-offsets"), cause));
            }
        }
        Ok(())
    }

    fn check_nothing_trimmed(&self, start: &Boundary, positions: &[Position]) -> Result<()> {
        let trims = self.config.properties.embedded && *start == Boundary::Earliest;
        match positions.iter().find(|at| trims && at.next > 0) {
            None => Ok(()),
            Some(Position { partition, next: dropped, .. }) => Err(Error::fatal(format_args!(
                "{partition}: the embedded broker keeps 5 MB a partition, and has dropped {dropped} messages"
            ))
            .with_help("use a real broker for this much data")),
        }
    }
}

impl SplitFinder for PartitionFinder {
    fn find(&mut self, discovery: &Discovery) -> Result<Vec<Split>> {
        let saved = positions(&discovery.known)?;
        let shuffle = self.config.topics.single().zip(self.config.shuffle_partitions);
        if let Some((topic, partitions)) = shuffle {
            shuffle::provide(&self.consumer, topic, partitions)?;
        }
        let counts = self.partition_counts(discovery.first_start && shuffle.is_none())?;
        let cluster = self.consumer.client().fetch_cluster_id(Duration::from_secs(1));
        let mut saved_clusters = saved.iter().filter_map(|position| position.cluster.as_ref());
        if let Some(now) = &cluster
            && let Some(then) = saved_clusters.find(|then| *then != now)
        {
            let cause = format!("its saved positions are in Kafka cluster {then}, not {now}");
            return Err(Error::foreign_state(cause));
        }

        let known: BTreeSet<&Partition> = saved.iter().map(|saved| &saved.partition).collect();
        let new = Vec::from_iter(Partition::all(&counts).filter(|it| !known.contains(it)));
        let start = if discovery.first_start {
            self.check_named_partitions_exist(&new)?;
            &self.config.start
        } else {
            &Boundary::Earliest
        };
        let lookup = OffsetLookup { consumer: &self.consumer, config: &self.config };
        if self.config.is_replica {
            return group::seed(&lookup, &new).map(|()| Vec::new());
        }
        // Before the offsets, which must not be an older topic's. A reader adds an id that is missing.
        let topics = KnownTopics::ask(&self.consumer, &new, 2).unwrap_or_default();
        let mut starts = match self.group.take().filter(|_| discovery.first_start) {
            Some(group) => group.starts(&lookup, &new)?,
            None => group::positions_at(lookup.resolve(start, &new)?),
        };
        self.check_nothing_trimmed(start, &starts)?;
        if self.moves_ends {
            starts.extend(saved);
        }
        let listed = Vec::from_iter(starts.iter().map(|at| at.partition.clone()));
        let ends =
            self.config.end.as_ref().map(|end| lookup.resolve_end(end, &listed)).transpose()?;
        let to_split = |mut at: Position| {
            at.end = ends.as_ref().and_then(|ends| ends.get(&at.partition).copied());
            at.topic_id = at.topic_id.or_else(|| topics.id_of(&at.partition).cloned());
            Position { cluster: cluster.clone(), ..at }.to_split()
        };
        starts.into_iter().map(to_split).collect()
    }

    fn progress(&mut self) -> Result<Vec<Progress>> {
        let partitions = Vec::from_iter(Partition::all(&self.all_partition_counts()?));
        let asker = self.config.group_consumer(&self.context, self.config.only_committed)?;
        let (stored, _) = group::stored(&asker, &partitions)?;
        let mut stored =
            BTreeMap::from_iter(stored.into_iter().map(|at| (at.partition.clone(), at)));
        let cluster = self.consumer.client().fetch_cluster_id(Duration::from_secs(1));
        let progress_in = |partition: Partition| {
            let mut progress = Progress::default();
            progress.id = partition.split_id();
            if let Some(mut at) = stored.remove(&partition) {
                (progress.note, at.cluster) = (at.note.take(), cluster.clone());
                progress.position = Some(at.to_split()?.position);
            }
            Ok(progress)
        };
        partitions.into_iter().map(progress_in).collect()
    }

    fn set_progress(&mut self, progress: &[(Split, String)]) -> Result<()> {
        let noted = |(split, note): &(Split, String)| {
            Ok(Position { note: Some(note.clone()), ..split.position.get()? })
        };
        let list = group::to_commit(&progress.iter().map(noted).collect::<Result<Vec<_>>>()?)?;
        if list.count() == 0 {
            return Ok(());
        }
        let committed = self.consumer.commit(&list, CommitMode::Sync);
        committed
            .map_err(|error| self.consumer.context().explain("set the group's offsets", &error))
    }

    fn has_readers(&mut self) -> Result<bool> {
        let Some(group) = &self.config.group else { return Ok(false) };
        let found = Admin { client: self.consumer.client(), tries: 8 }.has_members(group);
        let action = format!("list the members of group {group}");
        found.map_err(|error| self.consumer.context().explain(action, &error))
    }
}

/// Also refuses positions that have no end, where the table has one.
pub fn unclaimed_splits(table: &Table, saved: &[Split]) -> Result<Vec<String>> {
    let config = SourceConfig::parse(table)?;
    let (kept, gone): (Vec<_>, Vec<_>) =
        positions(saved)?.into_iter().partition(|at| config.topics.includes(&at.partition.topic));
    if config.end.is_some() && kept.iter().any(|at| at.end.is_none()) {
        return Err(Error::foreign_state("its state was saved with no 'scan.bounded.mode'"));
    }
    Ok(gone.iter().map(|at| at.partition.split_id()).collect())
}

pub fn describe_splits(saved: &[Split]) -> Result<Vec<String>> {
    let describe = |Position { partition, next, end, .. }| match end {
        Some(end) => format!("{partition}: next offset {next}, ends before {end}"),
        None => format!("{partition}: next offset {next}"),
    };
    Ok(positions(saved)?.into_iter().map(describe).collect())
}

fn positions(splits: &[Split]) -> Result<Vec<Position>> {
    splits.iter().map(|split| split.position.get()).collect()
}
