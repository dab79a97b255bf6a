//! A table of rows that counts to three, looks up squares and prints what it is given, and functions.

use std::time::Duration;

use mqflow_connector_api::{
    Barrier, Batch, Connector, Context, DataType, Descriptor, Function, Guarantee, Lookup, Payload,
    Polled, Reader, Result, RowKind, SinkPlan, Snapshot, SourcePlan, Split, State, Table, Value,
    Writer, export_plugin,
};

export_plugin!(
    connectors: [Frozen],
    functions: [
        Function::scalar("frozen.Mask", |arguments| {
            Ok(arguments.text(0).map(|text| "*".repeat(text.len())).into())
        })
        .signature([DataType::String], DataType::String),
        Function::scalar("frozen.Coo", |_| Ok("coo".into())).signature([], DataType::String),
    ],
);

struct Frozen;

impl Connector for Frozen {
    fn describe(&self) -> Descriptor {
        let mut descriptor = Descriptor::new("frozen", "Built on the 1.3 interface");
        descriptor.source = Some(Guarantee::AtLeastOnce);
        descriptor.sink = Some(Guarantee::AtLeastOnce);
        descriptor.lookup = true;
        descriptor
    }

    fn plan_source(&self, table: &Table) -> Result<SourcePlan> {
        let mut plan = SourcePlan::new(Payload::rows(table)?);
        plan.bounded = table.replica.is_none();
        plan.shared_as = vec!["the count".into()];
        plan.transaction_scope = Some("here".into());
        Ok(plan)
    }

    fn open_reader(&self, _: &Table, _: &Context) -> Result<Box<dyn Reader>> {
        Ok(Box::new(Self))
    }

    fn plan_sink(&self, table: &Table) -> Result<SinkPlan> {
        Ok(SinkPlan::new(Payload::rows(table)?))
    }

    fn open_writer(&self, _: &Table, _: &Context) -> Result<Box<dyn Writer>> {
        Ok(Box::new(Self))
    }

    fn open_lookup(&self, _: &Table, _: &[usize], _: &Context) -> Result<Box<dyn Lookup>> {
        Ok(Box::new(Self))
    }
}

impl Reader for Frozen {
    fn assign(&mut self, _: Vec<Split>) -> Result<()> {
        Ok(())
    }

    fn poll(&mut self, batch: &mut Batch, _: Duration) -> Result<Polled> {
        for number in 1..=3_i64 {
            batch.push_row(RowKind::Insert, &[number.into()], None);
        }
        Ok(Polled::Finished)
    }

    fn snapshot(&mut self, _: u64) -> Result<Snapshot> {
        Ok(Snapshot::default())
    }
}

impl Lookup for Frozen {
    fn lookup(&mut self, keys: &Batch, found: &mut Batch) -> Result<()> {
        for index in 0..keys.len() {
            if let [Value::Integer(number)] = keys.row(index)?.values[..] {
                found.push_found(index, &[number.into(), (number * number).into()]);
            }
        }
        Ok(())
    }
}

impl Writer for Frozen {
    fn write(&mut self, batch: &Batch) -> Result<()> {
        batch.rows().try_for_each(|row| row.map(|row| println!("{:?}", row.values)))
    }

    fn prepare(&mut self, _: &Barrier) -> Result<State> {
        Ok(State::default())
    }
}
