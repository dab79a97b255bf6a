//! The other operators, and the other kinds of table.

use mqflow_testkit::kafka::{self, Record};
use mqflow_testkit::{Job, Signal, unique_name};

use super::shop::{Queries, Shop, WINDOWS, await_with};
use crate::support::{EARLIEST, table};

const OTHERS: Queries = &[
    WINDOWS,
    ("total", "CAST(COUNT(DISTINCT item) AS STRING) FROM sales"),
    (
        "sessions",
        "shop || CAST(COUNT(*) AS STRING) FROM sales GROUP BY shop, SESSION(ts, INTERVAL '2' SECOND)",
    ),
    (
        "pairs",
        "CAST(a.id * 10000 + b.id AS STRING) FROM sales a JOIN sales b ON a.shop = b.shop AND a.id < b.id
         AND a.id < 10000 AND b.ts BETWEEN a.ts AND a.ts + INTERVAL '1' SECOND",
    ),
    (
        "running",
        "CAST(SUM(amount) OVER (PARTITION BY shop ORDER BY ts
           RANGE BETWEEN INTERVAL '3' SECOND PRECEDING AND CURRENT ROW) AS STRING) FROM sales",
    ),
    (
        "winners",
        "shop || CAST(window_end AS STRING) FROM (
           SELECT *, ROW_NUMBER() OVER (PARTITION BY window_start, window_end ORDER BY total DESC) AS place
           FROM (SELECT shop, window_start, window_end, SUM(amount) AS total
             FROM HOP(TABLE sales, DESCRIPTOR(ts), INTERVAL '2' SECOND, INTERVAL '6' SECOND)
             GROUP BY shop, window_start, window_end)) WHERE place = 1",
    ),
];

#[test]
fn each_gives_what_it_gives_in_one_process_also_with_two_threads_and_a_handover() {
    let shop = Shop::open(kafka::shared());
    let report = shop.report(OTHERS);
    shop.sell(0..500);
    let first = report.job.replica("a").env("MQFLOW_SET", "parallelism.default=2").spawn();
    report.await_commit(&first);
    let second = report.job.replica("b").spawn();
    second.wait_for_stderr("loaded");
    shop.sell(500..1000);
    first.stop(Signal::TERM).success().stderr_has("handed over");
    shop.close();
    report.await_rows([&second], &shop.judge(OTHERS).0);
}

#[test]
fn the_changes_of_a_key_keep_their_order_through_two_stages_into_any_sink() {
    let kafka = kafka::shared();
    let (topic, group) = (kafka.new_topic("prices", 3), unique_name("group"));
    let job = Job::new(&format!(
        "SET 'execution.checkpointing.interval' = '200ms'; SET 'mqflow.replicas.partitions' = '4';
         CREATE TABLE prices (item STRING PRIMARY KEY NOT ENFORCED, price INT) WITH (
           'connector' = 'upsert-kafka', 'topic' = '{topic}', 'properties.group.id' = '{group}',
           'properties.bootstrap.servers' = '{}', 'key.format' = 'raw', 'value.format' = 'json');
         SELECT COUNT(*), SUM(price) FROM prices;",
        kafka.address()
    ));
    let changes = (0..3000).map(|number| {
        let item = number % 30;
        match number {
            2990.. => Record::tombstone(item.to_string()),
            _ => Record::new(format!(r#"{{"item":"{item}","price":{number}}}"#))
                .key(item.to_string()),
        }
    });
    kafka.produce(&topic, changes);
    let job = job.env("MQFLOW_STATE_DIR", "state").replica("a");
    let too_long = job.clone().env("MQFLOW_SET", "mqflow.replicas.transaction-timeout=1h").run();
    too_long.exit_code(1).stderr_has("below the broker's transaction.max.timeout.ms");
    let running = job.spawn();
    let last = format!("[20, {}]\n", (2970..2990).sum::<i32>());
    await_with([&running], "the last prices are summed", || running.stdout().ends_with(&last));
}

#[test]
fn a_row_that_is_too_large_to_cross_is_a_dead_letter() {
    let kafka = kafka::shared();
    let topic = kafka.new_topic("large", 1);
    let options =
        format!("{EARLIEST}, 'properties.group.id' = '{topic}', 'dead-letter.table' = 'letters'");
    let script = table("sizes (n INT)", kafka, &topic, &options)
        + "SET 'execution.checkpointing.interval' = '200ms';
           CREATE TABLE letters (payload STRING, error STRING) WITH ('connector' = 'print');
           SELECT CHAR_LENGTH(MAX(REPEAT('x', n))) FROM sizes;";
    kafka.produce(&topic, [900_000, 899_000].map(|n| Record::new(format!(r#"{{"n":{n}}}"#))));
    let running = Job::new(&script).env("MQFLOW_STATE_DIR", "state").replica("a").spawn();
    assert!(running.wait_for_stdout("900000}").contains("it must have under 900000"));
    running.wait_for_stdout("+I[899000]");
}
