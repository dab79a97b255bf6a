//! What `check` shows and refuses, with no server.

use mqflow_testkit::Job;

fn source(name: &str, servers: &str, more: &str) -> String {
    format!(
        "CREATE TABLE {name} (k STRING, ts TIMESTAMP(3), WATERMARK FOR ts AS ts) WITH (
           'connector' = 'kafka', 'topic' = '{name}', 'format' = 'json', 'properties.group.id' = 'shop',
           'properties.bootstrap.servers' = '{servers}' {more});\n"
    )
}

fn replica(tables: &[String], query: &str) -> Job {
    Job::new(&(tables.concat() + query)).replica("a")
}

const JOINED: &str = "SELECT COUNT(*) FROM a JOIN b ON a.k = b.k;";

/// The names are a stored format: a stopped job's rows are in those topics.
#[test]
fn check_shows_the_stages_and_their_topics() {
    let plan =
        replica(&[source("a", "k:1", ""), source("b", "k:1", "")], JOINED).check().success().stdout;
    let expected = "Stages across replicas

    1  Read `a`, `b`
    2  From 1: `SELECT/join/1`
         Topic and group shop-mqflow-SELECT-join-1-4d1bbbce
         16 partitions, cleanup.policy=delete, retention.ms=-1, retention.bytes=-1
    3  From 2: `SELECT/aggregate/1`
         Topic and group shop-mqflow-SELECT-aggregate-1-ab8db4d4
         1 partition, cleanup.policy=delete, retention.ms=-1, retention.bytes=-1
";
    assert!(plan.contains(expected), "{plan}");

    let odd = replica(
        &[source("a", "k:1", "").replace("'shop'", "'a b'")],
        "EXPLAIN SELECT COUNT(*) FROM a;",
    );
    let plan = odd.run().success().stdout;
    assert!(plan.contains("Topic and group 806c5cd3-mqflow-SELECT"), "{plan}");
}

#[test]
fn what_cannot_hold_is_refused_with_the_way_round() {
    let (a, b) = (source("a", "k:1", ""), source("b", "k:1", ""));
    let mqtt = "CREATE TABLE b (k STRING) WITH ('connector' = 'mqtt', 'url' = 'tcp://m:1', 'topic' = 'b', 'format' = 'json');";
    let rocketmq =
        "CREATE TABLE b (k STRING) WITH ('connector' = 'rocketmq', 'nameServerAddress' = 'r:1',
        'topic' = 'b', 'consumerGroup' = 'g');";
    let bounded = source("b", "k:1", ", 'scan.bounded.mode' = 'latest-offset'");
    let forgets = format!("{b} SET 'mqflow.state.forget-watermarks' = 'true';");
    for (second, query, reason, way) in [
        (mqtt, JOINED, "only through Kafka's transactions", "copy that table into a Kafka topic"),
        (
            rocketmq,
            JOINED,
            "only through Kafka's transactions",
            "copy that table into a Kafka topic",
        ),
        (&source("b", "other:1", ""), JOINED, "only within one cluster", "copy one table"),
        (&bounded, JOINED, "it ends", "make it endless"),
        (&forgets, JOINED, "cannot heed", "run the job once with it"),
        (&b, "SELECT k FROM a LIMIT 3;", "LIMIT ends a job", "ROW_NUMBER()"),
    ] {
        replica(&[a.clone(), second.into()], query)
            .check()
            .exit_code(2)
            .stderr_has(reason)
            .stderr_has(way);
    }
    let job = replica(&[a, b], JOINED);
    let elsewhere = job.clone().env("MQFLOW_STATE_DIR", "gs://lake/state");
    for outcome in [job.run(), elsewhere.run(), elsewhere.check()] {
        outcome.exit_code(2).stderr_has("give them all the same --state-dir");
    }
}

#[test]
fn the_transaction_timeout_is_refused_where_it_cannot_apply() {
    let sink = source("b", "k:1", &format!(", {}", crate::support::exactly_once("p")));
    let tables = [source("a", "k:1", ""), sink];
    let job = replica(
        &tables,
        "INSERT INTO b SELECT k, MAX(ts) FROM a GROUP BY k, TUMBLE(ts, INTERVAL '1' SECOND);",
    );
    for (timeout, cause) in [("5s", "must be longer than"), ("9s", "are those of table `b`")] {
        let job =
            job.clone().env("MQFLOW_SET", format!("mqflow.replicas.transaction-timeout={timeout}"));
        job.check().exit_code(2).stderr_has(cause);
    }
}

#[test]
fn watermark_options_that_end_at_the_replica_get_a_warning() {
    let options = ", 'scan.watermark.emit.strategy' = 'on-event',
        'scan.watermark.alignment.group' = 'g', 'scan.watermark.alignment.max-drift' = '1s'";
    let query = "SELECT COUNT(*) FROM a GROUP BY TUMBLE(ts, INTERVAL '1' SECOND);";
    let outcome = replica(&[source("a", "k:1", options)], query).check().success();
    outcome.stderr_has("watermarks travel once a checkpoint").stderr_has("aligned only among");
}
