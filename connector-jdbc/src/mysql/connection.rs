//! One session with one of the URL's hosts.

use std::time::Duration;

use mqflow_connector_api::Error;
use mqflow_zone::Zone;
use mysql_async::prelude::{FromRow, Queryable};
use mysql_async::{Conn, DriverError, Error as ClientError, OptsBuilder, SslOpts, Value as Wire};

use super::MySql;
use super::clock::{Clock, ServerZone};
use super::errors::failure;
use super::settings::Settings;
use crate::database::{Database, Failure, Outcome};
use crate::target::Target;

/// The protocol counts a statement's parameters in 16 bits.
const MAX_PARAMETERS: usize = u16::MAX as usize;
/// Larger statements are no faster, and hold more of the server's memory.
const MAX_STATEMENT_BYTES: usize = 4 << 20;
/// Room for a request's header.
pub const HEADER_BYTES: usize = 64;
const KEEPALIVE: Duration = Duration::from_secs(60);
/// A scan leaves its result unread for as long as the job is behind.
const SESSION: &str = "SET NAMES utf8mb4, autocommit = 1, net_write_timeout = 86400";
const FACTS: &str = "SELECT @@max_allowed_packet, \
                     IF(@@time_zone = 'SYSTEM', @@system_time_zone, @@time_zone)";
const READ_ONLY: &str = "SELECT CAST(@@read_only AS CHAR) NOT IN ('0', 'OFF')";

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Reading,
    Writing,
}

/// Its client prepares a statement on first use, and keeps it.
pub struct Connection {
    pub client: Conn,
    pub link: Link,
    pub clock: Clock,
    pub max_packet_bytes: usize,
}

/// Makes calls on one server.
pub struct Link {
    address: String,
    timeout: Option<Duration>,
}

impl Link {
    pub async fn call<T>(&self, call: impl Future<Output = mysql_async::Result<T>>) -> Outcome<T> {
        let result = match self.timeout {
            None => call.await,
            Some(limit) => tokio::time::timeout(limit, call).await.map_err(|_| {
                Failure::Lost(format!("{}: no answer within {limit:?}", self.address))
            })?,
        };
        result.map_err(|error| failure(error, &self.address))
    }
}

impl Connection {
    /// Takes the first host that will do.
    pub async fn open(target: &Target, settings: &Settings, purpose: Purpose) -> Outcome<Self> {
        let count = match purpose {
            Purpose::Reading => settings.hosts_for_reading,
            Purpose::Writing => settings.hosts_for_writing,
        };
        let seeks_writable = purpose == Purpose::Writing && count > 1;
        // A silent host must leave time for the others.
        let share = (count > 1).then(|| target.connect_timeout / count as u32);
        let timeout = settings.connect_timeout.into_iter().chain(share).min();
        let tls = settings.tls.options()?;
        let mut causes = Vec::new();
        for (host, port) in &target.url.hosts[..count] {
            let port = port.unwrap_or(MySql::DEFAULT_PORT);
            let options = OptsBuilder::default()
                .ip_or_hostname(host)
                .tcp_port(port)
                .prefer_socket(false)
                .tcp_keepalive(Some(KEEPALIVE))
                .user(settings.user.as_ref())
                .pass(settings.password.as_ref())
                .db_name(Some(&target.url.database).filter(|name| !name.is_empty()));
            let link = Link { address: format!("{host}:{port}"), timeout };
            let attempt = async {
                let client = link.call(log_in(options, tls.clone(), settings)).await?;
                let link = Link { timeout: settings.socket_timeout, ..link };
                let mut connection = Self::set_up(client, link, target, settings).await?;
                if seeks_writable && connection.rows::<bool>(READ_ONLY).await? == [true] {
                    return Err(Failure::Lost(format!("{host}:{port} is read-only")));
                }
                Ok(connection)
            };
            match attempt.await {
                Err(Failure::Lost(cause)) => causes.push(cause),
                other => return other,
            }
        }
        Err(Failure::Lost(causes.join("; ")))
    }

    async fn set_up(
        mut client: Conn,
        link: Link,
        target: &Target,
        settings: &Settings,
    ) -> Outcome<Self> {
        for statement in &settings.setup {
            // The server prepares one statement only, whatever the URL holds.
            link.call(client.exec_drop(statement.as_str(), ())).await?;
        }
        link.call(client.query_drop(SESSION)).await?;
        let facts: Option<(usize, String)> = link.call(client.query_first(FACTS)).await?;
        let (max_packet_bytes, zone_name) = facts.unwrap_or_default();
        let server = match settings.server_zone {
            ServerZone::Known(zone) => zone,
            ServerZone::Asked => Zone::parse(&zone_name).ok_or_else(|| {
                Error::configuration(format_args!(
                    "the server's time zone '{zone_name}' is ambiguous"
                ))
                .with_help("name it in the URL's connectionTimeZone, such as Asia/Shanghai")
            })?,
        };
        let clock = Clock { own: target.zone, server, sends_fractions: settings.sends_fractions };
        Ok(Self { client, link, clock, max_packet_bytes })
    }

    pub async fn rows<T: FromRow + Send + 'static>(&mut self, query: &str) -> Outcome<Vec<T>> {
        self.link.call(self.client.query(query)).await
    }

    pub async fn run(&mut self, statement: &str) -> Outcome<()> {
        self.link.call(self.client.query_drop(statement)).await
    }

    /// Makes the server check a statement and the right to run it.
    pub async fn prepare(&mut self, statement: &str) -> Outcome<()> {
        self.link.call(self.client.prep(statement)).await.map(drop)
    }

    /// How many of the rows at the start of `values`, each of `width` values, go into one
    /// statement. Rounding the count down to a power of two keeps the statements few.
    pub fn rows_that_fit(&self, values: &[Wire], width: usize, max_rows: usize) -> usize {
        let mut room = (self.max_packet_bytes / 2).min(MAX_STATEMENT_BYTES);
        let rows = values.chunks(width).take(max_rows.min(MAX_PARAMETERS / width));
        let fitting = rows.map_while(|row| room.checked_sub(bytes_of(row)).map(|left| room = left));
        1 << fitting.count().max(1).ilog2()
    }
}

/// What the values take in a request, with their types and their marks for NULL.
pub fn bytes_of(values: &[Wire]) -> usize {
    values.iter().map(|value| value.bin_len() as usize + 3).sum()
}

async fn log_in(
    options: OptsBuilder,
    tls: Option<SslOpts>,
    settings: &Settings,
) -> mysql_async::Result<Conn> {
    match Conn::new(options.clone().ssl_opts(tls)).await {
        Err(ClientError::Driver(DriverError::NoClientSslFlagFromServer))
            if settings.tls.is_optional() =>
        {
            Conn::new(options).await
        }
        other => other,
    }
}
