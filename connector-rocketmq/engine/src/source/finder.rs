//! Lists a topic's queues, and finds where each new one begins.

use mqflow_connector_api::{Background, Discovery, Result, Split, SplitFinder};
use mqflow_rocketmq_remoting::{self as remoting, Client, Queue};

use super::Position;
use super::start::{LateStart, exact_offset, locate};
use crate::errors::translate;
use crate::{SourceConfig, Start};

pub struct QueueFinder {
    background: Background,
    client: Client,
    start: Start,
    end: Option<Start>,
}

impl QueueFinder {
    pub fn open(config: &SourceConfig) -> Result<Self> {
        Ok(Self {
            background: Background::new()?,
            client: Client::new(&config.client, &config.topic, &config.group).map_err(translate)?,
            start: config.start,
            end: config.end,
        })
    }

    async fn new_queues(
        &self,
        known: &[Position],
        is_first: bool,
    ) -> remoting::Result<Vec<Position>> {
        let late_start = if is_first {
            LateStart::of(self.start)
        } else {
            known.iter().find_map(|it| it.late_start)
        };
        let mut found = Vec::new();
        for queue in self.client.fresh_route().await?.readable() {
            if let Some(saved) = known.iter().find(|it| it.queue == queue) {
                if let Some(end) = self.end_of(&queue).await? {
                    found.push(Position { end: Some(end.max(saved.offset)), ..saved.clone() });
                }
                continue;
            }
            let is_broker_known = known.iter().any(|it| it.queue.broker == queue.broker);
            let position = match late_start {
                _ if is_first => locate(&self.client, queue, self.start).await?,
                Some(start) if !is_broker_known => start.locate(&self.client, queue).await?,
                _ => locate(&self.client, queue, Start::Earliest).await?,
            };
            let end = self.end_of(&position.queue).await?;
            found.push(Position { late_start, end, ..position });
        }
        Ok(found)
    }

    async fn end_of(&self, queue: &Queue) -> remoting::Result<Option<u64>> {
        let Some(end) = self.end else { return Ok(None) };
        let near = locate(&self.client, queue.clone(), end).await?;
        exact_offset(&self.client, near).await.map(Some)
    }
}

impl SplitFinder for QueueFinder {
    fn find(&mut self, discovery: &Discovery) -> Result<Vec<Split>> {
        let known = discovery.known.iter().map(|split| split.position.get());
        let known = known.collect::<Result<Vec<Position>>>()?;
        let found = self
            .background
            .block_on(self.new_queues(&known, discovery.first_start))
            .map_err(translate)?;
        found.iter().map(Position::to_split).collect()
    }
}
