//! Real Flink, as the judge of what a script should do.

use std::fs;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use mqflow_brokers::flink;
pub use mqflow_brokers::flink::{CONTAINERS, JDBC};
use tempfile::TempDir;

use crate::{Outcome, Running, or_fail};

const HEAP_MIB: u32 = 768;
const TIMEOUT: Duration = Duration::from_secs(600);

/// Runs `scripts` to their ends, in turn, in UTC. One that fails ends the test.
///
/// Flink has files, JSON, CSV, and the Maven `artifacts`, each written as `group:name:version`.
/// It takes many seconds to start, so give one call all that a test program needs. A `;` ends a
/// statement only at the end of a line: see [`statement_set`].
#[track_caller]
pub fn run(artifacts: &[&str], scripts: &[String]) -> Outcome {
    run_in_zone("UTC", artifacts, scripts)
}

/// Like [`run`], with another time zone for the JVM.
#[track_caller]
pub fn run_in_zone(zone: &str, artifacts: &[&str], scripts: &[String]) -> Outcome {
    let folder = or_fail(TempDir::with_prefix("mqflow-flink-"));
    let paths = Vec::from_iter(scripts.iter().enumerate().map(|(index, script)| {
        let path = folder.path().join(format!("{index}.sql"));
        or_fail(fs::write(&path, script));
        path
    }));
    let mut java = or_fail(flink::classpath(artifacts)).java(HEAP_MIB);
    java.args([&format!("-Duser.timezone={zone}"), "-Dfile.encoding=UTF-8"]);
    java.arg(format!("-Djava.io.tmpdir={}", folder.path().display()));
    let mut command = flink::run_scripts(java, &paths);
    Running::spawn(command.stdin(Stdio::null()), Arc::new(folder), TIMEOUT).wait().success()
}

/// `inserts`, which have no `;`, as one job that both engines take.
pub fn statement_set(inserts: &[String]) -> String {
    format!("EXECUTE STATEMENT SET BEGIN {}; END;\n", inserts.join("; "))
}
