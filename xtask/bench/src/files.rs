//! The jobs from file to file.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::RUNS;
use crate::digest::Digest;
use crate::engines::{Engines, Running, Usage};
use crate::report::{Row, Samples};
use crate::workload::{ORDERS, Query, WIDE, conversion, files};

const JSON: &str = "'json'";
const AVRO: &str = "'avro', 'avro.codec' = 'null'";
const PARQUET: &str = "'parquet'";

/// An engine's input, and its format as options.
type Input<'a> = (&'a Path, &'a str);

pub struct Compared {
    ours: Vec<Usage>,
    flink_seconds: Vec<f64>,
    flink: Usage,
    /// Ours and Flink's.
    pub outputs: [PathBuf; 2],
}

impl Compared {
    pub fn run(
        engines: &Engines,
        query: &Query,
        ours: Input<'_>,
        flinks: Input<'_>,
    ) -> Result<Self> {
        Self::run_into(engines, query, [ours, flinks], None)
    }

    /// With no `written` format, each engine writes the one that it reads.
    fn run_into(
        engines: &Engines,
        query: &Query,
        [ours, flinks]: [Input<'_>; 2],
        written: Option<&str>,
    ) -> Result<Self> {
        let script = |(input, format): Input<'_>, output: &Path| {
            query.script(&files(input, format), &files(output, written.unwrap_or(format)))
        };
        let [our_outputs, outputs]: [Vec<PathBuf>; 2] =
            [RUNS, RUNS + 1].map(|runs| (0..runs).map(|_| engines.new_path()).collect());
        let runs: Vec<String> = outputs.iter().map(|output| script(flinks, output)).collect();
        let empty = script((&engines.scratch.join("empty"), flinks.1), &engines.new_path());
        let (flink_seconds, flink) = engines.warm_flink(&runs, empty)?;
        let ours = our_outputs.iter().map(|output| engines.mqflow(&script(ours, output)));
        let outputs = [our_outputs[0].clone(), outputs[0].clone()];
        Ok(Self { ours: ours.collect::<Result<_>>()?, flink_seconds, flink, outputs })
    }

    pub fn row(&self, name: &'static str, query: &Query) -> Result<Row> {
        let [ours, flinks] = self.outputs.each_ref().map(|folder| Digest::of_folder(folder));
        let (ours, flinks) = (ours?, flinks?);
        ensure!(ours == flinks && ours.count > 0, "{name}: {ours:?}, but Flink has {flinks:?}");
        let ours = Samples::rates(query.messages, self.ours.iter().map(|it| it.cpu_seconds));
        let flinks = Samples::rates(query.messages, self.flink_seconds.iter().copied());
        Ok(Row::rates(name, ours, "Flink", flinks))
    }
}

pub fn measure_json(engines: &Engines) -> Result<Vec<Row>> {
    let input = engines.scratch.join(ORDERS.folder);
    let json = Compared::run(engines, &ORDERS, (&input, JSON), (&input, JSON))?;
    let peak = Samples::of(json.ours.iter().map(|it| it.peak_mb));

    let tenfold = engines.new_path();
    fs::create_dir(&tenfold)?;
    for _ in 0..10 {
        for file in input.read_dir()? {
            fs::hard_link(file?.path(), tenfold.join(engines.new_name()))?;
        }
    }
    let long_run = |parallelism: u32| -> Result<Usage> {
        let output = engines.new_path();
        let script = ORDERS.script(&files(&tenfold, JSON), &files(&output, JSON));
        let setting = format!("parallelism.default={parallelism}");
        let usage = engines.start_mqflow(&script, &["--set", &setting])?.wait()?;
        Ok(fs::remove_dir_all(output).map(|()| usage)?)
    };
    // In turns, so that a shared machine's slow minutes hit both.
    let turns = (0..RUNS).map(|_| Ok((long_run(1)?, long_run(2)?)));
    let (one, two): (Vec<_>, Vec<_>) = turns.collect::<Result<_>>()?;
    let [cpu_of_one, cpu_of_two] =
        [&one, &two].map(|it| Samples::of(it.iter().map(|it| it.cpu_seconds)));
    eprintln!("CPU seconds of one subtask: {cpu_of_one}; of two: {cpu_of_two}");
    let [wall_of_one, wall_of_two] =
        [&one, &two].map(|it| Samples::of(it.iter().map(|it| it.wall_seconds)));

    let first_row = "SET 'parallelism.default' = '1';\n\
         CREATE TABLE src (id INT) WITH ('connector' = 'datagen', 'number-of-rows' = '1');\n\
         CREATE TABLE dst (id INT) WITH ('connector' = 'print');\nINSERT INTO dst SELECT id FROM src;\n";
    let our_start = time_to_first_row(|| engines.start_mqflow(first_row, &[]))?;
    let flinks_start = time_to_first_row(|| engines.start_flink(&[first_row.into()]))?;
    let long_peak = Samples::of(one.iter().map(|it| it.peak_mb));
    Ok(vec![
        json.row("File to file, JSON", &ORDERS)?,
        Row::costs("Peak memory", "MB", peak, "Flink", Samples::of([json.flink.peak_mb])),
        Row::costs("Peak memory, ten times the input", "MB", long_peak, "the input once", peak),
        Row::costs("Start to first row", "ms", our_start, "Flink", flinks_start),
        Row::costs("Two subtasks, ten times the input", "s", wall_of_two, "one", wall_of_one),
    ])
}

fn time_to_first_row(start: impl Fn() -> Result<Running>) -> Result<Samples> {
    let run = |_| {
        let mut running = start()?;
        let stdout = running.0.as_mut().and_then(|child| child.stdout.take());
        let line =
            BufReader::new(stdout.context("no stdout")?).lines().next().context("no row")??;
        ensure!(line.starts_with("+I["), "not a row: {line}");
        Ok(running.1.elapsed().as_secs_f64() * 1e3)
    };
    (0..RUNS).map(run).collect::<Result<Vec<_>>>().map(Samples::of)
}

/// A new folder with the rows of `input`, in another format.
fn convert(
    engines: &Engines,
    columns: &'static str,
    input: Input<'_>,
    to: &str,
) -> Result<PathBuf> {
    let folder = engines.new_path();
    engines.mqflow(&conversion(columns, &files(input.0, input.1), &files(&folder, to)))?;
    Ok(folder)
}

/// Both engines read the same files. Their outputs are compared as JSON.
fn orders_row(engines: &Engines, name: &'static str, from: &str, to: &str) -> Result<Row> {
    let mut input = engines.scratch.join(ORDERS.folder);
    if from != JSON {
        input = convert(engines, ORDERS.input, (&input, JSON), from)?;
    }
    let mut compared = Compared::run_into(engines, &ORDERS, [(&input, from); 2], Some(to))?;
    for output in compared.outputs.iter_mut().filter(|_| to != JSON) {
        *output = convert(engines, ORDERS.output, (output, to), JSON)?;
    }
    compared.row(name, &ORDERS)
}

pub fn measure_parquet(engines: &Engines) -> Result<Vec<Row>> {
    Ok(vec![
        orders_row(engines, "File to file, JSON to Parquet", JSON, PARQUET)?,
        orders_row(engines, "File to file, Parquet to JSON", PARQUET, JSON)?,
    ])
}

pub fn measure_formats(engines: &Engines) -> Result<Vec<Row>> {
    let orders = engines.scratch.join(ORDERS.folder);
    let mut rows = Vec::new();
    for (name, format) in
        [("File to file, CSV", "'csv'"), ("File to file, debezium-json", "'debezium-json'")]
    {
        let input = convert(engines, ORDERS.input, (&orders, JSON), format)?;
        let compared = Compared::run(engines, &ORDERS, (&input, format), (&input, format))?;
        rows.push(compared.row(name, &ORDERS)?);
    }

    rows.push(orders_row(engines, "File to file, Avro", AVRO, AVRO)?);

    let wide = engines.scratch.join(WIDE.folder);
    let compared = Compared::run(engines, &WIDE, (&wide, JSON), (&wide, JSON))?;
    rows.push(compared.row("File to file, wide JSON with functions", &WIDE)?);
    Ok(rows)
}
