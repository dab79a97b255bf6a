//! A sink's options.

use mqflow_connector_api::{Guarantee, Options, Result, Table};

use crate::descriptor::TRANSACTIONAL_ID_PREFIX;
use crate::payloads;
use crate::properties::{Properties, Role};
use crate::topics::Topics;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Partitioner {
    ByKey,
    Fixed,
    RoundRobin,
}

pub struct SinkConfig {
    pub topics: Topics,
    pub properties: Properties,
    pub partitioner: Partitioner,
    pub guarantee: Guarantee,
    /// Set for exactly-once.
    pub transactional_id: Option<String>,
    pub is_replica: bool,
    pub is_shuffle: bool,
    pub warnings: Vec<String>,
}

impl SinkConfig {
    pub fn parse(table: &Table) -> Result<Self> {
        let options = &table.options;
        let topics = Topics::parse(options)?;
        if topics.single().is_none() && !table.metadata.iter().any(|key| key == "topic") {
            let key = if options.is_given("topic") { "topic" } else { "topic-pattern" };
            return Err(options
                .invalid(key, "allows several topics, so each row must name its own")
                .with_help("add the column `topic` STRING METADATA"));
        }
        let mut warnings = payloads::warnings(options);
        let guarantee = guarantee(options, &mut warnings)?;
        let prefix = options.get(TRANSACTIONAL_ID_PREFIX).filter(|prefix| !prefix.is_empty());
        let transactional_id = match (guarantee, prefix) {
            (Guarantee::ExactlyOnce, Some(prefix)) => Some(match &table.replica {
                Some(replica) => format!("{prefix}-mqflow-{replica}"),
                None => format!("{prefix}-mqflow"),
            }),
            (Guarantee::ExactlyOnce, None) => {
                return Err(
                    options.invalid(TRANSACTIONAL_ID_PREFIX, "is required for exactly-once")
                );
            }
            (_, Some(_)) => {
                warnings.push(format!(
                    "'{TRANSACTIONAL_ID_PREFIX}' has no effect without exactly-once"
                ));
                None
            }
            (_, None) => None,
        };
        if options.is_given("sink.transaction-naming-strategy") {
            warnings.push(
                "'sink.transaction-naming-strategy' has no effect: a job has one transactional id"
                    .into(),
            );
        }
        Ok(Self {
            properties: Properties::translate(options, Role::Producer)?,
            partitioner: partitioner(options)?,
            is_replica: table.replica.is_some(),
            is_shuffle: table.shuffle_splits.is_some(),
            topics,
            guarantee,
            transactional_id,
            warnings,
        })
    }
}

fn guarantee(options: &Options, warnings: &mut Vec<String>) -> Result<Guarantee> {
    let choices = [
        ("none", Guarantee::None),
        ("at-least-once", Guarantee::AtLeastOnce),
        ("exactly-once", Guarantee::ExactlyOnce),
        // Only `sink.semantic` is declared with these.
        ("at_least_once", Guarantee::AtLeastOnce),
        ("exactly_once", Guarantee::ExactlyOnce),
    ];
    let current = options.choice("sink.delivery-guarantee", &choices)?;
    let old = options.optional("sink.semantic", |options, key| options.choice(key, &choices))?;
    if old.is_some_and(|old| old != current) && options.is_given("sink.delivery-guarantee") {
        warnings.push(
            "'sink.delivery-guarantee' has no effect: as in Flink, 'sink.semantic' overrides it"
                .into(),
        );
    }
    Ok(old.unwrap_or(current))
}

fn partitioner(options: &Options) -> Result<Partitioner> {
    const KEY: &str = "sink.partitioner";
    let name = options.text(KEY)?.trim().to_lowercase();
    let is_flinks_fixed =
        name.starts_with("org.apache.flink.") && name.ends_with(".flinkfixedpartitioner");
    match name.as_str() {
        "default" => Ok(Partitioner::ByKey),
        "round-robin" if options.is_given("key.fields") => {
            Err(options.invalid(KEY, "cannot be 'round-robin' for a table with 'key.fields'"))
        }
        "round-robin" => Ok(Partitioner::RoundRobin),
        _ if name == "fixed" || is_flinks_fixed => Ok(Partitioner::Fixed),
        _ => Err(options
            .invalid(
                KEY,
                "must be 'default', 'fixed' or 'round-robin': a Java class cannot be loaded",
            )
            .with_help("compute the partition in SQL, into a column `partition` INT METADATA")),
    }
}
