//! `cargo xtask bench [GROUP…]`: the same jobs on mqflow and on what it is compared with.

mod databases;
mod digest;
mod engines;
mod files;
mod functions;
mod kafka;
mod latency;
mod metrics;
mod nexmark;
mod protobuf;
mod registry;
mod report;
mod rocketmq;
mod state;
mod workload;

use std::fs;

use anyhow::{Result, ensure};
use mqflow_brokers::layout::profile_dir;

use crate::engines::Engines;
use crate::report::Row;

const RUNS: usize = 3;
/// A group with a table of its own.
const NEXMARK: &str = "nexmark";

type Group = fn(&Engines) -> Result<Vec<Row>>;

/// Kafka comes late: a child's peak memory counts from that of this process, which Kafka raises.
const GROUPS: [(&str, Group); 10] = [
    ("files", files::measure_json),
    ("formats", files::measure_formats),
    ("registry", registry::measure),
    ("protobuf", protobuf::measure),
    ("parquet", files::measure_parquet),
    ("functions", functions::measure),
    ("state", state::measure),
    ("kafka", kafka::measure),
    ("rocketmq", rocketmq::measure),
    ("databases", databases::measure),
];

fn main() -> Result<()> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    if let [command, address, from, to] = &args[..]
        && command == kafka::COPY_COMMAND
    {
        return kafka::copy(address, from, to);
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
    let nexmark = nexmark::measure(&engines, |query| is_chosen(NEXMARK) || is_chosen(query))?;
    let mut rows = Vec::new();
    for (name, measure) in GROUPS {
        if is_chosen(name) {
            let measured = measure(&engines)?;
            measured.iter().for_each(|row| eprintln!("{row}"));
            rows.extend(measured);
        }
    }
    let tables = format!("{}\n{nexmark}", report::table(&rows));
    fs::write(results.join("results.md"), &tables)?;
    fs::write(results.join("performance.svg"), report::chart(&rows))?;
    println!("{tables}\nThe tables and the chart are in {}", results.display());
    Ok(fs::remove_dir_all(scratch)?)
}
