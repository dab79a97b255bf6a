//! Runs a script on either engine, and tells what its process used.

use std::cell::Cell;
use std::fs;
use std::io::Read;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use mqflow_brokers::java::Classpath;
use mqflow_brokers::layout::profile_dir;
use mqflow_brokers::{flink, protoc};
use wait4::Wait4;

use crate::report::Samples;
use crate::slope::Cost;

/// About what a TaskManager of the default size has. A larger heap would only inflate its memory.
pub const HEAP_MIB: u32 = 512;
pub const FLINK_ARTIFACTS: &[&str] = &[
    "org.apache.flink:flink-avro:2.3.0",
    "org.apache.flink:flink-statebackend-rocksdb:2.3.0",
    "org.apache.flink:flink-sql-connector-kafka:5.0.0-2.2",
];

const BASE64_FORMAT: &[(&str, &str)] = &[
    ("Base64Format.java", include_str!("../java/Base64Format.java")),
    ("META-INF/services/org.apache.flink.table.factories.Factory", "Base64Format"),
];
pub const ORDERS_PROTO: (&str, &str) = ("orders.proto", include_str!("../java/orders.proto"));
const EXAMPLE_FUNCTIONS: &str = "libmqflow_example_functions.so";

pub struct Engines {
    pub scratch: PathBuf,
    /// mqflow's rate from file to file, once this run has measured it.
    pub file_job: Cell<Option<Samples>>,
    /// In place of the usual ones.
    artifacts: Option<&'static [&'static str]>,
    names: Cell<u32>,
}

pub struct Usage {
    pub cpu_seconds: f64,
    pub wall_seconds: f64,
    pub peak_mb: f64,
    pub stdout: String,
}

impl Usage {
    pub fn cost(&self) -> Cost {
        Cost { cpu_seconds: self.cpu_seconds, peak_mb: self.peak_mb }
    }
}

/// Killed when dropped, unless it was waited for.
pub struct Running(pub Option<Child>, pub Instant);

impl Running {
    pub fn start(command: &mut Command) -> Result<Self> {
        let started = Instant::now();
        Ok(Self(Some(command.stdout(Stdio::piped()).spawn()?), started))
    }

    pub fn has_ended(&mut self) -> Result<bool> {
        Ok(self.0.as_mut().map(Child::try_wait).transpose()?.flatten().is_some())
    }

    pub fn wait(self) -> Result<Usage> {
        let (status, usage) = self.end()?;
        ensure!(status.success(), "a job ended with {status}");
        Ok(usage)
    }

    pub fn kill(mut self) -> Result<Usage> {
        self.0.as_mut().map(Child::kill).transpose()?;
        Ok(self.end()?.1)
    }

    fn end(mut self) -> Result<(ExitStatus, Usage)> {
        let mut stdout = String::new();
        let mut child = self.0.take().context("the job was waited for already")?;
        child.stdout.take().map(|mut pipe| pipe.read_to_string(&mut stdout)).transpose()?;
        let used = child.wait4()?;
        let usage = Usage {
            cpu_seconds: (used.rusage.utime + used.rusage.stime).as_secs_f64(),
            wall_seconds: self.1.elapsed().as_secs_f64(),
            peak_mb: used.rusage.maxrss as f64 / 1e6,
            stdout,
        };
        Ok((used.status, usage))
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(child) = &mut self.0 {
            let _ = child.kill().and_then(|()| child.wait());
        }
    }
}

impl Engines {
    pub fn new(scratch: PathBuf) -> Result<Self> {
        // mqflow takes it for the user's own folder of plugins.
        let plugins = scratch.join("mqflow/plugins");
        fs::create_dir_all(&plugins)?;
        fs::copy(profile_dir().join(EXAMPLE_FUNCTIONS), plugins.join(EXAMPLE_FUNCTIONS))
            .context("the example functions are not built: run `cargo xtask bench`")?;
        Ok(Self { scratch, file_job: Cell::new(None), artifacts: None, names: Cell::new(0) })
    }

    /// For the shorter method.
    fn flink(&self) -> Result<Classpath> {
        if let Some(artifacts) = self.artifacts {
            return flink::classpath(artifacts)?.with_files("base64", BASE64_FORMAT);
        }
        let artifacts = [FLINK_ARTIFACTS, flink::CONTAINERS, protoc::FLINK_FORMAT].concat();
        let flink = flink::classpath(&artifacts)?.with_files("base64", BASE64_FORMAT)?;
        protoc::with_classes(&flink, &[ORDERS_PROTO])
    }

    /// With a Flink that has `artifacts` in place of the usual ones, and a folder of its own.
    pub fn with_only(&self, artifacts: &'static [&'static str]) -> Result<Self> {
        let scratch = self.new_path();
        fs::create_dir_all(scratch.join("empty"))?;
        let artifacts = Some(artifacts);
        Ok(Self { scratch, file_job: Cell::new(None), artifacts, names: Cell::new(0) })
    }

    /// For a new file, folder or topic.
    pub fn new_name(&self) -> String {
        self.names.set(self.names.get() + 1);
        format!("bench-{}-{}", std::process::id(), self.names.get())
    }

    pub fn new_path(&self) -> PathBuf {
        self.scratch.join(self.new_name())
    }

    pub fn saved(&self, script: &str) -> Result<PathBuf> {
        let path = self.new_path().with_extension("sql");
        fs::write(&path, script)?;
        Ok(path)
    }

    pub fn start_mqflow(&self, script: &str, args: &[&str]) -> Result<Running> {
        self.start_with(Command::new(profile_dir().join("mqflow")), script, args)
    }

    pub fn start_mqflow_on_one_core(&self, script: &str) -> Result<Running> {
        let mut command = Command::new("taskset");
        command.args(["--cpu-list", "0"]).arg(profile_dir().join("mqflow"));
        self.start_with(command, script, &[])
    }

    fn start_with(&self, mut command: Command, script: &str, args: &[&str]) -> Result<Running> {
        command.env("XDG_DATA_HOME", &self.scratch);
        command.current_dir(&self.scratch).args(["--log-level", "error", "run"]);
        Running::start(command.arg(self.saved(script)?).args(args))
    }

    pub fn mqflow(&self, script: &str) -> Result<Usage> {
        self.start_mqflow(script, &[])?.wait()
    }

    fn start_flink(&self, scripts: &[String]) -> Result<Running> {
        self.start_jobs(self.flink()?.optimizing_java(HEAP_MIB), scripts)
    }

    pub fn start_jobs(&self, java: Command, scripts: &[String]) -> Result<Running> {
        let paths: Vec<_> = scripts.iter().map(|it| self.saved(it)).collect::<Result<_>>()?;
        Running::start(&mut flink::run_scripts(java, &paths))
    }

    /// The CPU seconds of each run but the first, which warms the JVM, less those of the same job
    /// on no input.
    pub fn warm_flink(&self, runs: &[String], empty: String) -> Result<Vec<f64>> {
        let usage = self.start_flink(&[runs, &[empty]].concat())?.wait()?;
        let seconds: Vec<f64> = usage.stdout.lines().map(str::parse).collect::<Result<_, _>>()?;
        let start_up = seconds[runs.len()];
        Ok(seconds[1..runs.len()].iter().map(|run| run - start_up).collect())
    }
}
