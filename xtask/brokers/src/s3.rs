//! SeaweedFS, as a server of S3's protocol with one bucket.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::server::{Lifetime, Server};
use crate::tools::conda::SEAWEEDFS;
use crate::{Standalone, layout, ports};

/// Each bucket gets files of its own on the disk, so tests share one.
pub const BUCKET: &str = "lake";
pub const ACCESS_KEY: &str = "test-access-key";
pub const SECRET_KEY: &str = "test-secret-key";
/// Each has a port for HTTP, and the next for gRPC.
const SERVICES: [&str; 4] = ["s3", "filer", "volume", "master"];

/// Killed on drop.
pub struct SeaweedFs {
    folder: PathBuf,
    port: u16,
    lifetime: Lifetime,
    server: Option<Server>,
}

impl SeaweedFs {
    /// Starts a new server that keeps its configuration, data and log in `folder`.
    pub fn start(folder: &Path, lifetime: Lifetime) -> Result<Self> {
        SEAWEEDFS.provide()?;
        let identity = json!({
            "name": "test",
            "credentials": [{ "accessKey": ACCESS_KEY, "secretKey": SECRET_KEY }],
            "actions": ["Admin", "Read", "Write", "List"],
        });
        layout::write(&folder.join("keys.json"), &json!({ "identities": [identity] }).to_string())?;
        layout::write(&folder.join("master.toml"), "[master.volume_growth]\ncopy_1 = 1\n")?;
        let port = ports::free_run(2 * SERVICES.len() as u16)?;
        let mut server = Self { folder: folder.to_owned(), port, lifetime, server: None };
        server.restart()?;
        Ok(server)
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    pub(crate) fn leave_running(mut self) -> Value {
        if let Some(server) = self.server.take() {
            server.leave_running();
        }
        json!({
            "address": self.address(),
            "bucket": BUCKET,
            "access_key": ACCESS_KEY,
            "secret_key": SECRET_KEY,
        })
    }

    /// Through the filer, which asks for no keys. The first write makes the bucket. SeaweedFS holds
    /// later ones back until it has been up for 15 seconds, which is left to pass beside other work.
    fn takes_writes(&self) -> Result<bool> {
        let mut filer = TcpStream::connect(("127.0.0.1", self.port + 2))?;
        write!(filer, "PUT /buckets/{BUCKET}/ready HTTP/1.0\r\nContent-Length: 1\r\n\r\n.")?;
        let mut reply = String::new();
        // SeaweedFS now and then leaves the connection open after its reply.
        BufReader::new(filer).read_line(&mut reply)?;
        TcpStream::connect(self.address())?;
        Ok(reply.split(' ').nth(1) == Some("201"))
    }
}

impl Standalone for SeaweedFs {
    fn launch(&self) -> Result<Server> {
        let mut command = Command::new(SEAWEEDFS.program("weed"));
        command.env_clear().env("HOME", &self.folder).args(["-logtostderr", "server", "-dir=."]);
        command
            .args(["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"])
            .args(["-filer", "-s3", "-s3.config=keys.json", "-s3.iam=false", "-s3.port.iceberg=0"])
            .args(["-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"])
            .args(["-master.electionTimeout=200ms", "-master.heartbeatInterval=50ms"])
            .args(["-volume.max=32", "-volume.minFreeSpace=0", "-volume.preStopSeconds=0"]);
        for (service, port) in SERVICES.iter().zip((self.port..).step_by(2)) {
            command.arg(format!("-{service}.port={port}"));
            command.arg(format!("-{service}.port.grpc={}", port + 1));
        }
        let ready = "Start Seaweed S3 API Server";
        let server = Server::start("seaweedfs", &mut command, &self.folder, ready, self.lifetime)?;
        let deadline = Instant::now() + Duration::from_secs(120);
        while !self.takes_writes().unwrap_or(false) {
            ensure!(Instant::now() < deadline, "SeaweedFS takes no writes after two minutes");
            sleep(Duration::from_millis(100));
        }
        Ok(server)
    }

    /// A clean shutdown takes half a minute, and a kill loses nothing that was confirmed.
    fn stop(&mut self) -> Result<()> {
        self.kill();
        Ok(())
    }

    fn server(&self) -> Option<&Server> {
        self.server.as_ref()
    }

    fn server_mut(&mut self) -> &mut Option<Server> {
        &mut self.server
    }
}
