//! The Redis example's library, and a server for it.

use std::fs::{self, File};
use std::io::Write;
use std::net::TcpListener;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::sync::LazyLock;

use mqflow_testkit::{tools, wait_until};
use tempfile::TempDir;

use crate::build;

pub static REDIS: LazyLock<PathBuf> =
    LazyLock::new(|| build("examples/redis-streams", "libmqflow_redis_streams.so"));

/// A private server on loopback, killed on drop.
pub struct Redis {
    server: Child,
    port: String,
    _folder: TempDir,
}

impl Redis {
    pub fn start() -> Self {
        // Another process can take the port between its choice and its use.
        (0..5).find_map(|_| Self::try_start()).expect("redis-server does not start")
    }

    fn try_start() -> Option<Self> {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let folder = TempDir::with_prefix("mqflow-redis-").unwrap();
        let log = folder.path().join("log");
        let server = tools::command("redis-server")
            .args(["--bind", "127.0.0.1", "--port", &port.to_string(), "--save", ""])
            .current_dir(&folder)
            .stdout(File::create(&log).unwrap())
            .spawn()
            .expect(tools::INSTALL_HINT);
        let mut redis = Self { server, port: port.to_string(), _folder: folder };
        let is_ready = || fs::read_to_string(&log).unwrap().contains("Ready to accept");
        wait_until("Redis is up", || is_ready() || redis.server.try_wait().unwrap().is_some());
        is_ready().then_some(redis)
    }

    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }

    /// Gives `redis-cli` one command a line, and returns the lines that it prints.
    pub fn cli(&self, commands: &str) -> Vec<String> {
        let mut cli = tools::command("redis-cli")
            .args(["-h", "127.0.0.1", "-p", &self.port, "--raw"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        writeln!(cli.stdin.take().unwrap(), "{commands}").unwrap();
        let output = cli.wait_with_output().unwrap();
        assert!(output.status.success());
        String::from_utf8(output.stdout).unwrap().lines().map(str::to_owned).collect()
    }

    /// Adds an entry to the stream `input` for each number.
    pub fn add(&self, numbers: RangeInclusive<u32>) {
        let commands: Vec<_> = numbers.map(|n| format!("XADD input * payload {n}")).collect();
        self.cli(&commands.join("\n"));
    }

    /// A table on the stream of the same name.
    pub fn table(&self, name: &str, columns: &str, options: &str) -> String {
        format!(
            "CREATE TABLE `{name}` ({columns}) WITH ('connector' = 'redis-streams',
             'url' = '{}', 'stream' = '{name}', {options});",
            self.url()
        )
    }
}

impl Drop for Redis {
    fn drop(&mut self) {
        if self.server.kill().is_ok() {
            let _ = self.server.wait();
        }
    }
}
