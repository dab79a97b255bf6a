//! Reading: each queue is a split, pulled by offset.

mod continuity;
mod feed;
mod finder;
mod gaps;
mod lag;
mod member;
mod puller;
mod reader;
mod seed;
mod share;
mod start;
mod steward;

use std::time::Duration;

use chrono::DateTime;
use mqflow_connector_api::{
    Context, Guarantee, Payload, Period, Reader, Result, SourcePlan, Split, SplitFinder,
};
use mqflow_rocketmq_remoting::Queue;
use serde::{Deserialize, Serialize};

use self::continuity::Mark;
use self::start::LateStart;
use crate::SourceConfig;

const DISCOVERY_INTERVAL: Duration = Duration::from_secs(10);

/// What a checkpoint keeps of a queue.
#[derive(Debug, Clone, Serialize, Deserialize)]
struct Position {
    queue: Queue,
    /// The next to read.
    offset: u64,
    /// Messages stored before these milliseconds since 1970 are passed over, until one is not.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    not_before: Option<i64>,
    /// The last message known before `offset`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    mark: Option<Mark>,
    /// The same in all of a table's positions, as it has no other state.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    late_start: Option<LateStart>,
    /// The first offset that a bounded source leaves unread.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    end: Option<u64>,
}

impl Position {
    fn new(queue: Queue, offset: u64) -> Self {
        Self { queue, offset, not_before: None, mark: None, late_start: None, end: None }
    }

    fn is_finished(&self) -> bool {
        self.end.is_some_and(|end| self.offset >= end)
    }

    fn to_split(&self) -> Result<Split> {
        Split::new(self.queue.to_string(), self)
    }
}

pub fn source_plan(config: &SourceConfig, value: Payload) -> SourcePlan {
    let mut plan = SourcePlan::new(value);
    plan.guarantee = Guarantee::ExactlyOnce;
    plan.identity = format!("topic {}", config.client.qualified(&config.topic));
    plan.start_mode = start::describe(config.start);
    plan.discovery_interval = Some(DISCOVERY_INTERVAL);
    // A broker lists a group's members whatever their topics, so the claim is on the whole group.
    plan.shared_as = vec![format!("RocketMQ group `{}`", config.group)];
    plan
}

pub fn follow(period: Period, config: &mut SourceConfig, plan: &mut SourcePlan) {
    (config.start, config.end) = (period.start.into(), period.end.map(Into::into));
    plan.start_mode = start::describe(config.start);
    plan.bounded = config.end.is_some();
    plan.follows_period = true;
}

pub fn describe_splits(saved: &[Split]) -> Result<Vec<String>> {
    let describe = |split: &Split| {
        let Position { queue, offset, not_before, .. } = split.position.get()?;
        let time = not_before.and_then(DateTime::from_timestamp_millis);
        let wait = time.map(|time| format!(", but nothing stored before {time}"));
        Ok(format!("queue {queue}: next offset {offset}{}", wait.unwrap_or_default()))
    };
    saved.iter().map(describe).collect()
}

pub fn open_finder(
    config: SourceConfig,
    replica: Option<&str>,
    context: &Context,
) -> Result<Box<dyn SplitFinder>> {
    Ok(match replica {
        Some(replica) => {
            Box::new(seed::Seeder::open(config, client_id(replica, "seed"), context.host.clone())?)
        }
        None => Box::new(finder::QueueFinder::open(&config)?),
    })
}

pub fn open_member(
    config: SourceConfig,
    replica: &str,
    discovery_interval: Option<Duration>,
    context: &Context,
) -> Result<Box<dyn Reader>> {
    let (id, interval) =
        (client_id(replica, context.index), discovery_interval.unwrap_or(DISCOVERY_INTERVAL));
    Ok(Box::new(member::Member::open(config, id, interval, context)?))
}

/// The same after a restart, so that a replica need not wait for its own locks to lapse.
fn client_id(replica: &str, part: impl std::fmt::Display) -> String {
    format!("mqflow@{replica}#{part}")
}

pub fn open_reader(config: SourceConfig, context: &Context) -> Result<Box<dyn Reader>> {
    Ok(Box::new(reader::QueueReader::open(config, context)?))
}
