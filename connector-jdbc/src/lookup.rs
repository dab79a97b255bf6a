//! Lookups. The host retries, and each retry gets a new connection.

use mqflow_connector_api::{Background, Batch, Context, Host, Lookup, Result};

use crate::database::{Database, LookupSession};
use crate::sides::Remote;

pub struct TableLookup<D: Database> {
    session: Option<D::Lookup>,
    remote: Remote<D>,
    key: Vec<usize>,
    host: Host,
    background: Background,
}

impl<D: Database> TableLookup<D> {
    pub fn open(remote: Remote<D>, key: &[usize], context: &Context) -> Result<Self> {
        let (host, background) = (context.host.clone(), Background::new()?);
        let mut lookup = Self { session: None, remote, key: key.to_vec(), host, background };
        lookup.session = Some(lookup.connect()?);
        Ok(lookup)
    }

    fn connect(&self) -> Result<D::Lookup> {
        let opening = self.remote.database.open_lookup(&self.key);
        self.background.run(&self.host, async { Ok(self.remote.connect(opening).await?) })
    }
}

impl<D: Database> Lookup for TableLookup<D> {
    fn lookup(&mut self, keys: &Batch, found: &mut Batch) -> Result<()> {
        let keys: Vec<_> = keys.rows().map(|row| Ok(row?.values)).collect::<Result<_>>()?;
        let mut session = match self.session.take() {
            Some(session) => session,
            None => self.connect().inspect(|_| self.host.count("reconnects", 1))?,
        };
        self.background.run(&self.host, async { Ok(session.find(&keys, found).await?) })?;
        self.session = Some(session);
        Ok(())
    }
}
