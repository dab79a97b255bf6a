//! Decides when to flush. A flush takes all that waits, so its size grows with the load.

use std::time::Duration;

use mqflow_connector_api::{Batch, Options, Result, Share};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::sync::oneshot;
use tokio::time::{Instant, timeout_at};

use super::flusher::Flusher;
use crate::database::Database;
use crate::options::{FLUSH_INTERVAL, FLUSH_ROWS};

pub enum Request {
    Write { rows: Box<Batch>, bytes: usize, share: Share },
    Flush(oneshot::Sender<()>),
}

pub struct Triggers {
    rows: Option<usize>,
    interval: Option<Duration>,
    bytes: usize,
}

impl Triggers {
    pub fn of(options: &Options, bytes: usize) -> Result<Self> {
        let rows = Some(options.number(FLUSH_ROWS)?).filter(|rows| *rows > 0);
        let interval = Some(options.duration(FLUSH_INTERVAL)?).filter(|it| !it.is_zero());
        Ok(Self { rows, interval, bytes })
    }
}

#[derive(Default)]
struct Waiting {
    batches: Vec<Batch>,
    shares: Vec<Share>,
    rows: usize,
    bytes: usize,
    asker: Option<oneshot::Sender<()>>,
}

impl Waiting {
    fn add(&mut self, request: Request) {
        match request {
            Request::Flush(asker) => self.asker = Some(asker),
            Request::Write { rows, bytes, share } => {
                self.rows += rows.len();
                self.bytes += bytes;
                self.batches.push(*rows);
                self.shares.push(share);
            }
        }
    }

    fn is_due(&self, triggers: &Triggers) -> bool {
        self.asker.is_some()
            || self.bytes >= triggers.bytes
            || triggers.rows.is_some_and(|rows| self.rows >= rows)
    }
}

pub async fn serve<D: Database>(
    requests: &mut UnboundedReceiver<Request>,
    triggers: Triggers,
    mut flusher: Flusher<D>,
) -> Result<()> {
    // Rows that came during a flush have waited since it began.
    let mut last_flush = Instant::now();
    loop {
        let is_backlog = !requests.is_empty();
        let Some(first) = requests.recv().await else { return Ok(()) };
        let since = if is_backlog { last_flush } else { Instant::now() };
        let mut waiting = Waiting::default();
        waiting.add(first);
        while !waiting.is_due(&triggers) {
            let next = match triggers.interval {
                Some(interval) => timeout_at(since + interval, requests.recv()).await,
                None => Ok(requests.recv().await),
            };
            match next {
                Ok(Some(request)) => waiting.add(request),
                Ok(None) => return Ok(()),
                Err(_) => break,
            }
        }
        while waiting.bytes < triggers.bytes
            && let Ok(request) = requests.try_recv()
        {
            waiting.add(request);
        }
        last_flush = Instant::now();
        flusher.flush(&waiting.batches).await?;
        if let Some(asker) = waiting.asker {
            let _ = asker.send(());
        }
    }
}
