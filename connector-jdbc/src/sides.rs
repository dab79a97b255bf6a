//! Plans and opens a table's scan, sink and lookup, on any kind of database.

use mqflow_connector_api::{
    Context, Guarantee, Lookup, LookupPlan, Payload, Period, Reader, Result, SinkPlan, SourcePlan,
    Table, Writer,
};

use crate::database::{Database, Failure, Outcome};
use crate::lookup::TableLookup;
use crate::options::{self, CONNECT_TIMEOUT};
use crate::scan::{Partitions, TableReader};
use crate::sink::TableWriter;
use crate::target::Target;

const MAX_LOOKUP_KEYS: usize = 4096;

pub trait Sides {
    fn plan_source(&self, table: &Table) -> Result<SourcePlan>;
    fn plan_sink(&self, table: &Table) -> Result<SinkPlan>;
    fn plan_lookup(&self, table: &Table) -> Result<LookupPlan>;
    fn open_reader(self: Box<Self>, table: &Table, context: &Context) -> Result<Box<dyn Reader>>;
    fn open_writer(self: Box<Self>, table: &Table, context: &Context) -> Result<Box<dyn Writer>>;
    fn open_lookup(self: Box<Self>, key: &[usize], context: &Context) -> Result<Box<dyn Lookup>>;
}

pub fn sides<D: Database>(table: &Table) -> Result<Box<dyn Sides>> {
    // An older host gives the columns no types, so this error must come first.
    Payload::rows(table)?;
    options::check_driver(&table.options, D::DRIVERS)?;
    let target = Target::of(table)?;
    Ok(Box::new(Remote { database: D::new(target.clone())?, target }))
}

/// A table in a database.
pub struct Remote<D> {
    pub database: D,
    pub target: Target,
}

impl<D: Database> Remote<D> {
    /// Limits the time that `opening` a session takes.
    pub async fn connect<S>(&self, opening: impl Future<Output = Outcome<S>>) -> Outcome<S> {
        let limit = self.target.connect_timeout;
        tokio::time::timeout(limit, opening).await.unwrap_or_else(|_| {
            let addresses = self.target.url.addresses(D::DEFAULT_PORT);
            Err(Failure::Lost(format!(
                "no answer from {addresses} within the {limit:?} of '{CONNECT_TIMEOUT}'"
            )))
        })
    }

    fn identity(&self) -> String {
        format!("table {} of database {}", self.target.shown_name(), self.target.url.database)
    }
}

impl<D: Database> Sides for Remote<D> {
    fn plan_source(&self, table: &Table) -> Result<SourcePlan> {
        let partitions = Partitions::of(&table.options)?;
        let mut plan = SourcePlan::new(Payload::rows(table)?);
        plan.bounded = true;
        plan.follows_period = table.period == Some(Period::FROM_EARLIEST);
        if !self.target.key.is_empty() {
            plan.guarantee = Guarantee::ExactlyOnce;
        }
        plan.identity = format!("{}{partitions}", self.identity());
        plan.max_parallelism = Some(partitions.ranges().len());
        plan.warnings = self.database.warnings();
        plan.warnings.extend(options::reading_warnings(&table.options)?);
        Ok(plan)
    }

    fn plan_sink(&self, table: &Table) -> Result<SinkPlan> {
        let mut plan = SinkPlan::new(Payload::rows(table)?);
        plan.has_upserts = !self.target.key.is_empty();
        let addresses = self.target.url.addresses(D::DEFAULT_PORT);
        plan.identity = format!("{} at {addresses}", self.identity());
        plan.warnings = self.database.warnings();
        Ok(plan)
    }

    fn plan_lookup(&self, table: &Table) -> Result<LookupPlan> {
        let mut plan = LookupPlan::default();
        plan.max_keys = Some(MAX_LOOKUP_KEYS);
        plan.warnings = self.database.warnings();
        plan.warnings.extend(options::reading_warnings(&table.options)?);
        Ok(plan)
    }

    fn open_reader(self: Box<Self>, table: &Table, context: &Context) -> Result<Box<dyn Reader>> {
        Ok(Box::new(TableReader::open(*self, &table.options, context)?))
    }

    fn open_writer(self: Box<Self>, table: &Table, context: &Context) -> Result<Box<dyn Writer>> {
        Ok(Box::new(TableWriter::open(*self, &table.options, context)?))
    }

    fn open_lookup(self: Box<Self>, key: &[usize], context: &Context) -> Result<Box<dyn Lookup>> {
        Ok(Box::new(TableLookup::open(*self, key, context)?))
    }
}
