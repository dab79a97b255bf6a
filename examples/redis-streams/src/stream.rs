//! A table's stream.

use mqflow_connector_api::{Result, Table};
use redis::{Connection, RedisResult};

use crate::server::Server;

pub struct Stream {
    pub key: String,
    pub field: String,
    server: Server,
}

impl Stream {
    /// Checks the options, with no network.
    pub fn new(table: &Table) -> Result<Self> {
        let options = &table.options;
        let (key, field) = (options.text("stream")?.into(), options.text("field")?.into());
        Ok(Self { key, field, server: Server::new(table)? })
    }

    pub fn call<T>(
        &mut self,
        request: impl FnOnce(&mut Connection) -> RedisResult<T>,
    ) -> Result<T> {
        self.server.call(request).map_err(|error| error.at(format_args!("stream {}", self.key)))
    }
}
