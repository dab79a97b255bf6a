//! For connectors on async clients: a tokio runtime, and limits on what it holds.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio::runtime::{Builder, Handle, Runtime};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::{Context, Error, Host, Result};

/// A tokio runtime on one thread of its own. Dropping it ends its tasks.
pub struct Background {
    handle: Handle,
    runtime: Option<Runtime>,
}

impl Background {
    /// Starts the thread.
    pub fn new() -> Result<Self> {
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build();
        let runtime = runtime
            .map_err(|cause| Error::fatal(format_args!("cannot start a thread: {cause}")))?;
        Ok(Self { handle: runtime.handle().clone(), runtime: Some(runtime) })
    }

    /// Runs `task` until it ends or this is dropped.
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.handle.spawn(task);
    }

    /// Runs `work` on the calling thread.
    pub fn block_on<T>(&self, work: impl Future<Output = T>) -> T {
        self.handle.block_on(work)
    }

    /// Runs `work` on the calling thread, unless the job gives up on this attempt first.
    pub fn run<T>(&self, host: &Host, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.handle.block_on(watching(work, || host.check_cancelled()))?
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        // A name lookup that hangs must not hold up the job.
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_timeout(Duration::from_secs(1));
        }
    }
}

/// A number of bytes that tasks share.
pub struct Budget {
    free: Arc<Semaphore>,
    total: u32,
}

/// Bytes taken from a [`Budget`], which go back when this is dropped.
pub struct Share {
    _permit: Option<OwnedSemaphorePermit>,
}

impl Budget {
    /// A budget of `bytes`, or of 1 GiB if that is less.
    pub fn new(bytes: usize) -> Self {
        let total = bytes.clamp(1, 1 << 30);
        Self { free: Arc::new(Semaphore::new(total)), total: total as u32 }
    }

    /// Waits until `bytes` are free. More than the whole budget takes the whole budget.
    pub async fn take(&self, bytes: usize) -> Share {
        let permits = bytes.min(self.total as usize) as u32;
        Share { _permit: self.free.clone().acquire_many_owned(permits).await.ok() }
    }
}

/// A writer's requests that the broker has yet to confirm.
pub struct InFlight {
    handle: Handle,
    host: Host,
    budget: Budget,
    /// What a request counts as at least, which limits their number.
    least_bytes: usize,
    failure: Arc<OnceLock<Error>>,
}

impl InFlight {
    /// Allows `max_requests` at a time, within the writer's buffer.
    pub fn new(background: &Background, context: &Context, max_requests: usize) -> Self {
        let budget = Budget::new(context.buffer_bytes);
        Self {
            handle: background.handle.clone(),
            host: context.host.clone(),
            least_bytes: budget.total as usize / max_requests.max(1),
            failure: Arc::default(),
            budget,
        }
    }

    /// Waits for room, then runs `request` in the background. Fails if an earlier one has failed.
    pub fn start(
        &self,
        bytes: usize,
        request: impl Future<Output = Result<()>> + Send + 'static,
    ) -> Result<()> {
        let share = self.wait_for(bytes.max(self.least_bytes).max(1))?;
        let failure = self.failure.clone();
        let task = self.handle.spawn(request);
        // Watched from a second task, so that a panic in the request cannot pass for a success.
        self.handle.spawn(async move {
            if let Err(error) = task.await.map_err(Error::fatal).flatten() {
                let _ = failure.set(error);
            }
            drop(share);
        });
        Ok(())
    }

    /// Fails if a request has failed.
    pub fn check(&self) -> Result<()> {
        self.failure.get().cloned().map_or(Ok(()), Err)
    }

    /// Waits until every request has succeeded.
    pub fn finish(&self) -> Result<()> {
        self.wait_for(usize::MAX).map(drop)
    }

    fn wait_for(&self, bytes: usize) -> Result<Share> {
        let check = || self.check().and_then(|()| self.host.check_cancelled());
        let share = self.handle.block_on(watching(self.budget.take(bytes), check))?;
        self.check().map(|()| share)
    }
}

/// Gives up on `work` as soon as `check` fails.
async fn watching<T>(work: impl Future<Output = T>, check: impl Fn() -> Result<()>) -> Result<T> {
    let mut work = std::pin::pin!(work);
    loop {
        match tokio::time::timeout(Duration::from_millis(20), &mut work).await {
            Ok(done) => return Ok(done),
            Err(_) => check()?,
        }
    }
}
