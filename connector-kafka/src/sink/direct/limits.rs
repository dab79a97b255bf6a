//! The producer's properties, under librdkafka's names and with its defaults.

use std::time::Duration;

use rdkafka::ClientConfig;

use crate::wire::Settings;
use crate::wire::compress::Codec;

const LINGER: Duration = Duration::from_millis(5);

pub struct Limits {
    pub acks: i16,
    pub is_idempotent: bool,
    pub codec: Option<Codec>,
    pub level: Option<u32>,
    pub linger: Duration,
    pub batch_bytes: usize,
    pub request_bytes: usize,
    pub memory_bytes: usize,
    pub requests_in_flight: usize,
    pub retries: u32,
    /// How long the broker may wait for its replicas.
    pub broker_wait_millis: i32,
    /// How long a batch may go unconfirmed.
    pub lifetime: Option<Duration>,
}

impl Limits {
    pub fn of(config: &ClientConfig) -> Self {
        let number = |key, default| Settings::number(config, key, default);
        let request_bytes = number("message.max.bytes", 1_000_000) as usize;
        let linger = config.get("linger.ms").and_then(|millis| {
            Duration::try_from_secs_f64(millis.parse::<f64>().ok()? / 1000.0).ok()
        });
        let lifetime = Duration::from_millis(number("message.timeout.ms", 300_000));
        Self {
            acks: config.get("acks").and_then(|acks| acks.parse().ok()).unwrap_or(-1),
            is_idempotent: Settings::switch(config, "enable.idempotence", false),
            codec: config.get("compression.type").and_then(Codec::named),
            level: config.get("compression.level").and_then(|level| level.parse().ok()),
            linger: linger.unwrap_or(LINGER),
            batch_bytes: request_bytes.min(number("batch.size", 1_000_000) as usize),
            memory_bytes: number("queue.buffering.max.kbytes", 1 << 20) as usize * 1024,
            requests_in_flight: number("max.in.flight.requests.per.connection", 5) as usize,
            retries: number("retries", i32::MAX as u64) as u32,
            broker_wait_millis: number("request.timeout.ms", 30_000) as i32,
            lifetime: Some(lifetime).filter(|it| !it.is_zero()),
            request_bytes,
        }
    }
}
