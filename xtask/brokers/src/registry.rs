//! Apicurio Registry, which keeps its schemas in memory and speaks Confluent's API.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::java::{self, QUICK_START};
use crate::server::{Lifetime, Server};
use crate::{layout, ports, tools};

/// Flink's `avro-confluent` and `debezium-avro-confluent`. It has a copy of `flink-avro` with other
/// insides, so the two cannot share a classpath.
pub const FLINK_FORMATS: &str = "org.apache.flink:flink-sql-avro-confluent-registry:2.3.0";

const ARTIFACT: &str = "io.apicurio:apicurio-registry-app:2.3.1.Final:tar.gz:all";
const RUNNER: &str = "apicurio-registry-app-2.3.1.Final-runner.jar";
const COPY_GOAL: &str = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy";

/// A registry that is killed on drop.
pub struct Apicurio {
    address: String,
    server: Server,
}

impl Apicurio {
    /// Starts an empty one that keeps its log in `folder`.
    pub fn start(folder: &Path, lifetime: Lifetime) -> Result<Self> {
        let (runner, port) = (runner()?, ports::free_run(1)?);
        fs::create_dir_all(folder)?;
        let mut java = tools::command("java");
        java.args(QUICK_START).args(["-Xmx256m", "-Djava.net.preferIPv4Stack=true"]);
        java.arg("-Dquarkus.http.host=127.0.0.1").arg(format!("-Dquarkus.http.port={port}"));
        java.arg("-jar").arg(runner);
        let server = Server::start("registry", &mut java, folder, "Listening on:", lifetime)?;
        Ok(Self { address: format!("127.0.0.1:{port}"), server })
    }

    pub fn url(&self) -> String {
        url(&self.address)
    }

    pub(crate) fn leave_running(self) -> String {
        self.server.leave_running();
        self.address
    }
}

/// Where the server at `host:port` has Confluent's API.
pub fn url(address: &str) -> String {
    format!("http://{address}/apis/ccompat/v6")
}

fn runner() -> Result<PathBuf> {
    let folder = java::cache_dir("apicurio", ARTIFACT);
    let _lock = layout::lock(&folder)?;
    let done = folder.join("unpacked");
    if !done.exists() {
        eprintln!("Fetching Apicurio Registry with Maven");
        java::run(
            tools::command("mvn")
                .current_dir(&folder)
                .args(["--batch-mode", "--quiet", COPY_GOAL, "-DoutputDirectory=."])
                .args([&format!("-Dartifact={ARTIFACT}"), "-Dmdep.stripVersion=true"]),
        )
        .context("cannot fetch Apicurio Registry")?;
        let archive = "apicurio-registry-app-all.tar.gz";
        java::run(tools::command("tar").current_dir(&folder).args(["-xzf", archive]))?;
        fs::remove_file(folder.join(archive))?;
        layout::write(&done, "")?;
    }
    Ok(folder.join(RUNNER))
}
