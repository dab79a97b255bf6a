//! Keys that only the server can compare, and names that must be quoted.

use mqflow_testkit::database::Database;
use mqflow_testkit::{Job, Signal, wait_until};

use crate::lookup::joining;
use crate::support::*;

on_both!(
    a_text_key_matches_by_the_collation_of_its_column,
    lookups_and_deletes_use_the_index,
    a_key_that_changes_only_in_case_or_accent_keeps_its_row,
    large_numbers_in_text_are_compared_exactly,
    a_binary_key_need_not_be_text,
    a_scan_resumes_after_a_key_of_each_type,
    names_are_quoted,
    an_account_that_may_only_insert_can_append,
);

fn a_text_key_matches_by_the_collation_of_its_column(db: &Database) {
    let long = "x".repeat(70_000);
    let keys = ["Évora", "EVORA", "北", &long, &long[1..], &long[..500], &format!("北{long}")]
        .map(|it| format!("{{\"name\":\"{it}\"}}\n"))
        .concat();
    for (collation, expected) in [
        ("utf8mb4_unicode_ci", ["1", "1", "null", "3", "null", "4", "null"]),
        ("utf8mb4_bin", ["1", "null", "null", "3", "null", "4", "null"]),
        ("latin1_swedish_ci", ["1", "1", "null", "3", "null", "4", "null"]),
    ] {
        db.execute(&format!(
            "DROP TABLE IF EXISTS t; CREATE TABLE t (id INT, name MEDIUMTEXT COLLATE {collation});
             INSERT INTO t VALUES (1, 'Évora'), (2, '?'), (3, '{long}'), (4, LEFT('{long}', 500))"
        ));
        let job = joining(&table(db, UNKEYED, ""), "name STRING", &keys, "t.id", "t.name = i.name");
        assert_eq!(
            job.run().success().lines(),
            expected.map(|id| format!("+I[{id}]")),
            "{collation}"
        );
    }
}

fn lookups_and_deletes_use_the_index(db: &Database) {
    db.execute("CREATE TABLE t (id INT, name VARCHAR(9) COLLATE latin1_german1_ci, PRIMARY KEY (name, id), KEY (id))");
    fill(db, "t", 20_000);
    db.execute("ANALYZE TABLE t");
    // The server then refuses a query that would read the table for each key, and a delete with no index.
    let url = format!("{}?sessionVariables=max_join_size=5000,sql_safe_updates=1", db.url());
    let keys: String =
        (1..=200).map(|id| format!("{{\"id\":{id},\"name\":\"N{id}\"}}\n")).collect();
    for condition in ["t.id = i.id", "t.name = i.name", "t.id = i.id AND t.name = i.name"] {
        let outcome = joining(&table_at(&url, UNKEYED, ""), UNKEYED, &keys, "t.id", condition)
            .run()
            .success();
        assert!(
            outcome.lines().into_iter().eq((1..=200).map(|id| format!("+I[{id}]"))),
            "{condition}"
        );
    }
    let table = table_at(&url, "id INT, name STRING, PRIMARY KEY (id, name) NOT ENFORCED", "");
    let deletes: String = (1..=1025).map(|id| delete(id, &format!("n{id}"))).collect();
    copying(&table, "debezium-json", &deletes, false).run().success();
    assert_eq!(db.lines("SELECT MIN(id), COUNT(*) FROM t"), ["1026|18975"]);
}

fn a_key_that_changes_only_in_case_or_accent_keeps_its_row(db: &Database) {
    db.execute("CREATE TABLE t (id INT, name VARCHAR(9), PRIMARY KEY (id, name)); INSERT INTO t VALUES (1, 'Jose'), (2, 'ann')");
    let table = table(
        db,
        "id INT, name STRING, PRIMARY KEY (id, name) NOT ENFORCED",
        ", 'sink.parallelism' = '1'",
    );
    for change in [update(1, "Jose", "José"), update(2, "ann", "Ann")] {
        copying(&table, "debezium-json", &change, false).run().success();
    }
    assert_eq!(content(db), ["1|José", "2|Ann"]);
}

fn large_numbers_in_text_are_compared_exactly(db: &Database) {
    db.execute("CREATE TABLE t (id INT, name BIGINT UNSIGNED PRIMARY KEY); INSERT INTO t VALUES (1, 18446744073709551614), (2, 18446744073709551615)");
    let table = table(db, "id INT, name STRING, PRIMARY KEY (name) NOT ENFORCED", "");
    let job = joining(
        &table,
        "name STRING",
        r#"{"name":"18446744073709551614"}"#,
        "t.id",
        "t.name = i.name",
    );
    assert_eq!(job.run().success().lines(), ["+I[1]"]);
    let deletes = insert(2, "18446744073709551615") + &delete(2, "18446744073709551615");
    copying(&table, "debezium-json", &deletes, false).run().success();
    assert_eq!(content(db), ["1|18446744073709551614"]);
}

fn a_binary_key_need_not_be_text(db: &Database) {
    db.execute("CREATE TABLE t (id INT, name BINARY(2) PRIMARY KEY); INSERT INTO t VALUES (1, x'80FF'), (2, '??'), (3, x'81FF')");
    let table = table(db, "id INT, name BYTES, PRIMARY KEY (name) NOT ENFORCED", "");
    let job = joining(&table, "name BYTES", r#"{"name":"gP8="}"#, "t.id", "t.name = i.name");
    assert_eq!(job.run().success().lines(), ["+I[1]"]);
    let input = input("id INT, name BYTES", "debezium-json", "");
    let job = Job::new(&format!("{table}{input} INSERT INTO t SELECT * FROM input"));
    job.write("input/rows", insert(1, "gP8=") + &delete(1, "gP8=") + &insert(4, "gf8="));
    job.run().success();
    assert_eq!(db.lines("SELECT id, HEX(name) FROM t ORDER BY id"), ["2|3F3F", "4|81FF"]);
}

fn a_scan_resumes_after_a_key_of_each_type(db: &Database) {
    // Each bit of the id picks one of two values for a part of the key.
    let parts = [
        ("ENUM('z', 'a')", "'z'", "'a'", "STRING"),
        ("VARBINARY(2)", "x'80FF'", "x'8100'", "BYTES"),
        ("VARCHAR(4)", "'''a'", "'''B'", "STRING"),
        ("BIGINT UNSIGNED", "18446744073709551614", "18446744073709551615", "DECIMAL(20, 0)"),
        ("DECIMAL(30, 20)", "1.00000000000000000001", "1.00000000000000000002", "DECIMAL(30, 20)"),
        ("TIMESTAMP(6)", "'2020-01-01 00:00:00'", "'2020-01-01 00:00:00.000001'", "TIMESTAMP(6)"),
        ("FLOAT", "0.1", "0.10000001", "FLOAT"),
        ("TIME(1)", "'00:00:00'", "'00:00:00.1'", "TIME(1)"),
    ];
    let list =
        |text: &dyn Fn(usize) -> String| Vec::from_iter((0..parts.len()).map(text)).join(", ");
    let row = |id: usize| {
        format!(
            "({id}, {})",
            list(&|at| if id << at & 128 == 0 { parts[at].1 } else { parts[at].2 }.into())
        )
    };
    db.execute(&format!(
        "CREATE TABLE base (id INT, {}, PRIMARY KEY ({})); INSERT INTO base VALUES {};
         CREATE TABLE gate (id INT); INSERT INTO gate VALUES (0);
         CREATE FUNCTION nap(here INT) RETURNS INT READS SQL DATA RETURN SLEEP(IF(here = (SELECT MAX(id) FROM gate), 100, 0));
         CREATE VIEW t AS SELECT base.*, REPEAT('x', 40000 + nap(id)) AS name FROM base",
        list(&|at| format!("k{at} {}", parts[at].0)),
        list(&|at| format!("k{at}")),
        Vec::from_iter((0..256).map(row)).join(", ")
    ));
    let columns = format!(
        "{UNKEYED}, {}, PRIMARY KEY ({}) NOT ENFORCED",
        list(&|at| format!("k{at} {}", parts[at].3)),
        list(&|at| format!("k{at}"))
    );
    let job = Job::new(&format!(
        "SET 'execution.checkpointing.interval' = '20ms'; {}
         CREATE TABLE copy (id INT) WITH ('connector' = 'filesystem', 'path' = 'copy', 'format' = 'csv');
         INSERT INTO copy SELECT id FROM t",
        table(db, &columns, ", 'scan.fetch-size' = '1'")
    ));
    // The scan hangs at the gate. The server may hold back the row before it.
    for gate in [2, 87, 172] {
        db.execute(&format!("UPDATE gate SET id = {gate}"));
        let running = job.spawn();
        wait_until("the rows before the gate are committed", || {
            written(&job, "copy").len() >= gate - 1
        });
        running.stop(Signal::KILL);
        close_connections(db);
    }
    db.execute("UPDATE gate SET id = -1");
    job.run().success();
    let mut ids =
        Vec::from_iter(written(&job, "copy").iter().map(|it| it.parse::<usize>().unwrap()));
    ids.sort_unstable();
    assert_eq!(ids, Vec::from_iter(0..256));
}

fn names_are_quoted(db: &Database) {
    db.execute("CREATE TABLE `a``b.c` (`select` INT PRIMARY KEY, `x`` :y ?` VARCHAR(9))");
    let columns = "`SELECT` INT, `x`` :y ?` STRING, PRIMARY KEY (`SELECT`) NOT ENFORCED";
    let table = table(db, columns, "").replace("= 't'", "= '\"a`b.c\"'");
    copying(
        &table,
        "debezium-json",
        &[insert(1, "a"), insert(2, "b"), delete(2, "b")].concat(),
        false,
    )
    .run()
    .success();
    assert_eq!(Job::new(&format!("{table} SELECT * FROM t")).run().success().lines(), ["+I[1, a]"]);
    let job =
        joining(&table, "name STRING", r#"{"name":"a"}"#, "t.`SELECT`", "t.`x`` :y ?` = i.name");
    assert_eq!(job.run().success().lines(), ["+I[1]"]);
}

fn an_account_that_may_only_insert_can_append(db: &Database) {
    let user = db.name();
    db.execute(&format!(
        "CREATE TABLE t (id INT, name TEXT); CREATE USER {user} IDENTIFIED BY 'own'; GRANT INSERT ON t TO {user}"
    ));
    // With no TLS, the first login to MySQL needs the server's public key.
    let table =
        table_at(&format!("{}?useSSL=false&allowPublicKeyRetrieval=true", db.url()), UNKEYED, "");
    let table = table.replace("'flow'", &format!("'{user}'")).replace("flow-password", "own");
    copying(&table, "csv", "1,a\n", false).run().success();
    assert_eq!(content(db), ["1|a"]);
    Job::new(&(table + "SELECT * FROM t")).run().exit_code(2).stderr_has("grant the account");
}
