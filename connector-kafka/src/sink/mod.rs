//! Writing.

mod buffer;
mod carrier;
mod config;
mod direct;
mod library;
mod producer;
mod record;
mod rules;
mod sizes;
mod transaction;
mod writer;

use mqflow_connector_api::{Guarantee, Result, SinkPlan, Table};

pub use buffer::{BufferLimits, Buffered, FLUSH_INTERVAL, FLUSH_ROWS};
pub use sizes::{Oversize, SizesByCluster};
pub use transaction::{TransactionSlot, Transactions};
pub use writer::TopicWriter;

use crate::payloads;
use config::{Partitioner, SinkConfig};

pub fn plan(table: &Table, parts: payloads::Parts) -> Result<SinkPlan> {
    let config = SinkConfig::parse(table)?;
    let (value, key) = parts(table)?;
    let mut plan = SinkPlan::new(value);
    plan.key = key;
    let topics =
        table.options.get("topic").or(table.options.get("topic-pattern")).unwrap_or_default();
    plan.identity = format!("Kafka topic {topics} at {}", config.properties.cluster());
    plan.guarantee = config.guarantee;
    // A new process cannot resume a transaction, so Kafka's commit has to decide the checkpoint.
    plan.commit_point = (config.guarantee == Guarantee::ExactlyOnce)
        .then(|| format!("kafka {}", config.properties.producer_digest()));
    plan.transaction_scope = Some(config.properties.cluster());
    plan.ephemeral = config.properties.embedded;
    plan.warnings = [config.properties.warnings, config.warnings].concat();
    plan.warnings.extend(scattered_changes(table, &plan, config.partitioner));
    Ok(plan)
}

/// The changes of one row stay in order only within a partition.
fn scattered_changes(table: &Table, plan: &SinkPlan, partitioner: Partitioner) -> Option<String> {
    let is_in_primary_key =
        |column: &usize| table.primary_key.contains(&table.columns[*column].name);
    let stays_together = partitioner == Partitioner::Fixed
        || table.metadata.iter().any(|key| key == "partition")
        || plan.key.as_ref().is_some_and(|key| key.columns.iter().all(is_in_primary_key));
    (plan.value.is_changelog(table) && !table.primary_key.is_empty() && !stays_together).then(|| {
        format!(
            "the changes of one PRIMARY KEY are spread over the partitions, and lose their order: \
             set 'key.fields' = '{}' and a 'key.format'",
            table.primary_key.join(";")
        )
    })
}
