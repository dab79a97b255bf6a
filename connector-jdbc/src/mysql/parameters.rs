//! Reads the URL's parameters, and accounts for those that nothing has read.

use std::cell::RefCell;
use std::time::Duration;

use mqflow_connector_api::{Error, Result};

use crate::url::{self, Url};

/// With one of these values, a parameter asks for what the connector always does. With another, it
/// has no effect.
const ALREADY_SO: &[(&str, &[&str])] = &[
    ("autoReconnect", &["true"]),
    ("characterEncoding", UNICODE),
    ("characterSetResults", UNICODE),
    ("cachePrepStmts", &["true"]),
    ("rewriteBatchedStatements", &["true"]),
    ("tcpKeepAlive", &["true"]),
    ("tcpNoDelay", &["true"]),
    ("useBulkStmts", &["true"]),
    ("useCompression", &["false"]),
    ("useUnicode", &["true", "yes"]),
];
const UNICODE: &[&str] = &["utf8", "utf-8", "utf8mb4"];

/// These tune the Java driver, or calls that Flink never makes. None changes a value.
const WITHOUT_EFFECT: &str = "allowLoadLocalInfile allowLoadLocalInfileInPath allowLocalInfile \
    allowMultiQueries allowUrlInLocalInfile alwaysSendSetIsolation autoDeserialize \
    autoReconnectForPools cacheCallableStmts cacheResultSetMetadata cacheServerConfiguration \
    connectionAttributes connectionCollation continueBatchOnError createDatabaseIfNotExist \
    databaseTerm defaultFetchSize dontTrackOpenResources elideSetAutoCommits initialTimeout \
    enabledTLSProtocols tlsVersions \
    interactiveClient logger logSlowQueries maintainTimeStats maxAllowedPacket maxReconnects \
    netTimeoutForStreamingResults noAccessToProcedureBodies nullCatalogMeansCurrent \
    nullDatabaseMeansCurrent nullNamePatternMatchesAll pinGlobalTxToPhysicalConnection \
    prepStmtCacheSize prepStmtCacheSqlLimit profileSQL queriesBeforeRetryMaster \
    queriesBeforeRetrySource retriesAllDown secondsBeforeRetryMaster secondsBeforeRetrySource \
    tcpRcvBuf tcpSndBuf transformedBitIsBoolean useAffectedRows useInformationSchema \
    useJDBCCompliantTimezoneShift useLegacyDatetimeCode useLocalSessionState \
    useLocalTransactionState useOldAliasMetadataBehavior useTimezone";

/// Names and chosen values match in any case.
pub struct Parameters<'a> {
    url: &'a Url,
    read: RefCell<Vec<&'static str>>,
}

impl<'a> Parameters<'a> {
    pub fn of(url: &'a Url) -> Self {
        Self { url, read: RefCell::default() }
    }

    pub fn text(&self, name: &'static str) -> Option<&'a str> {
        self.read.borrow_mut().push(name);
        let given = self.url.parameters.iter().rfind(|(it, _)| it.eq_ignore_ascii_case(name));
        given.map(|(_, value)| value.as_str())
    }

    /// The first of `names` that is given, and its value.
    pub fn any(&self, names: &[&'static str]) -> Option<(&'static str, &'a str)> {
        names.iter().filter_map(|name| Some((*name, self.text(name)?))).reduce(|first, _| first)
    }

    pub fn choice<T: Copy>(&self, name: &'static str, choices: &[(&str, T)]) -> Result<Option<T>> {
        let Some(text) = self.text(name) else { return Ok(None) };
        let chosen = choices.iter().find(|(it, _)| it.eq_ignore_ascii_case(text.trim()));
        chosen.map(|(_, value)| Some(*value)).ok_or_else(|| {
            let names = super::list(choices.iter().map(|(name, _)| name));
            invalid(name, "has a value that is not supported")
                .with_help(format_args!("use one of {names}"))
        })
    }

    pub fn flag(&self, name: &'static str) -> Result<Option<bool>> {
        self.choice(name, &[("true", true), ("false", false), ("yes", true), ("no", false)])
    }

    /// 0 is no limit.
    pub fn timeout(&self, name: &'static str) -> Result<Option<Duration>> {
        let millis = self.text(name).map_or(Ok(0), |text| text.trim().parse::<u32>());
        let millis = millis.map_err(|_| invalid(name, "is not a number of milliseconds"))?;
        Ok((millis > 0).then(|| Duration::from_millis(millis.into())))
    }

    /// Refuses an unknown parameter, and warns of those without effect.
    pub fn finish(self) -> Result<Option<String>> {
        let mut idle = Vec::new();
        for (name, value) in &self.url.parameters {
            let is_named = |it: &str| it.eq_ignore_ascii_case(name);
            if self.read.borrow().iter().any(|it| is_named(it)) {
                continue;
            }
            match ALREADY_SO.iter().find(|(it, _)| is_named(it)) {
                Some((_, values)) if values.iter().any(|it| it.eq_ignore_ascii_case(value)) => {}
                Some(_) => idle.push(name),
                None if WITHOUT_EFFECT.split(' ').any(is_named) => idle.push(name),
                None => return Err(self.url.unknown_parameter(name)),
            }
        }
        let names = (!idle.is_empty()).then(|| super::list(idle));
        Ok(names.map(|names| format!("these parameters of 'url' have no effect: {names}")))
    }
}

pub fn invalid(name: &str, cause: impl std::fmt::Display) -> Error {
    url::invalid(format_args!("has the parameter '{name}', which {cause}"))
}
