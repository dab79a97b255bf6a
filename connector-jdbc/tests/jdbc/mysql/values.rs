//! Rows near the limits of the protocol, and values that MySQL cannot hold.

use mqflow_testkit::Job;
use mqflow_testkit::database::Database;

use super::{read, run};
use crate::support::*;

on_both!(
    wide_rows_stay_within_the_limit_on_parameters,
    a_value_that_the_column_cannot_hold_is_a_refused_row,
    a_null_does_not_change_how_later_values_are_stored,
    a_trigger_may_fill_a_column_that_is_not_declared,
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

fn a_null_does_not_change_how_later_values_are_stored(db: &Database) {
    db.execute(
        "CREATE TABLE t (id INT PRIMARY KEY, a JSON, b VARCHAR(4) CHARACTER SET latin1, c ENUM('é'),
           d BLOB, e DECIMAL(30, 20), f DATETIME(6), g FLOAT, h TEXT CHARACTER SET gbk, i BIGINT UNSIGNED)",
    );
    let columns = "id INT, a STRING, b STRING, c STRING, d BYTES, e DECIMAL(30, 20), f TIMESTAMP(6), g FLOAT, h STRING, i BIGINT";
    let values = r#""a":"[\"é\"]","b":"é","c":"é","d":"/wA=","e":1.00000000000000000001,"f":"2020-01-01 00:00:00.000001","g":0.5,"h":"北","i":7"#;
    // Each row takes the same prepared statement.
    let table =
        table(db, columns, ", 'sink.parallelism' = '1', 'sink.buffer-flush.max-rows' = '1'");
    let job = Job::new(&format!(
        "{table}{} INSERT INTO t SELECT * FROM input",
        input(columns, "json", "")
    ));
    let rows = (0..4)
        .map(|id| format!("{{\"id\":{id},{}}}\n", if id % 2 == 0 { "\"a\":null" } else { values }));
    job.write("input/rows", rows.collect::<String>());
    job.run().success();
    let stored = db.lines("SELECT a, b, c, HEX(d), e, f, g, h, i FROM t WHERE id IN (1, 3)");
    assert_eq!(
        stored,
        ["[\"é\"]|é|é|FF00|1.00000000000000000001|2020-01-01 00:00:00.000001|0.5|北|7"; 2]
    );
}

fn a_trigger_may_fill_a_column_that_is_not_declared(db: &Database) {
    db.execute(
        "CREATE TABLE t (serial INT AUTO_INCREMENT PRIMARY KEY, id INT, name TEXT NOT NULL);
         CREATE TRIGGER fill BEFORE INSERT ON t FOR EACH ROW SET NEW.name = 'filled'",
    );
    run(&db.url(), "", "id INT", "INSERT INTO t VALUES (7)").success();
    assert_eq!(content(db), ["7|filled"]);
}
