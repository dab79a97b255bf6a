//! `cargo xtask brokers`.

use anyhow::Result;
use clap::{Subcommand, value_parser};
use mqflow_brokers::Lifetime;
use mqflow_brokers::shared::Broker;
use mqflow_brokers::tools::debian;

#[derive(Subcommand)]
pub enum Action {
    /// Leave brokers running, and list them in target/brokers/brokers.json
    Up {
        /// kafka, rocketmq (5.x with its proxy), rocketmq4, mqtt, s3, postgres, mysql or mariadb; all of them if none is named
        #[arg(value_name = "NAME")]
        brokers: Vec<Broker>,
    },
    /// Stop the brokers; the next `up` starts them empty
    Down,
    /// Create a topic
    Topic {
        broker: Broker,
        name: String,
        #[arg(value_parser = value_parser!(u32).range(1..))]
        partitions: u32,
    },
}

impl Action {
    pub fn run(self) -> Result<()> {
        match self {
            Self::Up { brokers } if brokers.is_empty() => up(&Broker::ALL),
            Self::Up { brokers } => up(&brokers),
            Self::Down => Broker::ALL.into_iter().try_for_each(Broker::down),
            Self::Topic { broker, name, partitions } => broker.create_topic(&name, partitions),
        }
    }
}

fn up(brokers: &[Broker]) -> Result<()> {
    debian::provide(&[debian::FOR_BROKERS])?;
    for broker in brokers {
        broker.up(Lifetime::Detached)?;
        println!("{} is up at {}", broker.name(), broker.address()?);
    }
    Ok(())
}
