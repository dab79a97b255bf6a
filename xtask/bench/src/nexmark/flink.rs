//! Flink's figures and final tables. They take long, so each is kept until its script changes.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use mqflow_brokers::flink::CORE;
use serde::{Deserialize, Serialize};

use super::events::{EVENTS, EVENTS_A_SECOND};
use super::queries::Query;
use crate::digest::Digest;
use crate::engines::{Engines, FLINK_ARTIFACTS, FlinkJob};

const HEAP_MIB: u32 = 2048;

#[derive(Serialize, Deserialize)]
pub struct Flinks {
    pub table: Digest,
    pub heap: FlinkJob,
    /// Only for a query with state.
    pub rocksdb: Option<FlinkJob>,
}

pub fn results(engines: &Engines, queries: &[Query], input: &Path) -> Result<Vec<Flinks>> {
    let folder = engines.scratch.with_file_name("nexmark");
    fs::create_dir_all(&folder)?;
    let missing = Vec::from_iter(queries.iter().filter(|it| !kept_at(&folder, it).exists()));
    if !missing.is_empty() {
        eprintln!("Running {} queries on Flink, to keep in {}", missing.len(), folder.display());
        for (query, found) in missing.iter().zip(run(engines, &missing, input)?) {
            fs::write(kept_at(&folder, query), serde_json::to_vec(&found)?)?;
        }
    }
    let read = |query| Ok(serde_json::from_slice(&fs::read(kept_at(&folder, query))?)?);
    queries.iter().map(read).collect()
}

fn kept_at(folder: &Path, query: &Query) -> PathBuf {
    let mut hasher = DefaultHasher::new();
    let script = query.flink_script(Path::new(""), None);
    (script, EVENTS, EVENTS_A_SECOND, CORE, FLINK_ARTIFACTS, HEAP_MIB).hash(&mut hasher);
    folder.join(format!("{}-{:016x}.json", query.name, hasher.finish()))
}

fn run(engines: &Engines, queries: &[&Query], input: &Path) -> Result<Vec<Flinks>> {
    // The runs that write the final tables also warm the JVM.
    let outputs = Vec::from_iter(queries.iter().map(|it| engines.scratch.join(it.name)));
    outputs.iter().try_for_each(fs::create_dir)?;
    let writing =
        queries.iter().zip(&outputs).map(|(it, output)| it.flink_script(input, Some(output)));
    let heap = costs(engines, "hashmap", writing.collect(), queries, input)?;

    let stateful = Vec::from_iter(queries.iter().copied().filter(|it| it.has_state()));
    let warming = stateful.iter().take(2).map(|it| it.flink_script(input, None));
    let mut rocksdb = costs(engines, "rocksdb", warming.collect(), &stateful, input)?.into_iter();

    let gather = |((query, output), heap): ((&&Query, PathBuf), FlinkJob)| {
        let table = query.digest(&output).context(query.name)?;
        let rocksdb = query.has_state().then(|| rocksdb.next()).flatten();
        fs::remove_dir_all(output)?;
        Ok(Flinks { table, heap, rocksdb })
    };
    queries.iter().zip(outputs).zip(heap).map(gather).collect()
}

/// In one JVM, after `warming`. The CPU time of the same job on no input is subtracted.
fn costs(
    engines: &Engines,
    backend: &str,
    warming: Vec<String>,
    queries: &[&Query],
    input: &Path,
) -> Result<Vec<FlinkJob>> {
    let settings = format!(
        "SET 'state.backend.type' = '{backend}';\n\
         SET 'execution.checkpointing.incremental' = 'true';\n\
         SET 'execution.checkpointing.dir' = 'file://{}';\n\
         SET 'taskmanager.memory.managed.size' = '256m';\n",
        engines.new_path().display()
    );
    let (empty, skipped) = (engines.scratch.join("empty"), warming.len());
    let pairs =
        queries.iter().flat_map(|it| [input, &empty].map(|input| it.flink_script(input, None)));
    let scripts = warming.into_iter().chain(pairs).map(|script| format!("{settings}{script}"));
    let jobs = engines.flink_jobs(&Vec::from_iter(scripts), HEAP_MIB)?;
    let net = |[full, empty]: &[FlinkJob; 2]| FlinkJob {
        cpu_seconds: full.cpu_seconds - empty.cpu_seconds,
        ..*full
    };
    Ok(jobs[skipped..].as_chunks().0.iter().map(net).collect())
}
