//! Lookups. The host retries, and opens another for each retry.

use mqflow_connector_api::{Background, Batch, Context, Host, Lookup, Result};

use crate::database::{Database, LookupSession};
use crate::sides::Remote;

pub struct TableLookup<S> {
    session: S,
    host: Host,
    background: Background,
}

impl<S: LookupSession> TableLookup<S> {
    pub fn open<D: Database<Lookup = S>>(
        remote: Remote<D>,
        key: &[usize],
        context: &Context,
    ) -> Result<Self> {
        let (host, background) = (context.host.clone(), Background::new()?);
        let opening = async { Ok(remote.connect(remote.database.open_lookup(key)).await?) };
        Ok(Self { session: background.run(&host, opening)?, host, background })
    }
}

impl<S: LookupSession> Lookup for TableLookup<S> {
    fn lookup(&mut self, keys: &Batch, found: &mut Batch) -> Result<()> {
        let keys: Vec<_> = keys.rows().map(|row| Ok(row?.values)).collect::<Result<_>>()?;
        self.background.run(&self.host, async { Ok(self.session.find(&keys, found).await?) })
    }
}
