//! Rows near the limits of the protocol, and values that MySQL cannot hold.

use mqflow_testkit::Job;
use mqflow_testkit::database::Database;

use super::{read, run};
use crate::support::*;

on_both!(
    wide_rows_stay_within_the_limit_on_parameters,
    a_value_that_the_column_cannot_hold_is_a_refused_row,
    a_value_that_the_declared_type_cannot_hold_is_named,
);

fn wide_rows_stay_within_the_limit_on_parameters(db: &Database) {
    let columns = Vec::from_iter((0..300).map(|at| format!("c{at} INT"))).join(", ");
    db.execute(&format!("CREATE TABLE t ({columns})"));
    let table =
        table(db, &columns, ", 'sink.parallelism' = '1', 'sink.buffer-flush.max-rows' = '0'");
    let job = Job::new(&format!(
        "{table}{} INSERT INTO t SELECT * FROM input",
        input(&columns, "json", "")
    ));
    job.write("input/rows", "{\"c299\":1}\n".repeat(600));
    job.run().success();
    assert_eq!(db.lines("SELECT SUM(c299), COUNT(c0) FROM t"), ["600|0"]);
}

fn a_value_that_the_column_cannot_hold_is_a_refused_row(db: &Database) {
    db.execute("CREATE TABLE t (number DOUBLE, choice ENUM('a'), document JSON, latin TEXT CHARACTER SET latin1, whole INT)");
    for (column, value, cause) in [
        ("number DOUBLE", "CAST('NaN' AS DOUBLE)", "column `number` cannot hold NaN"),
        ("choice STRING", "'b'", "choice"),
        ("document STRING", "'{'", "document"),
        ("latin STRING", "'北'", "error"),
        ("whole STRING", "'seven'", "seven"),
    ] {
        let outcome = run(&db.url(), "", column, &format!("INSERT INTO t VALUES ({value})"));
        outcome.exit_code(1).stderr_has(cause).stderr_has("dead-letter");
    }
}

fn a_value_that_the_declared_type_cannot_hold_is_named(db: &Database) {
    db.execute("CREATE TABLE t (a INT, b TIME, c BLOB, d INT UNSIGNED); INSERT INTO t VALUES (300, '25:00:00', x'FF', 1)");
    read(&db.url(), "", "a TINYINT").exit_code(1).stderr_has("column `a`: 300 is out of range");
    read(&db.url(), "", "b TIME").exit_code(1).stderr_has("is no time of day");
    read(&db.url(), "", "c STRING").exit_code(1).stderr_has("declare it as BYTES");
    read(&db.url(), "", "d INT").exit_code(2).stderr_has("declare it as BIGINT");
}
