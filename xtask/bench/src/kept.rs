//! Flink's figures take long, so each is kept on disk as soon as it is known.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::{env, fs};

use anyhow::Result;
use mqflow_brokers::flink::CORE;
use mqflow_brokers::layout::profile_dir;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::engines::FLINK_ARTIFACTS;
use crate::jvm;

const REUSE: &str = "MQFLOW_BENCH_REUSE_FLINK";
const ONLY_FLINK: &str = "MQFLOW_BENCH_ONLY_FLINK";

/// Whether a group ends once it has kept Flink's figures.
pub fn is_only_flink() -> bool {
    env::var_os(ONLY_FLINK).is_some()
}

/// Measures only if nothing is kept for this `job`, which is all that the figures depend on.
pub fn or_measured<T: Serialize + DeserializeOwned>(
    name: &str,
    job: impl Hash,
    measure: impl FnOnce() -> Result<T>,
) -> Result<T> {
    figures(name, job, true, measure)
}

/// Measures again, unless the environment asks for what is kept.
pub fn on_request<T: Serialize + DeserializeOwned>(
    name: &str,
    job: impl Hash,
    measure: impl FnOnce() -> Result<T>,
) -> Result<T> {
    figures(name, job, env::var_os(REUSE).is_some(), measure)
}

fn figures<T: Serialize + DeserializeOwned>(
    name: &str,
    job: impl Hash,
    may_reuse: bool,
    measure: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let mut hasher = DefaultHasher::new();
    (job, CORE, FLINK_ARTIFACTS, jvm::FLAGS).hash(&mut hasher);
    let folder = profile_dir().with_file_name("bench").join("flink");
    let path = folder.join(format!("{name}-{:016x}.json", hasher.finish()));
    if may_reuse && path.exists() {
        return Ok(serde_json::from_slice(&fs::read(path)?)?);
    }
    eprintln!("Running {name} on Flink");
    let found = measure()?;
    fs::create_dir_all(folder)?;
    fs::write(path, serde_json::to_vec(&found)?)?;
    Ok(found)
}
