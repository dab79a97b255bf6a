//! Three Apache Kafka nodes, each a broker and a controller.

use std::fs::{self, File};
use std::path::PathBuf;
use std::{panic, thread};

use anyhow::Result;

use crate::kafka::{self, CLUSTER_ID, CONFIG_FILE};
use crate::server::{self, Lifetime, Server};
use crate::{layout, ports};

/// The nodes' ids are `0..NODES`.
pub const NODES: usize = 3;

/// The nodes end on drop, and with this process. Their files stay until the next cluster starts.
pub struct KafkaCluster {
    nodes: Vec<Option<Server>>,
    first_port: u16,
    _lock: File,
}

impl KafkaCluster {
    pub fn start() -> Result<Self> {
        let lock = layout::lock(&folder())?;
        let first_port = ports::free_run(2 * NODES as u16)?;
        let mut cluster = Self { nodes: Vec::new(), first_port, _lock: lock };
        for node in 0..NODES {
            let folder = node_folder(node);
            server::kill_recorded(&folder)?;
            if folder.exists() {
                fs::remove_dir_all(&folder)?;
            }
            layout::write(&folder.join(CONFIG_FILE), &cluster.config(node))?;
        }
        // None is ready before most are up.
        let starts = Vec::from_iter((0..NODES).map(|node| thread::spawn(move || launch(node))));
        for start in starts {
            cluster.nodes.push(Some(start.join().unwrap_or_else(|it| panic::resume_unwind(it))?));
        }
        Ok(cluster)
    }

    /// Every node's `host:port`, separated by commas.
    pub fn address(&self) -> String {
        Vec::from_iter((0..NODES).map(|node| self.listener(node))).join(",")
    }

    /// Ends a node as a crash would.
    pub fn kill(&mut self, node: usize) {
        self.nodes[node] = None;
    }

    /// Starts a node with its data, unless it is up. Another must be up.
    pub fn restart(&mut self, node: usize) -> Result<()> {
        if self.nodes[node].is_none() {
            self.nodes[node] = Some(launch(node)?);
        }
        Ok(())
    }

    /// The controllers' listeners follow the brokers'.
    fn listener(&self, number: usize) -> String {
        format!("127.0.0.1:{}", usize::from(self.first_port) + number)
    }

    fn config(&self, node: usize) -> String {
        let voters = (0..NODES).map(|voter| format!("{voter}@{}", self.listener(NODES + voter)));
        let (broker, controller) = (self.listener(node), self.listener(NODES + node));
        format!(
            "{}\n{}\n\
             node.id={node}\n\
             controller.quorum.voters={}\n\
             listeners=PLAINTEXT://{broker},CONTROLLER://{controller}\n\
             advertised.listeners=PLAINTEXT://{broker}\n",
            include_str!("kafka.properties"),
            include_str!("kafka_cluster.properties"),
            Vec::from_iter(voters).join(","),
        )
    }
}

fn folder() -> PathBuf {
    layout::brokers_dir().join("kafka-cluster")
}

fn node_folder(node: usize) -> PathBuf {
    folder().join(node.to_string())
}

fn launch(node: usize) -> Result<Server> {
    let source = ("KafkaNode.java", include_str!("../java/KafkaNode.java"));
    let mut command =
        kafka::server_java(&kafka::broker_classpath()?.with_files("kafka-node", &[source])?);
    command.args(["KafkaNode", CLUSTER_ID, CONFIG_FILE]);
    Server::start("kafka", &mut command, &node_folder(node), kafka::READY, Lifetime::Attached)
}
