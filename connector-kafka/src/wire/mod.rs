//! Kafka's protocol on our own sockets, which moves whole record batches at a tenth of the cost of
//! librdkafka's messages.

pub mod batch_writer;
mod cluster;
pub mod compress;
mod connection;
mod fault;
mod login;
mod path;
mod reading;
mod scram;
mod settings;
mod socket;
mod tls;

pub use cluster::{Cluster, Leader, Metadata, join_address};
pub use connection::{Connection, Pending};
pub use fault::{Fault, code_of};
pub use path::Path;
pub use reading::{FetchedLog, Inflater, Place, Record, Stop};
pub use settings::Settings;
pub use socket::Cancel;
