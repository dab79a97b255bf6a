//! `cargo xtask bench [GROUP…]`: the same jobs on mqflow and on what it is compared with.

mod cluster;
mod databases;
mod digest;
mod engines;
mod files;
mod floor;
mod functions;
mod json_files;
mod jvm;
mod kafka;
mod kept;
mod latency;
mod metrics;
mod nexmark;
mod protobuf;
mod registry;
mod replicas;
mod report;
mod rocketmq;
mod slope;
mod state;
mod threads;
mod workload;

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use mqflow_brokers::layout::profile_dir;

use crate::engines::Engines;
use crate::report::Row;

const RUNS: usize = 3;
/// A group with a table of its own.
const NEXMARK: &str = "nexmark";
/// Writes inputs and scripts into a folder, for a profiler.
const SAMPLES: &str = "samples";

type Group = fn(&Engines) -> Result<Vec<Row>>;

/// Kafka comes late: a child's peak memory counts from that of this process, which Kafka raises.
const GROUPS: [(&str, Group); 13] = [
    ("files", json_files::measure),
    ("threads", threads::measure),
    ("spilling", nexmark::measure_spilling),
    ("formats", files::measure_formats),
    ("registry", registry::measure),
    ("protobuf", protobuf::measure),
    ("parquet", files::measure_parquet),
    ("functions", functions::measure),
    ("state", state::measure),
    ("kafka", kafka::measure),
    ("replicas", replicas::measure),
    ("rocketmq", rocketmq::measure),
    ("databases", databases::measure),
];

fn main() -> Result<()> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    match &args[..] {
        [command, rest @ ..] if command == floor::COMMAND => return floor::copy(rest),
        [command, folder] if command == SAMPLES => return write_samples(Path::new(folder)),
        _ => {}
    }
    let names = [&GROUPS.map(|(name, _)| name)[..], &[NEXMARK], &nexmark::query_names()].concat();
    ensure!(args.iter().all(|it| names.contains(&it.as_str())), "the groups are {names:?}");

    let results = profile_dir().with_file_name("bench");
    let scratch = results.join("scratch");
    if scratch.exists() {
        fs::remove_dir_all(&scratch)?;
    }
    let engines = Engines::new(scratch.clone())?;
    workload::write_inputs(&scratch)?;
    let is_chosen = |name: &str| args.is_empty() || args.iter().any(|it| it == name);
    // One failure should not cost the figures of the other groups.
    let (mut rows, mut failures) = (Vec::new(), Vec::new());
    let is_chosen_query = |query: &str| is_chosen(NEXMARK) || is_chosen(query);
    let nexmark = nexmark::measure(&engines, is_chosen_query, &mut failures)?;
    for (name, measure) in GROUPS.into_iter().filter(|(name, _)| is_chosen(name)) {
        match measure(&engines) {
            Ok(measured) => rows.extend(measured.into_iter().inspect(|row| eprintln!("{row}"))),
            Err(cause) => failures.push(format!("{name}: {cause:#}")),
        }
    }
    let tables = format!("{}\n{nexmark}", report::table(&rows));
    fs::write(results.join("results.md"), &tables)?;
    fs::write(results.join("performance.svg"), report::chart(&rows))?;
    println!("{tables}\nThe tables and the chart are in {}", results.display());
    fs::remove_dir_all(scratch)?;
    ensure!(failures.is_empty(), "{}", failures.join("\n"));
    Ok(())
}

fn write_samples(folder: &Path) -> Result<()> {
    let folder = std::path::absolute(folder)?;
    workload::write_inputs(&folder)?;
    let script = json_files::script(&folder.join(workload::ORDERS.folder), &folder.join("written"));
    fs::write(folder.join("orders.sql"), script)?;
    nexmark::write_samples(&folder.join(NEXMARK), 2 * workload::MESSAGES)
}
