//! The jobs from Kafka to Kafka, by slope, on a broker of their own.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use mqflow_brokers::kafka::{Kafka, Options};

use crate::cluster::{BATCHING, BROKER_PROPERTIES, Cluster, EARLIEST};
use crate::digest::Digest;
use crate::engines::Engines;
use crate::json_files::{GAIN, SMALL};
use crate::jvm::Jvm;
use crate::report::Row;
use crate::slope::{Cost, Slope};
use crate::workload::{MESSAGES, ORDER_BYTES, ORDERS, Query, RAW, WRITTEN_SHARE, whole_millions};
use crate::{RUNS, floor, kept, latency};

/// For the jobs that take long or write much, and only explain the headline.
const SHORTER: [usize; 2] = [MESSAGES, 5 * MESSAGES];

#[derive(Clone, Copy)]
struct Job {
    query: &'static Query,
    format: &'static str,
    guarantee: &'static str,
    /// More options, each after a comma.
    source: &'static str,
    sink: &'static str,
}

const JSON: Job =
    Job { query: &ORDERS, format: "json", guarantee: "at-least-once", source: "", sink: "" };
const EXACTLY_ONCE: Job = Job { guarantee: "exactly-once", ..JSON };
const LIBRDKAFKA: &str = ", 'mqflow.client' = 'librdkafka'";
const ON_LIBRDKAFKA: Job = Job { source: LIBRDKAFKA, sink: LIBRDKAFKA, ..JSON };
const COPY: Job = Job { query: &RAW, format: "raw", ..JSON };
const ON_FLINK: Job = Job {
    source: ", 'properties.max.poll.records' = '10000', \
             'properties.max.partition.fetch.bytes' = '4194304', \
             'properties.receive.buffer.bytes' = '-1'",
    sink: ", 'properties.send.buffer.bytes' = '-1'",
    ..JSON
};

type Engine<'a> = &'a mut dyn FnMut(&str) -> Result<Cost>;

struct Bench<'a> {
    cluster: Cluster<'a>,
    /// Topics of orders, by their size.
    inputs: HashMap<usize, String>,
}

pub fn measure(engines: &Engines) -> Result<Vec<Row>> {
    let options = Options { properties: BROKER_PROPERTIES, ..Options::default() };
    let kafka = Kafka::start(&engines.new_path(), options)?;
    let cluster = Cluster { engines, address: kafka.address() };
    let mut bench = Bench { cluster, inputs: HashMap::new() };

    let job = (ORDERS.script(ON_FLINK.source, ON_FLINK.sink), BATCHING, SMALL);
    let (filtered, flinks) = kept::on_request("kafka", job, || {
        let mut jvm = Jvm::start(engines)?;
        let written = bench.written(ON_FLINK, &mut |script| jvm.run(script))?;
        let run = |size| bench.cost(ON_FLINK, size, &mut |script| jvm.run(script));
        Ok((written, Slope::of_flink(SMALL, GAIN, whole_millions, run)?))
    })?;
    let flinks_latency = latency::of_flink(&bench.cluster)?;
    if kept::is_only_flink() {
        return Ok(Vec::new());
    }

    let whole = Digest::of_folder(&engines.scratch.join(ORDERS.folder))?;
    let mqflow = &mut |script: &str| Ok(engines.mqflow(script)?.cost());
    let mut rates = |job, expected: &Digest, sizes, runs| {
        let found = bench.written(job, mqflow)?;
        ensure!(found == *expected && found.count > 0, "the output is {found:?}, not {expected:?}");
        let slopes = (0..runs).map(|_| Slope::between(sizes, |size| bench.cost(job, size, mqflow)));
        Ok(Slope::rates(&slopes.collect::<Result<Vec<_>>>()?))
    };
    let ours = rates(JSON, &filtered, flinks.sizes, RUNS)?;
    let exactly_once = rates(EXACTLY_ONCE, &filtered, flinks.sizes, RUNS)?;
    let librdkafka = rates(ON_LIBRDKAFKA, &filtered, SHORTER, 1)?;
    let raw = rates(COPY, &whole, SHORTER, 1)?;
    let socket = Slope::between(flinks.sizes, |size| {
        floor::of_socket(size as u64 * ORDER_BYTES, WRITTEN_SHARE)
    })?;
    let latency = latency::of_mqflow(&bench.cluster)?;

    let mut rows = vec![Row::against_flink("Kafka to Kafka, JSON", ours, &flinks)];
    rows.extend(engines.file_job.get().map(|it| Row::rates("The same", ours, "file to file", it)));
    rows.extend([
        Row::rates("The same", ours, "mqflow's raw copy", raw),
        Row::rates("The same", ours, "copying the bytes", Slope::rates(&[socket])),
        Row::rates("Kafka to Kafka, exactly once", exactly_once, "at least once", ours),
        Row::rates("Kafka to Kafka, on librdkafka", librdkafka, "Flink", Slope::rates(&[flinks])),
        Row::costs("Latency at 10,000 a second, p99", "ms", latency, "Flink", flinks_latency),
    ]);
    Ok(rows)
}

impl Bench<'_> {
    fn input(&mut self, size: usize) -> Result<String> {
        if let Some(topic) = self.inputs.get(&size) {
            return Ok(topic.clone());
        }
        let topic = self.cluster.new_topic()?;
        self.cluster.fill(&topic, size)?;
        self.inputs.insert(size, topic.clone());
        Ok(topic)
    }

    /// Gives the new topic that the job wrote.
    fn run(&mut self, job: Job, size: usize, engine: Engine<'_>) -> Result<(Cost, String)> {
        let Job { query, format, guarantee, source, sink } = job;
        let (input, output) = (self.input(size)?, self.cluster.new_topic()?);
        let bounded = format!("{EARLIEST}, 'scan.bounded.mode' = 'latest-offset'{source}");
        let sink = format!(
            "{}, 'sink.delivery-guarantee' = '{guarantee}', \
             'sink.transactional-id-prefix' = '{output}'{sink}",
            self.cluster.sink(&output, format)
        );
        Ok((engine(&query.script(&self.cluster.table(&input, format, &bounded), &sink))?, output))
    }

    fn cost(&mut self, job: Job, size: usize, engine: Engine<'_>) -> Result<Cost> {
        let (cost, output) = self.run(job, size, engine)?;
        self.cluster.delete(&output)?;
        Ok(cost)
    }

    fn written(&mut self, job: Job, engine: Engine<'_>) -> Result<Digest> {
        let (_, output) = self.run(job, MESSAGES, engine)?;
        let digest = self.cluster.digest(&output)?;
        self.cluster.delete(&output)?;
        Ok(digest)
    }
}
