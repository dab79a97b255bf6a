//! Two topics of a shop, and jobs that read them.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::{Duration, Instant};
use std::{fs, thread};

use mqflow_testkit::faults::Rng;
use mqflow_testkit::kafka::{Client, Record};
use mqflow_testkit::{Job, Running, Server, Signal, unique_name};

use crate::support::{EARLIEST, exactly_once, table};

pub const PARTITIONS: i32 = 6;
const ITEMS: u64 = 1500;
/// In milliseconds. It is after the time of every sale.
const CLOSING_TIME: u64 = 3_600_000_000;
pub const PATIENCE: Duration = Duration::from_secs(240);

/// Each gives one text, and has a sink of its own.
pub type Queries = &'static [(&'static str, &'static str)];
pub const WINDOWS: (&str, &str) = (
    "windows",
    "CONCAT_WS(' ', shop, CAST(window_start AS STRING), CAST(SUM(amount) AS STRING))
     FROM TUMBLE(TABLE sales, DESCRIPTOR(ts), INTERVAL '5' SECOND) GROUP BY shop, window_start, window_end",
);
pub const THREE: Queries = &[
    WINDOWS,
    (
        "kinds",
        "CONCAT_WS(' ', kind, CAST(COUNT(*) AS STRING), CAST(SUM(amount) AS STRING), MAX(receipt))
         FROM sales JOIN items ON sales.item = items.item GROUP BY kind",
    ),
    (
        "best",
        "CONCAT_WS(' ', shop, CAST(place AS STRING), receipt) FROM (SELECT *, ROW_NUMBER()
           OVER (PARTITION BY shop ORDER BY amount DESC, id) AS place FROM sales) WHERE place <= 3",
    ),
];

#[derive(Clone)]
pub struct Shop<'a> {
    pub kafka: &'a Client,
    pub sales: String,
    items: String,
}

/// A job on a shop's topics, with a group and a topic for its results.
pub struct Report<'a> {
    shop: Shop<'a>,
    pub group: String,
    output: String,
    pub job: Job,
}

impl<'a> Shop<'a> {
    pub fn open(kafka: &'a Client) -> Self {
        Self {
            kafka,
            sales: kafka.new_topic("sales", PARTITIONS),
            items: kafka.new_topic("items", 2),
        }
    }

    /// Sales come 50 ms apart, up to a second out of order. Each of the first brings an item.
    pub fn sell(&self, ids: Range<u64>) {
        let sale = |id: u64| {
            let mut rng = Rng::with_seed(id);
            self.sale(id, &format!("s{}", rng.u8(..20)), 50 * id + rng.u64(..1000))
        };
        self.kafka.produce(&self.sales, ids.clone().map(sale));
        let item = |id| Record::new(format!(r#"{{"item":{id},"kind":"k{}"}}"#, id % 40));
        self.kafka.produce(&self.items, (ids.start..ids.end.min(ITEMS)).map(item));
    }

    pub fn sale(&self, id: u64, shop: &str, millis: u64) -> Record {
        let mut rng = Rng::with_seed(!id);
        let (item, amount) = (rng.u64(..ITEMS), rng.u32(..100_000));
        let receipt = String::from_iter((0..100).map(|_| rng.alphanumeric()));
        let text = format!(
            r#"{{"id":{id},"shop":"{shop}","item":{item},"amount":{amount},"receipt":"{receipt}","ms":{millis}}}"#
        );
        Record::new(text).partition((id % PARTITIONS as u64) as i32)
    }

    /// Closes the windows of all sales so far, and one of the shop `closed`.
    pub fn close(&self) {
        let ids = 1 << 40..(1 << 40) + PARTITIONS as u64;
        for time in [CLOSING_TIME, 2 * CLOSING_TIME] {
            self.kafka
                .produce(&self.sales, ids.clone().map(|id| self.sale(id, "closed", time + id % 7)));
        }
    }

    /// Its state is in the folder `state`.
    pub fn report(&self, queries: Queries) -> Report<'a> {
        let Self { kafka, sales, items } = self;
        let (group, output) = (unique_name("group"), kafka.new_topic("results", 1));
        let reading = format!(
            "{EARLIEST}, 'properties.group.id' = '{group}', 'properties.session.timeout.ms' = '6000'"
        );
        let columns =
            "sales (id BIGINT, shop STRING, item BIGINT, amount BIGINT, receipt STRING, ms BIGINT,
            ts AS TO_TIMESTAMP_LTZ(ms, 3), WATERMARK FOR ts AS ts - INTERVAL '1' SECOND)";
        let writing =
            format!("{}, 'properties.transaction.timeout.ms' = '10000'", exactly_once(&group));
        let mut script = String::from(
            "SET 'execution.checkpointing.interval' = '500ms'; SET 'table.local-time-zone' = 'UTC';
             SET 'mqflow.replicas.partitions' = '6'; SET 'mqflow.stop-timeout' = '50s';\n",
        );
        script += &table(columns, kafka, sales, &reading);
        script += &table("items (item BIGINT, kind STRING)", kafka, items, &reading);
        for (name, query) in queries {
            let sink = table(&format!("{name} (line STRING)"), kafka, &output, &writing);
            script += &sink.replace("'json'", "'debezium-json'");
            script += &format!("INSERT INTO {name} SELECT '{name} ' || {query};\n");
        }
        let job = Job::new(&script).env("MQFLOW_STATE_DIR", "state");
        let job = job.env("MQFLOW_METRICS_ADDRESS", "127.0.0.1:0");
        Report { shop: self.clone(), group, output, job }
    }

    /// The rows that one process gives once the shop has closed, and the bytes of its state.
    pub fn judge(&self, queries: Queries) -> (Vec<String>, u64) {
        let report = self.report(queries);
        // With one checkpoint, its files hold each key once.
        report.edit("'500ms'", "'1h'");
        report.edit(&exactly_once(&report.group), "'sink.delivery-guarantee' = 'at-least-once'");
        let running = report.job.spawn();
        let (server, is_joined) =
            (Server::of(&running), queries.iter().any(|it| it.1.contains("items")));
        let topics = [&self.sales].into_iter().chain(is_joined.then_some(&self.items));
        let messages: i64 = topics.flat_map(|topic| self.kafka.end_offsets(topic)).sum();
        let has_read = || server.sum(&["mqflow_messages_total", "source"]) == messages as f64;
        let is_closed = || report.rows().iter().any(|row| row.starts_with("windows closed"));
        await_with([&running], "one process has read all", || has_read() && is_closed());
        running.stop(Signal::TERM).success();
        let files = fs::read_dir(report.job.dir().join("state")).unwrap();
        (report.rows(), files.map(|file| file.unwrap().metadata().unwrap().len()).sum())
    }
}

impl Report<'_> {
    pub fn edit(&self, from: &str, to: &str) {
        let script = fs::read_to_string(self.job.dir().join(Job::SCRIPT)).unwrap();
        assert!(script.contains(from), "{script}");
        self.job.write(Job::SCRIPT, script.replace(from, to));
    }

    /// The repartition topics, as `check` names them.
    pub fn topics(&self) -> Vec<String> {
        let plan = self.job.replica("a").env("MQFLOW_STATE_DIR", "none").check().success().stdout;
        plan.lines()
            .filter_map(|line| Some(line.split_once("Topic and group ")?.1.into()))
            .collect()
    }

    /// What the committed changes leave, sorted. None may take back a row that is not there.
    pub fn rows(&self) -> Vec<String> {
        let mut counts = BTreeMap::<String, usize>::new();
        for record in self.shop.kafka.consume(&self.output) {
            let change: serde_json::Value = serde_json::from_str(record.text()).unwrap();
            if let Some(row) = change["before"]["line"].as_str() {
                let count = counts.entry(row.into()).or_default();
                *count = count.checked_sub(1).unwrap_or_else(|| panic!("`{row}` was not there"));
            }
            if let Some(row) = change["after"]["line"].as_str() {
                *counts.entry(row.into()).or_default() += 1;
            }
        }
        counts.into_iter().flat_map(|(row, count)| vec![row; count]).collect()
    }

    pub fn await_rows<'r>(
        &self,
        running: impl IntoIterator<Item = &'r Running> + Clone,
        expected: &[String],
    ) {
        let deadline = Instant::now() + PATIENCE / 2;
        await_with(running.clone(), "the rows are there", || {
            Instant::now() > deadline || self.rows() == expected
        });
        let rows = self.rows();
        let only_in = |all: &[String], others: &[String]| {
            Vec::from_iter(all.iter().filter(|row| !others.contains(row)).take(9).cloned())
        };
        let (extra, missing) = (only_in(&rows, expected), only_in(expected, &rows));
        let counts = (rows.len(), expected.len());
        assert!(
            rows == expected,
            "{counts:?}, extra {extra:?}, missing {missing:?}\n{}",
            logs(running)
        );
    }

    pub fn await_commit(&self, running: &Running) {
        let Shop { kafka, sales, .. } = &self.shop;
        let ends = kafka.end_offsets(sales);
        let is_done = || kafka.group_offsets(&self.group, sales).into_values().eq(ends.clone());
        await_with([running], "all sales are committed", is_done);
    }
}

/// Fails at once if one of the processes ends.
#[track_caller]
pub fn await_with<'r>(
    running: impl IntoIterator<Item = &'r Running> + Clone,
    what: &str,
    mut condition: impl FnMut() -> bool,
) {
    let deadline = Instant::now() + PATIENCE;
    loop {
        let may_go_on =
            Instant::now() < deadline && running.clone().into_iter().all(Running::is_running);
        assert!(may_go_on, "waited in vain until {what}\n{}", logs(running));
        if condition() {
            return;
        }
        thread::sleep(Duration::from_millis(300));
    }
}

fn logs<'r>(running: impl IntoIterator<Item = &'r Running>) -> String {
    let tail = |running: &Running| {
        let log = running.stderr();
        format!(
            "--- running: {}\n{}",
            running.is_running(),
            &log[log.ceil_char_boundary(log.len().saturating_sub(6000))..]
        )
    };
    running.into_iter().map(tail).collect()
}
