//! How to reach the brokers, taken from the configuration that librdkafka gets.

use std::time::Duration;

use mqflow_connector_api::Result;
use rdkafka::ClientConfig;

use super::login::Login;
use super::tls::Tls;

const DEFAULT_PORT: u16 = 9092;

pub struct Settings {
    /// Each as `host:port`.
    pub servers: Vec<String>,
    pub client_id: String,
    pub connect_timeout: Duration,
    /// For an answer, beyond the time for which the request lets the broker wait.
    pub request_timeout: Duration,
    pub max_response_bytes: usize,
    pub creates_topics: bool,
    /// How long metadata may be used.
    pub metadata_age: Duration,
    /// A connection that has been unused for longer is closed, or made anew.
    pub max_idle: Option<Duration>,
    /// The first pause and the longest, before a request is sent again.
    pub retry_pauses: (Duration, Duration),
    /// The same, before connecting again.
    pub reconnect_pauses: (Duration, Duration),
    pub(super) keeps_alive: bool,
    pub(super) send_buffer_bytes: usize,
    pub(super) receive_buffer_bytes: usize,
    pub(super) tls: Option<Tls>,
    pub(super) login: Option<Login>,
}

impl Settings {
    /// `config` is a loaded one. The defaults are librdkafka's.
    pub fn of(config: &ClientConfig) -> Result<Self> {
        let number = |key, default| Self::number(config, key, default);
        let millis = |key, default| Duration::from_millis(number(key, default));
        let protocol = config.get("security.protocol").unwrap_or_default();
        let servers = config.get("bootstrap.servers").unwrap_or_default().split([',', ' ']);
        let roomy = (number("fetch.max.bytes", 0) + (1 << 20)).max(100_000_000);
        Ok(Self {
            servers: servers.map(str::trim).filter(|it| !it.is_empty()).map(address).collect(),
            client_id: config.get("client.id").unwrap_or("rdkafka").into(),
            connect_timeout: millis("socket.connection.setup.timeout.ms", 30_000),
            request_timeout: millis("socket.timeout.ms", 60_000),
            max_response_bytes: number("receive.message.max.bytes", roomy) as usize,
            creates_topics: Self::switch(config, "allow.auto.create.topics", false),
            metadata_age: millis("topic.metadata.refresh.interval.ms", 300_000),
            max_idle: Some(millis("connections.max.idle.ms", 0)).filter(|it| !it.is_zero()),
            retry_pauses: (millis("retry.backoff.ms", 100), millis("retry.backoff.max.ms", 1000)),
            reconnect_pauses: (
                millis("reconnect.backoff.ms", 100),
                millis("reconnect.backoff.max.ms", 10_000),
            ),
            keeps_alive: Self::switch(config, "socket.keepalive.enable", false),
            send_buffer_bytes: number("socket.send.buffer.bytes", 0) as usize,
            receive_buffer_bytes: number("socket.receive.buffer.bytes", 0) as usize,
            tls: protocol.ends_with("ssl").then(|| Tls::of(config)).transpose()?,
            login: protocol.starts_with("sasl").then(|| Login::of(config)),
        })
    }

    pub fn has_tls(&self) -> bool {
        self.tls.is_some()
    }

    /// librdkafka has checked the value, and takes hexadecimal too.
    pub fn number(config: &ClientConfig, key: &str, default: u64) -> u64 {
        let parse = |text: &str| match text.strip_prefix("0x") {
            Some(digits) => u64::from_str_radix(digits, 16).ok(),
            None => text.parse().ok(),
        };
        config.get(key).and_then(parse).unwrap_or(default)
    }

    pub fn switch(config: &ClientConfig, key: &str, default: bool) -> bool {
        let is_on = |text: &str| ["true", "t", "1"].iter().any(|on| text.eq_ignore_ascii_case(on));
        config.get(key).map_or(default, is_on)
    }
}

/// An entry of the list of servers may start with a protocol, and lack its port.
fn address(entry: &str) -> String {
    let entry = entry.split_once("://").map_or(entry, |(_, rest)| rest).trim_end_matches('/');
    match entry.rsplit_once(':') {
        Some(("", port)) => format!("localhost:{port}"),
        Some((host, _)) if host.ends_with(']') || !host.contains(':') => entry.into(),
        Some(_) if !entry.starts_with('[') => format!("[{entry}]:{DEFAULT_PORT}"),
        _ => format!("{entry}:{DEFAULT_PORT}"),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_server_gets_its_port_and_loses_its_protocol() {
        for (entry, address) in [
            ("a", "a:9092"),
            ("SSL://a:1", "a:1"),
            ("[::1]", "[::1]:9092"),
            ("[::1]:1", "[::1]:1"),
            ("::1", "[::1]:9092"),
        ] {
            assert_eq!(super::address(entry), address);
        }
    }
}
