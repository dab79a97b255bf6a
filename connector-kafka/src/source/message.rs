//! A message, from either client.

use rdkafka::Timestamp;
use rdkafka::message::{BorrowedMessage, Headers};

use crate::wire::Record;

pub trait Message {
    fn offset(&self) -> i64;
    fn key(&self) -> Option<&[u8]>;
    fn value(&self) -> Option<&[u8]>;
    fn millis(&self) -> Option<i64>;
    fn has_append_time(&self) -> bool;
    fn headers(&self) -> impl Iterator<Item = (&[u8], Option<&[u8]>)>;
}

impl Message for Record<'_> {
    fn offset(&self) -> i64 {
        self.offset
    }

    fn key(&self) -> Option<&[u8]> {
        self.key
    }

    fn value(&self) -> Option<&[u8]> {
        self.value
    }

    fn millis(&self) -> Option<i64> {
        Some(self.timestamp).filter(|millis| *millis != -1)
    }

    fn has_append_time(&self) -> bool {
        self.has_append_time
    }

    fn headers(&self) -> impl Iterator<Item = (&[u8], Option<&[u8]>)> {
        self.headers.clone()
    }
}

impl Message for BorrowedMessage<'_> {
    fn offset(&self) -> i64 {
        rdkafka::Message::offset(self)
    }

    fn key(&self) -> Option<&[u8]> {
        rdkafka::Message::key(self)
    }

    fn value(&self) -> Option<&[u8]> {
        rdkafka::Message::payload(self)
    }

    fn millis(&self) -> Option<i64> {
        rdkafka::Message::timestamp(self).to_millis()
    }

    fn has_append_time(&self) -> bool {
        matches!(rdkafka::Message::timestamp(self), Timestamp::LogAppendTime(_))
    }

    fn headers(&self) -> impl Iterator<Item = (&[u8], Option<&[u8]>)> {
        let headers = rdkafka::Message::headers(self).into_iter().flat_map(Headers::iter);
        headers.map(|header| (header.key.as_bytes(), header.value))
    }
}
