//! Turns a table's `properties.*`, in the Java client's spelling, into librdkafka's configuration.

mod defaults;
mod gssapi;
mod jaas;
mod keys;
mod oauthbearer;
mod sasl;
mod stores;
#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, HashMap};
use std::fmt::Display;
use std::hash::{DefaultHasher, Hash, Hasher};

use mqflow_connector_api::{Options, Result};
use rdkafka::ClientConfig;
use rdkafka::error::KafkaError;
use rdkafka::types::RDKafkaConfRes::RD_KAFKA_CONF_UNKNOWN;

use self::sasl::Login;
use self::stores::Stores;
use crate::descriptor::SERVERS;
use crate::embedded;
use crate::wire::Path;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Consumer,
    /// A consumer that joins its group.
    Member,
    Producer,
}

/// Properties that are options of the source.
const READ_BY_SOURCE: [&str; 2] = ["group.id", "auto.offset.reset"];
const PROTOCOL: &str = "security.protocol";

pub struct Properties {
    config: ClientConfig,
    stores: Stores,
    login: Login,
    pub embedded: bool,
    pub path: Path,
    pub warnings: Vec<String>,
}

#[derive(Clone, Copy, Default)]
struct Protocol {
    sasl: bool,
    tls: bool,
}

impl Properties {
    /// Checks the properties with no network, and reads no file.
    pub fn translate(options: &Options, role: Role) -> Result<Self> {
        if options.list(SERVERS, ',').is_empty() {
            return Err(options.invalid(SERVERS, "names no broker"));
        }
        let given = options.under("properties.");
        let protocol = Protocol::parse(&given)?;
        let mut properties = Self {
            config: ClientConfig::new(),
            stores: Stores::default(),
            login: Login::default(),
            embedded: embedded::is_chosen(options),
            path: Path::Batches,
            warnings: Vec::new(),
        };
        properties.take_all(&given, role, protocol)?;
        let Self { config, stores, login, warnings, .. } = &mut properties;
        if protocol.sasl {
            *login = Login::parse(&given, config, warnings)?;
        }
        if protocol.tls {
            *stores = Stores::parse(&given, warnings)?;
        }
        defaults::apply(config, options, role)?;
        properties.path = Path::choose(options, &properties.config, role)?;
        Ok(properties)
    }

    /// The configuration of a client that is about to connect. Reads the stores.
    pub fn load(&self) -> Result<ClientConfig> {
        let mut config = self.config.clone();
        self.stores.load_into(&mut config)?;
        self.login.load_into(&mut config)?;
        if self.embedded {
            config.set("bootstrap.servers", embedded::address()?);
            config.set("allow.auto.create.topics", "true");
        }
        Ok(config)
    }

    /// Equal for tables that list the same brokers, in any order.
    pub fn cluster(&self) -> String {
        let servers = self.config.get("bootstrap.servers").unwrap_or_default().to_lowercase();
        let servers: BTreeSet<&str> = servers.split(',').map(str::trim).collect();
        Vec::from_iter(servers).join(",")
    }

    /// Equal for sinks that can share one producer. It holds no secret.
    pub fn producer_digest(&self) -> String {
        let mut hasher = DefaultHasher::new();
        (self.config.config_map(), &self.stores, &self.login).hash(&mut hasher);
        self.path.is_batches().hash(&mut hasher);
        format!("{:016x}", hasher.finish())
    }

    fn take_all(&mut self, given: &Options, role: Role, protocol: Protocol) -> Result<()> {
        let mut pairs: Vec<_> = given.given().collect();
        pairs.sort_by_key(|(key, _)| keys::precedence(key));
        let mut spellings = HashMap::<&str, &str>::new();
        for (key, value) in pairs {
            if key.contains('\0') || value.contains('\0') {
                return Err(given.invalid(key, "may not hold a NUL character"));
            }
            if protocol.sasl && sasl::reads(given, key) {
                continue;
            }
            let name = keys::canonical(key, role);
            if let Some(reason) = keys::why_without_effect(name, role).or(protocol.leaves_out(name))
            {
                self.warnings.push(no_effect(key, reason));
            } else if let Some(first) = spellings.get(name) {
                self.warnings.push(overridden(key, first));
            } else if !(READ_BY_SOURCE.contains(&key)
                || stores::KEYS.contains(&key)
                || key == sasl::JAAS)
            {
                spellings.insert(name, key);
                self.take(given, key, role)?;
            }
        }
        Ok(())
    }

    fn take(&mut self, given: &Options, key: &str, role: Role) -> Result<()> {
        let written = given.text(key)?;
        let value = written.trim();
        let (name, value) = match keys::canonical(key, role) {
            name @ "sasl.password" => (name, written.into()),
            name @ "ssl.endpoint.identification.algorithm" if value.is_empty() => {
                (name, "none".into())
            }
            name @ (PROTOCOL | "acks" | "compression.type") => (name, value.to_lowercase()),
            name @ "ssl.cipher.suites" => match self.openssl_ciphers(value) {
                ciphers if ciphers.is_empty() => return Ok(()),
                ciphers => (name, ciphers),
            },
            "compression.gzip.level" | "compression.lz4.level" | "compression.zstd.level" => {
                let codec = given.get("compression.type").unwrap_or_default().trim().to_lowercase();
                if key != format!("compression.{codec}.level") {
                    self.warnings.push(no_effect(key, "that codec is not in use"));
                    return Ok(());
                }
                ("compression.level", given.number::<i32>(key)?.clamp(-1, 12).to_string())
            }
            name => {
                let number = keys::native_number(key, value, role);
                (name, number.map_or_else(|| value.into(), |number| number.to_string()))
            }
        };
        match ClientConfig::new().set(name, &value).create_native_config() {
            Ok(_) => {
                self.config.set(name, value);
            }
            Err(KafkaError::ClientConfig(RD_KAFKA_CONF_UNKNOWN, ..)) => {
                let hint =
                    keys::nearest(key).map(|near| format!("; did you mean 'properties.{near}'?"));
                let reason = format!("Kafka's clients do not know it{}", hint.unwrap_or_default());
                self.warnings.push(no_effect(key, reason));
            }
            // Only numbers and choices can be refused, and neither is a secret.
            Err(KafkaError::ClientConfig(_, cause, ..)) => {
                return Err(given.invalid(key, format_args!("is refused: {}", cause.trim())));
            }
            Err(_) => return Err(given.invalid(key, "is refused by the Kafka client")),
        }
        Ok(())
    }

    /// Java lists suites by their standard names. OpenSSL has its own, which pass unchanged.
    fn openssl_ciphers(&mut self, suites: &str) -> String {
        let mut ciphers = Vec::new();
        for suite in suites.split(',').map(str::trim).filter(|suite| !suite.is_empty()) {
            match openssl::ssl::cipher_name(suite) {
                _ if !suite.starts_with("TLS_") => ciphers.push(suite),
                cipher if cipher.contains('-') => ciphers.push(cipher),
                _ => self.warnings.push(format!(
                    "in 'properties.ssl.cipher.suites', {suite} has no effect: only OpenSSL's \
                     suites for TLS 1.2 can be chosen"
                )),
            }
        }
        ciphers.join(":")
    }
}

impl Protocol {
    fn parse(given: &Options) -> Result<Self> {
        let protocols = [
            ("PLAINTEXT", Self { sasl: false, tls: false }),
            ("SSL", Self { sasl: false, tls: true }),
            ("SASL_PLAINTEXT", Self { sasl: true, tls: false }),
            ("SASL_SSL", Self { sasl: true, tls: true }),
        ];
        if given.is_given(PROTOCOL) {
            given.choice(PROTOCOL, &protocols)
        } else {
            Ok(Self::default())
        }
    }

    fn leaves_out(self, name: &str) -> Option<&'static str> {
        match name.split('.').next() {
            Some("sasl") if !self.sasl => Some("'properties.security.protocol' does not use SASL"),
            Some("ssl") if !self.tls => Some("'properties.security.protocol' does not use SSL"),
            _ => None,
        }
    }
}

/// Whether a replica's source heeds this property.
pub fn is_for_members(key: &str) -> bool {
    key.starts_with("sasl.")
        || keys::why_without_effect(keys::canonical(key, Role::Member), Role::Member).is_none()
}

fn no_effect(key: &str, reason: impl Display) -> String {
    format!("'properties.{key}' has no effect: {reason}")
}

fn overridden(key: &str, winner: &str) -> String {
    no_effect(key, format_args!("'properties.{winner}' sets the same"))
}
