//! Watermarks and idleness across the repartition topics.

use std::thread;
use std::time::Duration;

use mqflow_testkit::{Server, kafka};

use super::shop::{PARTITIONS, Shop, WINDOWS, await_with};

#[test]
fn a_silent_partition_holds_the_windows_of_all_replicas_until_it_speaks() {
    let shop = Shop::open(kafka::shared());
    let report = shop.report(&[WINDOWS]);
    let all = 0..PARTITIONS as u64;
    shop.kafka.produce(&shop.sales, all.clone().skip(1).map(|id| shop.sale(id, "quick", 60_000)));
    let replicas = ["a", "b"].map(|name| report.job.replica(name).spawn());
    replicas.iter().for_each(|replica| drop(replica.wait_for_stderr("loaded")));
    report.await_commit(&replicas[0]);
    let server = Server::of(&replicas[0]);
    let checkpoints = || server.sum(&["mqflow_checkpoints_total"]);
    let before = checkpoints();
    await_with(&replicas, "the watermarks have crossed", || checkpoints() > before + 4.0);

    shop.kafka.produce(&shop.sales, [shop.sale(0, "slow", 0)]);
    shop.close();
    let (expected, _) = shop.judge(&[WINDOWS]);
    assert!(expected.iter().any(|row| row.starts_with("windows slow")), "{expected:?}");
    report.await_rows(&replicas, &expected);
}

#[test]
fn idle_partitions_hold_nothing_back_in_any_stage() {
    const SHOPS: (&str, &str) = (
        "shops",
        "CAST(COUNT(*) AS STRING) FROM TUMBLE(TABLE busy, DESCRIPTOR(ts), INTERVAL '10' SECOND)
         GROUP BY window_start, window_end",
    );
    let shop = Shop::open(kafka::shared());
    let report = shop.report(&[SHOPS]);
    report.edit(
        "INSERT INTO",
        "SET 'table.exec.source.idle-timeout' = '1s';
         CREATE VIEW busy AS SELECT shop, window_time AS ts
         FROM TUMBLE(TABLE sales, DESCRIPTOR(ts), INTERVAL '5' SECOND)
         GROUP BY shop, window_start, window_end, window_time;
         INSERT INTO",
    );
    let sell = |time| {
        shop.kafka.produce(&shop.sales, (0..30).map(|name| shop.sale(0, &name.to_string(), time)));
    };
    [0, 6000, 60_000].into_iter().for_each(sell);
    let replicas = ["a", "b"].map(|name| report.job.replica(name).spawn());
    report.await_rows(&replicas, &["shops 60".into()]);

    // The first stage goes idle on both replicas, and its partitions wake one after the other.
    replicas.iter().for_each(|replica| drop(replica.wait_for_stderr("loaded")));
    thread::sleep(Duration::from_secs(4));
    sell(120_000);
    report.await_rows(&replicas, &["shops 30".into(), "shops 60".into()]);
}
