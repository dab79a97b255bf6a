//! The trait that a plugin exports.

use crate::source::SplitPerReader;
use crate::{
    Context, Descriptor, Error, Lookup, LookupPlan, Reader, ReplayPlan, ReplayRequest, Result,
    ShufflePlan, ShuffleRequest, SinkPlan, SourcePlan, Split, SplitFinder, Table, Writer,
};

/// One value of the `connector` option. Implement the methods of each side that it has.
///
/// It lives as long as the process. Keep in it what its readers and writers share, and hand that
/// to them as they open.
pub trait Connector: Send + Sync {
    /// Its name, options, metadata and abilities.
    fn describe(&self) -> Descriptor;

    /// Checks a table that is to be read, with no network.
    fn plan_source(&self, _table: &Table) -> Result<SourcePlan> {
        Err(lacks("source"))
    }

    /// With no network: the ids of the saved splits that the table no longer names, as when a topic
    /// has left its list. The host refuses to start, or drops them if asked.
    fn unclaimed_splits(&self, _table: &Table, _saved: &[Split]) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// With no network: each saved split and its position in words, such as "partition 3: next
    /// offset 17". By default there are none, and the host shows the positions as they are stored.
    fn describe_splits(&self, _saved: &[Split]) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// Opens what lists a source's splits. The default gives each reader one split with no position,
    /// which suits a queue that competing consumers share.
    fn open_finder(&self, _table: &Table, context: &Context) -> Result<Box<dyn SplitFinder>> {
        Ok(Box::new(SplitPerReader(context.parallelism)))
    }

    /// Opens one of a source's parallel readers. The job's writers are open by then; see the
    /// [rules of order](crate#rules-of-order).
    fn open_reader(&self, _table: &Table, _context: &Context) -> Result<Box<dyn Reader>> {
        Err(lacks("source"))
    }

    /// Checks a table that is to be written, with no network.
    fn plan_sink(&self, _table: &Table) -> Result<SinkPlan> {
        Err(lacks("sink"))
    }

    /// Opens one of a sink's parallel writers, before any of the job's readers.
    fn open_writer(&self, _table: &Table, _context: &Context) -> Result<Box<dyn Writer>> {
        Err(lacks("sink"))
    }

    /// With no network: how a table of the job is to be used for sending dead letters again. With
    /// `None` it cannot be, except that a sink with a `format` takes the bare payloads.
    fn plan_replay(&self, _table: &Table, _request: &ReplayRequest) -> Result<Option<ReplayPlan>> {
        Ok(None)
    }

    /// With no network: a log beside this source of a replica. With `None`, replicas cannot share
    /// a job that has keyed state. Any other answer promises [`SplitFinder::progress`] and the
    /// calls beside it, and [notes](Context::note), for all sources of this connector.
    fn plan_shuffle(
        &self,
        _table: &Table,
        _request: &ShuffleRequest,
    ) -> Result<Option<ShufflePlan>> {
        Ok(None)
    }

    /// Checks a table whose rows are to be found by these of its columns, with no network. Called
    /// only if the descriptor has [`lookup`](Descriptor::lookup).
    fn plan_lookup(&self, _table: &Table, _key_columns: &[usize]) -> Result<LookupPlan> {
        Ok(LookupPlan::default())
    }

    /// Opens a lookup, for one of the threads that run a join.
    fn open_lookup(
        &self,
        _table: &Table,
        _key_columns: &[usize],
        _context: &Context,
    ) -> Result<Box<dyn Lookup>> {
        Err(lacks("lookup"))
    }
}

fn lacks(side: &str) -> Error {
    Error::configuration(format_args!("this connector has no {side}"))
}
