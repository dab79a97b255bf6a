//! Where a registry is and how to reach it.

use std::time::Duration;

use mqflow_connector_api::{Options, Result};
use mqflow_formats::registry::{URL, either_spelling};
use reqwest::header::{HeaderMap, HeaderValue};
use reqwest::{Proxy, Url};

use super::login::{self, Login};
use super::properties::Properties;
use super::tls::Tls;

/// Confluent's client waits a minute, but that would keep the next URL waiting too.
const CONNECT_TIMEOUT_MS: u64 = 10_000;
const READ_TIMEOUT_MS: u64 = 60_000;

/// Confluent Cloud wants them beside a bearer token.
const HEADERS: [(&str, &str); 2] = [
    ("bearer.auth.logical.cluster", "target-sr-cluster"),
    ("bearer.auth.identity.pool.id", "confluent-identity-pool-id"),
];

pub struct Settings {
    pub addresses: Vec<Address>,
    pub login: Login,
    pub headers: HeaderMap,
    pub tls: Tls,
    pub proxy: Option<Proxy>,
    pub connect_timeout: Duration,
    pub read_timeout: Duration,
}

pub struct Address {
    /// It has no login, and so may be shown.
    pub url: String,
    /// The header for the login that was part of it.
    pub authorization: Option<HeaderValue>,
}

impl Settings {
    pub fn new(options: &Options) -> Result<Self> {
        let given = options.given().filter(|(key, _)| key.ends_with(URL));
        let urls = given.flat_map(|(_, urls)| urls.split(','));
        urls.filter_map(|url| split_login(url).0).for_each(login::remember);
        let mut properties = Properties::new(options)?;
        let addresses = addresses(options)?;
        let login = Login::new(&mut properties, &addresses)?;
        let mut headers = HeaderMap::new();
        for (name, header) in HEADERS {
            if let Some(property) = properties.take(name) {
                headers.insert(header, login::header(&property, "")?);
            }
        }
        let mut timeout = |name, default: u64| -> Result<Duration> {
            // Java's zero is for ever, and a day stands in for it.
            let millis = properties.take_number(name)?.unwrap_or(default);
            Ok(Duration::from_millis(if millis == 0 { 86_400_000 } else { millis.min(86_400_000) }))
        };
        let settings = Self {
            connect_timeout: timeout("http.connect.timeout.ms", CONNECT_TIMEOUT_MS)?,
            read_timeout: timeout("http.read.timeout.ms", READ_TIMEOUT_MS)?,
            tls: Tls::new(&mut properties)?,
            proxy: proxy(&mut properties)?,
            addresses,
            login,
            headers,
        };
        properties.refuse_the_rest().map(|()| settings)
    }
}

/// No error quotes the option, as a mistyped URL hides its password from us.
fn addresses(options: &Options) -> Result<Vec<Address>> {
    let Some((key, urls)) = either_spelling(options, URL)? else {
        let help = "give the schema registry's URL, such as 'http://localhost:8081'";
        return Err(options.invalid(URL, "is required").with_help(help));
    };
    let address = |given: &str| {
        let (user_info, rest) = split_login(given);
        let url = web_url(&rest).filter(|it| it.query().is_none() && it.fragment().is_none())?;
        let url = url.as_str().trim_end_matches('/').into();
        Some(Address { url, authorization: user_info.map(login::basic) })
    };
    urls.trim().trim_end_matches(',').split(',').map(address).collect::<Option<_>>().ok_or_else(
        || {
            options
                .invalid(&key, "must be URLs that start with http:// or https:// and have no query")
                .with_help("put commas between several; a login with a comma goes in 'user-info'")
        },
    )
}

pub fn web_url(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(|url| ["http", "https"].contains(&url.scheme()))
}

/// As in Confluent's client, the login is taken as it is written, with no percent-decoding.
fn split_login(url: &str) -> (Option<&str>, String) {
    let (scheme, rest) = url.trim().split_once("://").unwrap_or(("", url));
    match rest.rsplit_once('@') {
        Some((user_info, place)) => (Some(user_info), format!("{scheme}://{place}")),
        None => (None, url.trim().into()),
    }
}

fn proxy(properties: &mut Properties) -> Result<Option<Proxy>> {
    let Some(host) = properties.take("proxy.host") else { return Ok(None) };
    let port: Option<u16> = properties.take_number("proxy.port")?;
    let port = port.ok_or_else(|| host.invalid("needs the property `proxy.port`"))?;
    let proxy = Proxy::all(format!("http://{}:{port}", host.value.trim()));
    proxy.map(Some).map_err(|_| host.invalid("is not the name of a host"))
}
