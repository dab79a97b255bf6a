//! Plugins that are built outside the workspace: the Redis example, and one on each released interface.

mod redis;
mod redis_hashes;
mod redis_streams;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use mqflow_testkit::{Job, binary};

static FROZEN: LazyLock<PathBuf> =
    LazyLock::new(|| build("connector-api/frozen/plugin", "libmqflow_frozen_plugin.so"));
static FROZEN_1_1: LazyLock<PathBuf> =
    LazyLock::new(|| build("connector-api/frozen-1.1/plugin", "libmqflow_frozen_plugin_1_1.so"));
static FROZEN_1_2: LazyLock<PathBuf> =
    LazyLock::new(|| build("connector-api/frozen-1.2/plugin", "libmqflow_frozen_plugin_1_2.so"));
static FROZEN_1_3: LazyLock<PathBuf> =
    LazyLock::new(|| build("connector-api/frozen-1.3/plugin", "libmqflow_frozen_plugin_1_3.so"));

/// The crates share one target folder, so that their dependencies are compiled once.
fn build(folder: &str, library: &str) -> PathBuf {
    let target = binary().parent().unwrap().with_file_name("outside-plugins");
    let output = Command::new(env!("CARGO"))
        .current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(folder))
        .args(["build", "--locked", "--config", "profile.dev.debug=false", "--target-dir"])
        .arg(&target)
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    target.join("debug").join(library)
}

fn job_with(plugin: &Path, script: &str) -> Job {
    let job = Job::new(script).env("MQFLOW_PLUGINS_DIR", "plugins");
    job.write("plugins/plugin.so", fs::read(plugin).unwrap());
    job
}

const FROZEN_JOB: &str = "
    CREATE TABLE numbers (n INT, tag STRING METADATA)
    WITH ('connector' = 'frozen', 'count' = '4', 'format' = 'csv');
    CREATE TABLE printed (n INT, tag STRING METADATA)
    WITH ('connector' = 'frozen', 'format' = 'json');
    INSERT INTO printed SELECT n * 10, UPPER(tag) FROM numbers WHERE n <> 2;";

#[test]
fn a_plugin_built_on_each_released_interface_reads_and_writes() {
    for plugin in [&FROZEN, &FROZEN_1_1, &FROZEN_1_2] {
        let outcome = job_with(plugin, FROZEN_JOB).run().success().stderr_has("counted to 4");
        let rows = [r#"TAG-1 {"n":10}"#, r#"TAG-3 {"n":30}"#, r#"TAG-4 {"n":40}"#];
        assert_eq!(outcome.lines(), rows);
    }
}

#[test]
fn a_source_built_before_periods_is_not_moved() {
    let reset = ["state", "reset", Job::SCRIPT, "--table", "numbers", "--to", "earliest"];
    let outcome = job_with(&FROZEN_1_2, FROZEN_JOB).mqflow(&reset).exit_code(2);
    outcome.stderr_has("its plugin is too old to say so");
}

#[test]
fn a_reader_built_before_split_news_has_one_watermark() {
    let script = "
        CREATE TABLE numbers (n INT, ts AS TO_TIMESTAMP_LTZ(n, 0), WATERMARK FOR ts AS ts)
        WITH ('connector' = 'frozen', 'count' = '3', 'format' = 'csv',
          'scan.watermark.emit.strategy' = 'on-event');
        SELECT n, TIMESTAMPDIFF(SECOND, CURRENT_WATERMARK(ts), ts) FROM numbers;";
    for plugin in [&FROZEN, &FROZEN_1_1] {
        let outcome = job_with(plugin, script).run().success();
        assert_eq!(outcome.lines(), ["+I[1, null]", "+I[2, 1]", "+I[3, 1]"]);
    }
}

#[test]
fn a_reader_built_on_1_2_has_a_watermark_for_each_split() {
    let script = "
        CREATE TABLE numbers (n INT, ts AS TO_TIMESTAMP_LTZ(n, 0), WATERMARK FOR ts AS ts)
        WITH ('connector' = 'frozen', 'count' = '2', 'splits' = '2', 'format' = 'csv',
          'scan.watermark.emit.strategy' = 'on-event');
        SELECT n, TIMESTAMPDIFF(SECOND, CURRENT_WATERMARK(ts), ts) FROM numbers;";
    let outcome = job_with(&FROZEN_1_2, script).run().success();
    // The second split holds the watermark back until it is read.
    assert_eq!(outcome.lines(), ["+I[1, null]", "+I[2, null]", "+I[1, null]", "+I[2, 1]"]);
}

#[test]
fn a_writer_built_on_1_2_takes_upserts() {
    let script = "
        CREATE TABLE numbers (n INT) WITH ('connector' = 'frozen', 'format' = 'csv');
        CREATE TABLE few (k INT PRIMARY KEY NOT ENFORCED, total INT)
        WITH ('connector' = 'frozen', 'format' = 'csv');
        INSERT INTO few SELECT MOD(n, 2), SUM(n) FROM numbers GROUP BY MOD(n, 2) HAVING SUM(n) < 4;";
    assert_eq!(job_with(&FROZEN_1_2, script).run().success().lines(), ["1 1,1", "0 0,2", "1"]);
}

#[test]
fn a_row_that_a_writer_built_on_1_2_refuses_is_a_dead_letter() {
    let script = "
        CREATE TABLE numbers (n INT)
        WITH ('connector' = 'frozen', 'format' = 'csv', 'dead-letter.table' = 'letters');
        CREATE TABLE letters (payload STRING, source_position STRING) WITH ('connector' = 'print');
        CREATE TABLE picky (n INT) WITH ('connector' = 'frozen', 'format' = 'csv', 'refuse' = '20');
        INSERT INTO picky SELECT n * 10 FROM numbers;";
    let outcome = job_with(&FROZEN_1_2, script).run().success();
    let mut lines = outcome.lines();
    lines.sort_unstable();
    assert_eq!(lines, ["+I[20, number 2]", "10", "30"]);
}

#[test]
fn a_replica_refuses_a_sink_that_keeps_its_rows_in_checkpoints() {
    let job = job_with(&FROZEN_1_1, FROZEN_JOB).replica("a");
    let outcome = job.env("MQFLOW_SET", "execution.checkpointing.interval=20ms").run().exit_code(1);
    let outcome = outcome.stderr_has("replica Some(\"a\"), from group false");
    assert_eq!(outcome.stderr_has("`printed`: its connector keeps rows in checkpoints").stdout, "");
}

#[test]
fn a_plugin_built_on_1_3_speaks_rows_looks_up_and_has_functions_but_shares_no_state() {
    let tables = "
        CREATE FUNCTION mask AS 'frozen.Mask';
        CREATE TABLE numbers (n BIGINT, now AS PROCTIME()) WITH ('connector' = 'frozen');
        CREATE TABLE squares (n BIGINT, square BIGINT) WITH ('connector' = 'frozen');
        CREATE TABLE printed (square BIGINT, stars STRING) WITH ('connector' = 'frozen');";
    let job = |query: &str| job_with(&FROZEN_1_3, &format!("{tables}{query}"));
    let outcome =
        job("INSERT INTO printed SELECT square, mask(REPEAT('x', CAST(numbers.n AS INT)))
        FROM numbers JOIN squares FOR SYSTEM_TIME AS OF numbers.now ON numbers.n = squares.n;")
        .run()
        .success();
    let row = |n: usize| format!(r#"[Integer({}), Text("{}")]"#, n * n, "*".repeat(n));
    assert_eq!(outcome.lines(), [1, 2, 3].map(row));
    let refusal = job("SELECT COUNT(*) FROM numbers;").replica("a").check().exit_code(2);
    refusal.stderr_has("copy that table into a Kafka topic");
}
