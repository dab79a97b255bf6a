//! The real schema registry that all tests share. Keep apart from others with unique subjects.

use mqflow_brokers::registry;
pub use mqflow_brokers::registry::FLINK_FORMATS;
use mqflow_brokers::shared::Broker;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use crate::{Server, or_fail};

pub struct Registry;

impl Registry {
    /// For a table's `url`.
    #[track_caller]
    pub fn url() -> String {
        registry::url(&or_fail(Broker::Registry.address()))
    }

    /// `request` has a "schema", and may have a "schemaType" and "references". Returns the id.
    #[track_caller]
    pub fn register(subject: &str, request: &Value) -> u32 {
        let reply = call("POST", subject, "versions", &request.to_string());
        or_fail(serde_json::from_value(reply["id"].clone()))
    }

    /// The subject's newest version, with its "id" and "schema".
    #[track_caller]
    pub fn latest(subject: &str) -> Value {
        call("GET", subject, "versions/latest", "")
    }
}

#[track_caller]
fn call(method: &str, subject: &str, path: &str, body: &str) -> Value {
    let (url, subject) = (Registry::url(), utf8_percent_encode(subject, NON_ALPHANUMERIC));
    let address = or_fail(Broker::Registry.address());
    let base = url.split_once(&address).map_or("", |(_, base)| base);
    let reply = Server(address.clone()).send(&format!(
        "{method} {base}/subjects/{subject}/{path} HTTP/1.0\r\nHost: {address}\r\n\
         Content-Type: application/vnd.schemaregistry.v1+json\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    ));
    let (head, body) = reply.split_once("\r\n\r\n").unwrap_or_default();
    assert!(head.contains(" 200 "), "the registry refuses: {reply}");
    or_fail(serde_json::from_str(body))
}
