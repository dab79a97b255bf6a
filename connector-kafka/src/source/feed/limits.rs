//! How much is fetched, and how.

use std::time::Duration;

use rdkafka::ClientConfig;

use crate::wire::Settings;

/// Fetching further ahead gains nothing.
const SHARES: (usize, usize) = (1 << 20, 16 << 20);
const FETCHES: (usize, usize) = (64 << 10, 4 << 20);
const PARTITION_BYTES: usize = 1 << 20;
/// A partition's answer ends in part of a batch, which is fetched again. This keeps that part small.
const BATCHES_PER_PARTITION: usize = 4;

pub struct Limits {
    pub only_committed: bool,
    pub checks_crcs: bool,
    pub min_bytes: usize,
    pub broker_wait: Duration,
    pub pause_after_error: Duration,
    /// Half is for the answers that wait for the reader, and half for those under way.
    share: usize,
    largest_fetch: usize,
    fetch_bytes: Option<usize>,
    partition_bytes: Option<usize>,
}

impl Limits {
    pub fn of(config: &ClientConfig, settings: &Settings, buffer_bytes: usize) -> Self {
        let number = |key, default| Settings::number(config, key, default);
        let given = |key| Some(number(key, 0) as usize).filter(|bytes| *bytes > 0);
        let isolation = config.get("isolation.level").unwrap_or_default();
        Self {
            only_committed: isolation.eq_ignore_ascii_case("read_committed"),
            checks_crcs: Settings::switch(config, "check.crcs", true),
            min_bytes: given("fetch.min.bytes").unwrap_or(1),
            broker_wait: Duration::from_millis(number("fetch.wait.max.ms", 500)),
            pause_after_error: Duration::from_millis(number("fetch.error.backoff.ms", 500).max(1)),
            share: (buffer_bytes / 4).clamp(SHARES.0, SHARES.1),
            largest_fetch: FETCHES.1.min(settings.max_response_bytes / 2),
            fetch_bytes: given("fetch.max.bytes"),
            partition_bytes: given("max.partition.fetch.bytes"),
        }
    }

    /// No fetch starts while this much waits for the reader.
    pub fn queue_bytes(&self) -> usize {
        (self.share / 2).min(FETCHES.1)
    }

    /// A batch that is larger still arrives, alone.
    pub fn fetch_bytes(&self, leaders: usize) -> usize {
        let even = self.share / 2 / leaders.max(1);
        self.fetch_bytes.unwrap_or(even.max(FETCHES.0).min(self.largest_fetch))
    }

    pub fn partition_bytes(&self, last_batch_bytes: usize) -> usize {
        let by_batches = last_batch_bytes.min(FETCHES.1) * BATCHES_PER_PARTITION;
        self.partition_bytes.unwrap_or(by_batches.max(PARTITION_BYTES))
    }
}
