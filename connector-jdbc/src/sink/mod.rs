//! The sink. The host's thread queues batches, and a task writes them meanwhile.

mod changes;
mod flusher;
mod queue;

use std::sync::{Arc, OnceLock};

use mqflow_connector_api::{
    Background, Barrier, Batch, Budget, Context, Error, Host, Options, Result, State, Writer,
};
use tokio::sync::mpsc::{self, UnboundedSender};
use tokio::sync::oneshot;

use crate::database::Database;
use crate::sides::Remote;
use flusher::Flusher;
use queue::{Request, Triggers};

/// More makes no statement faster, and a checkpoint waits until all of it is written.
const MAX_BUFFER_BYTES: usize = 8 << 20;
/// What a batch costs beyond its values: its buffers, and for each row its end and offset.
const BATCH_BYTES: usize = 512;
const ROW_BYTES: usize = 17;

pub struct TableWriter {
    requests: UnboundedSender<Request>,
    failure: Arc<OnceLock<Error>>,
    budget: Budget,
    /// Half of the budget, so that one half can fill while the other is written.
    flush_bytes: usize,
    host: Host,
    background: Background,
}

impl TableWriter {
    pub fn open<D: Database>(
        remote: Remote<D>,
        options: &Options,
        context: &Context,
    ) -> Result<Self> {
        let (host, background) = (context.host.clone(), Background::new()?);
        let flush_bytes = (context.buffer_bytes.min(MAX_BUFFER_BYTES) / 2).max(1);
        let triggers = Triggers::of(options, flush_bytes)?;
        let flusher = background.run(&host, Flusher::open(remote, options, context))?;
        let (requests, mut queue) = mpsc::unbounded_channel();
        let failure = Arc::<OnceLock<Error>>::default();
        let reported = failure.clone();
        background.spawn(async move {
            if let Err(error) = queue::serve(&mut queue, triggers, flusher).await {
                let _ = reported.set(error);
            }
        });
        let budget = Budget::new(2 * flush_bytes);
        Ok(Self { requests, failure, budget, flush_bytes, host, background })
    }

    /// Waits for `work`, or until the task has ended, and then for the cause.
    fn wait_for<T>(&self, work: impl Future<Output = Option<T>>) -> Result<T> {
        self.background.run(&self.host, async {
            if let Some(done) = work.await {
                return Ok(done);
            }
            self.requests.closed().await;
            let failure = self.failure.get().cloned();
            Err(failure.unwrap_or_else(|| Error::fatal("the task that writes has panicked")))
        })
    }
}

impl Writer for TableWriter {
    fn write(&mut self, batch: &Batch) -> Result<()> {
        let mut rows = Box::<Batch>::default();
        rows.copy_positions(batch, &Vec::from_iter(0..batch.len() as u32));
        (0..batch.len()).for_each(|index| rows.values_mut().push(batch.values().get(index)));
        let bytes = (BATCH_BYTES + rows.bytes() + rows.len() * ROW_BYTES).min(self.flush_bytes);
        self.wait_for(async {
            let share = self.budget.take(bytes).await;
            self.requests.send(Request::Write { rows, bytes, share }).ok()
        })
    }

    fn flush(&mut self) -> Result<()> {
        let (done, flushed) = oneshot::channel();
        self.wait_for(async {
            self.requests.send(Request::Flush(done)).ok()?;
            flushed.await.ok()
        })
    }

    fn prepare(&mut self, _barrier: &Barrier) -> Result<State> {
        self.flush().map(|()| State::default())
    }
}
