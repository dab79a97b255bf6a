//! One request to a registry, and whether its failure may pass.

use std::io::Read;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use mqflow_connector_api::{Error, Result};
use reqwest::StatusCode;
use reqwest::blocking::{Client, RequestBuilder};
use reqwest::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderValue};
use reqwest::redirect::Policy;
use serde_json::Value;

use super::login::Login;
use super::settings::{Address, Settings};
use crate::secrets;

const MEDIA_TYPE: &str = "application/vnd.schemaregistry.v1+json";
const MAX_REPLY_MIB: u64 = 16;
const QUOTED_CHARACTERS: usize = 500;
/// Confluent's code for an id that it lacks. A bare 404 only says that the path is wrong.
const NO_SUCH_SCHEMA: u64 = 40403;

pub struct Http {
    settings: Arc<Settings>,
    client: Client,
    /// The address that answered last.
    current: AtomicUsize,
    has_answered: AtomicBool,
}

struct Reply {
    status: StatusCode,
    /// Null if it is not JSON.
    body: Value,
    /// Its own words for a refusal.
    said: Option<String>,
}

impl Http {
    pub fn new(settings: Arc<Settings>) -> Result<Self> {
        // A redirect would turn a registration into a GET. Java reads no proxy from variables.
        let mut client = Client::builder().redirect(Policy::none()).no_proxy();
        if let Some(proxy) = &settings.proxy {
            client = client.proxy(proxy.clone());
        }
        // Requests are rare, and an idle connection would be dead by the next.
        client = client.pool_max_idle_per_host(0).connect_timeout(settings.connect_timeout);
        let client = settings.tls.load_into(client.timeout(settings.read_timeout))?.build();
        let client = client.map_err(|cause| {
            Error::fatal(format_args!("cannot set up the registry's client: {}", chain(&cause)))
        })?;
        Ok(Self { settings, client, current: 0.into(), has_answered: false.into() })
    }

    /// Posts `body`, or else gets. Tries each address once. `None` is the answer that there is no
    /// such schema. `read` takes what is wanted from any other.
    pub fn call<T>(
        &self,
        path: &str,
        body: Option<&Value>,
        read: impl Fn(&Value) -> Option<T>,
    ) -> Result<Option<T>> {
        let (addresses, first) = (&self.settings.addresses, self.current.load(Ordering::Relaxed));
        let mut errors = Vec::new();
        for index in (first..addresses.len()).chain(0..first) {
            let address = &addresses[index];
            let answer = self.ask(address, path, body).and_then(|reply| match reply.status {
                StatusCode::NOT_FOUND if reply.body["error_code"] == NO_SUCH_SCHEMA => Ok(None),
                StatusCode::OK => read(&reply.body).map(Some).ok_or_else(|| self.refusal(&reply)),
                _ => Err(self.refusal(&reply)),
            });
            match answer {
                Ok(answer) => {
                    self.current.store(index, Ordering::Relaxed);
                    self.has_answered.store(true, Ordering::Relaxed);
                    return Ok(answer);
                }
                Err(error) => errors.push(error.at(&address.url)),
            }
        }
        // One that is down may be the one that would agree.
        Err(errors.swap_remove(errors.iter().position(Error::is_retryable).unwrap_or(0)))
    }

    fn ask(&self, to: &Address, path: &str, body: Option<&Value>) -> Result<Reply> {
        let url = format!("{}{path}", to.url);
        let request = match body {
            Some(body) => {
                self.client.post(url).header(CONTENT_TYPE, MEDIA_TYPE).body(body.to_string())
            }
            None => self.client.get(url),
        };
        let (mut headers, login) = (self.settings.headers.clone(), self.authorization(to)?);
        headers.extend(login.clone().map(|login| (AUTHORIZATION, login)));
        let accepted = format!("{MEDIA_TYPE}, application/json");
        let mut reply = self.send(request.headers(headers).header(ACCEPT, accepted))?;
        // Issued tokens have no end, so they cannot be remembered as other secrets are.
        let token = login.as_ref().and_then(|it| it.to_str().ok()?.strip_prefix("Bearer "));
        reply.said =
            reply.said.map(|said| token.map_or(said.clone(), |it| said.replace(it, "***")));
        Ok(reply)
    }

    /// Requests are so rare that each gets a token of its own.
    fn authorization(&self, to: &Address) -> Result<Option<HeaderValue>> {
        let (url, client, scope) = match &self.settings.login {
            Login::InUrl => return Ok(to.authorization.clone()),
            Login::Header(header) => return Ok(Some(header.clone())),
            Login::TokenEndpoint { url, client, scope } => (url, client, scope),
        };
        let mut form = vec![("grant_type", "client_credentials")];
        form.extend(scope.as_deref().map(|scope| ("scope", scope)));
        let request = self.client.post(url.clone()).header(AUTHORIZATION, client).form(&form);
        let token = self.send(request).and_then(|reply| {
            let token = reply.body["access_token"].as_str().filter(|_| reply.status.is_success());
            let header = token.and_then(|token| format!("Bearer {token}").try_into().ok());
            let help = "check the endpoint's URL, and the client's id, secret and scope";
            header.ok_or_else(|| self.refusal(&reply).with_help(help))
        });
        token.map(Some).map_err(|error| error.at("its token endpoint"))
    }

    fn send(&self, request: RequestBuilder) -> Result<Reply> {
        let response = request.send().map_err(|cause| {
            let cause = chain(&cause.without_url());
            match cause.contains("certificate") || cause.contains("wrong version number") {
                true => self.fatal_at_first(cause).with_help("check the URL and the ssl options"),
                false => Error::retryable(cause),
            }
        })?;
        let (status, mut body) = (response.status(), Vec::new());
        let read = response.take((MAX_REPLY_MIB << 20) + 1).read_to_end(&mut body);
        if read.map_err(|cause| Error::retryable(chain(&cause)))? as u64 > MAX_REPLY_MIB << 20 {
            let cause = format!("its answer is larger than the limit of {MAX_REPLY_MIB} MiB");
            return Err(Error::fatal(cause));
        }
        let body: Value = serde_json::from_slice(&body).unwrap_or_default();
        let said = body["message"].as_str().or(body["error"].as_str()).map(Into::into);
        Ok(Reply { status, body, said })
    }

    fn refusal(&self, Reply { status, body, said }: &Reply) -> Error {
        // Secrets go before it is cut, which could leave a part of one.
        let said = said.as_deref().map(secrets::redact);
        let said =
            said.map(|it| format!(": {}", String::from_iter(it.chars().take(QUOTED_CHARACTERS))));
        let cause = format!("it answers {status}{}", said.unwrap_or_default());
        let has_own_code = body["error_code"].as_u64().is_some_and(|code| code > 999);
        match status.as_u16() {
            408 | 429 | 500.. => Error::retryable(cause),
            401 | 403 => self.fatal_at_first(cause).with_help("check the login and its rights"),
            409 => Error::fatal(cause).with_help(
                "give the table a 'schema' that is compatible with the subject's, or another subject",
            ),
            422 => Error::fatal(cause),
            404 if has_own_code => Error::fatal(cause),
            _ => self
                .fatal_at_first(format!("{cause}, and not with what was asked for"))
                .with_help("check that the URL leads to the registry's Confluent API"),
        }
    }

    /// What is a wrong setting at first is an outage once those settings have worked.
    fn fatal_at_first(&self, cause: String) -> Error {
        match self.has_answered.load(Ordering::Relaxed) {
            true => Error::retryable(cause),
            false => Error::fatal(cause),
        }
    }
}

/// An error's innermost cause says the most.
fn chain(error: &(dyn std::error::Error + 'static)) -> String {
    let causes = std::iter::successors(Some(error), |error| error.source());
    let mut texts = Vec::from_iter(causes.map(ToString::to_string));
    texts.dedup_by(|inner, outer| outer.contains(inner.as_str()));
    texts[texts.len().saturating_sub(2)..].join(": ")
}
