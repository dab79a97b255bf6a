//! The tables behind an attempt's lookup joins.

mod by_key;
mod cache;
mod clock;
mod finder;
mod patience;
mod whole;

use std::collections::BTreeMap;
use std::sync::Arc;

use mqflow_connector_api::Side;
use mqflow_operators::{LookupKeys, LookupTable, Matches};
use mqflow_planner::graph::NodeId;

use self::by_key::Caller;
use self::cache::Cache;
pub use self::clock::Clock;
use self::finder::Finder;
use self::patience::Patience;
use self::whole::WholeTable;
use crate::failure::Outcome;
use crate::flow::outlet::Place;
use crate::job::attempt::Attempt;
use crate::tables::{Access, ByKey, LookedUp, transforms_after};

/// One thread's way to a table's rows.
trait Fetcher: Send {
    /// Adds the matches of the first of `rows`, whose keys differ: at least those of one.
    /// Tells how much memory they take.
    fn fetch(
        &mut self,
        keys: &LookupKeys,
        rows: &[usize],
        into: &mut Vec<Matches>,
    ) -> Outcome<usize>;
}

/// What the threads of a lookup share.
enum Shared<'a> {
    ByKey(&'a ByKey, Option<Arc<Cache<'a>>>),
    Whole(Arc<WholeTable<'a>>),
}

pub struct Lookups<'a> {
    attempt: &'a Attempt<'a>,
    tables: Vec<(&'a LookedUp, Shared<'a>)>,
}

/// The lookups on one thread's routes.
#[derive(Default)]
pub struct Finders<'a>(BTreeMap<NodeId, Arc<Finder<'a>>>);

impl<'a> Lookups<'a> {
    /// Reads the tables that are kept whole.
    pub fn open(attempt: &'a Attempt<'a>) -> Outcome<Self> {
        let tables = attempt.stage.lookups.iter().map(|table| {
            let shared = match &table.access {
                Access::ByKey(by_key) => {
                    Shared::ByKey(by_key, by_key.cache.as_ref().map(|it| Arc::new(Cache::new(it))))
                }
                Access::Whole(source, rules) => {
                    Shared::Whole(Arc::new(WholeTable::read(attempt, table, source, rules)?))
                }
            };
            Ok((table, shared))
        });
        Ok(Self { attempt, tables: tables.collect::<Outcome<_>>()? })
    }

    /// For one thread of a read or of a keyed node.
    pub fn finders(&self, from: NodeId, place: Place) -> Outcome<Finders<'a>> {
        let (attempt, own) = (self.attempt, transforms_after(&self.attempt.stage.graph, from));
        let tables = self.tables.iter().filter(|(table, _)| own.contains(&table.node));
        let finders = tables.map(|(table, shared)| {
            let mut context = attempt.context(table.endpoint(), Side::Source, place.index, None);
            context.parallelism = place.parallelism;
            let patience = Patience::new(attempt.job, table, &context.host);
            let (fetcher, cache): (Box<dyn Fetcher + 'a>, _) = match shared {
                Shared::ByKey(by_key, cache) => {
                    (Box::new(Caller::open(by_key, &context, patience.clone())?), cache.clone())
                }
                Shared::Whole(whole) => (Box::new(whole.clone()), None),
            };
            Ok((table.node, Arc::new(Finder::new(fetcher, cache, table.plan.miss_retry, patience))))
        });
        finders.collect::<Outcome<_>>().map(Finders)
    }
}

impl<'a> Finders<'a> {
    pub fn table(&self, node: NodeId) -> Option<Arc<dyn LookupTable + 'a>> {
        Some(self.0.get(&node)?.clone())
    }

    /// Fails if a lookup has, which to a transform looks like the fault of a row.
    pub fn check(&self) -> Outcome<()> {
        self.0.values().try_for_each(|finder| finder.check())
    }

    /// The rows so far will not come again.
    pub fn forget(&self) {
        self.0.values().for_each(|finder| finder.forget());
    }
}
