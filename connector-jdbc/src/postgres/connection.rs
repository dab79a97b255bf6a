//! Connects, and sends statements within the URL's time limits.

use std::pin::Pin;
use std::time::Duration;

use futures_util::TryStreamExt;
use mqflow_connector_api::Error;
use mqflow_zone::Zone;
use postgres_native_tls::MakeTlsConnector;
use tokio::task::JoinHandle;
use tokio_postgres::config::TargetSessionAttrs;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Config, Row, RowStream};

use super::Postgres;
use super::failure::described;
use super::settings::Settings;
use crate::database::{Database, Failure, Outcome};
use crate::target::Target;

pub type Parameter<'a> = (&'a (dyn ToSql + Sync), Type);
pub type Rows = Pin<Box<RowStream>>;

/// Keys are saved as text, so its form must not depend on the server's settings.
const SET_UP: &str = "SELECT set_config('TimeZone', $1, false), set_config('DateStyle', 'ISO', false), \
    set_config('extra_float_digits', '3', false), \
    set_config('search_path', coalesce($2, current_setting('search_path')), false)";

pub struct Connection {
    client: Client,
    socket: JoinHandle<()>,
    socket_timeout: Option<Duration>,
}

impl Connection {
    pub async fn open(settings: &Settings, target: &Target, writes: bool) -> Outcome<Self> {
        let (tls, mut config) = (settings.tls.connector()?, settings.config.clone());
        let addresses = target.url.addresses(Postgres::DEFAULT_PORT);
        let trying = async {
            let mut last_error = None;
            for server in settings.servers {
                let needs_primary = writes && *server == TargetSessionAttrs::Any;
                config.target_session_attrs(if needs_primary {
                    TargetSessionAttrs::ReadWrite
                } else {
                    *server
                });
                for mode in settings.tls.attempts() {
                    match Self::connect(config.ssl_mode(*mode), tls.clone(), settings).await {
                        Ok(connection) => return Ok(connection),
                        Err(error) => last_error = Some(error),
                    }
                    let code = last_error.as_ref().and_then(tokio_postgres::Error::code);
                    if code != Some(&SqlState::INVALID_AUTHORIZATION_SPECIFICATION) {
                        break;
                    }
                }
            }
            Err(last_error.map_or(Failure::Lost(String::new()), |it| not_connected(it, &addresses)))
        };
        let connection = within(settings.login_timeout, "loginTimeout", trying).await?;
        let zone = zone_name(target.zone);
        connection
            .execute(SET_UP, &[(&zone, Type::TEXT), (&settings.search_path, Type::TEXT)])
            .await?;
        Ok(connection)
    }

    async fn connect(
        config: &Config,
        tls: MakeTlsConnector,
        settings: &Settings,
    ) -> Result<Self, tokio_postgres::Error> {
        let (client, socket) = config.connect(tls).await?;
        // Its error reaches the client, as the end of the connection.
        let socket = tokio::spawn(async { drop(socket.await) });
        Ok(Self { client, socket, socket_timeout: settings.socket_timeout })
    }

    pub async fn execute(&self, sql: &str, parameters: &[Parameter<'_>]) -> Outcome<()> {
        let mut rows = self.query(sql, parameters).await?;
        while self.next(&mut rows).await?.is_some() {}
        Ok(())
    }

    /// The result may hold only built-in types: the client would ask about others behind the rows.
    pub async fn query(&self, sql: &str, parameters: &[Parameter<'_>]) -> Outcome<Rows> {
        let parameters = parameters.to_vec();
        self.answer(self.client.query_typed_raw(sql, parameters)).await.map(Box::pin)
    }

    pub async fn next(&self, rows: &mut Rows) -> Outcome<Option<Row>> {
        self.answer(rows.try_next()).await
    }

    pub async fn all(&self, sql: &str, parameters: &[Parameter<'_>]) -> Outcome<Vec<Row>> {
        self.answer(self.client.query_typed(sql, parameters)).await
    }

    async fn answer<T>(
        &self,
        call: impl Future<Output = Result<T, tokio_postgres::Error>>,
    ) -> Outcome<T> {
        within(self.socket_timeout, "socketTimeout", async { Ok(call.await?) }).await
    }
}

impl Drop for Connection {
    /// Left alone, the socket would stay open until a hanging statement ends.
    fn drop(&mut self) {
        self.socket.abort();
    }
}

async fn within<T>(
    limit: Option<Duration>,
    parameter: &str,
    work: impl Future<Output = Outcome<T>>,
) -> Outcome<T> {
    let Some(limit) = limit else { return work.await };
    tokio::time::timeout(limit, work).await.unwrap_or_else(|_| {
        Err(Failure::Lost(format!(
            "no answer from the database within the {limit:?} of '{parameter}'"
        )))
    })
}

fn not_connected(error: tokio_postgres::Error, addresses: &str) -> Failure {
    let place = format!("cannot connect to {addresses}");
    let cause = described(&error);
    let lasting = |help: &str| Error::configuration(&cause).at(&place).with_help(help).into();
    // The client tells its kinds of error apart only in their text.
    if cause.contains("certificate verify failed") {
        return lasting(
            "give the server's authority as 'sslrootcert', and a host that its certificate names",
        );
    }
    if cause.contains("server does not support TLS") || cause.contains("SSL alert number") {
        return lasting("check the URL's 'sslmode', 'sslcert' and 'sslkey'");
    }
    if cause.starts_with("invalid configuration") || cause.starts_with("authentication error") {
        return lasting("check 'username' and 'password'");
    }
    match error.into() {
        Failure::Final(error) => error.at(place).into(),
        Failure::Lost(cause) | Failure::Passing(cause) => {
            Failure::Lost(format!("{place}: {cause}"))
        }
        // Such as a bad value in the parameter `options`.
        Failure::Refused(cause) | Failure::Objected(cause) => {
            Error::configuration(cause).at(place).into()
        }
    }
}

fn zone_name(zone: Zone) -> String {
    match zone {
        Zone::Region(region) => region.name().into(),
        Zone::Fixed { seconds_east: 0 } => "UTC".into(),
        Zone::Fixed { seconds_east } => {
            // POSIX counts westwards.
            let (sign, minutes) =
                (if seconds_east > 0 { '-' } else { '+' }, seconds_east.abs() / 60);
            format!("UTC{sign}{:02}:{:02}", minutes / 60, minutes % 60)
        }
    }
}
