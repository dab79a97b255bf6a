//! Kafka's protocol on our own sockets, which moves whole record batches at a tenth of the cost of
//! librdkafka's messages.

mod cluster;
mod connection;
mod fault;
mod login;
mod path;
mod scram;
mod settings;
mod socket;
mod tls;

pub use cluster::{Cluster, Leader, Metadata, TopicMetadata};
pub use connection::{Connection, Pending};
pub use fault::{Fault, code_of};
pub use path::Path;
pub use settings::Settings;
pub use socket::Cancel;
