//! Nexmark's queries on mqflow and on Flink, with state that fits in memory and state that does not.

mod events;
mod flink;
mod queries;
mod table;

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use self::events::{Events, SMALL};
use self::flink::{Flink, Flinks};
use self::queries::Query;
use crate::engines::Engines;
use crate::kept;
use crate::report::{Row, Samples};
use crate::slope::{Cost, Slope};

/// As Flink's heap.
const AMPLE_MIB: usize = 8192;
const SCARCE_MIB: usize = 64;
const SPILLING_QUERY: &str = "q20";
/// mqflow's larger input where the state does not grow, so that the size changes nothing.
const STEADY_EVENTS: usize = 8 * SMALL;

pub fn query_names() -> Vec<&'static str> {
    Query::all().iter().map(|query| query.name).collect()
}

/// Gives the table of results. A query that fails is left out of it, and added to `failures`.
pub fn measure(
    engines: &Engines,
    is_chosen: impl Fn(&str) -> bool,
    failures: &mut Vec<String>,
) -> Result<String> {
    let mut queries = Vec::from_iter(Query::all().into_iter().filter(|it| is_chosen(it.name)));
    if queries.is_empty() {
        return Ok(String::new());
    }
    let mut events = Events::new(&engines.new_path())?;
    let mut fail = |query: &Query, cause| failures.push(format!("{}: {cause:#}", query.name));
    let (mut flink, mut known) = (Flink::new(engines), Vec::new());
    queries.sort_by_key(Query::grows);
    for query in &queries {
        match flink.result(query, "", &mut events) {
            Ok(flinks) => known.push((query, flinks)),
            Err(cause) => fail(query, cause),
        }
    }
    drop(flink);
    forgive_earlier_garbage(&mut known);

    let sizes = |query: &Query, flinks: &Flinks| match query.grows() {
        true => flinks.slope.sizes,
        false => [SMALL, STEADY_EVENTS],
    };
    // So that no event is generated twice.
    known.sort_by_key(|(query, flinks)| sizes(query, flinks));
    let mut lines = Vec::new();
    for (query, flinks) in known.iter().filter(|_| !kept::is_only_flink()) {
        let mut mqflow = Mqflow { engines, query, memory_mib: AMPLE_MIB, events: &mut events };
        match mqflow.slope(sizes(query, flinks), flinks) {
            Ok(ours) => {
                let line = table::Line { query, ours, flinks };
                eprintln!("{line}");
                lines.push(line);
            }
            Err(cause) => fail(query, cause),
        }
    }
    Ok(table::of(lines))
}

/// A peak in the shared JVM counts what earlier queries left behind, so all get the lowest.
fn forgive_earlier_garbage(known: &mut [(&Query, Flinks)]) {
    let shared = known.iter_mut().filter(|(query, _)| !query.grows());
    let peaks = Vec::from_iter(shared.map(|(_, flinks)| &mut flinks.slope.costs[1].peak_mb));
    let lowest = peaks.iter().map(|peak| **peak).fold(f64::INFINITY, f64::min);
    for peak in peaks {
        *peak = lowest;
    }
}

pub fn measure_spilling(engines: &Engines) -> Result<Vec<Row>> {
    let query = Query::all().into_iter().find(|it| it.name == SPILLING_QUERY);
    let query = &query.context("the spilling query is gone")?;
    // RocksDB's usual write buffer would take all of so little memory, and flush at every turn.
    let settings = format!(
        "SET 'state.backend.type' = 'rocksdb';\n\
         SET 'taskmanager.memory.managed.size' = '{SCARCE_MIB}m';\n\
         SET 'state.backend.rocksdb.writebuffer.size' = '16m';\n\
         SET 'state.backend.rocksdb.use-bloom-filter' = 'true';\n"
    );
    let events = &mut Events::new(&engines.new_path())?;
    let flinks = Flink::new(engines).result(query, &settings, events)?;
    if kept::is_only_flink() {
        return Ok(Vec::new());
    }
    let mut mqflow = Mqflow { engines, query, memory_mib: SCARCE_MIB, events };
    let ours = mqflow.slope(flinks.slope.sizes, &flinks)?;
    mqflow.memory_mib = AMPLE_MIB;
    let unspilled = mqflow.run(ours.sizes[1], None)?.peak_mb;
    let [peak, flinks_peak, unspilled] =
        [ours.peak_mb(), flinks.slope.peak_mb(), unspilled].map(|it| Samples::of([it]));
    Ok(vec![
        Row::against_flink(
            "Nexmark q20 in 64 MiB of state memory",
            Slope::rates(&[ours]),
            &flinks.slope,
        ),
        Row::costs("Its peak memory", "MB", peak, "Flink", flinks_peak),
        Row::costs("The same", "MB", peak, "with all state in memory", unspilled),
    ])
}

/// An input, and each query's script for it.
pub fn write_samples(folder: &Path, size: usize) -> Result<()> {
    let mut events = Events::new(folder)?;
    let input = events.prefix(size)?;
    for query in Query::all() {
        let path = folder.join(query.name).with_extension("sql");
        fs::write(path, query.script(&input, None, AMPLE_MIB))?;
    }
    events.keep();
    Ok(())
}

struct Mqflow<'a> {
    engines: &'a Engines,
    query: &'a Query,
    memory_mib: usize,
    events: &'a mut Events,
}

impl Mqflow<'_> {
    /// Checks the final table first.
    fn slope(&mut self, sizes: [usize; 2], flinks: &Flinks) -> Result<Slope> {
        if !self.query.depends_on_the_clock() {
            let output = self.engines.new_path();
            self.run(SMALL, Some(&output))?;
            let (ours, theirs) = (self.query.digest(&output)?, &flinks.table);
            fs::remove_dir_all(output)?;
            ensure!(ours == *theirs && ours.count > 0, "{ours:?}, but Flink has {theirs:?}");
        }
        Slope::between(sizes, |size| self.run(size, None))
    }

    fn run(&mut self, size: usize, output: Option<&Path>) -> Result<Cost> {
        let input = self.events.input(self.query, size)?;
        let usage = self.engines.mqflow(&self.query.script(&input, output, self.memory_mib))?;
        self.events.discard_output()?;
        Ok(usage.cost())
    }
}
