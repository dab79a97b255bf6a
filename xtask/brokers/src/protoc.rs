//! Protobuf's compiler, for the classes that Flink's format and Confluent's client need.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use crate::java::{Classpath, cache_dir, run};
use crate::{layout, tools};

/// That of `protobuf-java` in [`FLINK_FORMAT`], which runs no class of a later compiler.
const VERSION: &str = "4.32.1";

pub const FLINK_FORMAT: &[&str] =
    &["org.apache.flink:flink-protobuf:2.3.0", "com.google.protobuf:protobuf-java:4.32.1"];

/// `classpath` plus the classes of `files` (name, text), whose Java package must be `samples`.
pub fn with_classes(classpath: &Classpath, files: &[(&str, &str)]) -> Result<Classpath> {
    let mut sources = Vec::new();
    for entry in generate(files, "java")?.join("samples").read_dir()? {
        let entry = entry?;
        sources.push((entry.file_name().display().to_string(), fs::read_to_string(entry.path())?));
    }
    sources.sort();
    let sources = Vec::from_iter(sources.iter().map(|(name, text)| (&**name, &**text)));
    classpath.with_files("protobuf-classes", &sources)
}

/// The folder of the code that `files` (name, text) give in `language`.
pub fn generate(files: &[(&str, &str)], language: &str) -> Result<PathBuf> {
    let folder = cache_dir("protoc", (VERSION, files, language));
    let _lock = layout::lock(&folder)?;
    let (generated, program) = (folder.join("generated"), folder.join("protoc"));
    let tool = Classpath::resolve("protoc", &pom())?;
    let artifact =
        |ending| tool.jars().find(|it| it.ends_with(ending)).context("Maven gave no protoc");
    fs::copy(artifact(".exe")?, &program)?;
    fs::set_permissions(&program, Permissions::from_mode(0o755))?;
    // The definitions of the well-known types.
    let mut jar = tools::command("jar");
    run(jar.current_dir(&folder).args(["--extract", "--file", artifact(".jar")?, "google"]))?;
    for (name, text) in files {
        layout::write(&folder.join(name), text)?;
    }
    fs::create_dir_all(&generated)?;
    let names = files.iter().map(|(name, _)| name);
    run(Command::new(program)
        .current_dir(&folder)
        .arg(format!("--{language}_out=generated"))
        .args(names))?;
    Ok(generated)
}

fn pom() -> String {
    let processor = std::env::consts::ARCH.replace("aarch64", "aarch_64");
    let group = format!("<groupId>com.google.protobuf</groupId><version>{VERSION}</version>");
    format!(
        "<project><modelVersion>4.0.0</modelVersion>\n\
         <groupId>mqflow</groupId><artifactId>protoc</artifactId><version>1</version>\n\
         <dependencies>\n\
         <dependency>{group}<artifactId>protobuf-java</artifactId></dependency>\n\
         <dependency>{group}<artifactId>protoc</artifactId><type>exe</type>\
         <classifier>linux-{processor}</classifier></dependency>\n\
         </dependencies></project>\n"
    )
}
