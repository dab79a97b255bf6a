//! The server decides which keys are equal, and in which order they come.

use mqflow_testkit::Job;

use super::database;
use crate::lookup::joining;
use crate::support::*;

const BY_NAME: &str = "id INT, name STRING, PRIMARY KEY (name) NOT ENFORCED";
const NO_CASE: &str =
    "CREATE COLLATION loose (provider = icu, locale = 'und-u-ks-level1', deterministic = false);";

#[test]
fn keys_that_are_one_to_the_server_are_changed_in_order() {
    let db = database(&format!(
        "{NO_CASE} CREATE TABLE t (id INT, name TEXT COLLATE loose PRIMARY KEY); INSERT INTO t VALUES (0, 'ANN')"
    ));
    let changes = [delete(0, "ANN"), insert(1, "ann"), insert(2, "zoe"), insert(3, "zoé")];
    let table = table(&db, BY_NAME, ", 'sink.parallelism' = '1'");
    let input = input(BY_NAME, "debezium-json", "");
    let job = Job::new(&format!("{table}{input}INSERT INTO t SELECT * FROM input"));
    job.write("input/rows", changes.concat());
    job.run().success();
    assert_eq!(content(&db), ["1|ann", "3|zoe"]);
}

#[test]
fn a_lookup_finds_the_rows_that_the_server_takes_as_equal() {
    let db = database(&format!("{NO_CASE} CREATE EXTENSION citext"));
    let uuid = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11";
    for (real, stored, equal) in [
        ("citext", "Ann", "aNN"),
        ("text COLLATE loose", "Zoé", "zoe"),
        ("char(5)", "ab", "ab "),
        ("numeric", "1.50", "1.5"),
        ("uuid", uuid, &uuid.to_uppercase()),
    ] {
        db.execute(&format!("DROP TABLE IF EXISTS t; CREATE TABLE t (id INT, name {real}); INSERT INTO t VALUES (7, '{stored}')"));
        // Neither a uuid nor a number, and not text at all: those have no row, and fail nothing.
        let keys =
            ["ab   x", equal, r"nul\u0000", stored].map(|key| format!("{{\"name\":\"{key}\"}}\n"));
        let job = joining(
            &table(&db, UNKEYED, ""),
            "name STRING",
            &keys.concat(),
            "t.id",
            "t.name = i.name",
        );
        assert_eq!(
            job.run().success().lines(),
            ["+I[null]", "+I[7]", "+I[null]", "+I[7]"],
            "{real}"
        );
    }
}

#[test]
fn an_error_of_a_view_is_not_taken_for_a_missing_key() {
    let db = database(
        "CREATE TABLE base AS SELECT 0 AS id; CREATE VIEW t AS SELECT id, (1 / id)::text AS name FROM base",
    );
    let job = joining(&table(&db, UNKEYED, ""), "id INT", "{\"id\":0}", "t.name", "t.id = i.id");
    job.run().exit_code(1).stderr_has("division by zero");
}

#[test]
fn a_scan_resumes_by_a_real_key_that_is_not_declared() {
    let db = database(
        "CREATE TABLE t (at timestamptz, tag char(3), id INT, size numeric, PRIMARY KEY (tag, at));
         INSERT INTO t SELECT '2020-01-01'::timestamptz - n * interval '1 microsecond', n % 2, n, 1 FROM generate_series(1, 20000) n;
         UPDATE t SET size = 'NaN' WHERE id = 1",
    );
    // The last row by that key fails the first run.
    let job = Job::new(&format!(
        "SET 'execution.checkpointing.interval' = '10ms'; {}
         CREATE TABLE copy (id INT) WITH ('connector' = 'filesystem', 'path' = 'copy', 'format' = 'csv');
         INSERT INTO copy SELECT id FROM t",
        table(&db, "id INT, size DECIMAL(3, 0)", ", 'scan.fetch-size' = '3'")
    ));
    job.run().exit_code(1).stderr_has("cannot read column `size`");
    db.execute("UPDATE t SET size = 1");
    job.run().success();
    let mut ids: Vec<usize> = written(&job, "copy").iter().map(|id| id.parse().unwrap()).collect();
    ids.sort_unstable();
    assert!(ids.into_iter().eq(1..=20_000));
}
