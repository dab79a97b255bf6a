//! The brokers that all tests share, listed in `target/brokers/brokers.json`.

use std::fs;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::str::FromStr;

use anyhow::{Context, Error, Result, anyhow};
use serde_json::{Map, Value, json};

use crate::database::{self, DatabaseServer, Vendor};
use crate::kafka::{self, Kafka};
use crate::mosquitto::{self, Mosquitto};
use crate::process::{Process, Signal};
use crate::registry::Apicurio;
use crate::rocketmq::{self, RocketMq, Version};
use crate::s3::SeaweedFs;
use crate::server::{self, Lifetime};
use crate::{layout, quick};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Broker {
    Kafka,
    RocketMq,
    RocketMq4,
    Mqtt,
    S3,
    Registry,
    Database(Vendor),
}

impl Broker {
    pub const ALL: [Self; 9] = [
        Self::S3,
        Self::Kafka,
        Self::RocketMq,
        Self::RocketMq4,
        Self::Mqtt,
        Self::Registry,
        Self::Database(Vendor::Postgres),
        Self::Database(Vendor::MySql),
        Self::Database(Vendor::MariaDb),
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Kafka => "kafka",
            Self::RocketMq => "rocketmq",
            Self::RocketMq4 => "rocketmq4",
            Self::Mqtt => "mqtt",
            Self::S3 => "s3",
            Self::Registry => "registry",
            Self::Database(vendor) => vendor.name(),
        }
    }

    /// The broker's `host:port`, or an error that says how to start it.
    pub fn address(self) -> Result<String> {
        self.listed("address")
    }

    /// `host:port` of the proxy, which only [`Self::RocketMq`] has.
    pub fn proxy(self) -> Result<String> {
        self.listed("proxy")
    }

    fn listed(self, key: &str) -> Result<String> {
        let name = self.name();
        quick::forbid(&format!("the {name} broker"));
        let processes = server::recorded(&self.folder());
        let running = !processes.is_empty() && processes.iter().all(Process::is_running);
        read_listing()?
            .get(name)
            .and_then(|entry| entry[key].as_str())
            .filter(|_| running)
            .map(str::to_owned)
            .with_context(|| {
                format!("the {name} broker is not up: run `cargo xtask brokers up {name}`")
            })
    }

    /// Starts the broker, empty, unless it is up. Tells whether this call started it.
    pub fn up(self, lifetime: Lifetime) -> Result<bool> {
        let _lock = layout::lock(&layout::brokers_dir())?;
        if self.address().is_ok() {
            return Ok(false);
        }
        self.discard()?;
        let folder = self.folder();
        let start_rocketmq = |version| {
            let options = rocketmq::Options { version, lifetime, ..Default::default() };
            RocketMq::start(&folder, options).map(RocketMq::leave_running)
        };
        let entry = match self {
            Self::Kafka => {
                let options = kafka::Options { lifetime, ..Default::default() };
                json!({ "address": Kafka::start(&folder, options)?.leave_running() })
            }
            Self::RocketMq => start_rocketmq(Version::V5)?,
            Self::RocketMq4 => start_rocketmq(Version::V4)?,
            Self::Mqtt => {
                let options = mosquitto::Options { lifetime, ..Default::default() };
                json!({ "address": Mosquitto::start(&folder, options)?.leave_running() })
            }
            Self::S3 => SeaweedFs::start(&folder, lifetime)?.leave_running(),
            Self::Registry => {
                json!({ "address": Apicurio::start(&folder, lifetime)?.leave_running() })
            }
            Self::Database(vendor) => {
                let options = database::Options { lifetime, ..Default::default() };
                DatabaseServer::start(vendor, &folder, options)?.leave_running()
            }
        };
        let mut listing = read_listing()?;
        listing.insert(self.name().to_owned(), entry);
        write_listing(listing)?;
        Ok(true)
    }

    /// Stops the broker if it is up. Its logs stay until the next start.
    pub fn down(self) -> Result<()> {
        let _lock = layout::lock(&layout::brokers_dir())?;
        self.kill_and_unlist()
    }

    pub fn create_topic(self, topic: &str, partitions: u32) -> Result<()> {
        let address = self.address()?;
        match self {
            Self::Kafka => kafka::create_topic(&address, topic, partitions),
            Self::RocketMq | Self::RocketMq4 => rocketmq::create_topic(&address, topic, partitions),
            Self::Mqtt => Err(anyhow!("MQTT topics need no creating: just publish to it")),
            Self::S3 => Err(anyhow!("S3 has no topics")),
            Self::Registry => Err(anyhow!("a schema registry has no topics")),
            Self::Database(_) => Err(anyhow!("a database has no topics")),
        }
        .with_context(|| format!("cannot create topic `{topic}` on {} at {address}", self.name()))
    }

    /// Holds the configuration, data and log.
    pub fn folder(self) -> PathBuf {
        layout::brokers_dir().join(self.name())
    }

    fn kill_and_unlist(self) -> Result<()> {
        let signal = if let Self::Database(vendor) = self { vendor.crash() } else { Signal::KILL };
        server::recorded(&self.folder()).iter().try_for_each(|process| process.end(signal))?;
        let mut listing = read_listing()?;
        listing.remove(self.name());
        write_listing(listing)
    }

    fn discard(self) -> Result<()> {
        self.kill_and_unlist()?;
        let folder = self.folder();
        match fs::remove_dir_all(&folder) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            removed => removed.with_context(|| format!("cannot clear {}", folder.display())),
        }
    }
}

impl FromStr for Broker {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let known = Self::ALL.into_iter().find(|broker| broker.name() == name);
        known.with_context(|| format!("the brokers are {}", Self::ALL.map(Self::name).join(", ")))
    }
}

fn listing_path() -> PathBuf {
    layout::brokers_dir().join("brokers.json")
}

fn read_listing() -> Result<Map<String, Value>> {
    let path = listing_path();
    match fs::read(&path) {
        Ok(bytes) => serde_json::from_slice(&bytes)
            .with_context(|| format!("{} is damaged: delete it", path.display())),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Map::new()),
        Err(error) => Err(error).with_context(|| format!("cannot read {}", path.display())),
    }
}

fn write_listing(listing: Map<String, Value>) -> Result<()> {
    layout::write(&listing_path(), &format!("{:#}\n", Value::Object(listing)))
}
