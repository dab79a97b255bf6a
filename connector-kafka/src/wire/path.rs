//! Decides which client moves a table's messages.

use std::env;

use mqflow_connector_api::{Context, Error, Options, Result, Table};
use rdkafka::ClientConfig;

use crate::descriptor::CLIENT;
use crate::embedded;
use crate::properties::Role;

/// Gives the option's default.
const VARIABLE: &str = "MQFLOW_KAFKA_CLIENT";
const CHOICES: [(&str, Wish); 3] =
    [("auto", Wish::Auto), ("batches", Wish::Batches), ("librdkafka", Wish::Librdkafka)];
/// Below it, all levels give the same.
const LZ4_HIGH_LEVEL: i32 = 3;
const MECHANISMS: [&str; 3] = ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"];

/// The properties, by librdkafka's names, that the batch path honours or leaves to librdkafka.
const FOR_CONNECTIONS: &str = "allow.auto.create.topics bootstrap.servers client.id \
    connections.max.idle.ms enable.ssl.certificate.verification receive.message.max.bytes \
    reconnect.backoff.max.ms reconnect.backoff.ms retry.backoff.max.ms retry.backoff.ms \
    sasl.mechanism sasl.password sasl.username security.protocol \
    socket.connection.setup.timeout.ms socket.keepalive.enable socket.receive.buffer.bytes \
    socket.send.buffer.bytes socket.timeout.ms ssl.ca.location ssl.ca.pem ssl.certificate.location \
    ssl.certificate.pem ssl.cipher.suites ssl.endpoint.identification.algorithm ssl.key.location \
    ssl.key.password ssl.key.pem topic.metadata.refresh.interval.ms";
const FOR_READING: &str = "check.crcs coordinator.query.interval.ms fetch.error.backoff.ms \
    fetch.max.bytes fetch.min.bytes fetch.wait.max.ms heartbeat.interval.ms isolation.level \
    max.partition.fetch.bytes max.poll.interval.ms message.max.bytes session.timeout.ms";
const FOR_WRITING: &str = "acks batch.size compression.level compression.type enable.idempotence \
    linger.ms max.in.flight.requests.per.connection message.max.bytes message.timeout.ms \
    queue.buffering.max.kbytes request.timeout.ms retries transaction.timeout.ms";

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Path {
    Batches,
    /// With the reason.
    Librdkafka(String),
}

#[derive(Clone, Copy)]
enum Wish {
    Auto,
    Batches,
    Librdkafka,
}

impl Path {
    pub fn choose(options: &Options, config: &ClientConfig, role: Role) -> Result<Self> {
        let (wish, asker) = Wish::of(options)?;
        match (wish, lack(options, config, role)) {
            (Wish::Librdkafka, _) => Ok(Self::Librdkafka(format!("{asker} asks for it"))),
            (_, None) => Ok(Self::Batches),
            (Wish::Auto, Some(lack)) => Ok(Self::Librdkafka(format!("only it has {lack}"))),
            (Wish::Batches, Some(lack)) => Err(options
                .invalid(CLIENT, format_args!("is 'batches', but only librdkafka has {lack}"))
                .with_help("set it to 'auto'")),
        }
    }

    /// Whether a table may not go on through librdkafka, when it meets what only that can do.
    pub fn is_forced(options: &Options) -> bool {
        matches!(Wish::of(options), Ok((Wish::Batches, _)))
    }

    pub fn is_batches(&self) -> bool {
        *self == Self::Batches
    }

    /// Once for each table. `verb` is "read" or "written".
    pub fn announce(&self, table: &Table, context: &Context, verb: &str) {
        let how = match self {
            Self::Batches => "by record batch".into(),
            Self::Librdkafka(reason) => format!("through librdkafka, as {reason}"),
        };
        if context.index == 0 && !context.is_preview {
            context.host.info(format_args!("table `{}` is {verb} {how}", table.name));
        }
    }
}

impl Wish {
    /// With what made it.
    fn of(options: &Options) -> Result<(Self, String)> {
        if options.is_given(CLIENT) {
            return Ok((options.choice(CLIENT, &CHOICES)?, format!("'{CLIENT}'")));
        }
        let value = env::var(VARIABLE).unwrap_or_default().trim().to_lowercase();
        match CHOICES.iter().find(|(name, _)| *name == value || value.is_empty()) {
            Some((_, wish)) => Ok((*wish, VARIABLE.into())),
            None => Err(Error::configuration(format_args!("{VARIABLE} names no Kafka client"))
                .with_help("set it to auto, batches or librdkafka")),
        }
    }
}

/// What the table asks for and the batch path does not have.
fn lack(options: &Options, config: &ClientConfig, role: Role) -> Option<String> {
    if embedded::is_chosen(options) {
        return Some("the embedded broker".into());
    }
    if let Some(mechanism) = config.get("sasl.mechanism").filter(|it| !MECHANISMS.contains(it)) {
        return Some(format!("the login {mechanism}"));
    }
    let level = config.get("compression.level").and_then(|level| level.parse::<i32>().ok());
    if config.get("compression.type") == Some("lz4") && level >= Some(LZ4_HIGH_LEVEL) {
        return Some(format!("lz4's levels from {LZ4_HIGH_LEVEL} up"));
    }
    let for_role = if role == Role::Producer { FOR_WRITING } else { FOR_READING };
    let known = || FOR_CONNECTIONS.split_whitespace().chain(for_role.split_whitespace());
    let names = config.config_map().into_keys();
    let other = names.filter(|name| !known().any(|it| it == *name)).min();
    other.map(|name| format!("'properties.{name}'"))
}
