//! A partition, and what a checkpoint keeps of it.

use std::collections::BTreeMap;
use std::fmt;

use mqflow_connector_api::{Result, Split};
use serde::{Deserialize, Serialize};

use super::probe::KnownTopics;
use crate::native::epochs::Epoch;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Partition {
    pub topic: String,
    #[serde(rename = "partition")]
    pub number: i32,
}

impl Partition {
    /// Every partition of topics that have these many.
    pub fn all(counts: &BTreeMap<String, i32>) -> impl Iterator<Item = Self> {
        counts.iter().flat_map(|(topic, count)| {
            (0..*count).map(|number| Self { topic: topic.clone(), number })
        })
    }

    pub fn split_id(&self) -> String {
        format!("{}-{}", self.topic, self.number)
    }
}

impl fmt::Display for Partition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "topic {}, partition {}", self.topic, self.number)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Position {
    #[serde(flatten)]
    pub partition: Partition,
    /// The offset of the next message to read.
    pub next: i64,
    /// The first offset that a bounded source leaves unread.
    pub end: Option<i64>,
    /// The id of the cluster in which these offsets mean something.
    pub cluster: Option<String>,
    /// The id of the topic in which they do.
    #[serde(default)]
    pub topic_id: Option<String>,
    /// A leader epoch whose log reached `next`.
    #[serde(default)]
    pub epoch: Epoch,
    /// Whether the consumer fetches nothing before the broker has confirmed that.
    #[serde(skip)]
    pub is_vouched: bool,
    /// The host's, which the group keeps with the offset.
    #[serde(skip)]
    pub note: Option<String>,
}

impl Position {
    pub fn new(partition: Partition, next: i64) -> Self {
        Self {
            partition,
            next,
            end: None,
            cluster: None,
            topic_id: None,
            epoch: None,
            is_vouched: false,
            note: None,
        }
    }

    pub fn leap_to(&mut self, next: i64) {
        (self.next, self.epoch) = (next, None);
    }

    /// Whether reading on would skip the start of another topic of the same name.
    pub fn is_remade(&self, topics: &KnownTopics) -> bool {
        let ids = self.topic_id.as_ref().zip(topics.id_of(&self.partition));
        self.next > 0 && ids.is_some_and(|(then, now)| then != now)
    }

    pub fn to_split(&self) -> Result<Split> {
        Split::new(self.partition.split_id(), self)
    }

    /// What is wrong with this position, if the partition now runs from `first` to `end`.
    pub fn gap(&self, first: i64, end: i64) -> Option<String> {
        let Self { partition, next, .. } = self;
        if *next < first {
            let (count, last) = (first - next, first - 1);
            return Some(format!(
                "{partition}: {count} messages, offsets {next} to {last}, were deleted before they were read"
            ));
        }
        (*next > end).then(|| {
            format!("{partition}: the next offset is {next}, but the partition ends at {end}")
        })
    }

    pub fn is_finished(&self) -> bool {
        self.end.is_some_and(|end| self.next >= end)
    }
}
