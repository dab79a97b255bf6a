//! Apache Flink in one JVM on loopback, which runs SQL scripts for the tests and the benchmark.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use crate::java::Classpath;

/// Flink SQL with files, JSON and CSV.
pub const CORE: &[&str] = &[
    "org.apache.flink:flink-table-planner_2.12:2.3.0",
    "org.apache.flink:flink-table-runtime:2.3.0",
    "org.apache.flink:flink-table-api-java-bridge:2.3.0",
    "org.apache.flink:flink-clients:2.3.0",
    "org.apache.flink:flink-json:2.3.0",
    "org.apache.flink:flink-csv:2.3.0",
    "org.apache.flink:flink-connector-files:2.3.0",
    "org.apache.flink:flink-connector-base:2.3.0",
    "org.slf4j:slf4j-simple:1.7.36",
];

/// The `jdbc` connector, with the drivers of PostgreSQL and MySQL.
pub const JDBC: &[&str] = &[
    "org.apache.flink:flink-connector-jdbc-core:4.1.0-2.2",
    "org.apache.flink:flink-connector-jdbc-mysql:4.1.0-2.2",
    "org.apache.flink:flink-connector-jdbc-postgres:4.1.0-2.2",
    "io.openlineage:openlineage-java:1.32.0",
    "org.postgresql:postgresql:42.7.8",
    "com.mysql:mysql-connector-j:8.4.0",
];

/// The `parquet` and `avro` formats of files, with the libraries of their codecs.
pub const CONTAINERS: &[&str] = &[
    "org.apache.flink:flink-sql-parquet:2.3.0",
    "org.apache.hadoop:hadoop-client-api:3.4.2",
    "org.apache.hadoop:hadoop-client-runtime:3.4.2",
    "org.apache.flink:flink-avro:2.3.0",
    "org.tukaani:xz:1.9",
    "com.github.luben:zstd-jni:1.5.6-10",
];

const RUNNER: (&str, &str) = ("FlinkJobs.java", include_str!("../java/FlinkJobs.java"));

/// [`CORE`] and `artifacts`, each written as `group:name:version`, with the runner of scripts.
pub fn classpath(artifacts: &[&str]) -> Result<Classpath> {
    let mut dependencies = String::new();
    for artifact in CORE.iter().chain(artifacts) {
        let parts = Vec::from_iter(artifact.split(':'));
        let [group, name, version] =
            parts.as_array().with_context(|| format!("{artifact} is not group:name:version"))?;
        dependencies += &format!(
            "<dependency><groupId>{group}</groupId><artifactId>{name}</artifactId>\
             <version>{version}</version></dependency>\n"
        );
    }
    let pom = format!(
        "<project><modelVersion>4.0.0</modelVersion>\n\
         <groupId>mqflow</groupId><artifactId>flink</artifactId><version>1</version>\n\
         <dependencies>\n{dependencies}</dependencies></project>\n"
    );
    Classpath::resolve("flink", &pom)?.with_files("flink-jobs", &[RUNNER])
}

/// Makes a `java` command of that classpath run each of `scripts` to its end, in turn.
///
/// A `;` ends a statement only at the end of a line, so those of a statement set share a line.
pub fn run_scripts(mut java: Command, scripts: &[PathBuf]) -> Command {
    java.arg("-Dorg.slf4j.simpleLogger.defaultLogLevel=error")
        .args(["util", "lang"].map(|it| format!("--add-opens=java.base/java.{it}=ALL-UNNAMED")))
        .arg("FlinkJobs")
        .args(scripts);
    java
}
