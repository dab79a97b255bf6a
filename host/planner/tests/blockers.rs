//! Planning that goes on after a fault.

use std::collections::BTreeMap;

use mqflow_planner::{Environment, Job, SqlError, plan_all};

const TABLES: &str = "CREATE TABLE t (a INT, s STRING); CREATE TABLE o (a INT);\n";

fn planned(sql: &str) -> (Job, Vec<SqlError>) {
    let environment = Environment { variable: &|_| None, overrides: &BTreeMap::new() };
    plan_all(&format!("{TABLES}{sql}"), &environment)
}

fn assert_places(cases: &[(&str, &[&str])]) {
    for (sql, expected) in cases {
        let (script, (_, mut faults)) = (format!("{TABLES}{sql}"), planned(sql));
        faults.sort_by_key(|fault| fault.span.start);
        let places: Vec<&str> = faults.iter().map(|fault| &script[fault.span.clone()]).collect();
        assert_eq!(places, *expected, "{sql}: {faults:#?}");
    }
}

#[test]
fn every_independent_blocker_is_reported() {
    assert_places(&[
        (
            "SELECT 1 +; SELEC 2; SELECT \"x\", \"y\"; SELECT b FROM t",
            &[";", "SELEC", "\"x\"", "b"],
        ),
        ("SELECT f(g(a)) + h(a), b FROM t WHERE i(a)", &["f", "g", "h", "b", "i"]),
        (
            "SELECT f(a), SUM(g(a)) FROM t GROUP BY b HAVING h(a) LIMIT -1",
            &["f", "g", "b", "h", "1"],
        ),
        ("SELECT f(x.a) FROM t x JOIN u ON TRUE", &["f", "u"]),
        ("SELECT f(1) UNION ALL SELECT g(1)", &["f", "g"]),
        ("SELECT f(1) UNION SELECT g(1)", &["f", "g"]),
        ("WITH q AS (SELECT f(1) x) SELECT g(x) FROM q", &["f", "g"]),
        ("INSERT INTO p SELECT CASE a WHEN 1 THEN f(a) END FROM t", &["p", "f"]),
        ("SELECT 1 UNION ALL SELECT r.* FROM (SELECT ROW() r)", &["*"]),
        ("CREATE TABLE x (a AS f(1), b AS g(1))", &["f", "g"]),
        ("SELECT '${a}${b}', '${a}', f(1); SELECT '${c}', '${a}'", &["${a}", "${b}", "f", "${c}"]),
        ("SET 'table.dml-sync' = 'x'; SET 'a' = 'b'; SELECT b FROM t", &["'x'", "b"]),
    ]);
}

#[test]
fn nothing_that_follows_from_a_fault_is_reported() {
    assert_places(&[
        (
            "CREATE TABLE x (a IN); CREATE VIEW v AS SELECT a FROM x; SELECT f(a) FROM v",
            &["IN", "f"],
        ),
        (
            "CREATE TABLE x (a IN); CREATE TABLE y LIKE x; INSERT INTO y SELECT 1; DROP TABLE x",
            &["IN"],
        ),
        (
            "CREATE TABLE x (a INT) CREATE TABLE y (a INT); INSERT INTO x SELECT a FROM y",
            &["CREATE"],
        ),
        ("CREATE FUNCTION f AS 'F'; SELECT F(a) FROM t", &["'F'"]),
        (
            "CREATE CATALOG c; USE CATALOG c; USE d; SELECT * FROM c.d.x; SELECT * FROM y",
            &["CREATE CATALOG"],
        ),
        (
            "SET 'table.local-time-zone' = '${z}'; SELECT DATE '${z}', ENCODE(s, '${z}') FROM t",
            &["${z}"],
        ),
        ("SELECT 1 + FROM t /*+ OPTIONS('a' = 'b') */", &["FROM"]),
        ("ALTER TABLE t ADD b IN; SELECT b FROM t; SHOW CREATE TABLE t", &["IN"]),
        ("SELECT 'open; SELECT 2", &["'"]),
    ]);
}

#[test]
fn the_job_holds_all_that_did_plan() {
    let (job, faults) = planned(
        "CREATE TABLE x (a INT) WITH ('k' = '${v}'); INSERT INTO o SELECT a FROM x;
         EXECUTE STATEMENT SET BEGIN
           INSERT INTO o SELECT 1 +; INSERT INTO o SELECT 1; INSERT INTO o SELECT f(a) FROM t;
         END; SELECT 2",
    );
    assert_eq!(
        (faults.len(), job.stages[0].writes().count(), job.tables.len()),
        (3, 2, 2),
        "{faults:#?}"
    );
    let blocked: Vec<&str> = job.blocked_tables.iter().map(|table| &*table.name).collect();
    assert_eq!(blocked, ["t", "o"]);
}

#[test]
fn a_view_that_reads_itself_twice_ends_the_search() {
    let view = "CREATE TEMPORARY VIEW t AS SELECT a FROM t";
    let (_, faults) = planned(&format!("{view} UNION ALL SELECT a FROM t; SELECT a FROM t"));
    assert!(faults[0].message.contains("100 levels"), "{faults:?}");
}

#[test]
fn a_lookalike_is_named_with_its_plain_twin() {
    for (sql, place, words) in [
        ("CREATE TABLE x (a INT) WITH (‘k’ = ‘v’)", "‘", ["U+2018", "plain '"]),
        ("CREATE TABLE x (a INT) WITH ('k' = 'v’, 'l' = 'w')", "’", ["U+2019", "plain '"]),
        ("SET a = “b”", "“", ["U+201C", "plain '"]),
        ("SELECT a，s FROM t", "，", ["U+FF0C", "plain ,"]),
        ("SELECT ABS（a） FROM t", "（", ["U+FF08", "plain ("]),
        ("SET a=1；", "；", ["U+FF1B", "plain ;"]),
        ("SELECT a\u{200b} FROM t", "\u{200b}", ["U+200B", "delete it"]),
        ("SELECT `a\u{feff}` FROM t", "`a\u{feff}`", ["U+FEFF", "`a`"]),
    ] {
        assert_places(&[(sql, &[place])]);
        let text = format!("{:?}", planned(sql).1).replace("\\'", "'");
        assert!(words.iter().all(|word| text.contains(word)), "{text}");
    }
    assert_places(&[("SELECT '‘，’' AS `（`\u{a0}FROM t -- “a”", &[])]);
}
