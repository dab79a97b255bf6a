//! The spellings and statements of Flink SQL that public scripts use.

use mqflow_testkit::Job;

use crate::{json_files, numbers, published};

fn rows(script: &str) -> Vec<String> {
    Job::new(script).run().success().lines().iter().map(ToString::to_string).collect()
}

#[test]
fn a_comment_ends_at_a_carriage_return() {
    let script = numbers(2, 1000) + "SELECT id FROM numbers -- note\rWHERE id > 1";
    assert_eq!(rows(&script), ["+I[2]"]);
}

#[test]
fn a_carriage_return_ends_a_line_of_an_excerpt() {
    let job = Job::new("SELECT 1;\r\nSELECT 2;\rSELECT nope;\rSELECT 4;");
    job.run().exit_code(2).stderr_has("job.sql:3:8").stderr_has("3 | SELECT nope;\n");
}

#[test]
fn a_typographic_quote_is_named() {
    let job = Job::new("CREATE TABLE t (a INT) WITH (‘connector’ = ‘print’);");
    job.check().exit_code(2).stderr_has("‘ (U+2018)").stderr_has("the plain '");
}

#[test]
fn the_current_database_follows_use() {
    assert_eq!(rows("CREATE DATABASE d; USE d; SELECT CURRENT_DATABASE()"), ["+I[d]"]);
}

#[test]
fn settings_need_no_quotes_and_comments_may_begin_with_slashes() {
    let script = "// it's a note; isn't it\nSET table.local-time-zone=GMT+08:00;
        set state.checkpoints.dir = hdfs://a/*b--c; /* x */ SET a=1; RESET a;
        SELECT CAST(TO_TIMESTAMP_LTZ(0, 0) AS STRING), '//', 4 / 2 // the end";
    assert_eq!(rows(script), ["+I[1970-01-01 08:00:00.000, //, 2]"]);
}

#[test]
fn a_field_is_reached_by_a_subscript_or_its_bare_name() {
    let table = json_files(
        "input",
        "id INT, a ROW<id INT, city STRING, geo ROW<lat INT, x INT>, z ROW<x INT>>",
    );
    let job = Job::new(&format!(
        "{table} SELECT a['city'], a['geo']['lat'], city, t.lat, geo.x, id FROM input t"
    ));
    job.write("input", r#"{"id":1,"a":{"id":2,"city":"Oslo","geo":{"lat":59,"x":3}}}"#);
    assert_eq!(job.run().success().lines(), ["+I[Oslo, 59, Oslo, 59, 3, 1]"]);
    Job::new(&format!("{table} SELECT x FROM input"))
        .check()
        .exit_code(2)
        .stderr_has("two nested fields");
}

#[test]
fn a_row_may_have_no_fields() {
    let tables = json_files("input", "a ROW<>, b ROW()")
        + &json_files("output", "a ROW<>, b ROW(), c ROW<>");
    let job = Job::new(&format!("{tables} INSERT INTO output SELECT a, b, ROW() FROM input"));
    job.write("input", r#"{"a":{"x":1}}"#);
    job.run().success();
    assert_eq!(published(&job, "output"), [r#"{"a":{},"b":null,"c":{}}"#]);
    assert_eq!(rows("SELECT CAST(ROW() AS STRING), ROW() IS NULL, ROW()"), ["+I[(), false, +I[]]"]);
}

#[test]
fn an_unused_table_or_the_base_of_a_like_needs_no_connector() {
    let job = Job::new(
        "CREATE TABLE bare (a INT); CREATE TABLE other (a INT) WITH ('connector' = 'hbase');
         CREATE TABLE base (a INT) WITH ('connector' = 'filesystem', 'format' = 'json');
         CREATE TABLE t WITH ('path' = 'input') LIKE base; SELECT a FROM t",
    );
    let outcome = job.check().success().stderr_has("no connector 'hbase'");
    assert!(!outcome.stderr.contains("`bare`") && !outcome.stderr.contains("`base`"));
}

#[test]
fn what_has_no_effect_or_an_odd_one_gets_a_warning() {
    let job = Job::new(
        "ADD JAR '/a.jar'; LOAD MODULE hive WITH ('v' = '1'); USE MODULES hive, core; UNLOAD MODULE hive;
         CREATE TABLE t (a INT) DISTRIBUTED BY HASH (a) INTO 4 BUCKETS WITH ('connector' = 'print');
         SELECT REGEXP_REPLACE('ab', '(a)', '$1')",
    );
    let outcome =
        job.run().success().stderr_has("ADD JAR has no effect").stderr_has("LOAD MODULE has");
    assert_eq!(
        outcome.stderr_has("distribution of table `t`").stderr_has("$1").lines(),
        ["+I[$1b]"]
    );
}

#[test]
fn a_function_of_hive_points_to_flinks() {
    Job::new("SELECT get_json_object('{}', '$.a')")
        .check()
        .exit_code(2)
        .stderr_has("use JSON_VALUE");
}

#[test]
fn hash_codes_and_character_sets_are_javas() {
    let script = "SELECT HASH_CODE('aaaadfg'), HASH_CODE(-1), HASH_CODE(4294967298), HASH_CODE(TRUE),
        HASH_CODE(1e0), HASH_CODE(-1.5), ENCODE('中😀a', 'GBK') = X'D6D03F61', DECODE(X'D6D0', 'gbk')";
    assert_eq!(rows(script), ["+I[1236857883, -1, 3, 1231, 1072693248, -464, true, 中]"]);
}

#[test]
fn show_and_describe_answer_from_the_script() {
    let script = "CREATE TABLE t (a INT PRIMARY KEY NOT ENFORCED, b AS a + 1); CREATE TABLE u (a INT);
        CREATE VIEW v AS SELECT b FROM t; SHOW TABLES NOT LIKE 'u%'; DESC t; DESCRIBE v; SHOW CREATE VIEW v";
    let mut lines = rows(script);
    lines.retain(|line| !line.starts_with('+') && !line.starts_with("| name"));
    let expected = [
        "| table name |",
        "| t          |",
        "| v          |",
        "| a    | INT  | FALSE | PRI |          |           |",
        "| b    | INT  | FALSE |     | AS a + 1 |           |",
        "| b    | INT  | FALSE |     |        |           |",
        "CREATE VIEW v AS SELECT b FROM t;",
    ];
    assert_eq!(lines, expected);
}

#[test]
fn show_create_table_gives_the_altered_table_without_its_secrets() {
    let script = "CREATE TABLE t (a INT, b STRING COMMENT 'note', gone INT, ts TIMESTAMP(3))
          WITH ('old' = 'x', 'password' = 'hunter2', 'url' = 'x://me:pw@${PATH}');
        ALTER TABLE t ADD (c AS a * 2 FIRST, PRIMARY KEY (a) NOT ENFORCED, WATERMARK FOR ts AS ts);
        ALTER TABLE t MODIFY a BIGINT AFTER b; ALTER TABLE t DROP gone; ALTER TABLE t RENAME b TO s;
        ALTER TABLE t RESET ('old'); ALTER TABLE t SET ('new' = 'y'); ALTER TABLE t RENAME TO u;
        ALTER TABLE IF EXISTS t DROP a; SHOW CREATE TABLE u";
    let expected = "CREATE TABLE `u` (
  `c` AS a * 2,
  `s` STRING COMMENT 'note',
  `a` BIGINT,
  `ts` TIMESTAMP(3),
  WATERMARK FOR `ts` AS ts,
  PRIMARY KEY (`a`) NOT ENFORCED
) WITH (
  'password' = '*******',
  'url' = 'x://*****@${PATH}',
  'new' = 'y'
);";
    assert_eq!(rows(script).join("\n"), expected);
}

#[test]
fn each_statement_reads_the_table_as_it_then_was() {
    let job = Job::new(&format!(
        "{} SELECT * FROM input; ALTER TABLE input ADD b INT; SELECT * FROM input",
        json_files("input", "a INT")
    ));
    job.write("input", r#"{"a":1,"b":2}"#);
    let outcome = job.run().success();
    let mut lines = outcome.lines();
    lines.sort();
    assert_eq!(lines, ["+I[1, 2]", "+I[1]"]);
}

#[test]
fn explain_prints_the_plan_and_runs_nothing() {
    let insert = "INSERT INTO output SELECT id FROM numbers WHERE id > 1";
    let job = Job::new(&format!(
        "{} {} EXPLAIN PLAN FOR {insert}; EXPLAIN CHANGELOG_MODE STATEMENT SET BEGIN {insert}; END",
        numbers(3, 1000),
        json_files("output", "id BIGINT")
    ));
    let outcome = job.run().success();
    assert_eq!(outcome.stdout.matches("Filter id > 1").count(), 2);
    assert!(!job.dir().join("output").exists());
}

#[test]
fn an_error_quotes_nothing_that_a_variable_filled_in() {
    let outcome = Job::new("SELECT ENCODE('a', '${PATH}')").check().exit_code(2);
    outcome.stderr_has("the character set '***'");
}

#[test]
fn each_column_of_a_wide_list_gets_its_own_value() {
    let list = |item: fn(usize) -> String| Vec::from_iter((0..200).map(item)).join(", ");
    let table = json_files("input", &list(|n| format!("c{n} INT")));
    let job = Job::new(&format!("{table} SELECT {} FROM input", list(|n| format!("c{}", 199 - n))));
    job.write("input", format!("{{{}}}", list(|n| format!("\"c{n}\": {n}"))));
    assert_eq!(job.run().success().lines(), [format!("+I[{}]", list(|n| (199 - n).to_string()))]);
}
