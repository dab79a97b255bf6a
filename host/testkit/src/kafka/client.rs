//! What a test can ask of Kafka's Java client.

use std::borrow::Borrow;
use std::collections::BTreeMap;
use std::io;

use super::{Record, peer};
use crate::peer::{Peer, Pool};
use crate::unique_name;

#[derive(Clone, Copy, Debug)]
pub enum Isolation {
    ReadCommitted,
    ReadUncommitted,
}

/// How the transaction around produced records ends.
#[derive(Clone, Copy, Debug)]
pub enum Transaction {
    Commit,
    Abort,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct ProduceOptions<'a> {
    /// The Java producer's properties, such as `compression.type`.
    pub properties: &'a [(&'a str, &'a str)],
    pub transaction: Option<Transaction>,
}

/// Kafka's Java client. The JVM starts on the first call and serves the later ones.
pub struct Client {
    address: String,
    peers: Pool,
}

impl Client {
    pub fn new(address: &str) -> Self {
        Self { address: address.to_owned(), peers: Pool::default() }
    }

    /// `host:port`, for `properties.bootstrap.servers`.
    pub fn address(&self) -> &str {
        &self.address
    }

    /// Creates a topic with a unique name that starts with `prefix`, and returns the name.
    #[track_caller]
    pub fn new_topic(&self, prefix: &str, partitions: i32) -> String {
        let topic = unique_name(prefix);
        self.create_topic(&topic, partitions, &[]);
        topic
    }

    /// Returns once every partition has a leader.
    #[track_caller]
    pub fn create_topic(&self, topic: &str, partitions: i32, configs: &[(&str, &str)]) {
        self.command("create-topic", topic, |peer| {
            peer.put_number(partitions.into())?;
            peer.put_properties(configs)
        });
    }

    /// Creates a topic of one partition, on these nodes. The first leads it.
    #[track_caller]
    pub fn create_topic_on(&self, topic: &str, nodes: &[i32], configs: &[(&str, &str)]) {
        self.command("create-topic-on", topic, |peer| {
            peer.put_properties(configs)?;
            peer.put_each(nodes, |peer, &node| peer.put_number(node.into()))
        });
    }

    /// Waits until `node` leads the topic's first partition, with this many replicas in sync.
    #[track_caller]
    pub fn await_leader(&self, topic: &str, node: i32, in_sync: i32) {
        self.command("await-leader", topic, |peer| {
            peer.put_number(node.into())?;
            peer.put_number(in_sync.into())
        });
    }

    /// Waits until every replica of every partition is in sync.
    #[track_caller]
    pub fn await_all_replicas(&self) {
        self.command("await-all-replicas", "", |_| Ok(()));
    }

    /// Has another replica lead each partition that can, those of groups and transactions too.
    #[track_caller]
    pub fn move_leaders(&self, seed: i64) {
        self.command("move-leaders", "", |peer| peer.put_number(seed));
    }

    /// Grows the topic to `total` partitions.
    #[track_caller]
    pub fn add_partitions(&self, topic: &str, total: i32) {
        self.command("add-partitions", topic, |peer| peer.put_number(total.into()));
    }

    #[track_caller]
    pub fn delete_records_before(&self, topic: &str, partition: i32, offset: i64) {
        self.command("delete-records", topic, |peer| {
            peer.put_number(partition.into())?;
            peer.put_number(offset)
        });
    }

    /// Returns once the broker has acknowledged every record.
    #[track_caller]
    pub fn produce(&self, topic: &str, records: impl IntoIterator<Item = impl Borrow<Record>>) {
        self.produce_with(topic, ProduceOptions::default(), records);
    }

    #[track_caller]
    pub fn produce_with(
        &self,
        topic: &str,
        options: ProduceOptions,
        records: impl IntoIterator<Item = impl Borrow<Record>>,
    ) {
        self.command("produce", topic, |peer| {
            peer.put_text(match options.transaction {
                None => "none",
                Some(Transaction::Commit) => "commit",
                Some(Transaction::Abort) => "abort",
            })?;
            peer.put_properties(options.properties)?;
            peer.put_each(records, |peer, record| peer.put_record(record.borrow()))
        });
    }

    /// The committed records from the start to the current end, by partition and then offset.
    #[track_caller]
    pub fn consume(&self, topic: &str) -> Vec<Record> {
        self.consume_with(topic, Isolation::ReadCommitted)
    }

    #[track_caller]
    pub fn consume_with(&self, topic: &str, isolation: Isolation) -> Vec<Record> {
        let level = match isolation {
            Isolation::ReadCommitted => "read_committed",
            Isolation::ReadUncommitted => "read_uncommitted",
        };
        let mut records = self.query("consume", topic, |peer| peer.put_text(level), Peer::record);
        records.sort_by_key(|record| record.partition);
        records
    }

    /// Each partition's next offset, in partition order. Transaction markers take offsets too.
    #[track_caller]
    pub fn end_offsets(&self, topic: &str) -> Vec<i64> {
        self.query("end-offsets", topic, |_| Ok(()), Peer::number)
    }

    /// The group's committed offsets on the topic, by partition.
    #[track_caller]
    pub fn group_offsets(&self, group: &str, topic: &str) -> BTreeMap<i32, i64> {
        let read_offset = |peer: &mut Peer| Ok((peer.integer()?, peer.number()?));
        BTreeMap::from_iter(self.query(
            "group-offsets",
            group,
            |peer| peer.put_text(topic),
            read_offset,
        ))
    }

    /// Commits (partition, offset) pairs for a group that has no members.
    #[track_caller]
    pub fn set_group_offsets(&self, group: &str, topic: &str, offsets: &[(i32, i64)]) {
        self.command("set-group-offsets", group, |peer| {
            peer.put_text(topic)?;
            peer.put_each(offsets, |peer, &(partition, offset)| {
                peer.put_number(partition.into())?;
                peer.put_number(offset)
            })
        });
    }

    #[track_caller]
    pub fn delete_topic(&self, topic: &str) {
        self.command("delete-topic", topic, |_| Ok(()));
    }

    /// Commits an offset of partition 0 with `note` as its metadata.
    #[track_caller]
    pub fn set_noted_offset(&self, group: &str, topic: &str, offset: i64, note: &str) {
        self.command("set-noted-offset", group, |peer| {
            peer.put_text(topic)?;
            peer.put_number(offset)?;
            peer.put_text(note)
        });
    }

    /// For a broker with an authorizer: whether anyone may create topics that begin with `prefix`.
    #[track_caller]
    pub fn allow_creating(&self, prefix: &str, is_allowed: bool) {
        self.command("allow-creating", prefix, |peer| peer.put_number(is_allowed.into()));
    }

    /// Sets the quota of a `client.id`, for reading and for writing.
    #[track_caller]
    pub fn limit_client(&self, id: &str, bytes_a_second: i32) {
        self.command("limit-client", id, |peer| peer.put_number(bytes_a_second.into()));
    }

    #[track_caller]
    pub fn delete_group(&self, group: &str) {
        self.command("delete-group", group, |_| Ok(()));
    }

    #[track_caller]
    fn command(
        &self,
        name: &str,
        subject: &str,
        write_args: impl FnOnce(&mut Peer) -> io::Result<()>,
    ) {
        self.query(name, subject, write_args, |_| Ok(()));
    }

    /// `subject` is the topic or group that the command is about.
    #[track_caller]
    fn query<T>(
        &self,
        name: &str,
        subject: &str,
        write_args: impl FnOnce(&mut Peer) -> io::Result<()>,
        read_item: impl Fn(&mut Peer) -> io::Result<T>,
    ) -> Vec<T> {
        let start = || peer::start(&self.address);
        match self.peers.query(start, (name, subject), write_args, read_item) {
            Ok(items) => items,
            Err(error) => panic!("Kafka at {}: {name} `{subject}` failed: {error}", self.address),
        }
    }
}
