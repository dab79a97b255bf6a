//! A table that is looked up: by its connector, or in a copy of all its rows.

use mqflow_connector_api::{Error, Payload};
use mqflow_planner::graph::{Changes, Lookup, NodeId};

use super::lookup_options::{self, Caching, FullCache, MAX_RETRIES, PartialCache};
use super::options::{self, DEAD_LETTER_TABLE, SCAN_PARALLELISM};
use super::payload::BoundPayload;
use super::{Endpoint, Sharing, Source, metadata};
use crate::failure::{InTable, Outcome};
use crate::registry::Registry;

/// For one call, where the connector names no limit.
const MOST_KEYS: usize = 4096;

pub struct LookedUp {
    /// Its lookup in the stage's graph.
    pub node: NodeId,
    pub plan: Lookup,
    pub access: Access,
    pub max_retries: u32,
    pub warnings: Vec<String>,
}

pub enum Access {
    ByKey(Box<ByKey>),
    Whole(Box<Source>, FullCache),
}

pub struct ByKey {
    pub endpoint: Endpoint,
    /// Both are indexes among the physical columns.
    pub key_columns: Vec<usize>,
    pub columns: Vec<usize>,
    pub max_keys: usize,
    pub rows: BoundPayload,
    pub cache: Option<PartialCache>,
}

impl LookedUp {
    pub fn new(node: NodeId, plan: &Lookup, registry: &Registry) -> Outcome<Self> {
        let table = &plan.table;
        let endpoint = Endpoint::looked_up(table, plan.zone, registry)?;
        let (options, descriptor) = (&endpoint.request.options, &endpoint.registered.descriptor);
        let (caching, mut warnings) = Caching::of(options, descriptor).in_table(table)?;
        let max_retries = options.number(MAX_RETRIES).in_table(table)?;
        let access = match caching {
            Caching::Full(cache) => {
                let source = whole(plan, registry)?;
                warnings.extend(source.plan.warnings.iter().cloned());
                Access::Whole(Box::new(source), cache)
            }
            Caching::Partial(cache) => by_key(plan, endpoint, Some(cache), &mut warnings)?,
            Caching::None => by_key(plan, endpoint, None, &mut warnings)?,
        };
        Ok(Self { node, plan: plan.clone(), access, max_retries, warnings })
    }

    pub fn endpoint(&self) -> &Endpoint {
        match &self.access {
            Access::ByKey(by_key) => &by_key.endpoint,
            Access::Whole(source, _) => &source.endpoint,
        }
    }

    /// Whether an option for reading all of a table means nothing to this use of it.
    pub fn ignores(&self, key: &str) -> bool {
        key == DEAD_LETTER_TABLE
            || key == SCAN_PARALLELISM
            || key.starts_with("scan.watermark.")
            || (key.starts_with("scan.") && matches!(self.access, Access::ByKey(_)))
    }

    /// For a plan, which shows no option's value.
    pub fn caching(&self) -> &'static str {
        match &self.access {
            Access::ByKey(by_key) if by_key.cache.is_some() => "with a cache",
            Access::ByKey(_) => "with no cache",
            Access::Whole(..) => "read whole into memory",
        }
    }
}

fn by_key(
    plan: &Lookup,
    endpoint: Endpoint,
    cache: Option<PartialCache>,
    warnings: &mut Vec<String>,
) -> Outcome<Access> {
    let (table, request) = (&plan.table, &endpoint.request);
    let physical = |column: &usize| match table.columns[*column].metadata {
        None => Ok(table.columns[..*column].iter().filter(|it| it.metadata.is_none()).count()),
        Some(_) => {
            let cause = "a lookup gives no metadata".to_owned();
            Err(metadata::fault(&endpoint, &table.columns[*column], cause))
        }
    };
    let key_columns = plan.key_columns.iter().map(physical).collect::<Outcome<Vec<_>>>()?;
    let columns = plan.columns.iter().map(physical).collect::<Outcome<Vec<_>>>()?;
    let own = endpoint.registered.connector.plan_lookup(request, &key_columns).in_table(table)?;
    warnings.extend(own.warnings);
    // A format may serve another use of the table.
    if !request.options.given().any(|(key, _)| key.ends_with("format")) {
        let descriptor = &endpoint.registered.descriptor;
        options::check_all_claimed(&request.options, descriptor, &[]).in_table(table)?;
    }
    let mut rows = Payload::rows(request)
        .and_then(|payload| BoundPayload::new(&endpoint, &payload))
        .in_table(table)?;
    columns.iter().for_each(|column| rows.used[*column] = true);
    let max_keys = own.max_keys.unwrap_or(MOST_KEYS).max(1);
    Ok(Access::ByKey(Box::new(ByKey { endpoint, key_columns, columns, max_keys, rows, cache })))
}

fn whole(plan: &Lookup, registry: &Registry) -> Outcome<Source> {
    let table = &plan.table;
    let is_used = |at: usize| plan.columns.contains(&at) || plan.key_columns.contains(&at);
    let used = Vec::from_iter((0..table.columns.len()).map(is_used));
    let mut source = Source::new(table, plan.zone, &used, 1, &Sharing::default(), registry)?;
    source.endpoint.parallelism = 1;
    let (cause, help) = if !source.plan.bounded {
        let key = lookup_options::INTERVAL;
        (
            "it never ends",
            format!("remove the option that makes it endless; '{key}' reads it again"),
        )
    } else if source.changes() != Changes::Inserts {
        ("it is a changelog", "join it without FOR SYSTEM_TIME AS OF".into())
    } else {
        return Ok(source);
    };
    let message = format!("a lookup would read it whole, but {cause}");
    Err(Error::configuration(message).with_help(help)).in_table(table)
}
