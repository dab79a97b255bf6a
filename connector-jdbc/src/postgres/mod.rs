//! PostgreSQL. Rows and keys travel as one array for each column, which `unnest` makes a table of.
//!
//! No statement is kept prepared. Each carries many rows, so planning it costs little, and
//! the plan suits their number.

mod catalog;
mod connection;
mod decode;
mod encode;
mod failure;
mod lookup;
mod scan;
mod settings;
mod sink;
mod tls;
mod types;

use mqflow_connector_api::{Error, Result};

use crate::database::{Database, Outcome};
use crate::target::Target;
use catalog::RealTable;
use connection::Connection;
use settings::Settings;

pub struct Postgres {
    target: Target,
    settings: Settings,
}

impl Postgres {
    async fn open(&self, writes: bool) -> Outcome<(Connection, RealTable<'_>)> {
        let connection = Connection::open(&self.settings, &self.target, writes).await?;
        let table = RealTable::find(&connection, &self.target).await?;
        Ok((connection, table))
    }
}

impl Database for Postgres {
    const DRIVERS: &[&str] = &["org.postgresql.Driver"];
    const DEFAULT_PORT: u16 = 5432;

    type Sink = sink::Sink;
    type Lookup = lookup::Lookup;
    type Scan = scan::Scan;

    fn new(target: Target) -> Result<Self> {
        if let Some(column) = target.columns.iter().find(|it| !types::is_supported(&it.data_type)) {
            return Err(Error::configuration(format_args!(
                "column `{}` is {}, for which PostgreSQL has no type",
                column.name, column.sql_type
            ))
            .with_help("declare it as STRING, which a json or jsonb column can hold"));
        }
        Ok(Self { settings: Settings::of(&target)?, target })
    }

    fn warnings(&self) -> Vec<String> {
        self.settings.warnings.clone()
    }

    async fn open_sink(&self) -> Outcome<Self::Sink> {
        let (connection, table) = self.open(true).await?;
        sink::Sink::open(connection, &table, self.settings.parses_strings).await
    }

    async fn open_lookup(&self, key: &[usize]) -> Outcome<Self::Lookup> {
        let (connection, table) = self.open(false).await?;
        lookup::Lookup::open(connection, &table, key).await
    }

    async fn open_scan(&self) -> Outcome<Self::Scan> {
        let (connection, table) = self.open(false).await?;
        scan::Scan::open(connection, &table).await
    }
}
