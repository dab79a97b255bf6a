//! Support for end-to-end tests: runs the built `mqflow` as a user would, and judges it with the
//! brokers' own clients.
//!
//! It links none of the product's code, so that a bug there cannot hide itself. Failures panic.

pub mod avro;
mod browser;
mod closed_port;
pub mod cmq;
pub mod confluent_protobuf;
pub mod contract;
pub mod database;
pub mod faults;
pub mod files;
pub mod flink;
pub mod formats;
mod job;
pub mod kafka;
pub mod kubernetes;
pub mod mqtt;
mod peer;
mod private;
pub mod pyarrow;
pub mod registry;
mod relay;
pub mod rocketmq;
mod running;
pub mod s3;
mod server;
mod terminal;

use std::fmt::Display;
use std::hash::{BuildHasher, RandomState};
use std::path::PathBuf;
use std::thread::sleep;
use std::time::{Duration, Instant};

pub use browser::Browser;
pub use closed_port::ClosedPort;
pub use job::Job;
use mqflow_brokers::layout::profile_dir;
pub use mqflow_brokers::process::{Process, Signal};
pub use mqflow_brokers::{certificates, kdc, tools};
pub use private::Private;
pub use relay::Relay;
pub use running::{Outcome, Running};
pub use server::Server;
pub use terminal::Terminal;

/// How long to wait for what should happen at once, on a busy machine.
pub const TIMEOUT: Duration = Duration::from_secs(60);
const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// `target/<profile>/mqflow`.
#[track_caller]
pub fn binary() -> PathBuf {
    built("mqflow")
}

/// `target/<profile>/plugins`.
#[track_caller]
pub fn plugins_dir() -> PathBuf {
    built("plugins")
}

#[track_caller]
fn built(name: &str) -> PathBuf {
    let path = profile_dir().join(name);
    assert!(path.exists(), "{} is missing: run `cargo xtask build`", path.display());
    path
}

/// A name for a topic or group that no other test or run has used.
pub fn unique_name(prefix: &str) -> String {
    format!("{prefix}-{:016x}", RandomState::new().hash_one(prefix))
}

/// Polls `condition` until it holds, and fails after [`TIMEOUT`].
#[track_caller]
pub fn wait_until(what: &str, condition: impl FnMut() -> bool) {
    wait_until_within(TIMEOUT, what, condition);
}

/// Polls `condition` until it holds, and fails after `timeout`.
#[track_caller]
pub fn wait_until_within(timeout: Duration, what: &str, condition: impl FnMut() -> bool) {
    assert!(holds_within(timeout, condition), "waited {timeout:?} in vain until {what}");
}

fn holds_within(timeout: Duration, mut condition: impl FnMut() -> bool) -> bool {
    let deadline = Instant::now() + timeout;
    while !condition() {
        if Instant::now() > deadline {
            return false;
        }
        sleep(POLL_INTERVAL);
    }
    true
}

/// Like `unwrap`, but prints the error and its causes as prose.
#[track_caller]
fn or_fail<T>(result: Result<T, impl Display>) -> T {
    match result {
        Ok(value) => value,
        Err(error) => panic!("{error:#}"),
    }
}
