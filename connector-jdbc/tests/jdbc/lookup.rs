//! Lookup joins.

use mqflow_testkit::Job;
use mqflow_testkit::database::Database;

use crate::support::*;

on_each_server!(
    each_key_gets_all_of_its_rows,
    many_keys_get_their_own_rows,
    a_lookup_goes_on_after_the_server_closes_the_connection,
    a_lookup_table_that_does_not_fit_is_named_at_the_start,
);

/// Left-joins the JSON `lines` to `t`.
pub fn joining(table: &str, columns: &str, lines: &str, selected: &str, condition: &str) -> Job {
    let input = input(&format!("{columns}, pt AS PROCTIME()"), "json", "");
    let job = Job::new(&format!(
        "{table}{input} SELECT {selected} FROM input i LEFT JOIN t FOR SYSTEM_TIME AS OF i.pt ON {condition}"
    ));
    job.write("input/rows", lines);
    job
}

fn each_key_gets_all_of_its_rows(db: &Database) {
    db.execute(
        "CREATE TABLE t (name VARCHAR(20), id INT, price DECIMAL(6, 3));
         INSERT INTO t VALUES ('a', 1, 1.5), ('a', 1, NULL), ('a', 2, 3), ('it''s', 1, 4), (NULL, 1, 5)",
    );
    let keys = r#"{"id":1,"name":"a"}
        {"id":1,"name":"it's"}
        {"id":1,"name":"' OR ''='"}
        {"id":1}
        {"id":3,"name":"a"}"#;
    let table = table(db, "price DECIMAL(6, 2), id INT, name STRING", "");
    let job =
        joining(&table, UNKEYED, keys, "i.id, i.name, t.price", "t.name = i.name AND t.id = i.id");
    assert_eq!(
        sorted(&job.run().success()),
        [
            "+I[1, ' OR ''=', null]",
            "+I[1, a, 1.50]",
            "+I[1, a, null]",
            "+I[1, it's, 4.00]",
            "+I[1, null, null]",
            "+I[3, a, null]"
        ]
    );
}

fn many_keys_get_their_own_rows(db: &Database) {
    db.execute("CREATE TABLE t (id INT PRIMARY KEY, name TEXT)");
    fill(db, "t", 9000);
    let ids = || (1..=10_000).rev();
    let keys: String = ids().map(|id| format!("{{\"id\":{id}}}\n")).collect();
    let outcome = joining(&table(db, KEYED, ""), "id INT", &keys, "i.id, t.name", "t.id = i.id")
        .run()
        .success();
    let row = |id| if id > 9000 { format!("+I[{id}, null]") } else { format!("+I[{id}, n{id}]") };
    assert!(outcome.lines().into_iter().eq(ids().map(row)));
}

fn a_lookup_goes_on_after_the_server_closes_the_connection(db: &Database) {
    db.execute("CREATE TABLE t (id INT PRIMARY KEY, name TEXT)");
    fill(db, "t", 2);
    let join = "SELECT t.name FROM input i JOIN t FOR SYSTEM_TIME AS OF i.pt ON t.id = i.id";
    let live = Live::start(&table(db, KEYED, ""), "id INT, pt AS PROCTIME()", "csv", join);
    live.send("1\n");
    live.running.wait_for_stdout("n1");
    close_connections(db);
    live.send("2\n");
    live.running.wait_for_stdout("n2");
}

fn a_lookup_table_that_does_not_fit_is_named_at_the_start(db: &Database) {
    db.execute("CREATE TABLE t (id INT, name DATE)");
    let job = joining(&table(db, "id INT, name INT", ""), "id INT", "", "t.name", "t.id = i.id");
    job.run().exit_code(2).stderr_has("column `name` is INT, which does not fit");
}
