//! Each kind of table, stood in for.

use super::*;

#[test]
fn mqtt_and_rocketmq_tables_keep_their_formats_and_metadata() {
    let mqtt = "'connector' = 'mqtt', 'url' = 'mqtt://NOWHERE', 'topic' = 'a', 'format' = 'json'";
    let rocketmq = "'connector' = 'rocketmq', 'rocketmq.client.endpoints' = 'NOWHERE',
        'rocketmq.source.topic' = 'a', 'rocketmq.source.group' = 'g',
        'rocketmq.sink.topic' = 'b', 'rocketmq.sink.group' = 'g', 'format' = 'csv'";
    let job = Job::new(
        &(table("sensors", "n INT, `topic` STRING METADATA VIRTUAL", mqtt)
            + &table("queue", "n INT, tags STRING METADATA", rocketmq)
            + "INSERT INTO queue SELECT n + 1, `topic` FROM sensors;
               INSERT INTO sensors SELECT n * 2 FROM queue WHERE tags IS NULL"),
    );
    let sensors = r#"{"$value": {"n": 1}, "$metadata": {"topic": "hall"}}"#;
    let inputs = [("sensors", sensors), ("queue", "5")];
    assert_eq!(rows_with(&job, &inputs, "queue", &[]), [r#"{"n":2,"tags":"hall"}"#]);
    assert_eq!(rows_with(&job, &inputs, "sensors", &[]), [r#"{"n":10}"#]);
}

#[test]
fn lookups_find_the_rows_of_a_file() {
    let rows =
        "{\"id\":1.0,\"name\":\"Ann\"}\n{\"id\":2,\"name\":\"Bo\"}\n{\"id\":2,\"name\":\"Cy\"}";
    let cached = format!(
        "{DATABASE}, 'lookup.cache' = 'FULL', 'lookup.full-cache.periodic-reload.interval' = '1min'"
    );
    let files = "'connector' = 'filesystem', 'path' = 'absent', 'format' = 'json'";
    for options in [DATABASE, &cached, files] {
        let script = kafka("orders", "n INT, seen AS PROCTIME()", "'format' = 'csv'")
            + &table("users", "name STRING, id INT", options)
            + "SELECT /*+ LOOKUP('table'='u', 'retry-predicate'='lookup_miss', 'max-attempts'='3',
                                 'retry-strategy'='fixed_delay', 'fixed-delay'='10min') */ n, name
               FROM orders LEFT JOIN users FOR SYSTEM_TIME AS OF seen AS u ON n = u.id";
        assert_eq!(
            selected(&script, &[("orders", "1\n2\n3"), ("users", rows)]),
            [
                r#"{"n":1,"name":"Ann"}"#,
                r#"{"n":2,"name":"Bo"}"#,
                r#"{"n":2,"name":"Cy"}"#,
                r#"{"n":3,"name":null}"#,
            ]
        );
        let outcome = test(&Job::new(&script), &[("orders", "1")], &[]);
        outcome.exit_code(2).stderr_has("--input users=FILE");
    }
}

#[test]
fn a_database_is_scanned_from_json_lines_and_no_file_is_written() {
    let files = "'connector' = 'filesystem', 'path' = 'out', 'format' = 'parquet'";
    let job = Job::new(
        &(table("t", "born DATE", DATABASE)
            + &table("years", "y BIGINT", files)
            + "INSERT INTO years SELECT YEAR(born) FROM t"),
    );
    assert_eq!(
        rows_with(&job, &[("t", r#"{"born":"1999-12-31"}"#)], "years", &[]),
        [r#"{"y":1999}"#]
    );
    assert!(!job.dir().join("out").exists());
    test(&job, &[("t", r#"{"bron":null}"#)], &[]).exit_code(2).stderr_has("t, line 1");
}

#[test]
fn an_exactly_once_sink_needs_no_transaction() {
    let options = "'format' = 'json', 'sink.delivery-guarantee' = 'exactly-once',
                   'sink.transactional-id-prefix' = 'p', 'sink.parallelism' = '3'";
    let job = Job::new(&(kafka("o", "n INT", options) + "INSERT INTO o VALUES (1), (1)"));
    assert_eq!(rows_with(&job, &[], "o", &[]), [r#"{"n":1}"#; 2]);
}

#[test]
fn datagen_needs_an_input_only_if_it_is_endless() {
    let script = |options: &str| table("t", "n INT", options) + "SELECT COUNT(n) AS n FROM t";
    let bounded =
        script("'connector' = 'datagen', 'number-of-rows' = '500', 'rows-per-second' = '1'");
    let endless = script("'connector' = 'datagen'");
    assert_eq!(selected(&bounded, &[]), [r#"{"n":500}"#]);
    test(&Job::new(&endless), &[], &[]).exit_code(2).stderr_has("--input t=FILE");
    for script in [bounded, endless] {
        assert_eq!(selected(&script, &[("t", "{\"n\":1}\n{}")]), [r#"{"n":1}"#]);
    }
}
