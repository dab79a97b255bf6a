//! Two threads against one, by the clock.

use std::path::Path;

use anyhow::{Result, ensure};

use crate::RUNS;
use crate::digest::Digest;
use crate::engines::Engines;
use crate::report::{Row, Samples};
use crate::workload::{MESSAGES, ORDERS, Query, files, repeated_orders};

const SIZE: usize = 4 * MESSAGES;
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
    let row = |name, query| {
        let seconds = |threads| -> Result<f64> {
            Ok(run(query, &input, "'connector' = 'blackhole'", threads)?.wall_seconds)
        };
        // In turns, so that a shared machine's slow minutes hit both.
        let turns = (0..RUNS).map(|_| Ok((seconds(1)?, seconds(2)?)));
        let (one, two): (Vec<_>, Vec<_>) = turns.collect::<Result<_>>()?;
        let [one, two] = [one, two].map(|seconds| Samples::rates(SIZE, seconds));
        anyhow::Ok(Row::rates(name, two, "one", one).by_the_clock())
    };
    Ok(vec![row("Two threads, a keyed job", &KEYED)?, row("Two threads, no keys", &ORDERS)?])
}
