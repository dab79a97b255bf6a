//! A sink in PostgreSQL, whose rows have no times.

use mqflow_testkit::Job;
use mqflow_testkit::database::{Database, Vendor};
use mqflow_testkit::kafka::Record;
use serde_json::json;

use super::super::{compare, reports};
use super::{filled, minutes_ago, topic};

#[test]
fn a_table_is_scanned_and_its_rows_are_told_by_their_key() {
    let input =
        filled([(1, 300), (2, 30), (3, 20)].map(|(id, age)| {
            Record::new(json!({"id": id}).to_string()).timestamp(minutes_ago(age))
        }));
    let database = Database::fresh(Vendor::Postgres);
    database.execute(
        "CREATE TABLE halves (id INT PRIMARY KEY, half NUMERIC(5, 2));
         INSERT INTO halves VALUES (1, 0.5), (2, 1), (3, 1.5);",
    );
    let job = Job::new(&format!(
        "CREATE TABLE a (id INT) WITH ({}, 'scan.startup.mode' = 'earliest-offset');
         CREATE TABLE halves (id INT, half DECIMAL(5, 2), PRIMARY KEY (id) NOT ENFORCED)
           WITH ({}, 'table-name' = 'halves');
         INSERT INTO halves SELECT id, id * 0.5 FROM a;",
        topic(&input),
        database.options()
    ));
    reports(compare(&job, &[]), 0, &["2 rows the same", "1 row of the sink from input before"]);
    database.execute("UPDATE halves SET half = 9 WHERE id = 2; INSERT INTO halves VALUES (4, 2);");
    reports(
        compare(&job, &[]),
        1,
        &["1 row changed, in `half`", "» 9.00", "1 row only in the sink"],
    );
}
