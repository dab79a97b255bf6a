//! Reads the queues that the host assigns, and keeps the group's offsets at the last checkpoint.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use mqflow_connector_api::{Batch, Context, Polled, Reader, Result, Snapshot, Split, SplitNews};
use mqflow_rocketmq_remoting::{self as remoting, Membership, Queue};
use tokio::sync::{Mutex, watch};

use super::Position;
use super::feed::Feed;
use super::puller::Puller;
use crate::SourceConfig;

pub struct QueueReader {
    feed: Feed,
    /// The positions in the checkpoint under way.
    snapshot: Vec<Position>,
    completed: watch::Sender<Vec<Position>>,
    /// Held while offsets are stored, so that older ones never overtake newer ones.
    storing: Arc<Mutex<()>>,
}

impl QueueReader {
    pub fn open(config: SourceConfig, context: &Context) -> Result<Self> {
        let feed = Feed::open(config, context, false)?;
        let Feed { background, puller, .. } = &feed;
        let (completed, changes) = watch::channel(Vec::new());
        let storing = Arc::default();
        // A heartbeat joins the group, whose other members would then give up queues.
        if !context.is_preview {
            let client_id = format!("mqflow@{}#{}", context.attempt_id, context.index);
            background.spawn(send_heartbeats(puller.clone(), client_id));
        }
        background.spawn(follow_checkpoints(puller.clone(), changes, Arc::clone(&storing)));
        Ok(Self { feed, snapshot: Vec::new(), completed, storing })
    }
}

impl Reader for QueueReader {
    fn assign(&mut self, splits: Vec<Split>) -> Result<()> {
        for split in splits {
            self.feed.start(self.feed.count(), split.position.get()?);
        }
        Ok(())
    }

    fn poll(&mut self, batch: &mut Batch, timeout: Duration) -> Result<Polled> {
        if !self.feed.is_finished() {
            self.feed.fill(batch, timeout)?;
        }
        Ok(if self.feed.is_finished() { Polled::Finished } else { Polled::More })
    }

    fn split_news(&mut self) -> Result<Option<SplitNews>> {
        Ok(self.feed.take_news())
    }

    fn pause(&mut self, splits: &[String]) -> Result<()> {
        self.feed.pause(splits);
        Ok(())
    }

    fn snapshot(&mut self, _checkpoint: u64) -> Result<Snapshot> {
        self.snapshot = self.feed.snapshot().into_iter().map(|(_, position)| position).collect();
        self.snapshot.iter().map(Position::to_split).collect::<Result<_>>().map(Snapshot::new)
    }

    fn checkpoint_completed(&mut self, _checkpoint: u64) -> Result<()> {
        self.completed.send_replace(std::mem::take(&mut self.snapshot));
        Ok(())
    }

    fn close(&mut self) -> Result<()> {
        self.feed.finish(store_offsets(
            &self.feed.puller,
            self.completed.subscribe(),
            &self.storing,
        ));
        Ok(())
    }
}

pub async fn send_heartbeats(puller: Arc<Puller>, client_id: String) {
    let membership = Membership::Consumer(&puller.config.tags);
    loop {
        // Pulls need no heartbeat, and report the same faults.
        if let Err(error) = puller.client.heartbeat(&client_id, &membership).await {
            puller.host.debug(format_args!("a heartbeat failed: {error}"));
        }
        tokio::time::sleep(puller.config.heartbeat_interval).await;
    }
}

async fn follow_checkpoints(
    puller: Arc<Puller>,
    mut completed: watch::Receiver<Vec<Position>>,
    storing: Arc<Mutex<()>>,
) {
    while completed.changed().await.is_ok() {
        if let Err(error) = store_offsets(&puller, completed.clone(), &storing).await {
            puller.host.warn(format_args!("cannot store the group's offsets: {error}"));
        }
        tokio::time::sleep(puller.config.offset_store_interval).await;
    }
}

async fn store_offsets(
    puller: &Puller,
    completed: watch::Receiver<Vec<Position>>,
    storing: &Mutex<()>,
) -> remoting::Result<()> {
    let _storing = storing.lock().await;
    let positions = completed.borrow().clone();
    let client = &puller.client;
    let route = client.route().await?;
    // The puller of a queue that is gone tells of it.
    let readable = route.readable();
    let positions = &positions;
    let at_broker = Queue::by_broker(&readable).map(|queues| async move {
        for Position { queue, offset, .. } in
            positions.iter().filter(|it| queues.contains(&it.queue))
        {
            client.store_group_offset(queue, *offset).await?;
        }
        Ok(())
    });
    join_all(at_broker).await.into_iter().collect()
}
