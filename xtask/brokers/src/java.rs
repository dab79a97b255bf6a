//! Fetches jars, compiles small Java programs and runs them. Results are cached by content.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::class_archive::ClassArchive;
use crate::layout;
use crate::tools::{self, INSTALL_HINT};

/// These programs are short-lived or mostly idle, and share few cores with the job under test.
pub(crate) const QUICK_START: [&str; 3] =
    ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData"];
const RESOLVE_GOAL: &str = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:build-classpath";

#[derive(Clone, Debug, Hash)]
pub struct Classpath {
    /// Joined by colons.
    jars: String,
    /// The jars, then our class folders: an archive of classes covers only jars that come first.
    all: String,
}

impl Classpath {
    /// The runtime dependencies of the Maven project whose text is `pom`.
    pub fn resolve(name: &str, pom: &str) -> Result<Self> {
        let folder = cache_dir(name, pom);
        let _lock = layout::lock(&folder)?;
        let listing = folder.join("classpath");
        if let Ok(jars) = fs::read_to_string(&listing)
            && jars.split(':').all(|jar| Path::new(jar).is_file())
        {
            return Ok(Self::of_jars(jars));
        }
        eprintln!("Fetching the {name} jars with Maven");
        layout::write(&folder.join("pom.xml"), pom)?;
        run(tools::command("mvn")
            .current_dir(&folder)
            .args(["--batch-mode", "--quiet", RESOLVE_GOAL])
            .args(["-DincludeScope=runtime", "-Dmdep.outputFile=classpath"]))
        .with_context(|| format!("cannot fetch the {name} jars"))?;
        fs::read_to_string(&listing)
            .map(Self::of_jars)
            .with_context(|| format!("Maven left no {}", listing.display()))
    }

    fn of_jars(jars: String) -> Self {
        Self { all: jars.clone(), jars }
    }

    pub(crate) fn jars(&self) -> impl Iterator<Item = &str> {
        self.jars.split(':')
    }

    pub(crate) fn archive(&self) -> ClassArchive<'_> {
        ClassArchive::of(&self.jars)
    }

    /// This classpath plus `files` (relative path, text): Java sources compiled, the rest as resources.
    pub fn with_files(&self, name: &str, files: &[(&str, &str)]) -> Result<Self> {
        let folder = cache_dir(name, (self, files));
        let _lock = layout::lock(&folder)?;
        let done = folder.join("compiled");
        if !done.exists() {
            for (path, text) in files {
                layout::write(&folder.join(path), text)?;
            }
            run(tools::command("javac")
                .current_dir(&folder)
                .args(QUICK_START.map(|flag| format!("-J{flag}")))
                .args(["-Xlint:all,-path", "-Werror", "-proc:none", "-d", ".", "-cp", &self.all])
                .args(files.iter().map(|file| file.0).filter(|path| path.ends_with(".java"))))
            .with_context(|| format!("cannot compile the Java sources in {}", folder.display()))?;
            layout::write(&done, "")?;
        }
        Ok(Self { jars: self.jars.clone(), all: format!("{}:{}", self.all, folder.display()) })
    }

    /// A `java` command, to which the caller adds JVM flags, the main class and its arguments.
    pub fn java(&self, heap_mib: u32) -> Command {
        let mut command = self.optimizing_java(heap_mib);
        command.args(QUICK_START).args(self.archive().flag());
        command
    }

    /// The same with the JVM's own choice of compilers and collector, for a fair benchmark.
    pub fn optimizing_java(&self, heap_mib: u32) -> Command {
        let mut command = tools::command("java");
        command
            .env("CLASSPATH", &self.all)
            .arg(format!("-Xmx{heap_mib}m"))
            .arg("-Djava.net.preferIPv4Stack=true");
        command
    }
}

pub(crate) fn cache_dir(name: &str, inputs: impl Hash) -> PathBuf {
    let mut hasher = DefaultHasher::new();
    inputs.hash(&mut hasher);
    layout::brokers_dir().join(format!("cache/{name}-{:016x}", hasher.finish()))
}

/// Runs a Java tool to its end, and shows its output only if it fails.
pub(crate) fn run(command: &mut Command) -> Result<()> {
    let program = command.get_program().display().to_string();
    let output =
        command.output().with_context(|| format!("cannot run `{program}`: {INSTALL_HINT}"))?;
    ensure!(
        output.status.success(),
        "`{program}` ended with {}:\n{}{}",
        output.status,
        String::from_utf8_lossy(&output.stdout),
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(())
}
