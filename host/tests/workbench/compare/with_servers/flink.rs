//! Against topics that real Flink wrote.

use mqflow_testkit::kafka::{self, Record};
use mqflow_testkit::{Job, TIMEOUT, flink, unique_name};
use serde_json::json;

use super::super::reports;
use super::{minutes_ago, topic, upserts};

const KAFKA: &str = "org.apache.flink:flink-sql-connector-kafka:5.0.0-2.2";
const ORDERS: i64 = 120;

/// Each has the amount of an order as `AMOUNT`.
const INSERTS: [&str; 3] = [
    "INSERT INTO copies SELECT id, shop, AMOUNT, id / 7e0, at_time, NOW(), UUID() FROM orders",
    "INSERT INTO windows SELECT window_start, shop, SUM(AMOUNT)
     FROM TABLE(TUMBLE(TABLE orders, DESCRIPTOR(at_time), INTERVAL '10' MINUTES))
     GROUP BY window_start, window_end, shop",
    "INSERT INTO totals SELECT shop, SUM(AMOUNT), COUNT(*) FROM orders GROUP BY shop",
];

fn script([orders, copies, windows, totals]: &[String; 4], source: &str, amount: &str) -> String {
    format!(
        "SET 'parallelism.default' = '1';
         CREATE TABLE orders (id INT, shop STRING, amount DECIMAL(10, 2), millis BIGINT,
           at_time AS TO_TIMESTAMP_LTZ(millis, 3), WATERMARK FOR at_time AS at_time - INTERVAL '1' MINUTE)
           WITH ({}, 'scan.startup.mode' = 'earliest-offset', {source});
         CREATE TABLE copies (id INT, shop STRING, amount DECIMAL(12, 2), ratio DOUBLE,
           at_time TIMESTAMP_LTZ(3), seen TIMESTAMP_LTZ(3), tag STRING) WITH ({});
         CREATE TABLE windows (since TIMESTAMP(3), shop STRING, total DECIMAL(20, 2)) WITH ({});
         CREATE TABLE totals (shop STRING, total DECIMAL(20, 2), n BIGINT,
           PRIMARY KEY (shop) NOT ENFORCED) WITH ({});\n{}",
        topic(orders),
        topic(copies),
        topic(windows),
        upserts(totals),
        flink::statement_set(&INSERTS.map(|insert| insert.replace("AMOUNT", amount))),
    )
}

#[test]
fn flinks_topics_agree_until_the_script_alters_a_row() {
    let client = kafka::shared();
    let topics = ["orders", "copies", "windows", "totals"].map(|name| client.new_topic(name, 2));
    // One a minute, with a pause of half an hour in which a period of 75 minutes begins.
    let orders = (0..ORDERS).map(|id| {
        let millis = minutes_ago(ORDERS - 1 - id + if id < 70 { 30 } else { 0 });
        let amount = id as f64 + 0.25;
        let order =
            json!({"id": id, "shop": format!("s{}", id % 3), "amount": amount, "millis": millis});
        Record::new(order.to_string()).timestamp(millis).partition(id as i32 % 2)
    });
    client.produce(&topics[0], orders);
    flink::run(&[KAFKA], &[script(&topics, "'scan.bounded.mode' = 'latest-offset'", "amount")]);
    let written = topics.each_ref().map(|topic| client.end_offsets(topic));

    let group = unique_name("compare");
    let job = |amount: &str| {
        Job::new(&script(&topics, &format!("'properties.group.id' = '{group}'"), amount))
            .timeout(TIMEOUT * 5)
    };
    let unchanged = job("amount");
    let whole = [
        "copies: 120 rows the same, none different",
        "column `seen`, which depends on NOW",
        "column `tag`, which depends on UUID",
        "totals: 3 rows the same, none different",
        "the period covers all the input",
    ];
    let cut =
        ["copies: 50 rows the same", "70 rows of the sink from input before", "totals: 3 rows"];
    // They mostly wait for the broker, so all run at once.
    let start = |job: &Job, last| job.spawn_mqflow(&["compare", Job::SCRIPT, "--last", last]);
    let agreeing = [("5h", &whole[..]), ("75min", &cut), ("40min", &["They agree"])]
        .map(|(last, texts)| (start(&unchanged, last), texts));
    let differing = [(0, "5h"), (ORDERS - 1, "5h"), (115, "40min")].map(|(id, last)| {
        (start(&job(&format!("IF(id = {id}, amount + 1000, amount)")), last), id)
    });
    for (run, texts) in agreeing {
        reports(run.wait(), 0, texts);
    }
    for (run, id) in differing {
        let report = reports(run.wait(), 1, &[&format!("» {id}.25")]);
        let counts =
            [" the same, 1 different", "1 row changed, in `"].map(|it| report.matches(it).count());
        assert_eq!(counts, [3, 3], "{report}");
    }

    assert_eq!(topics.each_ref().map(|topic| client.end_offsets(topic)), written);
    assert!(client.group_offsets(&group, &topics[0]).is_empty());
    assert!(!unchanged.dir().join(".mqflow").exists());
}
