//! Which operators a query with state comes to, and what is refused.

use std::collections::BTreeMap;
use std::time::Duration;

use mqflow_planner::graph::{Changes, Graph, Keyed, Logic, Operation};
use mqflow_planner::{Environment, Job, SqlError, plan};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed};

/// `upserts` and `changes` are changelogs. The sinks with a primary key take upserts.
const TABLES: &str = "
    CREATE TABLE t (k INT, v INT, s STRING, ts TIMESTAMP(3) NOT NULL, pt AS PROCTIME(), WATERMARK FOR ts AS ts);
    CREATE TABLE u (k INT, v INT, ts TIMESTAMP(3) NOT NULL, WATERMARK FOR ts AS ts);
    CREATE TABLE changes (k INT, v INT, ts TIMESTAMP(3) NOT NULL, WATERMARK FOR ts AS ts, PRIMARY KEY (k) NOT ENFORCED);
    CREATE TABLE upserts (v INT, k INT, PRIMARY KEY (k) NOT ENFORCED);
    CREATE TABLE keyed (k BIGINT, v BIGINT, PRIMARY KEY (k) NOT ENFORCED);
    CREATE VIEW w AS SELECT * FROM TABLE(TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '1' MINUTE));";

fn planned(sql: &str) -> Result<Job, SqlError> {
    plan(
        &format!("{TABLES}{sql}"),
        &Environment { variable: &|_| None, overrides: &BTreeMap::new() },
    )
}

fn settled(sql: &str) -> Result<Graph, SqlError> {
    let graph = planned(sql)?.stages.remove(0);
    graph.settled(|node| match &graph.nodes[node].operation {
        Operation::Read(read) => match read.table.as_ref().map(|table| table.name.as_str()) {
            Some("changes") => Changes::Retractions,
            Some("upserts") => Changes::Upserts,
            _ => Changes::Inserts,
        },
        Operation::Write(write) if write.table.is_some() => Changes::Upserts,
        _ => Changes::Retractions,
    })
}

fn operators(sql: &str) -> Vec<Keyed> {
    let graph = settled(sql).unwrap_or_else(|error| panic!("{sql}: {error:?}"));
    graph.keyed().map(|(_, keyed)| keyed.clone()).collect()
}

fn assert_kinds(cases: &[(&str, &str)]) {
    for (sql, expected) in cases {
        let kinds: Vec<&str> = operators(sql).iter().map(|it| it.logic.kind()).collect();
        assert_eq!(kinds.join(" "), *expected, "{sql}");
    }
}

#[test]
fn each_query_gets_the_operator_with_the_least_state() {
    let ranked = |table: &str, order: &str, bound: &str| {
        format!(
            "SELECT v FROM {table} QUALIFY ROW_NUMBER() OVER (PARTITION BY k ORDER BY {order}) {bound}"
        )
    };
    assert_kinds(&[
        ("SELECT DISTINCT window_start, window_end, k FROM w", "window-aggregate"),
        ("SELECT COUNT(*) FROM w GROUP BY window_start", "aggregate"),
        (
            "SELECT SUM(v) FROM SESSION(TABLE t PARTITION BY k, s, DESCRIPTOR(ts), INTERVAL '1' HOUR) GROUP BY s, k, window_end, window_start",
            "window-aggregate",
        ),
        (
            "SELECT SUM(v) FROM SESSION(TABLE t, DESCRIPTOR(ts), INTERVAL '1' HOUR) GROUP BY window_end, window_start, k",
            "sessions window-aggregate",
        ),
        (
            "SELECT k FROM w GROUP BY window_start, window_end, k QUALIFY ROW_NUMBER() OVER (PARTITION BY window_start, window_end ORDER BY COUNT(*) DESC) = 1",
            "window-aggregate window-rank",
        ),
        (&ranked("t", "pt", "= 1"), "deduplicate"),
        (&ranked("t", "ts DESC", "< 2"), "deduplicate"),
        (&ranked("changes", "ts DESC", "= 1"), "rank"),
        (&ranked("t", "ts", "> 1"), "over"),
        ("SELECT SUM(v) OVER o, MAX(v) OVER o FROM t WINDOW o AS (ORDER BY ts)", "over"),
        ("SELECT k, ROW_NUMBER() OVER (ORDER BY v DESC) AS n FROM t QUALIFY n IN (1)", "rank"),
        ("SELECT k FROM t WHERE EXISTS (SELECT 1 FROM u WHERE u.k = t.k LIMIT 1)", "join"),
        ("SELECT k FROM t WHERE k IN (SELECT DISTINCT k FROM u WHERE u.v < t.v)", "join"),
        (
            "SELECT 1 FROM t WHERE k IN (SELECT k FROM u) GROUP BY TUMBLE(ts, INTERVAL '1' DAY)",
            "join window-aggregate",
        ),
        ("SELECT k FROM t LIMIT 2", "limit"),
        ("SELECT k FROM changes LIMIT 2", "rank"),
        ("SELECT k FROM (SELECT k FROM t ORDER BY v)", ""),
        (
            "SELECT 1 FROM t, u WHERE t.k = u.k AND u.ts BETWEEN t.ts - INTERVAL '1' HOUR AND t.ts",
            "interval-join",
        ),
        ("SELECT 1 FROM t JOIN changes FOR SYSTEM_TIME AS OF t.ts c ON t.k = c.k", "temporal-join"),
        ("SELECT name FROM t LEFT JOIN (VALUES (1, 'a'), (2, 'b')) n (k, name) ON t.k = n.k", ""),
        (
            "CREATE VIEW c AS SELECT k, COUNT(*) n FROM t GROUP BY k; SELECT k FROM c; SELECT n FROM c",
            "aggregate",
        ),
        ("SELECT k FROM upserts", "normalize"),
        ("SELECT k, MAX(v) FROM changes GROUP BY k", ""),
        ("SELECT k, COUNT(v) FROM changes GROUP BY k", "aggregate"),
        ("SET 'execution.runtime-mode' = 'batch'; SELECT COUNT(*) FROM t", "aggregate final-rows"),
    ]);
}

#[test]
fn a_sinks_rows_are_kept_only_where_its_key_is_not_the_querys() {
    let other_key = "INSERT INTO keyed SELECT v, k FROM changes";
    assert_kinds(&[
        ("INSERT INTO keyed SELECT k, v FROM changes", ""),
        ("INSERT INTO keyed SELECT v, k FROM t", ""),
        ("INSERT INTO keyed SELECT v, k FROM t ON CONFLICT DO NOTHING", "materialize"),
        (other_key, "materialize"),
        (&format!("SET 'table.exec.sink.upsert-materialize' = 'NONE'; {other_key}"), ""),
        (
            "SET 'table.exec.sink.upsert-materialize' = 'FORCE'; INSERT INTO keyed SELECT k, v FROM changes",
            "materialize",
        ),
        ("INSERT INTO keyed SELECT a.k, b.v FROM changes a JOIN changes b ON a.k = b.k", "join"),
        // The join's threads reorder the changes of one `a.k`.
        (
            "INSERT INTO keyed SELECT a.k, b.v FROM changes a JOIN changes b ON a.v = b.k",
            "join materialize",
        ),
    ]);
}

#[test]
fn old_halves_are_made_only_where_something_needs_them() {
    let changes = |sql: &str| settled(sql).unwrap().nodes.pop().unwrap().output.changes;
    let counts = "SELECT k, COUNT(*) FROM t GROUP BY k";
    assert_eq!(changes(&format!("INSERT INTO keyed {counts}")), Changes::Upserts);
    assert_eq!(
        changes(&format!("INSERT INTO keyed {counts} HAVING COUNT(*) < 5")),
        Changes::Retractions
    );
    assert_eq!(changes(counts), Changes::Retractions);
    assert_eq!(changes("SELECT 1 FROM t LEFT JOIN u ON t.k = u.k WHERE u.v > 0"), Changes::Inserts);
}

#[test]
fn a_top_n_keeps_only_the_best_rows_where_updates_cannot_lower_one() {
    let rises = |total: &str, filter: &str| {
        let sql = format!(
            "SELECT k, {total} AS n FROM t WHERE {filter} GROUP BY k ORDER BY n DESC LIMIT 3"
        );
        matches!(operators(&sql).pop().unwrap().logic, Logic::Rank(rank) if rank.rising_key.is_some())
    };
    assert!(rises("COUNT(*)", "TRUE") && rises("MAX(v)", "TRUE") && rises("SUM(1)", "TRUE"));
    assert!(rises("SUM(v)", "v > 0") && rises("SUM(v)", "k < 0 AND 0.5 <= v"));
    assert!(!rises("SUM(v)", "v > -1") && !rises("SUM(v)", "v < 9") && !rises("MIN(v)", "v > 0"));
}

#[test]
fn a_retraction_is_found_without_the_columns_left_to_chance() {
    let sql =
        "INSERT INTO keyed SELECT n, UNIX_TIMESTAMP() FROM (SELECT COUNT(*) n FROM t GROUP BY k)";
    let Logic::Materialize(plan) = operators(sql).pop().unwrap().logic else { panic!() };
    assert_eq!((plan.identity, plan.is_identity_unique), (vec![0], false));
}

#[test]
fn a_hint_gives_each_table_its_own_ttl() {
    let ttls = |hint: &str| {
        let sql = format!(
            "SET 'table.exec.state.ttl' = '1 h'; SELECT {hint} 1 FROM t JOIN u b ON t.k = b.k"
        );
        operators(&sql)
            .remove(0)
            .ttl
            .iter()
            .map(|ttl| ttl.as_ref().map(Duration::as_secs))
            .collect::<Vec<_>>()
    };
    assert_eq!(ttls(""), [Some(3600), Some(3600)]);
    assert_eq!(ttls("/*+ BROADCAST(t), STATE_TTL('b' = '5s') */"), [Some(3600), Some(5)]);
    assert_eq!(ttls("/*+ STATE_TTL('t' = '0', 'b' = '1d') */"), [None, Some(86_400)]);
    let grouped = operators("SELECT /*+ STATE_TTL('t' = '2s') */ k FROM t WHERE v > 0 GROUP BY k");
    assert_eq!(grouped[0].ttl, [Some(Duration::from_secs(2))]);
}

#[test]
fn state_that_grows_without_bound_is_named_with_its_cure() {
    let growth = |sql: &str| {
        let graph = settled(sql).unwrap();
        let (id, keyed) = graph.keyed().next().unwrap();
        keyed.growth(&graph.nodes[graph.nodes[id].inputs[0]].output)
    };
    let join = "SELECT 1 FROM t JOIN u ON t.k = u.k";
    assert!(growth(join).unwrap().contains("every row; set 'table.exec.state.ttl'"));
    assert!(growth("SELECT COUNT(DISTINCT k) FROM t").unwrap().contains("window"));
    assert_eq!(growth(&format!("SET 'table.exec.state.ttl' = '1 h'; {join}")), None);
    assert_eq!(growth(&format!("{join} AND t.ts = u.ts")), None);
    assert_eq!(growth("SELECT COUNT(*) FROM t"), None);
}

#[test]
fn names_and_traits_outlast_edits_that_leave_the_state_valid() {
    let identity =
        |sql: &str| operators(sql).into_iter().map(|it| (it.name, it.traits)).collect::<Vec<_>>();
    let saved = identity("SELECT k, s, SUM(v), MAX(v) FROM t GROUP BY k, s");
    assert_eq!(identity("SELECT MAX(v) + 1, SUM(v * 2) FROM t WHERE v > 0 GROUP BY s, k"), saved);
    for other in
        ["SUM(v), MAX(k) FROM t GROUP BY k, s", "SUM(v), MAX(v) FROM t GROUP BY k, UPPER(s)"]
    {
        assert_ne!(identity(&format!("SELECT {other}")), saved, "{other}");
    }
}

#[test]
fn a_likely_slip_gets_a_warning() {
    for (sql, words) in [
        ("SELECT /*+ BROADCAST(u) */ 1 FROM t JOIN u ON t.k = u.k", "no effect"),
        ("SELECT COUNT(*) FROM w GROUP BY window_start", "both window_start and window_end"),
        (
            "SELECT 1 FROM HOP(TABLE t, DESCRIPTOR(ts), INTERVAL '1' HOUR, INTERVAL '1' MINUTE)",
            "slide comes first",
        ),
    ] {
        assert!(format!("{:?}", planned(sql).unwrap().warnings).contains(words), "{sql}");
    }
}

#[test]
fn what_cannot_run_is_refused_with_its_cause() {
    let doubling = (0..9).map(|it| {
        format!("CREATE VIEW d{} AS SELECT a.k FROM d{it} a JOIN d{it} b ON a.k = b.k;", it + 1)
    });
    let doubling = format!("CREATE VIEW d0 AS SELECT k FROM t; {}", doubling.collect::<String>());
    for (sql, words) in [
        ("SELECT v FROM t GROUP BY k", "`v` is neither grouped nor aggregated"),
        ("SELECT k FROM t WHERE SUM(v) > 0", "HAVING"),
        ("SELECT SUM(MAX(v)) FROM t", "cannot"),
        ("SELECT ROW_NUMBER() OVER (ORDER BY v DESC) FROM t", "upper bound"),
        ("SELECT LEAD(v) OVER (ORDER BY ts) FROM t", "LEAD with OVER"),
        ("SELECT SUM(v) OVER (ORDER BY v ROWS 2 PRECEDING) FROM t", "time attribute"),
        ("SELECT SUM(v) OVER (ORDER BY ts) FROM changes", "`changes` has updates and deletes"),
        ("SELECT 1 FROM t JOIN changes FOR SYSTEM_TIME AS OF t.pt c ON t.k > c.k", "with `=`"),
        ("SELECT 1 FROM t JOIN changes FOR SYSTEM_TIME AS OF t.ts c ON t.k = c.v", "primary key"),
        ("SELECT (SELECT MAX(v) FROM u WHERE u.k > t.k) FROM t", "anything but `=`"),
        (
            "CREATE VIEW c AS SELECT * FROM changes WHERE v > 0; SELECT 1 FROM t JOIN c FOR SYSTEM_TIME AS OF t.ts ON t.k = c.k",
            "into ON",
        ),
        ("SELECT 1 FROM t JOIN t ON TRUE", "two tables"),
        ("SELECT /*+ STATE_TTL('x' = '1d') */ k FROM t GROUP BY k", "no table or alias `x`"),
        ("SET 'table.exec.mini-batch.enabled' = 'true'; SELECT COUNT(*) FROM t", "mini-batch.size"),
        (
            "SET 'table.exec.emit.early-fire.enabled' = 'true'; SELECT 1 FROM t GROUP BY TUMBLE(ts, INTERVAL '1' DAY)",
            "early or late",
        ),
        (
            "SET 'table.exec.sink.require-on-conflict' = 'true'; INSERT INTO keyed SELECT k, v FROM t",
            "ON CONFLICT",
        ),
        (
            "SELECT 1 FROM CUMULATE(TABLE t, DESCRIPTOR(ts), INTERVAL '7' HOUR, INTERVAL '1' DAY)",
            "multiple",
        ),
        (
            "SELECT 1 FROM HOP(TABLE t, DESCRIPTOR(ts), INTERVAL '0.001' SECOND, INTERVAL '1' DAY)",
            "1000000 windows",
        ),
        (
            "SELECT 1 FROM t GROUP BY CUBE (k, v, s, ts, k + 1, k + 2, k + 3, k + 4, k + 5, k + 6)",
            "1000 grouping sets",
        ),
        (&doubling, "200 operators"),
    ] {
        let error = settled(sql).err().unwrap_or_else(|| panic!("{sql} is accepted"));
        assert!(format!("{error:?}").contains(words), "{sql}: {error:?}");
    }
}

const SAMPLES: &[&str] = &[
    "SELECT window_end , k , SUM ( v ) FILTER ( WHERE v > 0 ) , GROUPING ( k ) FROM TABLE ( HOP ( TABLE t , DESCRIPTOR ( ts ) , INTERVAL '1' HOUR , INTERVAL '2' HOUR ) ) GROUP BY window_start , window_end , ROLLUP ( k , s ) HAVING COUNT ( * ) > 1",
    "SELECT window_time , COUNT ( DISTINCT v ) FROM SESSION ( DATA => TABLE t PARTITION BY ( k ) , TIMECOL => DESCRIPTOR ( pt ) , GAP => INTERVAL '1' HOUR ) GROUP BY window_start , window_end , window_time , k",
    "SELECT TUMBLE_END ( ts , INTERVAL '1' DAY ) , JSON_OBJECTAGG ( KEY s VALUE v ) FROM t GROUP BY TUMBLE ( ts , INTERVAL '1' DAY ) , k",
    "SELECT * FROM ( SELECT k , v , ROW_NUMBER ( ) OVER ( PARTITION BY k ORDER BY v DESC ) AS n FROM changes ) WHERE n <= 2 AND v > 0 ORDER BY 1 , v LIMIT 3 OFFSET 1",
    "SELECT DISTINCT LAG ( v , 1 ) OVER o , SUM ( v ) OVER ( o ROWS 2 PRECEDING ) , CURRENT_WATERMARK ( ts ) FROM t WINDOW o AS ( PARTITION BY k ORDER BY ts )",
    "SELECT * FROM t FULL JOIN u USING ( k ) LEFT JOIN ( VALUES ( 1 ) , ( 2 ) ) c ( x ) ON x = k CROSS JOIN UNNEST ( ARRAY [ k ] ) e ( y )",
    "INSERT INTO keyed SELECT t . k , c . v FROM t JOIN u ON t . ts BETWEEN u . ts AND u . ts + INTERVAL '1' DAY LEFT JOIN changes FOR SYSTEM_TIME AS OF t . ts AS c ON t . k = c . k ON CONFLICT DO NOTHING",
    "SELECT k IN ( SELECT v FROM u ) , ( SELECT COUNT ( * ) FROM u WHERE u . k = t . k ) FROM t WHERE NOT EXISTS ( SELECT * FROM upserts p WHERE p . v > t . v ) AND v = ( SELECT v FROM u )",
    "( SELECT k FROM t EXCEPT ALL SELECT k FROM u ) INTERSECT SELECT v FROM w UNION SELECT 1 ORDER BY k FETCH FIRST 2 ROWS ONLY",
];

#[test]
fn mutated_queries_never_panic() {
    let words: Vec<&str> = SAMPLES.iter().flat_map(|sample| sample.split(' ')).collect();
    let edits = prop::collection::vec((any::<Index>(), any::<Index>(), 0..3u8), 1..3);
    let config = Config {
        cases: 1500,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    };
    SAMPLES.iter().for_each(|sample| drop(operators(sample)));
    proptest!(config, |(sample in prop::sample::select(SAMPLES), edits in edits, is_batch: bool)| {
        let mut tokens: Vec<&str> = sample.split(' ').collect();
        for (place, other, kind) in edits {
            let (place, twin) = (place.index(tokens.len()), other.index(tokens.len()));
            match kind {
                0 => drop(tokens.remove(place)),
                1 => tokens[place] = words[other.index(words.len())],
                _ => tokens[place] = tokens[twin],
            }
        }
        let mode = if is_batch { "SET 'execution.runtime-mode' = 'batch';" } else { "" };
        drop(settled(&format!("{mode}{}", tokens.join(" "))));
    });
}
