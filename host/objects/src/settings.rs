//! The `SET` keys that tell how to reach S3. They hold for a whole process, as they do in Flink.

use std::collections::BTreeMap;

use mqflow_connector_api::{Error, Result};
use parking_lot::Mutex;

/// Flink passes each of these on to its clients.
const PREFIXES: [&str; 4] = ["s3.", "s3a.", "fs.s3a.", "presto.s3."];

static OF_THE_JOB: Mutex<Vec<(String, String)>> = Mutex::new(Vec::new());

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Setting {
    AccessKey,
    SecretKey,
    SessionToken,
    InstanceRole,
    Endpoint,
    Region,
    PathStyle,
    Tls,
}

impl Setting {
    /// Hadoop writes a dot where Presto writes a dash.
    fn named(key: &str) -> Option<Self> {
        let name = PREFIXES.iter().find_map(|prefix| key.strip_prefix(prefix))?;
        Some(match name.replace('-', ".").as_str() {
            "access.key" => Self::AccessKey,
            "secret.key" => Self::SecretKey,
            "session.token" => Self::SessionToken,
            "use.instance.credentials" => Self::InstanceRole,
            "endpoint" => Self::Endpoint,
            "region" | "endpoint.region" => Self::Region,
            "path.style.access" => Self::PathStyle,
            "ssl.enabled" | "connection.ssl.enabled" => Self::Tls,
            _ => return None,
        })
    }
}

pub fn is_setting(key: &str) -> bool {
    Setting::named(key).is_some()
}

/// Gives [`Folder::open`](crate::Folder::open) the job's settings. Of two for one thing, the later
/// counts.
pub fn configure(settings: impl IntoIterator<Item = (String, String)>) {
    *OF_THE_JOB.lock() = settings.into_iter().filter(|(key, _)| is_setting(key)).collect();
}

pub fn of_the_job() -> Vec<(String, String)> {
    OF_THE_JOB.lock().clone()
}

/// A value, with the setting or variable that gave it.
#[derive(Clone)]
pub struct Value {
    source: String,
    text: String,
}

impl Value {
    /// What goes into a header or a host's name.
    pub fn word(&self) -> Result<String> {
        match self.text.bytes().all(|byte| byte.is_ascii_graphic()) {
            true => Ok(self.text.clone()),
            false => Err(self.fault("has a space, or a character that is not plain ASCII")),
        }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn fault(&self, message: &str) -> Error {
        Error::configuration(format_args!("{} {message}", self.source))
    }
}

/// The settings and the environment. An empty value counts as none.
pub struct Given {
    settings: BTreeMap<Setting, Value>,
    variables: BTreeMap<String, Value>,
}

impl Given {
    pub fn new(
        settings: impl IntoIterator<Item = (String, String)>,
        environment: impl IntoIterator<Item = (String, String)>,
    ) -> Self {
        let value = |source, text: String| Value { source, text: text.trim().into() };
        let settings = settings.into_iter().filter_map(|(key, text)| {
            Some((Setting::named(&key)?, value(format!("the setting '{key}'"), text)))
        });
        let variables = (environment.into_iter())
            .map(|(name, text)| (name.clone(), value(format!("the variable {name}"), text)));
        Self { settings: settings.collect(), variables: variables.collect() }
    }

    pub fn setting(&self, setting: Setting) -> Option<&Value> {
        self.settings.get(&setting).filter(|value| !value.text.is_empty())
    }

    pub fn variable(&self, name: &str) -> Option<&Value> {
        self.variables.get(name).filter(|value| !value.text.is_empty())
    }

    pub fn switch(&self, setting: Setting) -> Result<Option<bool>> {
        let parse = |value: &Value| {
            value.text.to_lowercase().parse().map_err(|_| value.fault("must be true or false"))
        };
        self.setting(setting).map(parse).transpose()
    }
}
