//! A table's Redis server, and the connection to it.

use std::time::Duration;

use mqflow_connector_api::{Error, OptionSpec, Result, Table};
use redis::{Client, Connection, RedisError, RedisResult};

/// A server that is silent for this long counts as lost.
const NETWORK_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Server {
    client: Client,
    connection: Option<Connection>,
}

impl Server {
    pub fn option() -> OptionSpec {
        OptionSpec::text("url", "redis://[user:password@]host:port[/db]").required().secret()
    }

    /// Checks the URL, with no network.
    pub fn new(table: &Table) -> Result<Self> {
        let options = &table.options;
        // The cause is left out, as it could quote the password.
        let client = Client::open(options.text("url")?)
            .map_err(|_| options.invalid("url", "must look like 'redis://host:6379'"))?;
        Ok(Self { client, connection: None })
    }

    /// Sends a request. A failure drops the connection, so that the host's retry makes a new one.
    pub fn call<T>(
        &mut self,
        request: impl FnOnce(&mut Connection) -> RedisResult<T>,
    ) -> Result<T> {
        let connection = self.connection.take().map_or_else(|| self.connect(), Ok);
        let reply = connection.and_then(|mut connection| {
            let reply = request(&mut connection)?;
            self.connection = Some(connection);
            Ok(reply)
        });
        reply.map_err(|cause| classify(&cause))
    }

    fn connect(&self) -> RedisResult<Connection> {
        let connection = self.client.get_connection_with_timeout(NETWORK_TIMEOUT)?;
        connection.set_read_timeout(Some(NETWORK_TIMEOUT))?;
        connection.set_write_timeout(Some(NETWORK_TIMEOUT))?;
        Ok(connection)
    }
}

fn classify(cause: &RedisError) -> Error {
    if cause.is_io_error() || cause.code() == Some("LOADING") {
        Error::retryable(cause).with_help("check that Redis is running at the table's 'url'")
    } else {
        Error::fatal(cause)
    }
}
