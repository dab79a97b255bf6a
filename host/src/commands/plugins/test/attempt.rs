//! What a job gives the readers, writers and lookups that it opens.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use mqflow_connector_api::{Context, Event, Host, HostServices};

pub const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(1);
const BUFFER_BYTES: usize = 16 << 20;

/// The context of one more attempt of the same job, and the flag that cancels it.
pub fn attempt(job_id: &str) -> (Context, Arc<AtomicBool>) {
    let cancelled = Arc::new(AtomicBool::new(false));
    let mut context = Context::default();
    context.job_name = "plugins-test".into();
    context.job_id = job_id.into();
    context.attempt_id = format!("{:016x}", fastrand::u64(..));
    context.parallelism = 1;
    context.buffer_bytes = BUFFER_BYTES;
    context.checkpoint_interval = CHECKPOINT_INTERVAL;
    context.host = Host::new(Services(cancelled.clone()));
    (context, cancelled)
}

struct Services(Arc<AtomicBool>);

impl HostServices for Services {
    fn notify(&self, event: Event) {
        match event {
            Event::Warning(text) => tracing::warn!("{text}"),
            Event::Info(text) | Event::Debug(text) => tracing::debug!("{text}"),
            _ => {}
        }
    }

    fn is_cancelled(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}
