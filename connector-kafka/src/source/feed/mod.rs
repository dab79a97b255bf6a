//! Fetches record batches ahead of the reader: one thread finds the leaders, and one for each
//! leader fetches.

mod lane;
mod limits;
mod requests;
mod router;
mod state;

use std::mem;
use std::sync::Arc;
use std::time::{Duration, Instant};

use mqflow_connector_api::{Context, Result};
use rdkafka::ClientConfig;
use uuid::Uuid;

use self::limits::Limits;
use self::state::{Shared, Slot};
use super::partition::{Partition, Position};
use crate::wire::{Fault, FetchedLog, Inflater, Settings};

const PATIENCE_AT_END: Duration = Duration::from_millis(500);

/// Dropping it ends its threads.
pub struct Feed {
    shared: Arc<Shared>,
    /// What the reader has begun, and `inflater` holds a batch of.
    begun: Option<Fetched>,
    pub inflater: Inflater,
}

pub struct Fetched {
    pub partition: Partition,
    /// `None` if the broker refused the offset, or its log was cut below it.
    pub log: Option<FetchedLog>,
    pub topic_id: Option<Uuid>,
    /// Whether the broker has checked that id, as it does since 3.1.
    pub is_by_id: bool,
}

impl Feed {
    pub fn start(config: &ClientConfig, context: &Context) -> Result<Self> {
        let settings = Settings::of(config)?;
        let inflater = Inflater::new(settings.max_response_bytes);
        let limits = Limits::of(config, &settings, context.buffer_bytes);
        let shared = Arc::new(Shared::new(settings, limits));
        shared.spawn(router::run);
        Ok(Self { shared, begun: None, inflater })
    }

    /// Discards what was fetched for the partition, and goes on at `position`.
    pub fn seek(&mut self, position: &Position, is_paused: bool) {
        let partition = &position.partition;
        self.begun.take_if(|it| it.partition == *partition);
        let mut state = self.shared.state.lock();
        let route = state.remove(partition).and_then(|slot| slot.route);
        if !position.is_finished() {
            state.wants_metadata |= route.is_none();
            state.slots.insert(partition.clone(), Slot::new(position, route, is_paused));
        }
        self.shared.for_threads.notify_all();
    }

    pub fn remove(&mut self, partition: &Partition) {
        self.begun.take_if(|it| it.partition == *partition);
        self.shared.state.lock().remove(partition);
        self.shared.for_threads.notify_all();
    }

    pub fn next(&mut self, wait: Duration) -> Option<Fetched> {
        self.begun.take().or_else(|| {
            let mut state = self.shared.state.lock();
            if state.queue.is_empty() && !wait.is_zero() {
                self.shared.for_reader.wait_for(&mut state, wait);
            }
            let was_full = !state.has_room(&self.shared.limits);
            let fetched = state.pop();
            if was_full && state.has_room(&self.shared.limits) {
                self.shared.for_threads.notify_all();
            }
            fetched
        })
    }

    /// Makes it the next again.
    pub fn put_back(&mut self, fetched: Fetched) {
        self.begun = Some(fetched);
    }

    /// What has failed since the last call. The threads try again whatever it was.
    pub fn take_faults(&self) -> Vec<Fault> {
        mem::take(&mut self.shared.state.lock().faults)
    }
}

impl Drop for Feed {
    fn drop(&mut self) {
        self.shared.close();
        // A thread must not be inside OpenSSL when the process ends, which frees its tables.
        let deadline = Instant::now() + PATIENCE_AT_END;
        while self.shared.settings.has_tls()
            && Arc::strong_count(&self.shared) > 1
            && Instant::now() < deadline
        {
            std::thread::sleep(Duration::from_millis(5));
        }
    }
}
