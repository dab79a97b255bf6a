//! The properties of an OAUTHBEARER login.

use std::time::Duration;

use mqflow_connector_api::{Error, Options, Result};
use rdkafka::ClientConfig;
use reqwest::Url;

use super::sasl::{JAAS, Line, class_of};
use super::stores::{self, Stores};
use crate::oauth::Endpoint;

const URL: &str = "sasl.oauthbearer.token.endpoint.url";
/// Java's name, then librdkafka's.
const CLIENT_ID: [&str; 2] =
    ["sasl.oauthbearer.client.credentials.client.id", "sasl.oauthbearer.client.id"];
const CLIENT_SECRET: [&str; 2] =
    ["sasl.oauthbearer.client.credentials.client.secret", "sasl.oauthbearer.client.secret"];
const SCOPE: &str = "sasl.oauthbearer.scope";
const URL_ENCODE: &str = "sasl.oauthbearer.header.urlencode";
const HANDLER: &str = "sasl.login.callback.handler.class";
const RETRIEVER: &str = "sasl.oauthbearer.jwt.retriever.class";
const TIMEOUTS: [&str; 2] = ["sasl.login.connect.timeout.ms", "sasl.login.read.timeout.ms"];
const DEFAULT_TIMEOUT_MILLIS: u32 = 5000;
const EXTENSION: &str = "extension_";

pub const KEYS: [&str; 11] = [
    URL,
    CLIENT_ID[0],
    CLIENT_ID[1],
    CLIENT_SECRET[0],
    CLIENT_SECRET[1],
    SCOPE,
    URL_ENCODE,
    HANDLER,
    RETRIEVER,
    TIMEOUTS[0],
    TIMEOUTS[1],
];
pub const FORM: &str = "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required \
                        clientId=\"…\" clientSecret=\"…\";";

/// The classes whose work the connector does.
const CLASSES: [(&str, &[&str]); 2] = [
    (HANDLER, &["OAuthBearerLoginCallbackHandler"]),
    (RETRIEVER, &["DefaultJwtRetriever", "ClientCredentialsJwtRetriever", "FileJwtRetriever"]),
];

#[derive(Hash)]
pub struct Settings {
    endpoint: Endpoint,
    /// As in Java, those for the endpoint are options of the login module.
    stores: Stores,
}

impl Settings {
    pub fn parse(given: &Options, line: &mut Line) -> Result<Self> {
        for (key, classes) in CLASSES {
            if let Some(class) = given.get(key).map(class_of).filter(|it| !classes.contains(it)) {
                let cause = format!("names {class}, but the connector runs no Java classes");
                return Err(given.invalid(key, cause).with_help(format_args!(
                    "it does the work of {}, with 'properties.{URL}'",
                    classes.join(", ")
                )));
            }
        }
        let url = given.get(URL).and_then(|url| Url::parse(url.trim()).ok());
        let url = url.filter(|url| match url.scheme() {
            "file" => url.to_file_path().is_ok(),
            scheme => matches!(scheme, "http" | "https"),
        });
        let url = url.ok_or_else(|| {
            given.invalid(URL, "must be an https, http or file URL for OAUTHBEARER")
        })?;
        let mut timeout = Duration::ZERO;
        for key in TIMEOUTS {
            let millis = given.optional(key, Options::number)?.unwrap_or(DEFAULT_TIMEOUT_MILLIS);
            timeout += Duration::from_millis(millis.max(1).into());
        }
        let extensions = extensions(line)?;
        let mut endpoint =
            Endpoint { url: url.to_string(), extensions, timeout, ..Endpoint::default() };
        if url.scheme() == "file" {
            return Ok(Self { endpoint, stores: Stores::default() });
        }
        endpoint.client_id = credential(given, line, CLIENT_ID, "clientId")?;
        endpoint.client_secret = credential(given, line, CLIENT_SECRET, "clientSecret")?;
        endpoint.scope = value(given, line, &[SCOPE], "scope");
        let names = stores::KEYS.into_iter().chain([stores::KEY_PASSWORD]);
        let tls = Options::new(names.filter_map(|name| Some((name, line.take(name)?))));
        Ok(Self { endpoint, stores: Stores::parse(&tls, &mut Vec::new()).map_err(in_line)? })
    }

    /// Reads the stores.
    pub fn load(&self) -> Result<Endpoint> {
        let mut loaded = ClientConfig::new();
        self.stores.load_into(&mut loaded).map_err(in_line)?;
        let pem = |key| loaded.get(key).map(String::from);
        Ok(Endpoint {
            trusted_pem: pem("ssl.ca.pem"),
            identity_pem: pem("ssl.certificate.pem").zip(pem("ssl.key.pem")),
            ..self.endpoint.clone()
        })
    }
}

fn in_line(mut error: Error) -> Error {
    error.message = error.message.replace("'properties.", "'");
    error.option = Some(format!("properties.{JAAS}"));
    error.at(format_args!("in 'properties.{JAAS}'"))
}

/// As in Java, a property wins over the login module's option.
fn value(given: &Options, line: &mut Line, keys: &[&str], option: &str) -> Option<String> {
    let in_line = line.take(option);
    let value = keys.iter().find_map(|key| given.get(key)).or(in_line.as_deref())?.trim();
    (!value.is_empty()).then(|| value.into())
}

fn credential(given: &Options, line: &mut Line, keys: [&str; 2], option: &str) -> Result<String> {
    let text = value(given, line, &keys, option).ok_or_else(|| {
        line.refuse(&format!("needs `{option}`, unless 'properties.{}' is set", keys[0]))
    })?;
    Ok(match given.optional(URL_ENCODE, Options::boolean)? {
        Some(true) => form_urlencoded::byte_serialize(text.as_bytes()).collect(),
        _ => text,
    })
}

/// RFC 7628 says what they may hold, and keeps `auth` for the token.
fn extensions(line: &mut Line) -> Result<Vec<(String, String)>> {
    let mut extensions = line.take_all(EXTENSION);
    for (name, value) in &mut extensions {
        name.drain(..EXTENSION.len());
        if name.is_empty() || name == "auth" || !name.bytes().all(|it| it.is_ascii_alphabetic()) {
            return Err(line.refuse("has an extension whose name is `auth`, or is not all letters"));
        } else if !value.bytes().all(|it| it.is_ascii_graphic() || b" \t\r\n".contains(&it)) {
            return Err(line.refuse(&format!("has more than ASCII text in `{EXTENSION}{name}`")));
        }
    }
    Ok(extensions)
}
