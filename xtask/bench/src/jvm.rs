//! A JVM that stays warm from one Flink job to the next, with the fastest settings that we found.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{ChildStdin, ChildStdout, Command, Stdio};

use anyhow::{Context, Result};
use mqflow_brokers::flink;

use crate::engines::{Engines, FLINK_ARTIFACTS, Running};
use crate::slope::Cost;

/// Pages count only once they are used, so the large heap costs only what outlives the young part.
pub const FLAGS: &[&str] = &[
    "-Xms8g",
    "-Xmx8g",
    "-Xmn512m",
    "-XX:MaxTenuringThreshold=1",
    "-XX:+UseSerialGC",
    "-XX:+UseTransparentHugePages",
    "-XX:+IgnoreUnrecognizedVMOptions",
    "-XX:+UseCompactObjectHeaders",
    "-XX:-UseDynamicNumberOfCompilerThreads",
    "--enable-native-access=ALL-UNNAMED",
    "--sun-misc-unsafe-memory-access=allow",
    "-Djava.net.preferIPv4Stack=true",
];
const INSTALLED_JDKS: &str = "/usr/lib/jvm";

pub struct Jvm<'a> {
    engines: &'a Engines,
    scripts: ChildStdin,
    costs: BufReader<ChildStdout>,
    _process: Running,
}

impl<'a> Jvm<'a> {
    pub fn start(engines: &'a Engines) -> Result<Self> {
        let mut java = command()?;
        java.arg("-Dserve=true").stdin(Stdio::piped());
        let mut process = Running::start(&mut flink::run_scripts(java, &[]))?;
        let pipes = process.0.as_mut().and_then(|it| it.stdin.take().zip(it.stdout.take()));
        let (scripts, costs) = pipes.context("the JVM has no pipes")?;
        Ok(Self { engines, scripts, costs: BufReader::new(costs), _process: process })
    }

    pub fn run(&mut self, script: &str) -> Result<Cost> {
        writeln!(self.scripts, "{}", self.engines.saved(script)?.display())?;
        let mut line = String::new();
        self.costs.read_line(&mut line)?;
        let (seconds, peak) = line.trim().split_once(' ').context("Flink's job failed")?;
        Ok(Cost { cpu_seconds: seconds.parse()?, peak_mb: peak.parse()? })
    }
}

/// In a new JVM.
pub fn start_job(engines: &Engines, script: &str) -> Result<Running> {
    engines.start_jobs(command()?, &[script.into()])
}

/// Without Hadoop, which does not run on the newest JDKs.
fn command() -> Result<Command> {
    let count_char = ("example/CountChar.java", include_str!("../java/example/CountChar.java"));
    let classpath = flink::classpath(FLINK_ARTIFACTS)?.with_files("functions", &[count_char])?;
    let usual = classpath.optimizing_java(0);
    let (version, program) = newest_java().unwrap_or((0, usual.get_program().into()));
    let mut java = Command::new(program);
    // An older launcher refuses that flag.
    let flags = FLAGS.iter().filter(|flag| version >= 23 || !flag.starts_with("--sun-misc"));
    java.envs(usual.get_envs().filter_map(|(name, value)| Some((name, value?)))).args(flags);
    Ok(java)
}

fn newest_java() -> Option<(u32, PathBuf)> {
    let with_version = |jdk: PathBuf| {
        let release = fs::read_to_string(jdk.join("release")).ok()?;
        let version = release.split_once("JAVA_VERSION=\"")?.1.split(['.', '"']).next()?;
        Some((version.parse::<u32>().ok()?, jdk.join("bin/java")))
    };
    let jdks = fs::read_dir(INSTALLED_JDKS).ok()?.flatten();
    jdks.filter_map(|it| with_version(it.path())).max()
}
