//! A script in a working folder of its own.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Duration;
use std::{env, fs};

use tempfile::TempDir;

use crate::{Outcome, Running, TIMEOUT, binary};

/// A temporary working folder that holds `job.sql`. Runs of one job share it, and so their state.
#[derive(Clone)]
pub struct Job {
    folder: Arc<TempDir>,
    env: Vec<(OsString, OsString)>,
    timeout: Duration,
}

impl Job {
    /// The script's name inside the working folder.
    pub const SCRIPT: &str = "job.sql";

    pub fn new(script: &str) -> Self {
        let folder = TempDir::with_prefix("mqflow-job-").expect("cannot create a working folder");
        let job = Self { folder: Arc::new(folder), env: Vec::new(), timeout: TIMEOUT };
        job.write(Self::SCRIPT, script);
        job
    }

    /// Sets an environment variable for every run.
    #[must_use]
    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.env.push((name.into(), value.as_ref().into()));
        self
    }

    /// The same job in the same folder, run as the replica `name`.
    #[must_use]
    pub fn replica(&self, name: &str) -> Self {
        self.clone().env("MQFLOW_REPLICA", name)
    }

    /// Replaces [`TIMEOUT`] as the limit on each wait for a run.
    #[must_use]
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    pub fn dir(&self) -> &Path {
        self.folder.path()
    }

    /// Writes a file, and the folders above it, under the working folder.
    pub fn write(&self, relative_path: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.dir().join(relative_path);
        path.parent()
            .map_or(Ok(()), fs::create_dir_all)
            .and_then(|()| fs::write(&path, contents))
            .unwrap_or_else(|error| panic!("cannot write {}: {error}", path.display()));
        path
    }

    /// `mqflow run job.sql`, to its end.
    #[track_caller]
    pub fn run(&self) -> Outcome {
        self.spawn().wait()
    }

    /// `mqflow check job.sql`, to its end.
    #[track_caller]
    pub fn check(&self) -> Outcome {
        self.mqflow(&["check", Self::SCRIPT])
    }

    /// `mqflow ARGS…`, to its end.
    #[track_caller]
    pub fn mqflow(&self, args: &[&str]) -> Outcome {
        self.spawn_mqflow(args).wait()
    }

    /// `mqflow run job.sql`, in the background.
    #[track_caller]
    pub fn spawn(&self) -> Running {
        self.spawn_mqflow(&["run", Self::SCRIPT])
    }

    /// `mqflow ARGS…`, in the background.
    #[track_caller]
    pub fn spawn_mqflow(&self, args: &[&str]) -> Running {
        self.spawn_reading(args, Stdio::null())
    }

    /// The same, with something on stdin.
    #[track_caller]
    pub fn spawn_reading(&self, args: &[&str], stdin: impl Into<Stdio>) -> Running {
        let mut command = Command::new(binary());
        self.set_environment(&mut command).args(args).stdin(stdin);
        Running::spawn(&mut command, Arc::clone(&self.folder), self.timeout)
    }

    pub(crate) fn set_environment<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        // The developer's own settings, keys and installed plugins must not reach a test. The choice
        // of Kafka's client does, so that every test can run on either.
        for (name, _) in env::vars_os().filter(|(name, _)| name != "MQFLOW_KAFKA_CLIENT") {
            if ["MQFLOW_", "AWS_"].iter().any(|it| name.to_string_lossy().starts_with(it)) {
                command.env_remove(name);
            }
        }
        command
            .env("XDG_DATA_HOME", self.dir().join(".data"))
            .env("NO_COLOR", "1")
            .envs(self.env.iter().cloned())
    }
}
