//! Asks the cluster which partitions exist. As a client's first request, it names a broker that
//! cannot be reached.

use std::collections::BTreeMap;
use std::time::Duration;

use mqflow_connector_api::{Error, Result};
use rdkafka::client::Client;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::metadata::Metadata;

use crate::client::Callbacks;
use crate::topics::Topics;

/// Short waits report a refused connection soon, and the last one suits a slow broker.
const PATIENCE_SECONDS: [u64; 4] = [1, 2, 2, 10];
const ROUNDS_FOR_A_CAUSE: usize = 50;

pub struct MetadataRequest<'a> {
    pub client: &'a Client<Callbacks>,
    /// Runs the client's callbacks.
    pub serve_events: &'a dyn Fn(),
}

impl MetadataRequest<'_> {
    /// The number of partitions of each topic. A listed topic that does not exist has 0.
    pub fn partition_counts(&self, topics: &Topics) -> Result<BTreeMap<String, i32>> {
        match topics {
            Topics::List(names) => {
                names.iter().map(|name| Ok((name.clone(), self.partition_count(name)?))).collect()
            }
            Topics::Pattern(_) => {
                let metadata = self.fetch(None)?;
                let matching = metadata.topics().iter().filter(|each| topics.includes(each.name()));
                Ok(matching
                    .map(|topic| (topic.name().into(), topic.partitions().len() as i32))
                    .filter(|(_, count)| *count > 0)
                    .collect())
            }
        }
    }

    pub fn partition_count(&self, topic: &str) -> Result<i32> {
        let metadata = self.fetch(Some(topic))?;
        let Some(found) = metadata.topics().first() else { return Ok(0) };
        match found.error().map(Code::from) {
            None | Some(Code::UnknownTopicOrPartition | Code::LeaderNotAvailable) => {
                Ok(found.partitions().len() as i32)
            }
            Some(code) => Err(self
                .client
                .context()
                .explain(format_args!("look up topic {topic}"), &KafkaError::MetadataFetch(code))),
        }
    }

    fn fetch(&self, topic: Option<&str>) -> Result<Metadata> {
        let callbacks = self.client.context();
        let mut cause = None;
        for seconds in PATIENCE_SECONDS {
            if cause.is_some() && seconds > 2 {
                break;
            }
            callbacks.host.check_cancelled()?;
            let fetched = self.client.fetch_metadata(topic, Duration::from_secs(seconds));
            // A producer serves only the events that fit in a moment, and the cause may come late.
            let rounds = if fetched.is_ok() { 1 } else { ROUNDS_FOR_A_CAUSE };
            (0..rounds).for_each(|_| (self.serve_events)());
            match (fetched, callbacks.take_connection_fault()) {
                (Ok(metadata), _) => return Ok(metadata),
                (Err(_), Some((Code::Authentication, reason)))
                    if !callbacks.login_may_recover(&reason) =>
                {
                    return Err(Error::configuration(format_args!("cannot sign in: {reason}"))
                        .with_help(
                            "check the user, its password or keys, and 'properties.sasl.mechanism'",
                        ));
                }
                (Err(_), Some((_, reason))) => cause = Some(reason),
                (Err(_), None) => {}
            }
        }
        let cause = cause.unwrap_or_else(|| "it does not answer".into());
        Err(Error::retryable(format_args!("cannot reach Kafka at {}: {cause}", callbacks.servers))
            .with_help("check 'properties.bootstrap.servers' and 'properties.security.protocol'"))
    }
}
