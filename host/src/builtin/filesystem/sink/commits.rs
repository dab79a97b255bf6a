//! Which partitions are complete. A sink's writers share this, as each may have a part in any.

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use mqflow_connector_api::{Error, Result, Table};
use serde::{Deserialize, Serialize};

use super::folders::LONGEST_NAME;
use super::options::{
    self, DELAY, EXTRACTOR, EXTRACTOR_CLASS, POLICY, POLICY_CLASS, POLICY_PARAMETERS, SUCCESS_NAME,
    TRIGGER,
};
use super::partition_time::PartitionTime;

pub struct Commits {
    /// `None` where the wall clock counts, from a partition's first row.
    partition_time: Option<PartitionTime>,
    delay: i64,
    success_name: String,
    pub partitions: Uncommitted,
}

/// By their paths.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Uncommitted {
    /// Each with the time from which the delay counts.
    waiting: BTreeMap<String, i64>,
    /// Those that the checkpoint under way completes.
    due: BTreeSet<String>,
}

impl Uncommitted {
    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty() && self.due.is_empty()
    }

    pub fn is_due(&self, partition: &str) -> bool {
        self.due.contains(partition)
    }

    pub fn forget_due(&mut self) {
        self.due.clear();
    }
}

impl Commits {
    pub fn of(table: &Table) -> Result<Option<Self>> {
        let options = &table.options;
        check_kinds(table)?;
        if table.partitioned_by.is_empty() || !options.is_given(POLICY) {
            return Ok(None);
        }
        let is_by_partition_time = options::is_by_partition_time(options)?;
        let commits = Self {
            partition_time: is_by_partition_time.then(|| PartitionTime::of(table)).transpose()?,
            delay: options.duration(DELAY)?.as_millis().try_into().unwrap_or(i64::MAX),
            success_name: options::file_name(options, SUCCESS_NAME, LONGEST_NAME)?.into(),
            partitions: Uncommitted::default(),
        };
        if commits.can_wait() && table.replica.is_some() {
            let key = if is_by_partition_time { TRIGGER } else { DELAY };
            return Err(Error::option(key, "makes commits wait, but a replica keeps no state")
                .with_help("leave out --replica"));
        }
        Ok(Some(commits))
    }

    /// Whether a partition may be left uncommitted by a checkpoint.
    pub fn can_wait(&self) -> bool {
        self.partition_time.is_some() || self.delay > 0
    }

    /// Before rows go to `partition`. The error says why they cannot.
    pub fn expect(&mut self, partition: &str) -> Result<(), String> {
        if !self.partitions.waiting.contains_key(partition) {
            let time = self.partition_time.as_ref().map_or(Ok(now()), |it| it.read(partition))?;
            self.partitions.waiting.insert(partition.into(), time);
        }
        Ok(())
    }

    pub fn restore(&mut self, mut saved: Uncommitted) {
        // The table may have been edited since.
        for (partition, time) in &mut saved.waiting {
            *time = self
                .partition_time
                .as_ref()
                .and_then(|it| it.read(partition).ok())
                .unwrap_or(*time);
        }
        self.partitions.waiting.append(&mut saved.waiting);
        self.partitions.due.append(&mut saved.due);
    }

    /// At a barrier, before any writer closes its parts.
    pub fn find_due(&mut self, watermark: Option<i64>) {
        let clock = if self.partition_time.is_some() { watermark } else { Some(now()) };
        let is_all_due = watermark == Some(i64::MAX) || !self.can_wait();
        let Self { partitions: Uncommitted { waiting, due }, delay, .. } = self;
        let is_due =
            |_: &String, time: &mut i64| is_all_due || clock > Some(time.saturating_add(*delay));
        due.extend(waiting.extract_if(.., is_due).map(|(partition, _)| partition));
    }

    /// The paths of the files that mark the due partitions.
    pub fn take_marks(&mut self) -> Vec<String> {
        let due = std::mem::take(&mut self.partitions.due);
        due.into_iter().map(|partition| partition + &self.success_name).collect()
    }
}

fn check_kinds(table: &Table) -> Result<()> {
    let options = &table.options;
    let mut policies = options.get(POLICY).into_iter().flat_map(|list| list.split(','));
    if let Some(other) = policies.find(|it| !it.trim().eq_ignore_ascii_case("success-file")) {
        let cause = format!("names the policy '{}', which is not supported", other.trim());
        return Err(Error::option(POLICY, cause).with_help("only 'success-file' is"));
    }
    if !options.text(EXTRACTOR)?.trim().eq_ignore_ascii_case("default") {
        return Err(Error::option(EXTRACTOR, "can only be 'default': mqflow runs no Java class"));
    }
    match [POLICY_CLASS, POLICY_PARAMETERS, EXTRACTOR_CLASS].iter().find(|it| options.is_given(it))
    {
        Some(key) => Err(Error::option(*key, "is not supported: mqflow runs no Java class")),
        None => Ok(()),
    }
}

fn now() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as i64
}
