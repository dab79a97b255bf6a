//! Turns the start mode into offsets.

use std::time::{Duration, SystemTime};

use mqflow_rocketmq_remoting::{Client, Message, Pull, Queue, Result, TagFilter};
use serde::{Deserialize, Serialize};

use super::Position;
use crate::Start;

/// What the first start's mode means for a broker that was away then.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct LateStart {
    /// Milliseconds since 1970. Whatever was stored from then on is read.
    millis: i64,
    by_group: bool,
}

impl LateStart {
    /// `None` where such a broker is read from its beginning.
    pub fn of(start: Start) -> Option<Self> {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as i64;
        match start {
            Start::Earliest | Start::Offset(_) => None,
            Start::Latest => Some(Self { millis: now, by_group: false }),
            Start::Group => Some(Self { millis: now, by_group: true }),
            Start::Timestamp(millis) => Some(Self { millis, by_group: false }),
        }
    }

    pub async fn locate(self, client: &Client, queue: Queue) -> Result<Position> {
        let by_time = locate(client, queue.clone(), Start::Timestamp(self.millis)).await?;
        if !self.by_group {
            return Ok(by_time);
        }
        // Another job of the group may have read on meanwhile.
        let latest = exact_offset(client, by_time).await?;
        let by_group = locate(client, queue, Start::Group).await?;
        Ok(Position { offset: by_group.offset.min(latest), ..by_group })
    }
}

pub fn describe(start: Start) -> String {
    match start {
        Start::Earliest => "earliest".into(),
        Start::Latest => "latest".into(),
        Start::Group => "group offsets".into(),
        Start::Timestamp(millis) => format!("timestamp {millis}"),
        Start::Offset(offset) => format!("offset {offset}"),
    }
}

pub async fn locate(client: &Client, queue: Queue, start: Start) -> Result<Position> {
    let earliest = client.min_offset(&queue).await?;
    let offset = match start {
        Start::Earliest => earliest,
        Start::Latest => client.max_offset(&queue).await?,
        // A stored 0 cannot be told from none. Any other that has expired is a gap to report.
        Start::Group => {
            client.group_offset(&queue).await?.filter(|stored| *stored > 0).unwrap_or(earliest)
        }
        // Of several messages of that very millisecond, version 4 may give any.
        Start::Timestamp(millis) => {
            client.offset_near(&queue, (millis - 1).max(0)).await?.max(earliest)
        }
        // One number for all queues cannot fit each of them.
        Start::Offset(offset) => offset.min(client.max_offset(&queue).await?).max(earliest),
    };
    let not_before = if let Start::Timestamp(millis) = start { Some(millis) } else { None };
    Ok(Position { not_before, ..Position::new(queue, offset) })
}

/// A group's offset cannot say "not before", so this steps over the messages that are too old.
pub async fn exact_offset(client: &Client, position: Position) -> Result<u64> {
    let Position { queue, offset, not_before: Some(millis), .. } = &position else {
        return Ok(position.offset);
    };
    let tags = &TagFilter::default();
    let mut pull = Pull { queue, offset: *offset, max_messages: 32, tags, hold: Duration::ZERO };
    loop {
        let pulled = client.pull(&pull).await?;
        let mut rest = pulled.messages.as_ref();
        if rest.is_empty() {
            return Ok(pull.offset);
        }
        while !rest.is_empty() {
            let message = Message::read(&mut rest)?;
            if message.store_millis >= *millis {
                return Ok(message.queue_offset);
            }
        }
        pull.offset = pulled.next_offset;
    }
}
