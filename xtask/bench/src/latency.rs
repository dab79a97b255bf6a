//! The time from a producer, through the job, to a consumer, at a steady rate.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use rdkafka::Message;
use rdkafka::producer::BaseRecord;

use crate::cluster::{BATCHING, Cluster, EARLIEST};
use crate::engines::Running;
use crate::report::Samples;
use crate::workload::{ORDERS, order};
use crate::{RUNS, jvm, kept};

const RATE: usize = 10_000;
const WINDOW: usize = 5 * RATE;
/// Windows that go by before the first that counts, so that the JVM is warm.
const FLINK_WARM_UP: usize = 6;

pub fn of_mqflow(cluster: &Cluster<'_>) -> Result<Samples> {
    percentiles(cluster, 1, |script| cluster.engines.start_mqflow(script, &[]))
}

pub fn of_flink(cluster: &Cluster<'_>) -> Result<Samples> {
    kept::on_request("latency", (ORDERS.script("", ""), BATCHING, RATE), || {
        percentiles(cluster, FLINK_WARM_UP, |script| jvm::start_job(cluster.engines, script))
    })
}

fn percentiles(
    cluster: &Cluster<'_>,
    warm_up: usize,
    start: impl Fn(&str) -> Result<Running>,
) -> Result<Samples> {
    let messages = (warm_up + RUNS) * WINDOW;
    let (input, output) = (cluster.new_topic()?, cluster.new_topic()?);
    let _job = start(
        &ORDERS.script(&cluster.table(&input, "json", EARLIEST), &cluster.sink(&output, "json")),
    )?;
    let (producer, consumer) = (cluster.producer()?, cluster.consumer(&output)?);
    let mut rng = fastrand::Rng::with_seed(2);
    let mut send = |id| {
        let message = order(id, &mut rng);
        let sent = producer.send(BaseRecord::<(), _>::to(&input).payload(&message));
        sent.map_err(|(error, _)| error)
    };
    let receive = |wait| {
        let message = consumer.poll(wait)?.ok()?;
        let text = str::from_utf8(message.payload()?).ok()?;
        text.strip_prefix("{\"id\":")?.split(',').next()?.parse::<usize>().ok()
    };

    (0..100).try_for_each(|_| send(0))?;
    let asked = Instant::now();
    while receive(Duration::from_millis(100)).is_none() {
        ensure!(asked.elapsed() < Duration::from_secs(120), "the job wrote nothing");
    }
    let started = Instant::now();
    let due = |id: usize| Duration::from_secs_f64(id as f64 / RATE as f64);
    let (mut windows, mut sent) = (vec![Vec::new(); warm_up + RUNS], 0);
    while started.elapsed() < due(messages + RATE) {
        while sent < messages && due(sent) < started.elapsed() {
            send(sent)?;
            sent += 1;
        }
        if let Some(id) = receive(Duration::from_millis(1)) {
            windows[id / WINDOW].push(started.elapsed().saturating_sub(due(id)));
        }
    }
    let mut p99s = Vec::new();
    for window in &mut windows[warm_up..] {
        ensure!(window.len() > WINDOW * 2 / 5, "the job fell behind");
        window.sort();
        p99s.push(window[window.len() * 99 / 100].as_secs_f64() * 1e3);
    }
    Ok(Samples::of(p99s))
}
