//! Two threads against one, by the clock. A keyed job's reader and operator have a thread each even
//! at parallelism 1, so it is also held to one core.

use std::path::Path;

use anyhow::{Result, ensure};

use crate::RUNS;
use crate::digest::Digest;
use crate::engines::Engines;
use crate::report::{Row, Samples};
use crate::workload::{MESSAGES, ORDERS, Query, files, repeated_orders};

const SIZE: usize = 4 * MESSAGES;
const BLACKHOLE: &str = "'connector' = 'blackhole'";
const KEYED: Query = Query {
    output: "user_id INT, orders BIGINT, dearest DOUBLE, latest TIMESTAMP(3)",
    select: "user_id, COUNT(*), MAX(amount), MAX(ts) FROM src GROUP BY user_id",
    ..ORDERS
};

pub fn measure(engines: &Engines) -> Result<Vec<Row>> {
    let run = |query: &Query, input: &Path, sink: &str, threads: u32| {
        let script = query.script(&files(input, "'json'"), sink);
        let setting = format!("parallelism.default={threads}");
        engines.start_mqflow(&script, &["--set", &setting])?.wait()
    };
    let final_table = |threads| {
        let (input, output) = (engines.scratch.join(ORDERS.folder), engines.new_path());
        run(&KEYED, &input.join("part-0"), &files(&output, "'debezium-json'"), threads)?;
        Digest::of_changes(&output, None)
    };
    let (one, two) = (final_table(1)?, final_table(2)?);
    ensure!(one == two && one.count > 0, "two threads give {two:?}, but one gives {one:?}");

    let input = repeated_orders(engines, SIZE)?;
    let rates = |query: &Query| {
        let seconds = |threads| anyhow::Ok(run(query, &input, BLACKHOLE, threads)?.wall_seconds);
        let script = query.script(&files(&input, "'json'"), BLACKHOLE);
        let confined = || engines.start_mqflow_on_one_core(&script)?.wait();
        // In turns, so that a shared machine's slow minutes hit all.
        let turns = (0..RUNS).map(|_| Ok([seconds(2)?, seconds(1)?, confined()?.wall_seconds]));
        let turns = turns.collect::<Result<Vec<_>>>()?;
        anyhow::Ok([0, 1, 2].map(|at| Samples::rates(SIZE, turns.iter().map(|turn| turn[at]))))
    };
    let mut rows = Vec::new();
    for (name, query) in
        [("Parallelism 2, a keyed job", &KEYED), ("Parallelism 2, no keys", &ORDERS)]
    {
        let [two, one, on_one_core] = rates(query)?;
        rows.push(Row::rates(name, two, "parallelism 1", one).by_the_clock());
        rows.push(Row::rates("The same", two, "held to one core", on_one_core).by_the_clock());
    }
    Ok(rows)
}
