//! Fills batches from the queues that are being pulled, and keeps their positions.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use bytes::Buf;
use mqflow_connector_api::{Background, Batch, Budget, Context, Error, Result, SplitNews};
use mqflow_rocketmq_remoting::{self as remoting, Client, Message};
use tokio::sync::{oneshot, watch};

use super::Position;
use super::continuity::Mark;
use super::lag::Lag;
use super::puller::{Chunk, Puller};
use crate::SourceConfig;
use crate::errors::translate;

/// More read-ahead than this gains no speed.
const MAX_PREFETCH_BYTES: usize = 4 << 20;
const CLOSING_TIME: Duration = Duration::from_secs(5);

pub struct Feed {
    pub background: Background,
    pub puller: Arc<Puller>,
    context: Context,
    chunks: Receiver<Result<Chunk>>,
    /// What a full batch left over.
    partial: Option<Chunk>,
    /// By slot. A queue that comes back gets a new one, so that its old chunks are dropped.
    queues: BTreeMap<usize, Progress>,
    /// Only where the host asks for it.
    news: Option<SplitNews>,
}

struct Progress {
    position: Position,
    id: String,
    origin: String,
    lag: Arc<Lag>,
    is_paused: watch::Sender<bool>,
    /// Dropping it ends the queue's pulls.
    pulling: Option<oneshot::Sender<()>>,
}

impl Progress {
    fn end_if_finished(&mut self, news: &mut Option<SplitNews>) {
        if self.position.is_finished() && self.pulling.take().is_some() {
            news.iter_mut().for_each(|news| news.ended.push(self.id.clone()));
        }
    }
}

impl Feed {
    pub fn open(config: SourceConfig, context: &Context, is_replica: bool) -> Result<Self> {
        let (sender, chunks) = mpsc::channel();
        let puller = Arc::new(Puller {
            client: Client::new(&config.client, &config.topic, &config.group).map_err(translate)?,
            host: context.host.clone(),
            budget: Budget::new(context.buffer_bytes.min(MAX_PREFETCH_BYTES)),
            chunks: sender,
            is_replica,
            follows_splits: context.follows_splits,
            config,
        });
        Ok(Self {
            background: Background::new()?,
            puller,
            context: context.clone(),
            chunks,
            partial: None,
            queues: BTreeMap::new(),
            news: context.follows_splits.then(SplitNews::default),
        })
    }

    pub fn start(&mut self, slot: usize, position: Position) {
        let queue = &position.queue;
        let lag = Arc::new(Lag::new(&self.context.host, queue, position.offset));
        let origin = format!("topic {}, queue {queue}, offset", self.puller.config.topic);
        let (pulling, dropped) = oneshot::channel();
        let (is_paused, pauses) = watch::channel(false);
        let pulls = self.puller.clone().run(slot, position.clone(), lag.clone(), pauses);
        self.background.spawn(async move {
            tokio::select! {
                () = pulls => {}
                _ = dropped => {}
            }
        });
        let id = queue.to_string();
        self.news.iter_mut().for_each(|news| news.take(&id));
        let mut queue = Progress { position, id, origin, lag, is_paused, pulling: Some(pulling) };
        queue.end_if_finished(&mut self.news);
        self.queues.insert(slot, queue);
    }

    pub fn stop(&mut self, slot: usize) -> Option<Position> {
        let queue = self.queues.remove(&slot)?;
        if let Some(news) = &mut self.news {
            news.given_up.push(queue.id);
        }
        Some(queue.position)
    }

    pub fn take_news(&mut self) -> Option<SplitNews> {
        let mut news = std::mem::take(self.news.as_mut()?);
        for Progress { id, lag, .. } in self.queues.values().filter(|it| it.pulling.is_some()) {
            if lag.has_unread() {
                news.unread.push(id.clone());
            } else if lag.is_in_doubt() {
                news.in_doubt.push(id.clone());
            }
        }
        Some(news)
    }

    /// What was pulled already still comes, so it keeps no room in the budget from the others.
    pub fn pause(&self, ids: &[String]) {
        for queue in self.queues.values() {
            queue.is_paused.send_replace(ids.contains(&queue.id));
        }
    }

    pub fn count(&self) -> usize {
        self.queues.len()
    }

    pub fn is_finished(&self) -> bool {
        self.puller.config.end.is_some() && self.queues.values().all(|it| it.pulling.is_none())
    }

    /// The position in each slot. Also reports the lag.
    pub fn snapshot(&self) -> Vec<(usize, Position)> {
        self.queues.values().for_each(|queue| queue.lag.report());
        self.queues.iter().map(|(slot, queue)| (*slot, queue.position.clone())).collect()
    }

    pub fn fill(&mut self, batch: &mut Batch, timeout: Duration) -> Result<()> {
        let mut wait = timeout;
        // Chunks that the filter empties must not keep a checkpoint waiting.
        let deadline = Instant::now() + timeout;
        while let Some(chunk) =
            self.partial.take().map(Ok).or_else(|| self.chunks.recv_timeout(wait).ok())
        {
            self.drain(chunk?, batch)?;
            if batch.is_full() || Instant::now() > deadline {
                break;
            }
            wait = Duration::ZERO;
        }
        Ok(())
    }

    /// Waits a while for the last offsets to be stored. Without them a stop still loses nothing.
    pub fn finish(&self, storing: impl Future<Output = remoting::Result<()>>) {
        let in_time = async { tokio::time::timeout(CLOSING_TIME, storing).await };
        let cause = match self.background.block_on(in_time) {
            Ok(Ok(())) => return,
            Ok(Err(error)) => error.to_string(),
            Err(_) => format!("no answer in {CLOSING_TIME:?}"),
        };
        self.puller.host.warn(format_args!("the group's offsets were left uncommitted: {cause}"));
    }

    fn drain(&mut self, mut chunk: Chunk, batch: &mut Batch) -> Result<()> {
        let config = &self.puller.config;
        let Some(queue) = self.queues.get_mut(&chunk.slot).filter(|it| it.pulling.is_some()) else {
            return Ok(());
        };
        let Progress { position, id, origin, lag, .. } = queue;
        batch.set_origin(&origin);
        self.news.iter_mut().for_each(|news| news.begin_run(batch, id));
        let mut rest = chunk.messages.as_ref();
        while !rest.is_empty() && !batch.is_full() {
            let mut stored = Message::read(&mut rest)
                .map_err(|cause| Error::fatal(cause).at(format!("{origin} {}", position.offset)))?;
            stored.topic = config.client.bare(stored.topic);
            position.mark = Some(Mark::of(&stored));
            if let Err(cause) = stored.unpack(|message| _ = add(config, message, position, batch)) {
                // Of a batch that the broker kept whole, the first messages may have been added.
                stored.queue_offset = stored.queue_offset.max(position.offset);
                if add(config, &stored, position, batch) {
                    self.context.mark_unreadable(batch, cause)?;
                }
            }
        }
        if rest.is_empty() {
            (position.offset, position.mark) = (chunk.next_offset, chunk.mark);
        } else {
            chunk.messages.advance(chunk.messages.len() - rest.len());
            self.partial = Some(chunk);
        }
        position.offset = position.offset.min(position.end.unwrap_or(u64::MAX));
        lag.set_read(position.offset);
        queue.end_if_finished(&mut self.news);
        Ok(())
    }
}

/// Returns whether the table reads this message.
fn add(
    config: &SourceConfig,
    message: &Message<'_>,
    position: &mut Position,
    batch: &mut Batch,
) -> bool {
    // A batch that the broker kept whole may begin before the offset asked for.
    if message.queue_offset < position.offset {
        return false;
    }
    position.offset = message.queue_offset.saturating_add(1);
    position.not_before.take_if(|millis| message.store_millis >= *millis);
    let is_in_period =
        position.not_before.is_none() && position.end.is_none_or(|end| message.queue_offset < end);
    let is_read = is_in_period && config.tags.accepts(message);
    if is_read {
        batch.push(Some((config.payload)(message)), Some(message.queue_offset));
        for (read, column) in config.metadata.iter().zip(batch.metadata_mut()) {
            read(message, column);
        }
    }
    is_read
}
