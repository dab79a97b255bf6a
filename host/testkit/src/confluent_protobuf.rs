//! Confluent's own Protobuf serializer and deserializer, from its Python client.

use std::process::Command;

use mqflow_brokers::protoc;
use mqflow_brokers::tools::python;

use crate::or_fail;

const PACKAGE: &str = "confluent-kafka[protobuf]==2.16.1";
const PEER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/python/protobuf_peer.py");

/// Messages are Base64, and their content is in Protobuf's text format.
pub struct Serializers<'a> {
    pub url: &'a str,
    pub topic: &'a str,
    /// Names and texts. The first defines `message`.
    pub protos: &'a [(&'a str, &'a str)],
    pub message: &'a str,
}

impl Serializers<'_> {
    #[track_caller]
    pub fn write(&self, content: &str) -> String {
        self.call("write", content)
    }

    #[track_caller]
    pub fn read(&self, message: &str) -> String {
        self.call("read", message)
    }

    #[track_caller]
    fn call(&self, verb: &str, data: &str) -> String {
        let module = self.protos[0].0.replace(".proto", "_pb2");
        let mut command = Command::new(or_fail(python::with(PACKAGE)));
        command.env("PYTHONPATH", or_fail(protoc::generate(self.protos, "python")));
        command.args([PEER, verb, self.url, self.topic, &module, self.message, data]);
        let output = or_fail(command.output());
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).trim().into()
    }
}
