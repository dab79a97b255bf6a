//! How replicas share a job with state: a repartition topic in front of each operator.

use std::sync::Arc;

use mqflow_connector_api::{Error, ShufflePlan, ShuffleRequest};
use mqflow_planner::graph::{Logic, NodeId};
use mqflow_state::{PartitionId, ShuffleState};
use mqflow_types::SqlType;

use super::stateful::fed_by;
use super::{Source, Stage, Stateful};
use crate::failure::{Failure, InTable, Outcome};
use crate::registry::Registered;
use crate::settings::{FORGET_WATERMARKS, Settings, TRANSACTION_TIMEOUT};

const LONGEST_NAME: usize = 60;

pub struct Shuffle {
    /// Its operator's name.
    pub operator: String,
    /// The same, fit for a topic or a path.
    name: String,
    pub plan: ShufflePlan,
    pub registered: Arc<Registered>,
    /// The types of each input's columns.
    pub inputs: Vec<Vec<SqlType>>,
    /// The reads and operators that write to it.
    pub senders: Vec<NodeId>,
    pub parallelism: usize,
}

impl Shuffle {
    /// One for each operator, in their order.
    pub fn all_of(stage: &Stage, settings: &Settings) -> Outcome<Vec<Self>> {
        let by_name = stage.sources.iter().min_by_key(|source| &source.endpoint.state_key);
        let (Some(first), Some(host)) = (stage.operators.first(), by_name) else {
            return Ok(Vec::new());
        };
        // Before the others are compared with it.
        plan_beside(host, first, settings)?;
        stage.sources.iter().try_for_each(|source| check_source(source, host, first, settings))?;
        if settings.forget_watermarks {
            return Err(Failure::invalid(format_args!(
                "replicas cannot heed '{FORGET_WATERMARKS}'"
            ))
            .with_help("stop them all, and run the job once with it and without --replica"));
        }
        if let Some(sink) = stage.sinks.iter().find(|sink| sink.plan.commit_point.is_some())
            && settings.replica_transaction_timeout.is_some()
        {
            return Err(Failure::invalid(format_args!(
                "'{TRANSACTION_TIMEOUT}' cannot apply: the transactions are those of table `{}`",
                sink.endpoint.table.name
            ))
            .with_help("set the timeout in that table's options"));
        }
        stage.operators.iter().map(|operator| Self::new(stage, operator, host, settings)).collect()
    }

    fn new(
        stage: &Stage,
        operator: &Stateful,
        host: &Source,
        settings: &Settings,
    ) -> Outcome<Self> {
        if let Logic::Limit(_) = operator.plan.logic {
            return Err(Failure::invalid("LIMIT ends a job, and replicas cannot agree on an end")
                .with_help("rank with ROW_NUMBER() instead, or leave out --replica")
                .marked_at(&operator.plan.span));
        }
        let (name, plan) = plan_beside(host, operator, settings)?;
        let nodes = &stage.graph.nodes;
        let types_of = |input: &NodeId| {
            nodes[*input].output.columns.iter().map(|column| column.sql_type.clone()).collect()
        };
        let threads = stage.sources.iter().map(|it| it.node);
        let threads = threads.chain(stage.operators.iter().map(|it| it.node));
        Ok(Self {
            operator: operator.plan.name.clone(),
            registered: host.endpoint.registered.clone(),
            inputs: nodes[operator.node].inputs.iter().map(types_of).collect(),
            senders: threads
                .filter(|it| fed_by(&stage.graph, *it).contains(&operator.node))
                .collect(),
            parallelism: operator.threads.min(plan.splits.len()),
            name,
            plan,
        })
    }

    pub fn partitions(&self) -> usize {
        self.plan.splits.len()
    }

    pub fn partition(&self, number: usize) -> PartitionId<'_> {
        PartitionId {
            operator: &self.operator,
            folder: &self.name,
            number,
            count: self.partitions(),
        }
    }

    pub fn to_state(&self) -> ShuffleState {
        let row = |types: &Vec<SqlType>| {
            format!("({})", Vec::from_iter(types.iter().map(SqlType::to_string)).join(", "))
        };
        let layout = Vec::from_iter(self.inputs.iter().map(row)).join(" and ");
        let topic_digest = crc32fast::hash(self.plan.name.as_bytes());
        ShuffleState { topic_digest, partitions: self.partitions(), layout }
    }

    pub fn failure(&self, error: Error) -> Failure {
        error.at(format_args!("operator `{}`", self.operator)).into()
    }
}

/// With the operator's name in it, which is a stored format.
fn plan_beside(
    source: &Source,
    operator: &Stateful,
    settings: &Settings,
) -> Outcome<(String, ShufflePlan)> {
    let (endpoint, name) = (&source.endpoint, &operator.plan.name);
    let plain = name.chars().map(|it| if it.is_ascii_alphanumeric() { it } else { '-' });
    let mut request = ShuffleRequest::default();
    let digest = crc32fast::hash(name.as_bytes());
    request.name = format!("{}-{digest:08x}", String::from_iter(plain.take(LONGEST_NAME)));
    request.splits = if operator.plan.keys == 0 { 1 } else { settings.replica_partitions };
    request.transaction_timeout = settings.replica_transaction_timeout;
    let planned = endpoint.registered.connector.plan_shuffle(&endpoint.request, &request);
    match planned.in_table(&endpoint.table)? {
        Some(plan) if plan.splits.len() == request.splits => Ok((request.name, plan)),
        _ => Err(Failure::invalid(format_args!(
            "operator `{name}` keeps state, which replicas share only through Kafka's \
             transactions, but `{}` is a {} table",
            endpoint.table.name, endpoint.registered.descriptor
        ))
        .with_help(
            "copy that table into a Kafka topic with a job of its own, and read the topic here; or \
             leave out --replica, and use more cores with 'parallelism.default'",
        )
        .marked_at(&endpoint.table.span)),
    }
}

/// One transaction must hold the progress of all sources, and the rows on their way to `operator`.
fn check_source(
    source: &Source,
    host: &Source,
    operator: &Stateful,
    settings: &Settings,
) -> Outcome<()> {
    plan_beside(source, operator, settings)?;
    if source.plan.transaction_scope == host.plan.transaction_scope {
        return Ok(());
    }
    let table = &source.endpoint.table;
    Err(Failure::invalid(format_args!(
        "replicas can share a job with state only within one cluster, but `{}` and `{}` name two",
        host.endpoint.table.name, table.name
    ))
    .with_help(
        "write the address the same in both, or copy one table into the other's cluster with a \
         job of its own",
    )
    .marked_at(&table.span))
}
