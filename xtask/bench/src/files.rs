//! The jobs from file to file in other formats, by the shorter method.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::RUNS;
use crate::digest::Digest;
use crate::engines::{Engines, Usage};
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
        let flink_seconds = engines.warm_flink(&runs, empty)?;
        let ours = our_outputs.iter().map(|output| engines.mqflow(&script(ours, output)));
        let outputs = [our_outputs[0].clone(), outputs[0].clone()];
        Ok(Self { ours: ours.collect::<Result<_>>()?, flink_seconds, outputs })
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
