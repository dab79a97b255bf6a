//! How the client says who it is.

use base64::prelude::{BASE64_STANDARD, Engine};
use mqflow_connector_api::Result;
use reqwest::Url;
use reqwest::header::HeaderValue;

use super::properties::{Properties, Property};
use super::settings::{Address, web_url};
use crate::secrets;

pub enum Login {
    /// That of each URL, if it has one.
    InUrl,
    Header(HeaderValue),
    /// OAuth's client credentials.
    TokenEndpoint {
        url: Url,
        client: HeaderValue,
        scope: Option<String>,
    },
}

impl Login {
    /// Confluent's client passes over a login whose source is not named. Here it counts.
    pub fn new(properties: &mut Properties, addresses: &[Address]) -> Result<Self> {
        let is_in_url = addresses.iter().any(|address| address.authorization.is_some());
        let sources = ["basic", "bearer"]
            .map(|kind| properties.take(&format!("{kind}.auth.credentials.source")));
        let secrets = ["basic.auth.user.info", "bearer.auth.token"].map(|it| properties.take(it));
        let [basic_source, bearer_source] = sources.each_ref().map(Option::as_ref);
        let [user_info, token] = secrets.each_ref().map(Option::as_ref);
        let (basic_part, bearer_part) = (user_info.or(basic_source), token.or(bearer_source));
        let second = bearer_part.filter(|_| basic_part.is_some() || is_in_url);
        if let Some(second) = second.or(user_info.filter(|_| is_in_url)) {
            return Err(second.invalid("gives a second login").with_help("keep one login"));
        }
        if let Some(source) = basic_source.or(bearer_source) {
            let lacks = |what: &str| Err(source.invalid(format_args!("needs {what}")));
            match (basic_source.is_some(), source.value.trim().to_uppercase().as_str()) {
                (true, "USER_INFO") if user_info.is_none() => {
                    return lacks("'basic-auth.user-info' beside it");
                }
                (true, "URL") if !is_in_url => return lacks("a URL with `user:password@`"),
                (false, "STATIC_TOKEN") if token.is_none() => {
                    return lacks("'bearer-auth.token' beside it");
                }
                (true, "USER_INFO" | "URL") | (false, "STATIC_TOKEN") => {}
                (false, "OAUTHBEARER") if token.is_none() => {
                    return Self::token_endpoint(source, properties);
                }
                (true, _) => return Err(source.invalid("must be USER_INFO or URL")),
                (false, _) => {
                    let cause = "must be STATIC_TOKEN, or OAUTHBEARER with no static token";
                    return Err(source.invalid(cause));
                }
            }
        }
        Ok(match (user_info, token) {
            (Some(user_info), _) => {
                remember(&user_info.value);
                Self::Header(basic(&user_info.value))
            }
            (None, Some(token)) => Self::Header(header(token, "Bearer ")?),
            (None, None) => Self::InUrl,
        })
    }

    fn token_endpoint(source: &Property, properties: &mut Properties) -> Result<Self> {
        let mut required = |name: &str| {
            let lacking = || source.invalid(format_args!("needs the property `{name}`"));
            properties.take(name).ok_or_else(lacking)
        };
        let url = required("bearer.auth.issuer.endpoint.url")?;
        let id = required("bearer.auth.client.id")?.value;
        let client = format!("{id}:{}", required("bearer.auth.client.secret")?.value);
        remember(&client);
        let parsed = web_url(&url.value).filter(|it| !it.authority().contains('@'));
        Ok(Self::TokenEndpoint {
            url: parsed.ok_or_else(|| url.invalid("must be an HTTP URL with no login in it"))?,
            client: basic(&client),
            scope: properties.take("bearer.auth.scope").map(|scope| scope.value),
        })
    }
}

/// Keeps `user:password` out of all output, also where a server sends it back.
pub fn remember(user_info: &str) {
    let password = user_info.split_once(':').map_or(user_info, |(_, password)| password);
    [user_info, password, &BASE64_STANDARD.encode(user_info)]
        .into_iter()
        .for_each(secrets::remember_value);
}

pub fn basic(user_info: &str) -> HeaderValue {
    let text = format!("Basic {}", BASE64_STANDARD.encode(user_info));
    text.try_into().expect("Base64 is plain text")
}

pub fn header(property: &Property, prefix: &str) -> Result<HeaderValue> {
    let text = format!("{prefix}{}", property.value.trim());
    text.try_into().map_err(|_| property.invalid("has a character that no HTTP header can hold"))
}
