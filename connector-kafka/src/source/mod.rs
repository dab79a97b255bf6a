//! Reading. One process deals partitions itself, and uses a consumer group only to store offsets.
//! Replicas join the group.

mod boundary;
mod config;
mod continuity;
mod feed;
mod fetcher;
mod finder;
mod group;
mod member;
mod message;
mod metadata;
mod offsets;
mod partition;
mod probe;
mod reader;
mod watch;

use mqflow_connector_api::{Context, Guarantee, Reader, Result, SourcePlan, SplitFinder, Table};

use crate::sink::TransactionSlot;
use crate::topics::Topics;
use crate::{payloads, replay};
use config::SourceConfig;
pub use finder::{describe_splits, unclaimed_splits};

pub fn plan(table: &Table, parts: payloads::Parts) -> Result<SourcePlan> {
    let config = SourceConfig::parse(table)?;
    let (value, key) = parts(table)?;
    // No identity: topics may be added to a job, so the finder checks each saved partition.
    let mut plan = SourcePlan::new(value);
    plan.key = key;
    plan.envelope = replay::envelope(replay::ALL_HEADERS);
    plan.guarantee = Guarantee::ExactlyOnce;
    plan.start_mode = config.start.to_string();
    plan.follows_period = table.period.is_some();
    plan.bounded = config.end.is_some();
    plan.discovery_interval = config.discovery_interval.filter(|_| !config.is_replica);
    plan.shared_as = shared_as(&config);
    plan.transaction_scope = Some(config.properties.cluster());
    plan.ephemeral = config.properties.embedded;
    plan.warnings = config.properties.warnings;
    plan.warnings.extend(config.warnings);
    plan.warnings.extend(payloads::warnings(&table.options));
    Ok(plan)
}

pub fn open_finder(table: &Table, context: &Context) -> Result<Box<dyn SplitFinder>> {
    Ok(Box::new(finder::PartitionFinder::open(table, context)?))
}

pub fn open_reader(
    table: &Table,
    context: &Context,
    transactions: &TransactionSlot,
) -> Result<Box<dyn Reader>> {
    Ok(match table.replica {
        Some(_) => {
            Box::new(member::Member::open(table, context, transactions.of_attempt(context))?)
        }
        None => Box::new(reader::PartitionReader::open(table, context)?),
    })
}

/// A pattern may match any topic, so it claims the whole group. Two lists of brokers may name one
/// cluster, so they are left out.
fn shared_as(config: &SourceConfig) -> Vec<String> {
    let Some(group) = &config.group else { return Vec::new() };
    let group = format!("Kafka group `{group}`");
    match &config.topics {
        Topics::List(names) => names.iter().map(|it| format!("{group} on topic `{it}`")).collect(),
        Topics::Pattern(_) => vec![group],
    }
}
