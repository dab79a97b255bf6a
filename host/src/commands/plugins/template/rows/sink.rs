//! Writing upserts. Each replaces or removes the row of its key, so a repeat does no harm.

use mqflow_connector_api::{Barrier, Batch, Context, Refusal, Result, State, Writer};

use crate::store::{MAX_KEY_BYTES, Store};

pub struct Upserts {
    store: Store,
    context: Context,
}

impl Upserts {
    pub fn open(store: Store, context: &Context) -> Result<Self> {
        store.create()?;
        Ok(Self { store, context: context.clone() })
    }
}

impl Writer for Upserts {
    fn write(&mut self, batch: &Batch) -> Result<()> {
        let Self { store, context } = self;
        for index in 0..batch.len() {
            let row = batch.row(index)?;
            match Store::name_of(&row.values[store.key]) {
                Some(name) if row.kind.is_addition() => {
                    store.put(&name, &row.to_json(&store.columns))?;
                }
                Some(name) => store.remove(&name)?,
                // A dead letter, if the job has a table for those, and else the job's error.
                None => {
                    let cause = format!("its key has over {MAX_KEY_BYTES} bytes");
                    let position = batch.position(index);
                    context.refuse(Refusal::of_row(position, &store.columns, &row, cause))?;
                }
            }
        }
        Ok(())
    }

    fn prepare(&mut self, _barrier: &Barrier) -> Result<State> {
        self.store.sync()?;
        Ok(State::default())
    }
}
