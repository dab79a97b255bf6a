//! Sends through librdkafka, one message at a time.

use std::sync::Arc;

use mqflow_connector_api::Result;
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode as Code};
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{BaseRecord, Producer as _, PurgeConfig};

use super::carrier::{
    ABORT_TIMEOUT, COMMIT, Carrier, GroupOffsets, Outlet, REQUEST_TIMEOUT, START,
};
use super::producer::{Client, Producer, SHORT_WAIT};
use super::record::Record;
use crate::client::is_too_large;

pub struct Library(pub Arc<Client>);

impl Library {
    fn explain(&self, action: &str, result: KafkaResult<()>) -> Result<()> {
        result.map_err(|error| self.0.context().explain(action, &error))
    }
}

impl Carrier for Library {
    fn outlet<'a>(&'a self, producer: &'a Producer) -> Box<dyn Outlet + 'a> {
        Box::new(Queue { client: &self.0, producer })
    }

    fn try_flush(&self) -> bool {
        // Short flushes end `linger.ms` early, and still notice a cancellation.
        self.0.flush(SHORT_WAIT).is_ok()
    }

    fn check_alive(&self, action: &str) -> Result<()> {
        let fatal = self.0.client().fatal_error();
        self.explain(action, fatal.map_or(Ok(()), |(code, _)| Err(KafkaError::Global(code))))
    }

    fn start_transactions(&self) -> Result<()> {
        let started = self.0.init_transactions(REQUEST_TIMEOUT);
        self.explain(START, started.and_then(|()| self.0.begin_transaction()))
    }

    fn commit(&self, offsets: &[GroupOffsets]) -> Result<()> {
        let committed = (offsets.iter())
            .try_for_each(|it| {
                self.0.send_offsets_to_transaction(&it.list, &it.metadata, REQUEST_TIMEOUT)
            })
            .and_then(|()| self.0.commit_transaction(REQUEST_TIMEOUT))
            .and_then(|()| self.0.begin_transaction());
        self.explain(COMMIT, committed)
    }

    fn abort(&self) {
        self.0.purge(PurgeConfig::default().queue());
        let _ = self.0.flush(ABORT_TIMEOUT);
        let _ = self.0.abort_transaction(ABORT_TIMEOUT);
    }
}

struct Queue<'a> {
    client: &'a Client,
    producer: &'a Producer,
}

impl Outlet for Queue<'_> {
    fn send(&mut self, record: &Record<'_>) -> Result<Option<String>> {
        let mut native = BaseRecord::<[u8], [u8]>::to(record.topic);
        (native.partition, native.timestamp) = (record.partition, record.timestamp);
        (native.key, native.payload) = (record.key, record.value);
        native.headers = record.headers.map(|_| {
            record.headers().fold(OwnedHeaders::new(), |headers, (name, value)| {
                headers.insert(Header { key: &name, value })
            })
        });
        loop {
            match self.client.send(native) {
                Ok(()) => return Ok(None),
                Err((error, _)) if is_too_large(&error) => {
                    return Ok(Some(record.too_large_for_a_request()));
                }
                Err((KafkaError::MessageProduction(Code::QueueFull), unsent)) => {
                    native = unsent;
                    self.producer.serve_events(SHORT_WAIT)?;
                }
                Err((error, _)) => {
                    self.producer.serve_events(SHORT_WAIT)?;
                    let action = format!("write to topic {}", record.topic);
                    return Err(self.client.context().explain(action, &error));
                }
            }
        }
    }
}
