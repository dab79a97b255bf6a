//! Writing files.

mod parts;
mod syncing_file;
mod writer;

use mqflow_connector_api::{Context, Guarantee, OptionSpec, Result, SinkPlan, Table, Writer};

use super::{absolute_path_of, cannot, framing, path_of, payload_of};

pub fn options() -> Vec<OptionSpec> {
    Vec::new()
}

pub fn plan(table: &Table) -> Result<SinkPlan> {
    let identity = absolute_path_of(table)?;
    let mut plan = SinkPlan::new(payload_of(table)?);
    plan.identity = identity;
    if table.replica.is_some() {
        plan.warnings.push("a replica writes files at least once, not exactly once".into());
    } else {
        plan.guarantee = Guarantee::ExactlyOnce;
    }
    Ok(plan)
}

#[derive(Default)]
pub struct Writers {}

impl Writers {
    pub fn open(&self, table: &Table, context: &Context) -> Result<Box<dyn Writer>> {
        Ok(Box::new(writer::PartWriter::open(table, context)?))
    }
}
