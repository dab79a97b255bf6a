//! Each type, as psql and as a scan see what was written.

use mqflow_testkit::Job;

use super::database;
use crate::support::*;

/// The declared type, the real one, the value in SQL, psql's text, and the scan's.
#[rustfmt::skip]
const CASES: &[[&str; 5]] = &[
    ["BOOLEAN", "boolean", "TRUE", "t", "true"],
    ["TINYINT", "smallint", "CAST(-128 AS TINYINT)", "-128", "-128"],
    ["BIGINT", "int", "7", "7", "7"],
    ["FLOAT", "real", "CAST(0.1 AS FLOAT)", "0.1", "0.1"],
    ["DOUBLE", "float8", "1e300", "1e+300", "1.0E300"],
    ["DECIMAL(10, 3)", "numeric(5, 1)", "-1.25", "-1.3", "-1.300"],
    ["STRING", "char(4)", "'é'", "é   ", "é   "],
    ["STRING", "jsonb", r#"'{"b":1,  "a":2}'"#, r#"{"a": 2, "b": 1}"#, r#"{"a": 2, "b": 1}"#],
    ["STRING", "mood", "'glad'", "glad", "glad"],
    ["STRING", "short", "'abc'", "abc", "abc"],
    ["STRING", "inet", "'127.0.0.1'", "127.0.0.1", "127.0.0.1"],
    ["STRING", "bit(3)", "'101'", "101", "101"],
    ["BYTES", "bytea", "x'00ff'", r"\x00ff", "[0, -1]"],
    ["DATE", "date", "DATE '1969-12-31'", "1969-12-31", "1969-12-31"],
    ["TIME(0)", "time", "TIME '23:59:58'", "23:59:58", "23:59:58"],
    ["TIMESTAMP(9)", "timestamp", "TIMESTAMP '1969-12-31 23:59:59.0000015'", "1969-12-31 23:59:59.000002", "1969-12-31T23:59:59.000002"],
    ["TIMESTAMP(3)", "timestamptz", "TIMESTAMP '2020-01-01 08:00:01'", "2020-01-01 00:00:01+00", "2020-01-01T08:00:01"],
    ["TIMESTAMP_LTZ(3)", "timestamptz", "TO_TIMESTAMP_LTZ(1000, 3)", "1970-01-01 00:00:01+00", "1970-01-01T00:00:01Z"],
    ["TIMESTAMP_LTZ(3)", "timestamp", "TO_TIMESTAMP_LTZ(1000, 3)", "1970-01-01 08:00:01", "1970-01-01T00:00:01Z"],
    ["ARRAY<INT>", "int[]", "ARRAY[1, CAST(NULL AS INT)]", "{1,NULL}", "[1, null]"],
    ["ARRAY<STRING>", "varchar(9)[]", r#"ARRAY['NULL', 'a"\,}', '']"#, r#"{"NULL","a\"\\,}",""}"#, r#"[NULL, a"\,}, ]"#],
    ["ARRAY<STRING>", "mood[]", "ARRAY['sad']", "{sad}", "[sad]"],
    ["ARRAY<BOOLEAN>", "bool[]", "ARRAY[TRUE, FALSE]", "{t,f}", "[true, false]"],
    ["ARRAY<FLOAT>", "real[]", "ARRAY[CAST(0.1 AS FLOAT)]", "{0.1}", "[0.1]"],
    ["ARRAY<DECIMAL(4, 2)>", "numeric[]", "ARRAY[0.05]", "{0.05}", "[0.05]"],
    ["ARRAY<BYTES>", "bytea[]", "ARRAY[x'5c00']", r#"{"\\x5c00"}"#, "[[92, 0]]"],
    ["ARRAY<DATE>", "date[]", "ARRAY[DATE '2020-02-29']", "{2020-02-29}", "[2020-02-29]"],
    ["ARRAY<TIME(0)>", "time[]", "ARRAY[TIME '01:02:03']", "{01:02:03}", "[01:02:03]"],
    ["ARRAY<TIMESTAMP_LTZ(3)>", "timestamptz[]", "ARRAY[TO_TIMESTAMP_LTZ(1500, 3)]", r#"{"1970-01-01 00:00:01.5+00"}"#, "[1970-01-01T00:00:01.500Z]"],
];

#[test]
fn each_type_and_its_null_are_written_and_read() {
    let list = |item: &dyn Fn(usize, &[&str; 5]) -> String| {
        CASES
            .iter()
            .enumerate()
            .map(|(index, case)| item(index, case))
            .collect::<Vec<_>>()
            .join(", ")
    };
    let db = database(&format!(
        "CREATE TYPE mood AS ENUM ('sad', 'glad'); CREATE DOMAIN short AS varchar(3); CREATE TABLE t ({})",
        list(&|index, case| format!("c{index} {}", case[1]))
    ));
    for zone in ["Asia/Shanghai", "GMT+08:00"] {
        db.execute("DELETE FROM t");
        let table = table(&db, &list(&|index, case| format!("c{index} {}", case[0])), "");
        let start = format!("SET 'table.local-time-zone' = '{zone}'; {table}");
        for values in
            [list(&|_, case| case[2].into()), list(&|_, case| format!("CAST(NULL AS {})", case[0]))]
        {
            Job::new(&format!("{start} INSERT INTO t SELECT {values}")).run().success();
        }
        let stored = db.rows("SELECT * FROM t ORDER BY c0");
        assert_eq!(
            stored,
            [Vec::from_iter(CASES.iter().map(|case| case[3])), vec!["NULL"; CASES.len()]]
        );
        let outcome = Job::new(&format!("{start} SELECT * FROM t")).run().success();
        let rows = [list(&|_, _| "null".into()), list(&|_, case| case[4].into())];
        assert_eq!(sorted(&outcome), rows.map(|row| format!("+I[{row}]")));
    }
}

#[test]
fn any_column_reads_as_a_string_in_flinks_text() {
    let db = database(
        "CREATE TABLE t AS SELECT true a, 1e10::float8 b, 0.5::real c, timestamp '2020-01-02 03:04' d,
           timestamp '2020-01-02 03:04:05.12' e, 1.50 f, ARRAY[1, 2] g",
    );
    let columns =
        "abcdefg".chars().map(|name| format!("{name} STRING")).collect::<Vec<_>>().join(", ");
    assert_eq!(
        Job::new(&(table(&db, &columns, "") + "SELECT * FROM t")).run().success().lines(),
        ["+I[true, 1.0E10, 0.5, 2020-01-02 03:04:00.0, 2020-01-02 03:04:05.12, 1.50, {1,2}]"]
    );
}

#[test]
fn a_value_that_the_declared_type_cannot_hold_is_named() {
    let db = database(
        "CREATE TABLE t AS SELECT 300::smallint a, 'infinity'::date b, '-infinity'::timestamp c, ARRAY[[1], [2]] d",
    );
    for (column, cause) in [
        ("a TINYINT", "`a` of table t: 300 is out of range"),
        ("b DATE", "`b` of table t: a value is infinite"),
        ("c TIMESTAMP", "`c` of table t: a value is infinite"),
        ("d ARRAY<INT>", "more than one dimension"),
    ] {
        Job::new(&(table(&db, column, "") + "SELECT * FROM t"))
            .run()
            .exit_code(1)
            .stderr_has(cause);
    }
}

#[test]
fn text_that_the_column_cannot_hold_is_refused_and_never_cut() {
    let db = database("CREATE DOMAIN short AS varchar(3); CREATE TABLE t (id INT, name short)");
    let rows =
        ["abc", "abcd", r"a\u0000"].map(|name| format!("{{\"id\":1,\"name\":\"{name}\"}}\n"));
    let job = copying(&table(&db, UNKEYED, ""), "json", &rows.concat(), true);
    job.run().success();
    assert_eq!((content(&db), dead_letters(&job).len()), (vec!["1|abc".into()], 2));
}
