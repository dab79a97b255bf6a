//! Finding rows for a lookup join. mqflow adds the cache and the retries.

use mqflow_connector_api::{Batch, Lookup, Result};

use crate::store::Store;

pub struct ByKey(Store);

impl ByKey {
    /// Without this check, a wrong path would only find nothing.
    pub fn open(store: Store) -> Result<Self> {
        store.check()?;
        Ok(Self(store))
    }
}

impl Lookup for ByKey {
    /// With a server, ask for all the keys in one request.
    fn lookup(&mut self, keys: &Batch, found: &mut Batch) -> Result<()> {
        for index in 0..keys.len() {
            let Some(name) = Store::name_of(&keys.row(index)?.values[0]) else { continue };
            if let Some(values) = self.0.get(&name)? {
                found.push_found(index, &values);
            }
        }
        Ok(())
    }
}
