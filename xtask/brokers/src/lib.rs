//! Starts real message brokers and databases on loopback.
//!
//! [`shared`] keeps the brokers that outlive a command and serve all tests. A test that kills or
//! reconfigures a broker starts its own with [`kafka::Kafka`], [`rocketmq::RocketMq`],
//! [`mosquitto::Mosquitto`] or [`database::DatabaseServer`]. [`kubernetes::ApiServer`] judges the
//! Helm chart. [`tools`] finds and installs the programs behind them.

pub mod certificates;
mod class_archive;
pub mod database;
pub mod flink;
pub mod java;
pub mod kafka;
pub mod kafka_cluster;
pub mod kdc;
pub mod kubernetes;
pub mod layout;
pub mod mosquitto;
mod ports;
pub mod process;
pub mod protoc;
pub mod quick;
pub mod registry;
pub mod rocketmq;
pub mod s3;
mod server;
pub mod shared;
mod standalone;
pub mod tools;

pub use server::Lifetime;
pub use standalone::Standalone;
