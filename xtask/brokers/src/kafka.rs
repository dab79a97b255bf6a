//! A single Apache Kafka node in KRaft mode.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::java::{self, Classpath};
use crate::server::{Lifetime, Server};
use crate::{Standalone, layout, ports};

const VERSION: &str = "4.1.1";
/// Names another version for every broker, from 3.9 on; a single node runs from 3.5 on.
const VERSION_VARIABLE: &str = "MQFLOW_TEST_KAFKA_VERSION";
pub(crate) const READY: &str = "Kafka Server started";
pub(crate) const CONFIG_FILE: &str = "server.properties";
/// Any 16 bytes in base64 will do.
pub(crate) const CLUSTER_ID: &str = "bXFmbG93LXRlc3Qtbm9kZQ";

/// How a broker differs from the plain one.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options<'a> {
    /// Server properties, which override ours.
    pub properties: &'a [(&'a str, &'a str)],
    /// Listeners beside `PLAINTEXT`, named by protocol: `SSL`, `SASL_PLAINTEXT` or `SASL_SSL`.
    pub listeners: &'a [&'a str],
    /// More arguments for formatting the storage, such as `--add-scram`.
    pub format_args: &'a [&'a str],
    /// More options for the broker's JVM.
    pub java_options: &'a [&'a str],
    pub lifetime: Lifetime,
}

/// A broker that is killed on drop.
pub struct Kafka {
    folder: PathBuf,
    /// Protocol and address, `PLAINTEXT` first.
    listeners: Vec<(String, String)>,
    java_options: Vec<String>,
    lifetime: Lifetime,
    server: Option<Server>,
}

impl Kafka {
    /// Starts a new broker that keeps its configuration, data and log in `folder`.
    pub fn start(folder: &Path, options: Options) -> Result<Self> {
        let classpath = broker_classpath()?;
        let controller_port = ports::free_run(2 + u16::try_from(options.listeners.len())?)?;
        let listeners: Vec<_> = (["PLAINTEXT"].iter().chain(options.listeners))
            .zip(controller_port + 1..)
            .map(|(protocol, port)| (protocol.to_string(), format!("127.0.0.1:{port}")))
            .collect();
        let config = config(controller_port, &listeners, options.properties);
        layout::write(&folder.join(CONFIG_FILE), &config)?;
        java::run(
            quiet_java(&classpath, 256)
                .current_dir(folder)
                .args(["kafka.tools.StorageTool", "format"])
                .args(["--cluster-id", CLUSTER_ID, "--config", CONFIG_FILE])
                .args(options.format_args),
        )
        .with_context(|| format!("cannot format Kafka's storage in {}", folder.display()))?;

        let mut kafka = Self {
            folder: folder.to_owned(),
            listeners,
            java_options: options.java_options.iter().map(ToString::to_string).collect(),
            lifetime: options.lifetime,
            server: None,
        };
        kafka.restart()?;
        Ok(kafka)
    }

    /// `host:port` of the listener that needs no authentication.
    pub fn address(&self) -> &str {
        &self.listeners[0].1
    }

    /// `host:port` of one of [`Options::listeners`].
    pub fn listener(&self, protocol: &str) -> Option<&str> {
        let (_, address) = self.listeners.iter().find(|(name, _)| name == protocol)?;
        Some(address)
    }

    pub(crate) fn leave_running(mut self) -> String {
        if let Some(server) = self.server.take() {
            server.leave_running();
        }
        self.address().to_owned()
    }
}

impl Standalone for Kafka {
    fn launch(&self) -> Result<Server> {
        let classpath = broker_classpath()?;
        classpath.archive().learn_from(server_java(&classpath), &self.folder, |command| {
            command.args(&self.java_options).args(["kafka.Kafka", CONFIG_FILE]);
            Server::start("kafka", command, &self.folder, READY, self.lifetime)
        })
    }

    fn server(&self) -> Option<&Server> {
        self.server.as_ref()
    }

    fn server_mut(&mut self) -> &mut Option<Server> {
        &mut self.server
    }
}

/// The jars of the Java client, which judges every broker.
pub fn classpath() -> Result<Classpath> {
    classpath_of(VERSION)
}

pub(crate) fn broker_classpath() -> Result<Classpath> {
    classpath_of(&std::env::var(VERSION_VARIABLE).unwrap_or(VERSION.into()))
}

fn classpath_of(version: &str) -> Result<Classpath> {
    Classpath::resolve("kafka", &include_str!("../poms/kafka.xml").replace("${kafka}", version))
}

pub(crate) fn create_topic(address: &str, topic: &str, partitions: u32) -> Result<()> {
    let source = ("CreateKafkaTopic.java", include_str!("../java/CreateKafkaTopic.java"));
    let classpath = classpath()?.with_files("kafka-topic", &[source])?;
    java::run(quiet_java(&classpath, 128).args([
        "CreateKafkaTopic",
        address,
        topic,
        &partitions.to_string(),
    ]))
}

pub(crate) fn server_java(classpath: &Classpath) -> Command {
    let mut command = quiet_java(classpath, 512);
    command
        .arg("-Dorg.slf4j.simpleLogger.showDateTime=true")
        .arg("-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info");
    command
}

fn quiet_java(classpath: &Classpath, heap_mib: u32) -> Command {
    let mut command = classpath.java(heap_mib);
    command.arg("-Dorg.slf4j.simpleLogger.defaultLogLevel=warn");
    command
}

fn config(
    controller_port: u16,
    listeners: &[(String, String)],
    overrides: &[(&str, &str)],
) -> String {
    let common = include_str!("kafka.properties");
    let listeners: Vec<_> =
        listeners.iter().map(|(protocol, address)| format!("{protocol}://{address}")).collect();
    let listeners = listeners.join(",");
    let mut config = format!(
        "{common}\n\
         controller.quorum.voters=1@127.0.0.1:{controller_port}\n\
         listeners={listeners},CONTROLLER://127.0.0.1:{controller_port}\n\
         advertised.listeners={listeners}\n"
    );
    for (key, value) in overrides {
        // Escaped, so that a value may be a whole PEM file.
        let value = value.replace('\\', "\\\\").replace('\n', "\\n");
        config += &format!("{key}={value}\n");
    }
    config
}
