//! Appends, upserts, deletes, flushes and refused rows.

use mqflow_testkit::database::{Database, Vendor};
use mqflow_testkit::{Job, Server, Signal, wait_until};

use crate::support::*;

on_each_server!(
    rows_without_a_key_are_appended,
    each_key_ends_with_its_last_change,
    keys_that_differ_only_in_accents_are_changed_in_order,
    a_table_of_only_key_columns_takes_repeats,
    a_flush_starts_at_max_rows_and_a_stop_writes_the_rest,
    rows_that_are_held_back_go_out_by_the_interval,
    a_refused_row_is_named,
    refused_rows_become_dead_letters_and_the_rest_are_written,
    a_refused_upsert_leaves_the_earlier_change_of_its_key,
    a_table_that_does_not_fit_is_named_at_the_start,
);

fn rows_without_a_key_are_appended(db: &Database) {
    db.execute("CREATE TABLE t (id INT, name TEXT)");
    let lines = numbered(1..=70_000) + "1,'); DROP TABLE t; --\n";
    copying(&table(db, UNKEYED, ""), "csv", &lines, false).run().success();
    assert_eq!(db.lines("SELECT COUNT(*), COUNT(DISTINCT id) FROM t"), ["70001|70000"]);
    assert_eq!(
        db.lines("SELECT name FROM t WHERE id = 1 AND name <> 'n1'"),
        ["'); DROP TABLE t; --"]
    );
}

fn each_key_ends_with_its_last_change(db: &Database) {
    db.execute("CREATE TABLE t (id INT PRIMARY KEY, name TEXT, kept INT DEFAULT 0)");
    for more in ["", ", 'sink.parallelism' = '3'", ", 'sink.buffer-flush.max-rows' = '2'"] {
        db.execute("DELETE FROM t; INSERT INTO t VALUES (1, 'old', 7), (5, 'old', 7)");
        let changes = [
            insert(1, "a"),
            insert(2, "b"),
            update(2, "b", "c"),
            insert(3, "d"),
            delete(3, "d"),
            insert(4, "e"),
            delete(4, "e"),
            insert(4, "f"),
            delete(5, "old"),
        ];
        copying(&table(db, KEYED, more), "debezium-json", &changes.concat(), false).run().success();
        assert_eq!(db.lines("SELECT * FROM t ORDER BY id"), ["1|a|7", "2|c|0", "4|f|0"], "{more}");
    }
}

fn keys_that_differ_only_in_accents_are_changed_in_order(db: &Database) {
    db.execute(match db.vendor() {
        Vendor::Postgres => {
            "CREATE COLLATION loose (provider = icu, locale = 'und-u-ks-level1', deterministic = false);
             CREATE TABLE t (id INT, name TEXT COLLATE loose PRIMARY KEY)"
        }
        _ => "CREATE TABLE t (id INT, name VARCHAR(9) COLLATE utf8mb4_unicode_ci PRIMARY KEY)",
    });
    let columns = "id INT, name STRING, PRIMARY KEY (name) NOT ENFORCED";
    let tables =
        table(db, columns, ", 'sink.parallelism' = '1'") + &input(columns, "debezium-json", "");
    for (changes, expected) in [
        ([delete(0, "é"), insert(1, "e"), insert(2, "z")], &["1|e", "2|z"][..]),
        ([insert(1, "e"), delete(0, "é"), insert(2, "z")], &["2|z"]),
        ([insert(1, "ü"), insert(2, "z"), delete(2, "Z")], &["0|é", "1|ü"]),
    ] {
        db.execute("DELETE FROM t; INSERT INTO t VALUES (0, 'é')");
        let job = Job::new(&format!("{tables}INSERT INTO t SELECT * FROM input"));
        job.write("input/rows", changes.concat());
        job.run().success();
        assert_eq!(content(db), expected, "{changes:?}");
    }
}

fn a_table_of_only_key_columns_takes_repeats(db: &Database) {
    db.execute("CREATE TABLE t (id INT, name VARCHAR(9), UNIQUE (name, id)); INSERT INTO t VALUES (1, 'n1')");
    let columns = "id INT, name STRING, PRIMARY KEY (id, name) NOT ENFORCED";
    copying(&table(db, columns, ""), "csv", &numbered([1, 2, 2].into_iter()), false)
        .run()
        .success();
    assert_eq!(content(db), ["1|n1", "2|n2"]);
}

fn a_flush_starts_at_max_rows_and_a_stop_writes_the_rest(db: &Database) {
    db.execute("CREATE TABLE t (id INT, name TEXT)");
    let more = ", 'sink.parallelism' = '1', 'sink.buffer-flush.max-rows' = '3', 'sink.buffer-flush.interval' = '0'";
    let settings = format!("{NO_CHECKPOINTS}{}", table(db, UNKEYED, more));
    let live = Live::copying(&settings, "csv");
    live.send(&numbered(1..=3));
    wait_for_content(db, &["1|n1", "2|n2", "3|n3"]);
    live.send(&numbered(4..=4));
    let server = Server::of(&live.running);
    wait_until("the row is read", || {
        server.value(r#"mqflow_messages_total{table="t",side="sink"}"#) == Some(4.0)
    });
    assert_eq!(content(db).len(), 3);
    live.running.stop(Signal::TERM).success();
    assert_eq!(content(db).len(), 4);
}

fn rows_that_are_held_back_go_out_by_the_interval(db: &Database) {
    db.execute("CREATE TABLE t (id INT, name TEXT)");
    let more = ", 'sink.buffer-flush.max-rows' = '0', 'sink.buffer-flush.interval' = '50ms'";
    let live = Live::copying(&format!("{NO_CHECKPOINTS}{}", table(db, UNKEYED, more)), "csv");
    live.send(&numbered(1..=1));
    wait_for_content(db, &["1|n1"]);
}

const STRICT: &str =
    "CREATE TABLE t (id SMALLINT PRIMARY KEY, name VARCHAR(4) NOT NULL CHECK (name <> 'bad'))";

fn a_refused_row_is_named(db: &Database) {
    db.execute(STRICT);
    let lines = numbered(1..=40) + "41,too long\n" + &numbered(42..=90);
    let outcome = copying(&table(db, KEYED, ""), "csv", &lines, false).run();
    outcome.exit_code(1).stderr_has("line 41").stderr_has("too long").stderr_has("id = 41");
}

fn refused_rows_become_dead_letters_and_the_rest_are_written(db: &Database) {
    db.execute(STRICT);
    let row = |id: usize, name: &str| format!("{{\"id\":{id},\"name\":{name}}}");
    let bad = [
        row(1, "\"dup\""),
        row(901, "\"too long\""),
        row(902, "null"),
        row(903, "\"bad\""),
        row(70_000, "\"big\""),
    ];
    let good = |id| row(id, "\"ok\"");
    let parts = bad.iter().enumerate().map(|(part, bad)| {
        (part * 100 + 1..=part * 100 + 100)
            .map(good)
            .chain([bad.clone()])
            .map(|it| it + "\n")
            .collect::<String>()
    });
    let job = copying(
        &table(db, UNKEYED, ", 'sink.parallelism' = '1'"),
        "json",
        &parts.collect::<String>(),
        true,
    );
    job.run().success();
    assert_eq!(
        db.lines("SELECT COUNT(*), MAX(id), MIN(name), MAX(name) FROM t"),
        ["500|500|ok|ok"]
    );
    let letters = dead_letters(&job);
    assert_eq!(letters.len(), bad.len(), "{letters:?}");
    for row in bad {
        assert!(
            letters.iter().any(|it| it.contains(&row.replace('"', "\\\""))),
            "{row}: {letters:?}"
        );
    }
}

fn a_refused_upsert_leaves_the_earlier_change_of_its_key(db: &Database) {
    db.execute(STRICT);
    let changes =
        [insert(1, "a"), insert(2, "b"), update(1, "a", "bad"), delete(2, "b"), insert(3, "c")];
    let job = copying(&table(db, KEYED, ""), "debezium-json", &changes.concat(), true);
    job.run().success();
    assert_eq!(content(db), ["1|a", "3|c"]);
    assert_eq!(dead_letters(&job).len(), 1);
}

fn a_table_that_does_not_fit_is_named_at_the_start(db: &Database) {
    let refusal = |columns: &str, values: &str| {
        let script = format!("{}INSERT INTO t VALUES ({values})", table(db, columns, ""));
        Job::new(&script).run().exit_code(2)
    };
    refusal(UNKEYED, "1, 'a'").stderr_has("'table-name'");
    db.execute("CREATE TABLE t (id INT, name TEXT, needed INT NOT NULL)");
    refusal("id INT, nome STRING, needed INT", "1, 'a', 1").stderr_has("column `nome` is not in");
    refusal("id DATE, needed INT", "DATE '2020-01-01', 1")
        .stderr_has("column `id` is DATE, which does not fit");
    refusal(UNKEYED, "1, 'a'").stderr_has("needed").stderr_has("no default");
    refusal("id INT, needed INT, PRIMARY KEY (id) NOT ENFORCED", "1, 1")
        .stderr_has("PRIMARY KEY (id) matches no primary key or unique index");
    assert!(content(db).is_empty());
}
