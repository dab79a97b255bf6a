//! Names are found as Flink's unquoted ones are, and are always quoted.

use mqflow_testkit::Job;

use super::database;
use crate::support::*;

#[test]
fn names_are_found_in_lower_case_and_then_as_written() {
    let db = database(
        r#"CREATE SCHEMA sales; CREATE SCHEMA "Odd.one";
           CREATE TABLE sales.orders (userid INT PRIMARY KEY, "userName" TEXT, "order" INT, "a""; b" INT);
           CREATE TABLE "Odd.one"."Orders" (LIKE sales.orders INCLUDING ALL)"#,
    );
    let columns = r#"userId INT, userName STRING, `order` INT, `a"; b` INT, PRIMARY KEY (userId) NOT ENFORCED"#;
    for (written, real) in
        [("Sales.ORDERS", "sales.orders"), (r#""Odd.one".Orders"#, r#""Odd.one"."Orders""#)]
    {
        let table = table(&db, columns, "").replace("= 't'", &format!("= '{written}'"));
        Job::new(&format!("{table}INSERT INTO t VALUES (1, 'ann', 2, 3)")).run().success();
        assert_eq!(db.lines(&format!("SELECT * FROM {real}")), ["1|ann|2|3"]);
        assert_eq!(
            Job::new(&(table + "SELECT * FROM t")).run().success().lines(),
            ["+I[1, ann, 2, 3]"]
        );
    }
}

#[test]
fn columns_that_differ_only_in_case_stay_apart() {
    let db = database(r#"CREATE TABLE t (id INT, "Id" INT); INSERT INTO t VALUES (1, 2)"#);
    let read =
        |columns| Job::new(&(table(&db, columns, "") + "SELECT * FROM t")).run().success().stdout;
    assert_eq!(read("Id INT, id INT"), "+I[2, 1]\n");
    assert_eq!(read("Id INT"), "+I[1]\n");
    assert_eq!(read(r#"`"Id"` INT"#), "+I[2]\n");
}

#[test]
fn columns_that_the_server_fills_in_may_be_left_out_and_generated_ones_must_be() {
    let db = database(
        "CREATE TABLE t (n INT GENERATED ALWAYS AS IDENTITY, s SERIAL, id INT, name TEXT,
           twice INT NOT NULL GENERATED ALWAYS AS (id * 2) STORED)",
    );
    copying(&table(&db, UNKEYED, ""), "csv", "4,a\n", false).run().success();
    assert_eq!(db.lines("SELECT * FROM t"), ["1|1|4|a|8"]);
    let script = table(&db, "id INT, twice INT", "") + "INSERT INTO t VALUES (1, 2)";
    Job::new(&script).run().exit_code(2).stderr_has("\"twice\"");
}
