//! Real Kafka, seen through its own Java client.

mod captured;
mod client;
mod cluster;
mod peer;
mod private;
mod record;

use std::sync::OnceLock;

pub use captured::Captured;
pub use client::{Client, Isolation, ProduceOptions, Transaction};
pub use cluster::Cluster;
pub use mqflow_brokers::kafka::Options as BrokerOptions;
use mqflow_brokers::shared::Broker;
pub use private::PrivateBroker;
pub use record::Record;

use crate::or_fail;

/// The client of the broker that all tests share. Keep apart from others with unique names.
#[track_caller]
pub fn shared() -> &'static Client {
    static CLIENT: OnceLock<Client> = OnceLock::new();
    let address = or_fail(Broker::Kafka.address());
    CLIENT.get_or_init(|| Client::new(&address))
}
