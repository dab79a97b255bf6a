//! Nexmark's queries on mqflow, and on Flink with its state on the heap and in RocksDB.

mod events;
mod flink;
mod queries;

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};

use self::events::EVENTS;
use self::flink::Flinks;
use self::queries::Query;
use crate::RUNS;
use crate::engines::{Engines, FlinkJob};
use crate::report::Samples;

const HEAD: &str = "| Query | Final rows | mqflow | Flink, heap | Flink, RocksDB \
    | Times the better | mqflow, MB | Heap adds, MB | RocksDB adds, MB |\n|---|---|---|---|---|---|---|---|---|\n";

pub fn query_names() -> Vec<&'static str> {
    Query::all().iter().map(|query| query.name).collect()
}

/// Gives the table of results, or nothing if no query is chosen.
pub fn measure(engines: &Engines, is_chosen: impl Fn(&str) -> bool) -> Result<String> {
    let queries = Vec::from_iter(Query::all().into_iter().filter(|query| is_chosen(query.name)));
    if queries.is_empty() {
        return Ok(String::new());
    }
    let input = engines.scratch.join("nexmark.json");
    events::write(&input)?;
    let (mut table, mut failures) = (HEAD.to_string(), Vec::new());
    for (query, flinks) in queries.iter().zip(flink::results(engines, &queries, &input)?) {
        match check(engines, query, &input, &flinks)
            .and_then(|()| row(engines, query, &input, &flinks))
        {
            Ok(row) => {
                eprint!("{row}");
                table += &row;
            }
            Err(cause) => failures.push(format!("{}: {cause}", query.name)),
        }
    }
    ensure!(failures.is_empty(), "{}", failures.join("\n"));
    Ok(table)
}

fn check(engines: &Engines, query: &Query, input: &Path, flinks: &Flinks) -> Result<()> {
    if query.depends_on_the_clock() {
        return Ok(());
    }
    let output = engines.new_path();
    engines.mqflow(&query.script(input, Some(&output)))?;
    let (ours, theirs) = (query.digest(&output)?, &flinks.table);
    ensure!(ours == *theirs && ours.count > 0, "{ours:?}, but Flink has {theirs:?}");
    Ok(fs::remove_dir_all(output)?)
}

fn row(engines: &Engines, query: &Query, input: &Path, flinks: &Flinks) -> Result<String> {
    let runs = (0..RUNS).map(|_| engines.mqflow(&query.script(input, None)));
    let runs = runs.collect::<Result<Vec<_>>>()?;
    let ours = Samples::rates(EVENTS, runs.iter().map(|it| it.cpu_seconds));
    let peak = Samples::of(runs.iter().map(|it| it.peak_mb)).median;

    let backends = [Some(flinks.heap), flinks.rocksdb];
    let rate = |job: &FlinkJob| EVENTS as f64 / job.cpu_seconds / 1e3;
    let ratio = ours.median / backends.iter().flatten().map(rate).fold(0.0, f64::max);
    let cell = |value: Option<f64>| value.map_or("–".into(), |it| format!("{it:.0}"));
    let [heap, rocksdb] = backends.map(|job| cell(job.as_ref().map(rate)));
    let [heap_peak, rocksdb_peak] = backends.map(|job| cell(job.map(|it| it.added_mb)));
    let rows = cell((!query.depends_on_the_clock()).then_some(flinks.table.count as f64));
    let Query { name, title, .. } = query;
    Ok(format!(
        "| {name}: {title} | {rows} | {ours} | {heap} | {rocksdb} | {ratio:.1} \
         | {peak:.0} | {heap_peak} | {rocksdb_peak} |\n"
    ))
}
