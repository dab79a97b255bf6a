//! A sink that discards its rows.

use mqflow_connector_api::{
    Barrier, Batch, Connector, Context, Descriptor, Guarantee, Result, SinkPlan, State, Table,
    Writer,
};

pub struct Blackhole;

impl Connector for Blackhole {
    fn describe(&self) -> Descriptor {
        let mut descriptor = Descriptor::new("blackhole", "Discards rows");
        descriptor.sink = Some(Guarantee::AtLeastOnce);
        descriptor.partitions = true;
        descriptor
    }

    fn plan_sink(&self, _table: &Table) -> Result<SinkPlan> {
        Ok(SinkPlan::default())
    }

    fn open_writer(&self, _table: &Table, _context: &Context) -> Result<Box<dyn Writer>> {
        Ok(Box::new(Self))
    }
}

impl Writer for Blackhole {
    fn write(&mut self, _batch: &Batch) -> Result<()> {
        Ok(())
    }

    fn prepare(&mut self, _barrier: &Barrier) -> Result<State> {
        Ok(State::default())
    }
}
