//! MySQL and MariaDB. Values and the URL's parameters mean what they do to Connector/J.

mod clock;
mod connection;
mod decode;
mod encode;
mod errors;
mod lookup;
mod parameters;
mod real_table;
mod scan;
mod settings;
mod sink;
mod sink_checks;
mod tls;
mod types;

use std::sync::Arc;

use mqflow_connector_api::{Error, Result};

use self::connection::{Connection, Purpose};
use self::lookup::Lookup;
use self::real_table::RealTable;
use self::scan::Scan;
use self::settings::Settings;
use self::sink::Sink;
use crate::database::{Database, Outcome};
use crate::target::Target;

pub struct MySql {
    target: Arc<Target>,
    settings: Settings,
}

impl MySql {
    async fn open(&self, purpose: Purpose) -> Outcome<(Connection, RealTable)> {
        let mut connection = Connection::open(&self.target, &self.settings, purpose).await?;
        let table = RealTable::read(&mut connection, &self.target, purpose).await?;
        Ok((connection, table))
    }
}

impl Database for MySql {
    const DRIVERS: &[&str] =
        &["com.mysql.cj.jdbc.Driver", "com.mysql.jdbc.Driver", "org.mariadb.jdbc.Driver"];
    const DEFAULT_PORT: u16 = 3306;

    type Sink = Sink;
    type Lookup = Lookup;
    type Scan = Scan;

    fn new(target: Target) -> Result<Self> {
        let settings = Settings::of(&target)?;
        target.columns.iter().try_for_each(types::check_declared)?;
        if target.name.len() > 2 {
            return Err(Error::option("table-name", "has three parts, and MySQL has no schemas")
                .with_help("write 'TABLE' or 'DATABASE.TABLE'"));
        }
        Ok(Self { target: Arc::new(target), settings })
    }

    fn warnings(&self) -> Vec<String> {
        self.settings.warnings.clone()
    }

    async fn open_sink(&self) -> Outcome<Sink> {
        let (mut connection, table) = self.open(Purpose::Writing).await?;
        sink_checks::check(&mut connection, &table, &self.target).await?;
        Sink::open(connection, table, &self.target.key).await
    }

    async fn open_lookup(&self, key: &[usize]) -> Outcome<Lookup> {
        let (connection, table) = self.open(Purpose::Reading).await?;
        Lookup::open(connection, table, key, self.settings.reading).await
    }

    async fn open_scan(&self) -> Outcome<Scan> {
        let (connection, table) = self.open(Purpose::Reading).await?;
        Scan::open(connection, table, &self.target, self.settings.reading).await
    }
}

fn quoted(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

/// `a, b, c`.
fn list(items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    items.into_iter().enumerate().fold(String::new(), |text, (place, item)| {
        text + if place == 0 { "" } else { ", " } + item.as_ref()
    })
}
