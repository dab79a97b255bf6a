//! The parameters of a `jdbc:postgresql:` URL, as the Java driver reads them.

use std::time::Duration;

use mqflow_connector_api::Result;
use tokio_postgres::Config;
use tokio_postgres::config::{ChannelBinding, LoadBalanceHosts, TargetSessionAttrs};

use super::Postgres;
use super::tls::Tls;
use crate::database::Database;
use crate::target::Target;
use crate::url::{Url, invalid};

#[rustfmt::skip]
const HONOURED: &[&str] = &[
    "user", "password", "ssl", "sslmode", "sslfactory", "sslrootcert", "sslcert", "sslkey",
    "sslpassword", "channelBinding", "currentSchema", "stringtype", "ApplicationName", "options",
    "connectTimeout", "loginTimeout", "socketTimeout", "tcpKeepAlive", "targetServerType",
    "loadBalanceHosts",
];

/// These tune the Java driver's own workings.
#[rustfmt::skip]
const FOR_JAVA: &[&str] = &[
    "reWriteBatchedInserts", "prepareThreshold", "preparedStatementCacheQueries",
    "preparedStatementCacheSizeMiB", "preferQueryMode", "defaultRowFetchSize", "adaptiveFetch",
    "binaryTransfer", "autosave", "cleanupSavepoints", "assumeMinServerVersion", "loggerLevel",
    "loggerFile", "logUnclosedConnections", "hostRecheckSeconds", "cancelSignalTimeout",
    "sendBufferSize", "receiveBufferSize", "tcpNoDelay", "readOnly", "charSet", "allowEncodingChanges",
];

/// MySQL's, which are often copied into these URLs, and which the Java driver ignores too.
#[rustfmt::skip]
const FOR_MYSQL: &[&str] = &[
    "useUnicode", "characterEncoding", "useSSL", "serverTimezone", "autoReconnect",
    "rewriteBatchedStatements", "allowMultiQueries", "zeroDateTimeBehavior",
];

pub struct Settings {
    pub config: Config,
    pub tls: Tls,
    /// The kinds of server to look for, the preferred one first.
    pub servers: &'static [TargetSessionAttrs],
    pub search_path: Option<String>,
    /// Whether a STRING may be written to a column of numbers or times.
    pub parses_strings: bool,
    pub login_timeout: Option<Duration>,
    pub socket_timeout: Option<Duration>,
    pub warnings: Vec<String>,
}

impl Settings {
    pub fn of(target: &Target) -> Result<Self> {
        use TargetSessionAttrs::{Any, ReadOnly, ReadWrite};
        let url = &target.url;
        let servers: [(&str, &[_]); 8] = [
            ("any", &[Any]),
            ("primary", &[ReadWrite]),
            ("master", &[ReadWrite]),
            ("secondary", &[ReadOnly]),
            ("slave", &[ReadOnly]),
            ("preferPrimary", &[ReadWrite, Any]),
            ("preferSecondary", &[ReadOnly, Any]),
            ("preferSlave", &[ReadOnly, Any]),
        ];
        Ok(Self {
            warnings: check_names(url)?,
            config: config_of(target)?,
            tls: Tls::of(url)?,
            servers: choice(url, "targetServerType", &servers)?.unwrap_or(&[Any]),
            search_path: url.parameter("currentSchema").map(Into::into),
            parses_strings: choice(
                url,
                "stringtype",
                &[("unspecified", true), ("varchar", false)],
            )?
            .unwrap_or(false),
            login_timeout: seconds(url, "loginTimeout", 0.0)?,
            socket_timeout: seconds(url, "socketTimeout", 0.0)?,
        })
    }
}

fn check_names(url: &Url) -> Result<Vec<String>> {
    if url.scheme != "postgresql" {
        return Err(invalid("must start with 'jdbc:postgresql://'"));
    }
    let names = url.parameters.iter().map(|(name, _)| name.as_str());
    let idle: Vec<&str> = names.filter(|name| !HONOURED.contains(name)).collect();
    match idle.iter().find(|name| !FOR_JAVA.contains(name) && !FOR_MYSQL.contains(name)) {
        Some(unknown) => Err(url.unknown_parameter(unknown)),
        None if idle.is_empty() => Ok(Vec::new()),
        None => Ok(vec![format!("these parameters of 'url' have no effect: {}", idle.join(", "))]),
    }
}

fn config_of(target: &Target) -> Result<Config> {
    let (url, mut config) = (&target.url, Config::new());
    for (host, port) in &url.hosts {
        config.host(host).port(port.unwrap_or(Postgres::DEFAULT_PORT));
    }
    let (user, password) =
        target.login.as_ref().map(|(user, it)| (user.as_str(), it.as_str())).unzip();
    if let Some(user) = url.parameter("user").or(user) {
        config.user(user);
    }
    if let Some(password) = url.parameter("password").or(password) {
        config.password(password);
    }
    if !url.database.is_empty() {
        config.dbname(&url.database);
    }
    if let Some(options) = url.parameter("options") {
        config.options(options);
    }
    config.application_name(url.parameter("ApplicationName").unwrap_or("mqflow"));
    if let Some(timeout) = seconds(url, "connectTimeout", 10.0)? {
        config.connect_timeout(timeout);
    }
    // The system's two hours would leave a job waiting for a server that has vanished.
    config.keepalives(flag(url, "tcpKeepAlive")?.unwrap_or(true));
    config.keepalives_idle(Duration::from_secs(30)).keepalives_interval(Duration::from_secs(10));
    if flag(url, "loadBalanceHosts")? == Some(true) {
        config.load_balance_hosts(LoadBalanceHosts::Random);
    }
    let bindings = [
        ("disable", ChannelBinding::Disable),
        ("prefer", ChannelBinding::Prefer),
        ("require", ChannelBinding::Require),
    ];
    config.channel_binding(
        choice(url, "channelBinding", &bindings)?.unwrap_or(ChannelBinding::Prefer),
    );
    Ok(config)
}

pub fn choice<T: Clone>(url: &Url, name: &str, choices: &[(&str, T)]) -> Result<Option<T>> {
    let Some(value) = url.parameter(name) else { return Ok(None) };
    let chosen = choices.iter().find(|(it, _)| it.eq_ignore_ascii_case(value));
    chosen.map(|(_, choice)| Some(choice.clone())).ok_or_else(|| {
        let names: Vec<&str> = choices.iter().map(|(it, _)| *it).collect();
        invalid(format_args!("has a parameter '{name}' that must be one of {}", names.join(", ")))
    })
}

/// A name with no value is true.
pub fn flag(url: &Url, name: &str) -> Result<Option<bool>> {
    match url.parameter(name) {
        Some("") => Ok(Some(true)),
        _ => choice(url, name, &[("true", true), ("false", false)]),
    }
}

/// 0 is no limit.
fn seconds(url: &Url, name: &str, default: f64) -> Result<Option<Duration>> {
    let seconds = url.parameter(name).map_or(Some(default), |text| text.parse().ok());
    match seconds.filter(|it| (0.0..=f64::from(i32::MAX)).contains(it)) {
        Some(seconds) => Ok((seconds > 0.0).then(|| Duration::from_secs_f64(seconds))),
        None => {
            Err(invalid(format_args!("has a parameter '{name}' that must be a number of seconds")))
        }
    }
}

#[cfg(test)]
mod tests {
    use mqflow_connector_api::{Options, Table, TableColumn};

    use super::*;

    fn config(parameters: &str) -> Config {
        let url = format!("jdbc:postgresql://db/shop?{parameters}");
        let options = [
            ("url", url.as_str()),
            ("table-name", "t"),
            ("connection-properties.connectTimeout", "7"),
        ];
        let mut table = Table::default();
        table.options = Options::new(options).with_defaults(&crate::options::describe().options);
        table.columns = vec![TableColumn::new("id", "INT")];
        Settings::of(&Target::of(&table).unwrap()).unwrap().config
    }

    /// Loopback shows none of these.
    #[test]
    fn the_parameters_of_the_socket_reach_the_client() {
        let of = |config: Config| {
            let timeout = config.get_connect_timeout().map(Duration::as_secs);
            (timeout, config.get_keepalives(), config.get_load_balance_hosts())
        };
        assert_eq!(of(config("")), (Some(7), true, LoadBalanceHosts::Disable));
        let given = config("connectTimeout=0&tcpKeepAlive=false&loadBalanceHosts=true");
        assert_eq!(of(given), (None, false, LoadBalanceHosts::Random));
    }
}
