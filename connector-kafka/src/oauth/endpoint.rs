//! Gets one token: by OAuth's client credentials grant, or from a file.

use std::fmt::Display;
use std::io::Read;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use mqflow_connector_api::{Error, Result};
use reqwest::blocking::Client;
use reqwest::{Certificate, Identity, StatusCode, Url, redirect};
use serde::{Deserialize, Serialize};
use serde_json::Value;

const MOST_REPLY_BYTES: u64 = 1 << 20;
const LONGEST_LIFETIME: Duration = Duration::from_secs(366 * 86_400);
/// The rest of a refusal may quote the request, and so the secret.
const ERROR_CODES: [&str; 6] = [
    "invalid_request",
    "invalid_client",
    "invalid_grant",
    "unauthorized_client",
    "unsupported_grant_type",
    "invalid_scope",
];

/// Not `Debug`, as it holds secrets.
#[derive(Clone, Default, Hash, Serialize, Deserialize)]
pub struct Endpoint {
    pub url: String,
    pub client_id: String,
    pub client_secret: String,
    pub scope: Option<String>,
    /// Names and values that go to the broker with each token.
    pub extensions: Vec<(String, String)>,
    pub timeout: Duration,
    pub trusted_pem: Option<String>,
    /// A certificate chain and its key.
    pub identity_pem: Option<(String, String)>,
}

pub struct Token {
    pub text: String,
    pub expires: SystemTime,
}

impl Token {
    pub fn time_left(&self) -> Duration {
        self.expires.duration_since(SystemTime::now()).unwrap_or_default()
    }
}

impl Endpoint {
    pub fn fetch(&self) -> Result<Token> {
        let url = Url::parse(&self.url).map_err(Error::configuration)?;
        // The rest of an address may hold a secret.
        let place = match url.scheme() {
            "file" => url.path().into(),
            _ => url.origin().ascii_serialization(),
        };
        let token = match url.to_file_path().ok().filter(|_| url.scheme() == "file") {
            Some(path) => std::fs::File::open(path)
                .and_then(read_text)
                .map_err(Error::retryable)
                .and_then(|text| token_of(text.trim(), None)),
            None => self.request(url),
        };
        token.map_err(|error| error.at(format_args!("cannot get a token from {place}")))
    }

    fn request(&self, url: Url) -> Result<Token> {
        let mut form = vec![("grant_type", "client_credentials")];
        form.extend(self.scope.as_deref().map(|scope| ("scope", scope)));
        let client = self.client().map_err(|cause| Error::configuration(root_cause(&cause)))?;
        let request = client.post(url).basic_auth(&self.client_id, Some(&self.client_secret));
        let reply = (request.header("accept", "application/json").form(&form).send())
            .map_err(|cause| Error::retryable(root_cause(&cause.without_url())))?;
        let status = reply.status();
        let body = read_text(reply).map_err(|cause| Error::retryable(root_cause(&cause)))?;
        token_in_reply(status, &serde_json::from_str(&body).unwrap_or_default())
    }

    /// As in Java, no proxy is taken from the environment. A redirect could lead the secret astray.
    fn client(&self) -> reqwest::Result<Client> {
        let mut client =
            Client::builder().no_proxy().redirect(redirect::Policy::none()).timeout(self.timeout);
        if let Some(pem) = &self.trusted_pem {
            client = client.tls_certs_only(Certificate::from_pem_bundle(pem.as_bytes())?);
        }
        if let Some((chain, key)) = &self.identity_pem {
            client = client.identity(Identity::from_pkcs8_pem(chain.as_bytes(), key.as_bytes())?);
        }
        client.build()
    }
}

fn read_text(input: impl Read) -> std::io::Result<String> {
    std::io::read_to_string(input.take(MOST_REPLY_BYTES))
}

fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}

fn token_in_reply(status: StatusCode, reply: &Value) -> Result<Token> {
    if status.is_server_error() || matches!(status.as_u16(), 408 | 429) {
        return Err(Error::retryable(format_args!("it answers {status}")));
    } else if !status.is_success() {
        let code = ERROR_CODES.iter().find(|code| reply["error"] == **code);
        let code = code.map(|code| format!(" ({code})")).unwrap_or_default();
        return Err(Error::configuration(format_args!("it answers {status}{code}"))
            .with_help("check the endpoint's address, and the client's id, secret and scope"));
    }
    let text = reply["access_token"].as_str().or(reply["id_token"].as_str());
    token_of(text.unwrap_or_default(), seconds(&reply["expires_in"]))
}

/// The token's own time is what the broker goes by.
fn token_of(text: &str, lifetime: Option<Duration>) -> Result<Token> {
    let unusable = |cause: &dyn Display| {
        Error::configuration(cause).with_help("check that this is the provider's token endpoint")
    };
    if text.is_empty() || !text.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(unusable(&"it gives no usable token"));
    }
    let now = SystemTime::now();
    let claimed = claims(text).and_then(|claims| UNIX_EPOCH.checked_add(seconds(&claims["exp"])?));
    let told = lifetime.map(|lifetime| now + lifetime.min(LONGEST_LIFETIME));
    match claimed.into_iter().chain(told).min() {
        None => Err(unusable(&"it does not say when its token expires")),
        Some(expires) if expires <= now => Err(Error::retryable("its token has expired")
            .with_help("check that this machine's clock is right")),
        Some(expires) => {
            Ok(Token { text: text.into(), expires: expires.min(now + LONGEST_LIFETIME) })
        }
    }
}

fn claims(token: &str) -> Option<Value> {
    let payload = token.split('.').nth(1)?.trim_end_matches('=');
    serde_json::from_slice(&URL_SAFE_NO_PAD.decode(payload).ok()?).ok()
}

/// Some providers write the number as text.
fn seconds(value: &Value) -> Option<Duration> {
    Duration::try_from_secs_f64(value.as_f64().or_else(|| value.as_str()?.parse().ok())?).ok()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    fn expiring_at(seconds: f64) -> String {
        format!("e30.{}.", URL_SAFE_NO_PAD.encode(json!({ "exp": seconds }).to_string()))
    }

    #[test]
    fn the_earlier_of_the_two_expiries_counts() {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs_f64();
        for (token, expires_in) in [
            (expiring_at(now + 3600.0), json!(90_000)),
            (expiring_at(now + 3600.0), Value::Null),
            (expiring_at(now + 90_000.0), json!(3600)),
            ("opaque".into(), json!("3600")),
        ] {
            let reply = json!({ "access_token": token, "expires_in": expires_in });
            let left = token_in_reply(StatusCode::OK, &reply).unwrap().time_left();
            assert!((1800..=3600).contains(&left.as_secs()), "{reply}");
        }
    }

    #[test]
    fn only_an_outage_is_retried_and_no_reply_is_quoted() {
        for (status, reply, is_retried, expected) in [
            (503, json!({}), true, "503"),
            (429, json!({}), true, "429"),
            (401, json!({ "error": "invalid_client" }), false, "(invalid_client)"),
            (400, json!({ "error": "hunter2" }), false, "400"),
            (302, json!({}), false, "302"),
            (200, json!({ "access_token": "hunter2" }), false, "when its token expires"),
            (200, json!({ "access_token": "hunter2\u{1}" }), false, "no usable token"),
        ] {
            let error = token_in_reply(status.try_into().unwrap(), &reply).err().unwrap();
            assert_eq!(error.is_retryable(), is_retried, "{error}");
            assert!(error.message.contains(expected) && !error.message.contains("hunter2"));
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn no_time_gives_a_token_that_outlives_the_limit(claimed: f64, told: f64) {
            let reply = json!({ "access_token": expiring_at(claimed), "expires_in": told });
            if let Ok(token) = token_in_reply(StatusCode::OK, &reply) {
                prop_assert!(token.time_left() <= LONGEST_LIFETIME);
            }
        }
    }
}
