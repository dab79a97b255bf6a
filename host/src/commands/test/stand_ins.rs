//! Connectors that give a file's messages. They plan nothing: the table's real connector has.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use mqflow_connector_api::{
    Batch, Connector, Context, Descriptor, Lookup, Polled, Reader, Result, Row, RowKind, Snapshot,
    Split, Table,
};

use super::input::Message;

pub struct StandIn(pub Arc<[Message]>);

impl Connector for StandIn {
    fn describe(&self) -> Descriptor {
        Descriptor::new("test", "The messages of a test's files")
    }

    fn open_reader(&self, _: &Table, _: &Context) -> Result<Box<dyn Reader>> {
        Ok(Box::new(InOrder { messages: self.0.clone(), next: 0 }))
    }

    fn open_lookup(&self, _: &Table, key: &[usize], _: &Context) -> Result<Box<dyn Lookup>> {
        let mut by_key = HashMap::<_, Vec<_>>::new();
        for (index, message) in self.0.iter().enumerate() {
            let row = Row::read(message.value.as_deref().unwrap_or_default())?;
            let values = key.iter().map(|column| row.values[*column].clone()).collect();
            let mut bytes = Vec::new();
            Row { kind: RowKind::Insert, values }.write(&mut bytes);
            by_key.entry(bytes).or_default().push(index);
        }
        Ok(Box::new(Indexed { messages: self.0.clone(), by_key }))
    }
}

struct InOrder {
    messages: Arc<[Message]>,
    next: usize,
}

impl Reader for InOrder {
    fn assign(&mut self, _: Vec<Split>) -> Result<()> {
        Ok(())
    }

    fn poll(&mut self, batch: &mut Batch, _: Duration) -> Result<Polled> {
        while !batch.is_full() {
            let Some(message) = self.messages.get(self.next) else { return Ok(Polled::Finished) };
            message.add_to(batch);
            self.next += 1;
        }
        Ok(Polled::More)
    }

    fn snapshot(&mut self, _: u64) -> Result<Snapshot> {
        Ok(Snapshot::default())
    }
}

struct Indexed {
    messages: Arc<[Message]>,
    /// A key is written as the host writes those that it asks for.
    by_key: HashMap<Vec<u8>, Vec<usize>>,
}

impl Lookup for Indexed {
    fn lookup(&mut self, keys: &Batch, found: &mut Batch) -> Result<()> {
        for at in 0..keys.len() {
            let rows = keys.values().get(at).and_then(|key| self.by_key.get(key));
            for row in rows.into_iter().flatten() {
                found.push(self.messages[*row].value.as_deref(), Some(at as u64));
            }
        }
        Ok(())
    }
}
