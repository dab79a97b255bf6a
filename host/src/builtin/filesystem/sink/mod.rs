//! Writing files. A part is hidden until a checkpoint covers all of it.

mod commits;
mod disk;
mod folders;
mod open_parts;
mod options;
mod part;
mod partition_time;
mod rolling;
mod s3;
mod store;
mod syncing_file;
mod writer;

use std::sync::{Arc, Weak};

use mqflow_connector_api::{
    Context, Error, Guarantee, MetadataType, Result, SinkPlan, Table, Writer,
};
use parking_lot::Mutex;

use self::commits::Commits;
use self::folders::Folders;
pub use self::options::options;
use self::part::Encoding;
use self::rolling::Rolling;
use super::{containers, file_columns, identity_of};

pub fn plan(table: &Table) -> Result<SinkPlan> {
    let identity = identity_of(table)?;
    if file_columns(table).is_empty() && !table.partitioned_by.is_empty() {
        return Err(Error::configuration("PARTITIONED BY leaves no column for the files"));
    }
    let encoding = Encoding::of(table)?;
    let mut plan = SinkPlan::new(encoding.payload(table)?);
    Folders::of(table, &identity)?;
    Rolling::of(table, &encoding)?;
    options::extension(table)?;
    plan.identity = identity;
    plan.state_outlasts_stop = Commits::of(table)?.is_some_and(|commits| commits.can_wait());
    let as_text = |column| (column, MetadataType::String);
    plan.extra_metadata = table.partition_columns().into_iter().map(as_text).collect();
    plan.warnings = options::warnings(table)?;
    plan.warnings.extend(containers::sink_warnings(&table.options));
    if table.replica.is_some() {
        plan.warnings.push("a replica writes files at least once, not exactly once".into());
    } else {
        plan.guarantee = Guarantee::ExactlyOnce;
    }
    Ok(plan)
}

/// Gives the writers of one sink the same commits.
#[derive(Default)]
pub struct Writers {
    newest: Mutex<Weak<Mutex<Commits>>>,
}

impl Writers {
    /// The host calls a sink's writers in a row, from index 0.
    pub fn open(&self, table: &Table, context: &Context) -> Result<Box<dyn Writer>> {
        let mut newest = self.newest.lock();
        let commits = match context.index {
            0 => Commits::of(table)?.map(|commits| Arc::new(Mutex::new(commits))),
            _ => newest.upgrade(),
        };
        *newest = commits.as_ref().map(Arc::downgrade).unwrap_or_default();
        Ok(Box::new(writer::FileWriter::open(table, context, commits)?))
    }
}
