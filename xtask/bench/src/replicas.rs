//! A job with state across replicas: its cost against one process, and a takeover.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use mqflow_brokers::Lifetime;
use mqflow_brokers::kafka::{Kafka, Options};
use mqflow_brokers::s3::{ACCESS_KEY, BUCKET, SECRET_KEY, SeaweedFs};
use rdkafka::producer::BaseRecord;

use crate::RUNS;
use crate::cluster::{BROKER_PROPERTIES, Cluster, EARLIEST};
use crate::engines::Engines;
use crate::metrics::Watched;
use crate::report::{Row, Samples};
use crate::slope::{Cost, Slope};
use crate::workload::{MESSAGES, ORDERS, Query, order};

const SIZES: [usize; 2] = [2 * MESSAGES, 22 * MESSAGES];
const REPLICAS: [&str; 3] = ["a", "b", "c"];
/// Time for the group to settle, or for two checkpoints.
const SETTLING: Duration = Duration::from_secs(11);
const BURST: usize = 30_000;
const PAUSE: Duration = Duration::from_millis(100);
const PATIENCE: Duration = Duration::from_secs(300);
const ROWS_IN: &str = "direction=\"in\"";

/// An order's time is its offset, so a window has about a million orders of 100,000 users.
const WINDOWED: Query = Query {
    input: "user_id INT, amount DOUBLE, ms BIGINT METADATA FROM 'offset' VIRTUAL, \
            `at` AS TO_TIMESTAMP_LTZ(ms, 3), WATERMARK FOR `at` AS `at`",
    output: "user_id INT, ends TIMESTAMP(3), orders BIGINT, total BIGINT",
    select: "user_id, window_end, COUNT(*), SUM(CAST(amount AS BIGINT)) \
             FROM TUMBLE(TABLE src, DESCRIPTOR(`at`), INTERVAL '4' MINUTE) \
             GROUP BY user_id, window_start, window_end",
    ..ORDERS
};
const A_KEY_FOR_EACH: Query = Query {
    output: "id BIGINT, orders BIGINT, name STRING",
    select: "id, COUNT(*), MAX(name) FROM src GROUP BY id",
    ..ORDERS
};

struct Bench<'a> {
    cluster: Cluster<'a>,
    s3: SeaweedFs,
}

pub fn measure(engines: &Engines) -> Result<Vec<Row>> {
    let kafka = Kafka::start(
        &engines.new_path(),
        Options { properties: BROKER_PROPERTIES, ..Options::default() },
    )?;
    let s3 = SeaweedFs::start(&engines.new_path(), Lifetime::Attached)?;
    let bench = Bench { cluster: Cluster { engines, address: kafka.address() }, s3 };

    let [small, large] = [bench.costs(SIZES[0])?, bench.costs(SIZES[1])?];
    let [alone, shared] =
        [0, 1].map(|at| Slope::rates(&[Slope { sizes: SIZES, costs: [small[at], large[at]] }]));
    let takeovers = (0..RUNS).map(|_| bench.takeover()).collect::<Result<Vec<_>>>()?;
    let [loaded, working] = [0, 1].map(|at| Samples::of(takeovers.iter().map(|it| it[at])));
    Ok(vec![
        Row::rates("A windowed sum on three replicas", shared, "one process", alone),
        Row::costs(
            "From a kill until a million keys work again",
            "s",
            working,
            "until they are loaded",
            loaded,
        ),
    ])
}

impl Bench<'_> {
    /// `name` is that of the group and of the state.
    fn start(
        &self,
        query: &Query,
        (input, sink): (&str, &str),
        name: &str,
        more: &[&str],
    ) -> Result<Watched> {
        let source = self.cluster.table(
            input,
            "json",
            &format!("{EARLIEST}, 'properties.group.id' = '{name}'"),
        );
        let script = format!(
            "SET 's3.endpoint' = 'http://{}';\nSET 's3.access-key' = '{ACCESS_KEY}';\n\
             SET 's3.secret-key' = '{SECRET_KEY}';\n{}",
            self.s3.address(),
            query.script(&source, sink)
        );
        let state = format!("s3://{BUCKET}/{name}");
        let mut job = Watched::start(
            self.cluster.engines,
            &script,
            &[&["--state-dir", &state], more].concat(),
        )?;
        job.wait_for("mqflow_ready", 1).map(|()| job)
    }

    /// Of one process, and of all replicas together. They read one topic side by side, as it is filled.
    fn costs(&self, size: usize) -> Result<[Cost; 2]> {
        let cluster = &self.cluster;
        let [input, alone, shared] =
            [cluster.new_topic()?, cluster.new_topic()?, cluster.new_topic()?];
        let start = |output: &str, more: &[&str]| {
            let once = "'sink.delivery-guarantee' = 'exactly-once', 'sink.transactional-id-prefix'";
            let sink = format!("{}, {once} = '{output}'", cluster.sink(output, "json"));
            self.start(&WINDOWED, (&input, &sink), output, more)
        };
        let replicas = REPLICAS.iter().map(|name| start(&shared, &["--replica", name]));
        let jobs = [vec![start(&alone, &[])?], replicas.collect::<Result<_>>()?];
        thread::sleep(SETTLING);
        cluster.fill(&input, size)?;
        let began = Instant::now();
        while jobs.iter().any(|all| all.iter().map(|it| it.value(ROWS_IN)).sum::<usize>() < size) {
            ensure!(began.elapsed() < PATIENCE, "the jobs did not take all orders");
            thread::sleep(10 * PAUSE);
        }
        thread::sleep(SETTLING);
        ensure!(jobs[1].iter().all(|it| it.value(ROWS_IN) > 0), "a replica had no share");

        let [one, all] = jobs.map(|all| {
            all.into_iter().try_fold(Cost { cpu_seconds: 0.0, peak_mb: 0.0 }, |sum, job| {
                let cost = job.running.kill()?.cost();
                anyhow::Ok(Cost {
                    cpu_seconds: sum.cpu_seconds + cost.cpu_seconds,
                    peak_mb: sum.peak_mb + cost.peak_mb,
                })
            })
        });
        let (expected, found) = (cluster.digest(&alone)?, cluster.digest(&shared)?);
        ensure!(
            found == expected && found.count > 0,
            "{found:?}, but one process has {expected:?}"
        );
        cluster.delete(&input)?;
        Ok([one?, all?])
    }

    /// The seconds from the kill of a partition's owner until another has loaded it, and until that
    /// has taken the rows that were on their way. The owner leaves a transaction open.
    fn takeover(&self) -> Result<[f64; 2]> {
        let (input, producer) = (self.cluster.new_topic()?, self.cluster.producer()?);
        self.cluster.fill(&input, MESSAGES)?;
        let start = |name| {
            let more = ["--replica", name, "--set", "mqflow.replicas.partitions=1"];
            self.start(&A_KEY_FOR_EACH, (&input, "'connector' = 'blackhole'"), &input, &more)
        };
        let mut owner = start("a")?;
        owner.wait_for("state_keys{", MESSAGES)?;
        let heir = start("b")?;
        let mut rng = fastrand::Rng::with_seed(3);
        let sell = |rng: &mut fastrand::Rng| {
            let message = order(rng.usize(..MESSAGES), rng);
            let record = BaseRecord::to(&input).key(&message).payload(&message);
            producer.send(record).map_err(|(error, _)| error)
        };
        let mut sell_until = |is_done: &dyn Fn() -> bool| {
            let began = Instant::now();
            while !is_done() {
                ensure!(began.elapsed() < PATIENCE, "the partition was not taken over");
                sell(&mut rng)?;
                thread::sleep(PAUSE);
            }
            Ok(began.elapsed().as_secs_f64())
        };
        let (began, checkpoints) = (Instant::now(), || owner.value("checkpoints_total"));
        sell_until(&|| began.elapsed() > SETTLING)?;
        // Just after a commit is the worst moment: the transaction has all its timeout before it.
        let before = checkpoints();
        sell_until(&|| checkpoints() > before)?;
        // Fewer rows would wait for the next checkpoint, and so open none.
        let (sent, checkpoint) = (|| owner.value("side=\"sink\""), checkpoints());
        let before = sent();
        let mut burst = fastrand::Rng::with_seed(4);
        (0..BURST).try_for_each(|_| sell(&mut burst))?;
        sell_until(&|| sent() > before)?;
        ensure!(checkpoints() == checkpoint, "the transaction is no longer open");
        ensure!(heir.value(ROWS_IN) == 0, "the partition has moved too early");
        owner.running.kill()?;
        let loaded = sell_until(&|| heir.value("state_keys{") >= MESSAGES)?;
        Ok([loaded, loaded + sell_until(&|| heir.value(ROWS_IN) >= BURST)?])
    }
}
