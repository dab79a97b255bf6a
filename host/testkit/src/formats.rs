//! Flink's own formats, one message at a time. Its files cannot hold all of them.

use std::io;

use mqflow_brokers::{flink, protoc};

use crate::or_fail;
use crate::peer::{Peer, Pool};

const SOURCES: [(&str, &str); 2] = [
    ("FormatPeer.java", include_str!("../java/FormatPeer.java")),
    ("Wire.java", include_str!("../java/Wire.java")),
];

/// A format's name, and its options without their prefix.
pub type Format<'a> = (&'a str, &'a [(&'a str, &'a str)]);

/// A change of format.
#[derive(Clone, Copy)]
pub struct Translation<'a> {
    /// As in `CREATE TABLE`.
    pub columns: &'a str,
    pub from: Format<'a>,
    pub to: Format<'a>,
    /// Whether all the metadata of `from` is written after the columns, named by its keys.
    pub with_metadata: bool,
}

/// The JVM starts on the first call and serves the later ones.
pub struct FlinkFormats {
    protos: &'static [(&'static str, &'static str)],
    peers: Pool,
}

impl FlinkFormats {
    /// Flink has the classes of these `.proto` files (name, text).
    pub fn new(protos: &'static [(&'static str, &'static str)]) -> Self {
        Self { protos, peers: Pool::default() }
    }

    #[track_caller]
    pub fn translate(&self, translation: Translation<'_>, messages: &[Vec<u8>]) -> Vec<Vec<u8>> {
        let Translation { columns, from, to, with_metadata } = translation;
        let write_args = |peer: &mut Peer| {
            for (name, options) in [from, to] {
                peer.put_properties(&[options, &[("format", name)]].concat())?;
            }
            peer.put_each(messages, |peer, message| peer.put_bytes(Some(message)))
        };
        let command = if with_metadata { "with-metadata" } else { "plain" };
        let replies =
            self.peers.query(|| self.start(), (command, columns), write_args, Peer::bytes);
        or_fail(replies).into_iter().flatten().collect()
    }

    fn start(&self) -> io::Result<Peer> {
        let classpath = flink::classpath(protoc::FLINK_FORMAT)
            .and_then(|jars| protoc::with_classes(&jars, self.protos))
            .and_then(|classes| classes.with_files("format-peer", &SOURCES));
        Peer::start(or_fail(classpath).java(256), &["FormatPeer"])
    }
}
