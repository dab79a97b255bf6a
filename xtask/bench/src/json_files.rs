//! The JSON job from file to file, by slope.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::digest::Digest;
use crate::engines::{Engines, Running};
use crate::jvm::{self, Jvm};
use crate::report::{Row, Samples};
use crate::slope::{Cost, Slope};
use crate::workload::{MESSAGES, ORDERS, WRITTEN_SHARE, files, repeated_orders, whole_millions};
use crate::{RUNS, floor, kept};

pub const SMALL: usize = 2 * MESSAGES;
/// See [`Slope::of_flink`].
pub const GAIN: f64 = 1.1;
const FIRST_ROW: &str = "SET 'parallelism.default' = '1';\n\
    CREATE TABLE src (id INT) WITH ('connector' = 'datagen', 'number-of-rows' = '1');\n\
    CREATE TABLE dst (id INT) WITH ('connector' = 'print');\nINSERT INTO dst SELECT id FROM src;\n";

pub fn measure(engines: &Engines) -> Result<Vec<Row>> {
    let job = (script(Path::new(""), Path::new("")), SMALL);
    let (expected, flinks, flinks_start) = kept::on_request("files", job, || {
        let mut jvm = Jvm::start(engines)?;
        let written = written(engines, |script| jvm.run(script))?;
        let run = |size| cost(engines, size, |script| jvm.run(script));
        let slope = Slope::of_flink(SMALL, GAIN, whole_millions, run)?;
        drop(jvm);
        Ok((written, slope, time_to_first_row(jvm::start_job(engines, FIRST_ROW)?)?))
    })?;
    if kept::is_only_flink() {
        return Ok(Vec::new());
    }

    let mqflow = |script: &str| Ok(engines.mqflow(script)?.cost());
    let found = written(engines, mqflow)?;
    ensure!(found == expected && found.count > 0, "{found:?}, but Flink has {expected:?}");
    let ours = (0..RUNS).map(|_| Slope::between(flinks.sizes, |size| cost(engines, size, mqflow)));
    let ours = ours.collect::<Result<Vec<_>>>()?;
    let copy = Slope::between(flinks.sizes, |size| {
        floor::of_files(engines, &repeated_orders(engines, size)?, WRITTEN_SHARE)
    })?;
    let starts = (0..RUNS).map(|_| time_to_first_row(engines.start_mqflow(FIRST_ROW, &[])?));
    let start = Samples::of(starts.collect::<Result<Vec<_>>>()?);

    let rates = Slope::rates(&ours);
    engines.file_job.set(Some(rates));
    let [short_peak, peak] =
        [0, 1].map(|run| Samples::of(ours.iter().map(|it| it.costs[run].peak_mb)));
    Ok(vec![
        Row::against_flink("File to file, JSON", rates, &flinks),
        Row::rates("The same", rates, "copying the bytes", Slope::rates(&[copy])),
        Row::costs("Peak memory", "MB", peak, "Flink", Samples::of([flinks.peak_mb()])),
        Row::costs("The same", "MB", peak, "on the smaller input", short_peak),
        Row::costs("Start to first row", "ms", start, "Flink", Samples::of([flinks_start])),
    ])
}

pub fn script(input: &Path, output: &Path) -> String {
    ORDERS.script(&files(input, "'json'"), &files(output, "'json'"))
}

fn written(engines: &Engines, run: impl FnOnce(&str) -> Result<Cost>) -> Result<Digest> {
    let output = engines.new_path();
    run(&script(&repeated_orders(engines, MESSAGES)?, &output))?;
    Digest::of_folder(&output)
}

fn cost(engines: &Engines, size: usize, run: impl FnOnce(&str) -> Result<Cost>) -> Result<Cost> {
    let output = engines.new_path();
    let cost = run(&script(&repeated_orders(engines, size)?, &output))?;
    fs::remove_dir_all(output)?;
    Ok(cost)
}

fn time_to_first_row(mut running: Running) -> Result<f64> {
    let stdout = running.0.as_mut().and_then(|child| child.stdout.take());
    let line = BufReader::new(stdout.context("no stdout")?).lines().next().context("no row")??;
    ensure!(line.starts_with("+I["), "not a row: {line}");
    Ok(running.1.elapsed().as_secs_f64() * 1e3)
}
