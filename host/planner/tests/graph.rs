//! The shape of plans, and when two expressions are the same.

use std::collections::BTreeMap;

use mqflow_expr::Expr;
use mqflow_planner::graph::{Changes, Graph, Operation};
use mqflow_planner::{Environment, plan};

const TABLES: &str =
    "CREATE TABLE t (a INT, b INT, s STRING, r ROW<x INT, y INT>, ts TIMESTAMP(3) NOT NULL,
      WATERMARK FOR ts AS ts);
    CREATE TABLE u (a INT);";

fn graph(sql: &str) -> Graph {
    let environment = Environment { variable: &|_| None, overrides: &BTreeMap::new() };
    plan(&format!("{TABLES}{sql}"), &environment).unwrap().stages.remove(0)
}

/// Each node with its inputs and its columns.
fn drawn(graph: &Graph) -> Vec<String> {
    let lines = graph.nodes.iter().map(|node| {
        let names: Vec<&str> = node.output.columns.iter().map(|it| it.name.as_str()).collect();
        format!("{} {:?}: {}", node.operation, node.inputs, names.join(" "))
    });
    lines.collect()
}

#[test]
fn a_view_is_computed_once_and_each_edge_has_only_what_is_needed() {
    let graph = graph(
        "CREATE VIEW v AS SELECT a, s, UUID() AS id, RAND() AS idle FROM t WHERE b > 0;
         SELECT id FROM v WHERE a = 1; SELECT s, id FROM v;",
    );
    let expected = [
        "Read []: a b s r ts",
        "Filter b > 0 [0]: a s",
        "Compute id [1]: a s id",
        "Filter a = 1 [2]: id",
        "Project id [3]: id",
        "Write [4]: id",
        "Project s, id [2]: s id",
        "Write [6]: s id",
    ];
    assert_eq!(drawn(&graph), expected);
    assert_eq!(graph.reads().next().unwrap().1.used, [true, true, true, false, false]);
}

#[test]
fn chance_and_other_hints_are_not_shared() {
    let count =
        |sql: &str, word| drawn(&graph(sql)).iter().filter(|it| it.starts_with(word)).count();
    assert_eq!(count(&"SELECT a FROM t WHERE RAND() < 0.5;".repeat(2), "Filter"), 2);
    assert_eq!(count(&"SELECT id FROM (SELECT UUID() AS id FROM t);".repeat(2), "Compute"), 2);
    assert_eq!(count("SELECT a FROM t; SELECT a FROM t /*+ OPTIONS('k' = 'v') */;", "Read"), 2);
}

#[test]
fn a_union_is_a_node_that_has_the_changes_of_all_its_inputs() {
    let mut graph = graph("SELECT a FROM t UNION ALL SELECT a FROM u; SELECT b FROM t;");
    assert_eq!(drawn(&graph)[4..6], ["Union [1, 3]: a", "Write [4]: a"]);
    graph = graph
        .settled(|read| if read == 0 { Changes::Inserts } else { Changes::Retractions })
        .unwrap();
    let changes: Vec<_> = graph.writes().map(|(id, _)| graph.nodes[id].output.changes).collect();
    assert_eq!(changes, [Changes::Retractions, Changes::Inserts]);
}

#[test]
fn the_time_column_is_followed_until_it_is_changed() {
    let graph = graph("SELECT s, ts FROM t WHERE a > 0; SELECT ts + INTERVAL '1' DAY FROM t;");
    let times: Vec<_> = graph.nodes.iter().map(|node| node.output.time).collect();
    assert_eq!(times, [Some(4), Some(1), Some(1), Some(1), None, None]);
}

fn expressions(list: &str) -> Vec<Expr> {
    let graph = graph(&format!("SELECT {list} FROM t"));
    let Operation::Project(project) = &graph.nodes[1].operation else { panic!("{graph:?}") };
    project.values.clone()
}

#[test]
fn expressions_are_equal_by_content() {
    let list = "a + 1, a + 2, a - 1, b + 1, a < b, a <= b, r.x, r.y, s LIKE 'a%', s LIKE 'b%',
        CAST(s AS INT), TRY_CAST(s AS INT), UPPER(s), LOWER(s), HOUR(ts), MINUTE(ts),
        EXTRACT(DAY FROM ts), EXTRACT(YEAR FROM ts), FLOOR(ts TO DAY), FLOOR(ts TO HOUR), CEIL(ts TO DAY),
        TIMESTAMPDIFF(DAY, ts, ts), TIMESTAMPDIFF(HOUR, ts, ts), ts + INTERVAL '1' DAY, ts + INTERVAL '1' MONTH,
        TRIM(LEADING 'x' FROM s), TRIM(TRAILING 'x' FROM s), s IS JSON, s IS NOT JSON, s IS JSON ARRAY,
        JSON_VALUE(s, '$.a'), JSON_VALUE(s, '$.a' DEFAULT 'x' ON ERROR), JSON_VALUE(s, '$.b'),
        REGEXP(s, 'a'), REGEXP(s, 'b'), DATE_FORMAT(ts, 'yyyy'), DATE_FORMAT(ts, 'MM'),
        CASE WHEN a > 0 THEN 1 END, CASE WHEN a > 0 THEN 2 END, ARRAY[a, 1], ARRAY[a, 2], 0e0, 1e0";
    let (first, again) =
        (expressions(list), expressions(&list.replace(" + ", "+").replace("UPPER", "upper")));
    for (i, left) in first.iter().enumerate() {
        for (j, right) in again.iter().enumerate() {
            assert_eq!(left == right, i == j, "{i}: {left:?}, {j}: {right:?}");
        }
    }
}

#[test]
fn a_field_is_unread_only_if_nothing_takes_it_or_its_whole_row() {
    let unread = |sql: &str| graph(sql).reads().next().unwrap().1.unread_fields.clone();
    assert_eq!(unread("SELECT t.r.y FROM t WHERE a > 0;"), [(3, 0)]);
    assert_eq!(unread("SELECT t.r.x, COUNT(*) FROM t GROUP BY t.r.x;"), [(3, 1)]);
    assert_eq!(unread("SELECT t.r.y FROM t WHERE t.r.x > 0;"), []);
    assert_eq!(unread("SELECT t.r.y FROM t; SELECT r FROM t WHERE a > 0;"), []);
    assert_eq!(unread("SELECT t.r.y FROM t WHERE r IS NOT NULL;"), []);
    assert_eq!(unread("SELECT t.r.y, q.r.x FROM t JOIN t AS q ON t.a = q.b;"), []);
}
