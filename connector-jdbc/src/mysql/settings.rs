//! What the URL asks for.

use std::time::Duration;

use mqflow_connector_api::Result;
use mqflow_zone::Zone;

use super::clock::ServerZone;
use super::decode::{Reading, ZeroDates};
use super::parameters::{Parameters, invalid};
use super::tls::Tls;
use crate::target::Target;
use crate::url;

pub struct Settings {
    pub user: Option<String>,
    pub password: Option<String>,
    pub tls: Tls,
    /// How many of the hosts, from the first, are tried.
    pub hosts_for_reading: usize,
    pub hosts_for_writing: usize,
    pub connect_timeout: Option<Duration>,
    pub socket_timeout: Option<Duration>,
    /// Statements that each session starts with.
    pub setup: Vec<String>,
    pub server_zone: ServerZone,
    pub sends_fractions: bool,
    pub reading: Reading,
    pub warnings: Vec<String>,
}

impl Settings {
    pub fn of(target: &Target) -> Result<Self> {
        let url = &target.url;
        let given = Parameters::of(url);
        let is_mariadb = url.scheme.starts_with("mariadb");
        // Connector/J takes the hosts after the first as read-only, unless told otherwise.
        let spares_are_writable = given.flag("failOverReadOnly")? == Some(false);
        let all = url.hosts.len();
        let (hosts_for_reading, hosts_for_writing) = match url.scheme.as_str() {
            "mysql" => (all, if spares_are_writable { all } else { 1 }),
            "mysql:replication" | "mariadb:replication" => (1, 1),
            "mysql:loadbalance"
            | "mariadb"
            | "mariadb:sequential"
            | "mariadb:failover"
            | "mariadb:loadbalance" => (all, all),
            _ => {
                return Err(url::invalid("names a way of connecting that is not supported")
                    .with_help("start it with 'jdbc:mysql://' or 'jdbc:mariadb://'"));
            }
        };
        if url.database.is_empty() && target.name.len() == 1 {
            return Err(url::invalid("names no database")
                .with_help("end it with '/DATABASE', or write 'table-name' as 'DATABASE.TABLE'"));
        }
        let in_url = (given.text("user"), given.text("password"));
        let (user, password) = match &target.login {
            Some((user, password)) => (Some(user.as_str()), Some(password.as_str())),
            None => in_url,
        };
        let mut setup = Vec::from_iter(given.text("sessionVariables").and_then(set_variables));
        if given.flag("jdbcCompliantTruncation")? != Some(false) {
            let strict = "CONCAT_WS(',', NULLIF(@@sql_mode, ''), 'STRICT_TRANS_TABLES')";
            setup.push(format!("SET sql_mode = {strict}"));
        }
        let server_zone = server_zone(&given, target.zone, &mut setup)?;
        let tls = Tls::of(&given, is_mariadb)?;
        Ok(Self {
            user: user.map(Into::into),
            password: password.map(Into::into),
            hosts_for_reading,
            hosts_for_writing,
            connect_timeout: given.timeout("connectTimeout")?,
            socket_timeout: given.timeout("socketTimeout")?,
            setup,
            server_zone,
            sends_fractions: given.flag("sendFractionalSeconds")? != Some(false),
            reading: reading(&given, is_mariadb)?,
            warnings: given.finish()?.into_iter().chain(tls.warning()).collect(),
            tls,
        })
    }
}

fn reading(given: &Parameters, is_mariadb: bool) -> Result<Reading> {
    let zero_dates = [
        ("EXCEPTION", ZeroDates::Fail),
        ("CONVERT_TO_NULL", ZeroDates::Null),
        ("convertToNull", ZeroDates::Null),
        ("ROUND", ZeroDates::Round),
    ];
    let usual = if is_mariadb { ZeroDates::Null } else { ZeroDates::Fail };
    let binary = [given.flag("useServerPrepStmts")?, given.flag("useCursorFetch")?];
    Ok(Reading {
        zero_dates: given.choice("zeroDateTimeBehavior", &zero_dates)?.unwrap_or(usual),
        tinyint1_is_boolean: given.flag("tinyInt1isBit")? != Some(false),
        year_is_date: given.flag("yearIsDateType")? != Some(false),
        floats_are_whole: binary.contains(&Some(true)),
    })
}

fn server_zone(given: &Parameters, own: Zone, setup: &mut Vec<String>) -> Result<ServerZone> {
    let is_forced = given.flag("forceConnectionTimeZoneToSession")? == Some(true);
    let named = match given.any(&["connectionTimeZone", "serverTimezone"]) {
        None | Some((_, "" | "LOCAL")) => ServerZone::Known(own),
        Some((_, "SERVER")) => ServerZone::Asked,
        Some((name, text)) => ServerZone::Known(Zone::parse(text).ok_or_else(|| {
            invalid(name, "names no time zone")
                .with_help("write it as Asia/Shanghai or GMT%2B8: a bare '+' stands for a space")
        })?),
    };
    if let (true, ServerZone::Known(zone)) = (is_forced, named) {
        let name = match zone {
            Zone::Region(region) => region.name().into(),
            Zone::Fixed { seconds_east } => {
                let (sign, minutes) =
                    (if seconds_east < 0 { '-' } else { '+' }, seconds_east.abs() / 60);
                format!("{sign}{:02}:{:02}", minutes / 60, minutes % 60)
            }
        };
        setup.push(format!("SET time_zone = '{name}'"));
    }
    let converts = given.flag("preserveInstants")? != Some(false);
    Ok(if converts { named } else { ServerZone::Known(own) })
}

/// One `SET` for assignments that commas or semicolons divide.
fn set_variables(text: &str) -> Option<String> {
    let (mut quote, mut is_escaped) = (None, false);
    let assignments = text.split(|character| {
        match (quote, character) {
            _ if is_escaped => is_escaped = false,
            (Some(_), '\\') => is_escaped = true,
            (Some(open), _) if open == character => quote = None,
            (None, '\'' | '"' | '`') => quote = Some(character),
            _ => {}
        }
        quote.is_none() && character == ';'
    });
    let assignments = super::list(assignments.filter(|it| !it.trim().is_empty()));
    (!assignments.is_empty()).then(|| format!("SET {assignments}"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn only_a_semicolon_outside_quotes_divides_variables(values in prop::collection::vec("[a;,'\"\\\\é]{0,6}", 1..4)) {
            let assignment = |value: &String| format!("@v='{}'", value.replace('\\', r"\\").replace('\'', r"\'"));
            let assignments = Vec::from_iter(values.iter().map(assignment));
            let expected = format!("SET {}", assignments.join(", "));
            prop_assert_eq!(set_variables(&(assignments.join(";") + ";")), Some(expected));
        }
    }
}
