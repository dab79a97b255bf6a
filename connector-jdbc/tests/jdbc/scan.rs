//! The bounded scan: partitions, streaming and restarts.

use mqflow_testkit::database::{Database, Vendor};
use mqflow_testkit::{Job, Running, Signal, wait_until};

use crate::support::*;

on_each_server!(
    partitions_read_each_row_within_their_bounds_once,
    a_scan_with_a_key_resumes_after_a_kill,
    a_scan_with_a_key_resumes_after_a_lost_connection,
    a_scan_with_no_key_starts_again_and_says_so,
    saved_positions_are_refused_for_other_partitions,
    a_column_that_does_not_fit_is_named_at_the_start,
);

const ROWS: usize = 12_000;

fn partitions(count: usize, lower: i64, upper: i64) -> String {
    format!(
        ", 'scan.partition.column' = 'id', 'scan.partition.num' = '{count}',
         'scan.partition.lower-bound' = '{lower}', 'scan.partition.upper-bound' = '{upper}'"
    )
}

fn partitions_read_each_row_within_their_bounds_once(db: &Database) {
    db.execute("CREATE TABLE t (id INT, name TEXT); INSERT INTO t VALUES (NULL, 'none')");
    fill(db, "t", 3000);
    for (more, expected) in [
        (String::new(), "+I[3001, 4501500]"),
        (partitions(7, 11, 2000) + ", 'scan.parallelism' = '3'", "+I[1990, 2000945]"),
        (partitions(9, -1, 2) + ", 'scan.fetch-size' = '1'", "+I[2, 3]"),
    ] {
        let query = "SET 'execution.runtime-mode' = 'batch'; SELECT COUNT(name), SUM(id) FROM t";
        let outcome = Job::new(&(table(db, UNKEYED, &more) + query)).run().success();
        assert_eq!(sorted(&outcome), [expected]);
    }
}

/// Makes `t` a view whose scan hangs in the middle, until its connection is closed.
fn create_hanging_view(db: &Database) {
    db.execute("CREATE TABLE base (id INT PRIMARY KEY, name TEXT); CREATE TABLE gate (seconds INT); INSERT INTO gate VALUES (100)");
    fill(db, "base", ROWS);
    // The index must give the order, since a sort would hang before the first row.
    db.execute(&match db.vendor() {
        Vendor::Postgres => format!(
            "ALTER DATABASE {} SET enable_sort = off;
             CREATE FUNCTION nap() RETURNS int STABLE LANGUAGE plpgsql AS $$ BEGIN PERFORM pg_sleep(seconds) FROM gate; RETURN 0; END $$",
            db.name()
        ),
        _ => "CREATE FUNCTION nap() RETURNS INT READS SQL DATA RETURN SLEEP((SELECT MAX(seconds) FROM gate))".into(),
    });
    db.execute(
        "CREATE VIEW t AS SELECT id, CASE WHEN id <> 9000 THEN name WHEN nap() = 0 THEN name END AS name FROM base",
    );
}

fn open_gate(db: &Database) {
    db.execute("UPDATE gate SET seconds = 0");
    close_connections(db);
}

/// Returns once a checkpoint covers some of the rows, which so have streamed.
fn start_hanging(db: &Database, columns: &str, more: &str) -> (Job, Running) {
    create_hanging_view(db);
    let job = Job::new(&format!(
        "SET 'execution.checkpointing.interval' = '50ms'; {}
         CREATE TABLE copy (id INT, name STRING) WITH ('connector' = 'filesystem', 'path' = 'copy', 'format' = 'csv');
         INSERT INTO copy SELECT * FROM t",
        table(db, columns, more)
    ));
    let running = job.spawn();
    wait_until("some rows are committed", || !written(&job, "copy").is_empty());
    (job, running)
}

fn copied(job: &Job) -> Vec<usize> {
    let id = |line: &String| line.split_once(',').unwrap().0.parse().unwrap();
    let mut ids: Vec<usize> = written(job, "copy").iter().map(id).collect();
    ids.sort_unstable();
    ids
}

fn a_scan_with_a_key_resumes_after_a_kill(db: &Database) {
    let (job, running) =
        start_hanging(db, KEYED, &(partitions(1, 0, 99_999) + ", 'scan.fetch-size' = '997'"));
    running.stop(Signal::KILL);
    assert_eq!(copied(&job).len() % 997, 0);
    open_gate(db);
    job.run().success();
    assert!(copied(&job).into_iter().eq(1..=ROWS));
}

fn a_scan_with_a_key_resumes_after_a_lost_connection(db: &Database) {
    let (job, running) = start_hanging(db, KEYED, "");
    open_gate(db);
    running.wait().success();
    assert!(copied(&job).into_iter().eq(1..=ROWS));
}

fn a_scan_with_no_key_starts_again_and_says_so(db: &Database) {
    let (job, running) = start_hanging(db, UNKEYED, "");
    running.stop(Signal::KILL);
    open_gate(db);
    job.run().success().stderr_has("is read again from the start");
    let mut ids = copied(&job);
    ids.dedup();
    assert!(ids.into_iter().eq(1..=ROWS));
}

fn saved_positions_are_refused_for_other_partitions(db: &Database) {
    let (job, running) = start_hanging(db, KEYED, &partitions(1, 0, 99_999));
    running.stop(Signal::KILL);
    open_gate(db);
    let script = std::fs::read_to_string(job.dir().join(Job::SCRIPT)).unwrap();
    job.write(Job::SCRIPT, script.replace("'99999'", "'88888'"));
    job.run().exit_code(2).stderr_has("from 0 to 99999");
}

fn a_column_that_does_not_fit_is_named_at_the_start(db: &Database) {
    db.execute("CREATE TABLE t (id BIGINT, name TEXT)");
    let refusal = |columns, more: &str| {
        Job::new(&(table(db, columns, more) + "SELECT * FROM t")).run().exit_code(2)
    };
    refusal("id INT", "")
        .stderr_has("column `id` is INT, which does not fit")
        .stderr_has("declare it as BIGINT");
    refusal("name DATE", "").stderr_has("column `name` is DATE");
    refusal("nome STRING", "").stderr_has("column `nome` is not in").stderr_has("id, name");
    refusal("id BIGINT", &partitions(2, 0, 9).replace("'id'", "'nr'"))
        .stderr_has("column `nr` is not in");
}
