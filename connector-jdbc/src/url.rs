//! `jdbc:` URLs. They may hold a password, so no error quotes any part of one that could be it.

use mqflow_connector_api::{Error, Result};

/// `jdbc:SCHEME://HOST[:PORT][,…]/DATABASE?NAME=VALUE&…`
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Url {
    /// Such as `postgresql` or `mysql:loadbalance`.
    pub scheme: String,
    /// At least one. An IPv6 address has no brackets.
    pub hosts: Vec<(String, Option<u16>)>,
    /// May be empty.
    pub database: String,
    /// Decoded, in their order. A login before the hosts comes first, as `user` and `password`.
    pub parameters: Vec<(String, String)>,
}

pub fn invalid(message: impl std::fmt::Display) -> Error {
    Error::option("url", message)
}

fn malformed(cause: &str) -> Error {
    invalid(cause).with_help("write it as 'jdbc:postgresql://HOST:PORT/DATABASE?NAME=VALUE&…', or with 'mysql' or 'mariadb'")
}

/// The word after `jdbc:`, which names the kind of database.
pub fn kind_of(text: &str) -> Result<&str> {
    let kind = text.trim().strip_prefix("jdbc:").and_then(|rest| Some(rest.split_once(':')?.0));
    let is_word = |kind: &&str| kind.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    kind.filter(is_word).ok_or_else(|| malformed("is not a JDBC URL"))
}

impl Url {
    pub fn parse(text: &str) -> Result<Self> {
        let kind = kind_of(text)?;
        let rest = &text.trim()["jdbc:".len()..];
        let (place, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (scheme, authority, database) = match place.split_once("://") {
            Some((scheme, rest)) => {
                let (authority, database) = rest.split_once('/').unwrap_or((rest, ""));
                (scheme, authority, database)
            }
            // `jdbc:postgresql:shop` is a database on this machine.
            None => (kind, "", place[kind.len() + 1..].trim_start_matches('/')),
        };
        // What looks like a scheme or a database here may be a piece of a password.
        if database.contains(['@', ';', '=', ':']) || scheme.contains(['@', ';', '=']) {
            return Err(malformed("has a login or parameters where the database's name belongs"));
        }
        let mut url =
            Self { scheme: scheme.into(), database: decode(database)?, ..Self::default() };
        let (login, hosts) = authority.rsplit_once('@').unwrap_or(("", authority));
        for (name, value) in ["user", "password"].into_iter().zip(login.splitn(2, ':')) {
            if !value.is_empty() {
                url.parameters.push((name.into(), decode(value)?));
            }
        }
        url.hosts = hosts.split(',').map(host_and_port).collect::<Result<_>>()?;
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
            url.parameters.push((name.trim().into(), decode(value)?));
        }
        Ok(url)
    }

    /// The last value of a parameter.
    pub fn parameter(&self, name: &str) -> Option<&str> {
        self.parameters.iter().rfind(|(it, _)| it == name).map(|(_, value)| value.as_str())
    }

    /// The error for a parameter that no driver knows. One that follows a password may be the
    /// rest of it, cut off at an `&`, and so is not named.
    pub fn unknown_parameter(&self, name: &str) -> Error {
        let names = self.parameters.iter().map(|(name, _)| name.as_str());
        let before = names.take_while(|it| *it != name).last().unwrap_or_default();
        if before.to_lowercase().contains("password") {
            return invalid(format_args!("has a parameter after '{before}' that is not supported"))
                .with_help("remove it; or if the password has an '&', write that as %26");
        }
        invalid(format_args!("has the parameter '{name}', which is not supported"))
            .with_help("remove it, or check its spelling")
    }

    /// The hosts, with no secret.
    pub fn addresses(&self, default_port: u16) -> String {
        let address = |(host, port): &(String, Option<u16>)| {
            let port = port.unwrap_or(default_port);
            if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
        };
        self.hosts.iter().map(address).collect::<Vec<_>>().join(",")
    }
}

fn host_and_port(text: &str) -> Result<(String, Option<u16>)> {
    let text = text.trim();
    let (host, port) = match text.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        Some(parts) => parts,
        None => text.split_at(text.find(':').unwrap_or(text.len())),
    };
    if !host.chars().all(|c| c.is_alphanumeric() || ".-_:%".contains(c)) {
        return Err(malformed("has a host that is neither a name nor an address"));
    }
    let number = port.strip_prefix(':').and_then(|port| port.parse().ok()).filter(|it| *it > 0);
    if number.is_none() && !port.is_empty() {
        return Err(malformed("has a port that is not a number from 1 to 65535"));
    }
    Ok((if host.is_empty() { "localhost" } else { host }.into(), number))
}

/// As Java's `URLDecoder` does.
fn decode(text: &str) -> Result<String> {
    let fault = || invalid("has a '%' that starts no UTF-8 escape").with_help("write it as %25");
    let mut bytes = text.bytes();
    let mut decoded = Vec::with_capacity(text.len());
    while let Some(byte) = bytes.next() {
        let mut digit =
            || bytes.next().and_then(|it| char::from(it).to_digit(16)).ok_or_else(fault);
        decoded.push(match byte {
            b'%' => (digit()? * 16 + digit()?) as u8,
            b'+' => b' ',
            _ => byte,
        });
    }
    String::from_utf8(decoded).map_err(|_| fault())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn encoded(text: &str) -> String {
        text.bytes().map(|byte| format!("%{byte:02X}")).collect()
    }

    #[test]
    fn short_forms_mean_this_machine() {
        for (text, database) in [
            ("jdbc:postgresql:shop", "shop"),
            ("jdbc:postgresql:/", ""),
            ("jdbc:postgresql:///shop?ssl", "shop"),
        ] {
            let url = Url::parse(text).unwrap();
            assert_eq!((&*url.addresses(5432), &*url.database), ("localhost:5432", database));
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_url_is_read_back_as_it_was_written(
            hosts in prop::collection::vec(("[a-z][a-z0-9.-]{0,9}|::1", prop::option::of(1..=u16::MAX)), 1..4),
            database in ".{0,8}",
            parameters in prop::collection::vec(("[a-zA-Z]{1,9}", ".{0,9}"), 0..4),
        ) {
            let address = |(host, port): &(String, Option<u16>)| {
                let host = if host.contains(':') { format!("[{host}]") } else { host.clone() };
                host + &port.map(|port| format!(":{port}")).unwrap_or_default()
            };
            let addresses: Vec<_> = hosts.iter().map(address).collect();
            let query: Vec<_> = parameters.iter().map(|(name, value)| format!("{name}={}", encoded(value))).collect();
            let text = format!("jdbc:mysql://{}/{}?{}", addresses.join(","), encoded(&database), query.join("&"));
            let expected = Url { scheme: "mysql".into(), hosts, database, parameters };
            prop_assert!(Url::parse(&text).unwrap() == expected);
        }

        #[test]
        fn no_error_or_address_shows_a_password(
            before in "[/:@%,;=\\[\\]é+]{0,3}",
            after in "[/:@?&%,;=\\[\\]é+]{0,3}",
            form in 0..3usize,
        ) {
            let password = format!("{before}SECRET{after}");
            let text = [
                format!("jdbc:mysql://ann:{password}@db/shop"),
                format!("jdbc:postgresql://db/shop?password={password}"),
                format!("jdbc:mysql://db/shop;password={password}"),
            ];
            // A raw `@` and then a `/` or `?` make another, valid URL.
            prop_assume!(form > 0 || !(before.contains('@') && after.contains(['/', '?'])));
            let shown = match Url::parse(&text[form]) {
                Ok(url) => format!("{} {} {}", url.scheme, url.addresses(1), url.database),
                Err(error) => format!("{error:?}"),
            };
            prop_assert!(!shown.contains("SECRET"), "{shown}");
        }

        #[test]
        fn no_text_makes_it_panic(text in "(jdbc:)?(mysql:)?(//)?[a-c/:@?&%,=\\[\\]é0-9 ]{0,20}") {
            let _ = Url::parse(&text);
        }
    }
}
