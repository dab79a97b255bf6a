//! PyArrow, run through `python/parquet_peer.py`. It is installed on first use.

use std::path::Path;
use std::process::Command;

use mqflow_brokers::tools::python;
use serde_json::Value;

use crate::or_fail;

const PACKAGE: &str = "pyarrow==26.0.1";
const PEER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/python/parquet_peer.py");

/// The rows of a tree of partitions.
#[track_caller]
pub fn read(folder: &Path) -> Vec<Value> {
    call("read", folder).lines().map(|line| or_fail(serde_json::from_str(line))).collect()
}

/// Writes the script's sample files into `folder`.
#[track_caller]
pub fn write_samples(folder: &Path) {
    call("write", folder);
}

#[track_caller]
fn call(verb: &str, folder: &Path) -> String {
    let mut command = Command::new(or_fail(python::with(PACKAGE)));
    let output = or_fail(command.args([PEER, verb]).arg(folder).output());
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    or_fail(String::from_utf8(output.stdout))
}
