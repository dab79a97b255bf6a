//! A connector that speaks rows: a table is a folder, with a JSON file for each key.

mod lookup;
mod sink;
mod source;
mod store;

use mqflow_connector_api::{
    Connector, Context, Descriptor, Error, Guarantee, Lookup, LookupPlan, OptionSpec, Payload,
    Reader, Result, SinkPlan, SourcePlan, SplitFinder, Table, Writer, export_connectors,
};

use crate::store::Store;

export_connectors!(Folder);

struct Folder;

impl Connector for Folder {
    fn describe(&self) -> Descriptor {
        let mut descriptor = Descriptor::new("{{name}}", "A folder with a file for each key");
        descriptor.source = Some(Guarantee::AtLeastOnce);
        descriptor.sink = Some(Guarantee::AtLeastOnce);
        descriptor.lookup = true;
        descriptor.options = vec![OptionSpec::text("path", "The folder.").required()];
        descriptor
    }

    fn plan_source(&self, table: &Table) -> Result<SourcePlan> {
        let mut plan = SourcePlan::new(Payload::rows(table)?);
        plan.identity = Store::new(table)?.path;
        plan.bounded = true;
        plan.max_parallelism = Some(1);
        Ok(plan)
    }

    fn open_finder(&self, _table: &Table, _context: &Context) -> Result<Box<dyn SplitFinder>> {
        Ok(Box::new(source::WholeFolder))
    }

    fn open_reader(&self, table: &Table, _context: &Context) -> Result<Box<dyn Reader>> {
        Ok(Box::new(source::Scan::new(Store::new(table)?)))
    }

    fn plan_sink(&self, table: &Table) -> Result<SinkPlan> {
        let mut plan = SinkPlan::new(Payload::rows(table)?);
        plan.identity = Store::new(table)?.path;
        plan.has_upserts = true;
        Ok(plan)
    }

    fn open_writer(&self, table: &Table, context: &Context) -> Result<Box<dyn Writer>> {
        Ok(Box::new(sink::Upserts::open(Store::new(table)?, context)?))
    }

    fn plan_lookup(&self, table: &Table, key_columns: &[usize]) -> Result<LookupPlan> {
        if key_columns != [Store::new(table)?.key] {
            return Err(Error::configuration("its rows can be found only by the primary key")
                .with_help("in ON, compare that column and no other with `=`"));
        }
        Ok(LookupPlan::default())
    }

    fn open_lookup(&self, table: &Table, _: &[usize], _: &Context) -> Result<Box<dyn Lookup>> {
        Ok(Box::new(lookup::ByKey::open(Store::new(table)?)?))
    }
}
