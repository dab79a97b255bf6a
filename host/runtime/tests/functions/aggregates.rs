//! Aggregate functions in each operator that takes them.

use std::sync::atomic::{AtomicUsize, Ordering};

use mqflow_connector_api::DataType::{BigInt, String as Text};
use mqflow_connector_api::{AggregateFunction, Arguments, Function, FunctionResult, Value};
use serde::{Deserialize, Serialize, Serializer};

use crate::Case;
use crate::scalars::{VALUES, same_type};

const BATCH: &str = "SET 'execution.runtime-mode' = 'batch';";
const SECONDS: &str = "TABLE t, DESCRIPTOR(ts), INTERVAL '2' SECOND";
const BY_WINDOW: &str = "GROUP BY k, window_start, window_end";

/// Lists its arguments as text. It can neither retract nor merge.
#[derive(Clone)]
struct Listing;

impl AggregateFunction for Listing {
    type Accumulator = String;

    fn accumulate(&self, list: &mut String, arguments: Arguments<'_>) -> FunctionResult {
        if arguments[0].as_text() == Some("bad") {
            return Err("that is bad".into());
        }
        *list += &format!("{:?};", arguments[0]);
        Ok(())
    }

    fn value<'a>(&self, list: &'a String) -> FunctionResult<Value<'a>> {
        Ok(list.as_str().into())
    }
}

fn case() -> Case {
    let columns = "k INT, v DOUBLE, at_second INT, ts AS TO_TIMESTAMP_LTZ(at_second, 0), \
                   WATERMARK FOR ts AS ts";
    let line = |at: usize| format!("{},{},{}\n", at % 3, at * at % 7, at + at / 10 * 9);
    let listing = Function::aggregate("my_rank", Listing)
        .bind(|given| Ok(mqflow_connector_api::Signature::new(given, Text)));
    Case::new(columns, &String::from_iter((0..30).map(line))).with(listing)
}

/// Each has `{}` for an aggregate of `v`.
fn queries() -> [String; 11] {
    let window = |call: String| format!("SELECT {{}} FROM TABLE({call}) {BY_WINDOW}");
    let over = |frame| format!("SELECT {{}} OVER (PARTITION BY k ORDER BY ts {frame}) FROM t");
    [
        format!("{BATCH} SELECT {{}} FROM t GROUP BY k"),
        window(format!("TUMBLE({SECONDS})")),
        over(""),
        "SELECT m FROM t MATCH_RECOGNIZE (PARTITION BY k ORDER BY ts MEASURES {} AS m
           PATTERN (A{2} B) DEFINE B AS B.v >= 0)"
            .into(),
        window(format!("HOP({SECONDS}, INTERVAL '8' SECOND)")),
        window(format!("CUMULATE({SECONDS}, INTERVAL '8' SECOND)")),
        "SELECT {} FROM t GROUP BY k, SESSION(ts, INTERVAL '4' SECOND)".into(),
        over("ROWS 2 PRECEDING"),
        over("RANGE INTERVAL '5' SECOND PRECEDING"),
        format!("{BATCH} SELECT {{}} FROM (SELECT SUM(v) AS v FROM t GROUP BY k)"),
        format!("{BATCH} SELECT {{}} FROM (SELECT SUM(v) AS v FROM t GROUP BY k) GROUP BY v > 20"),
    ]
}

#[track_caller]
fn assert_same(query: &str, own: &str, built_in: &str) {
    let [mut own, mut built_in] = [own, built_in].map(|it| case().texts(&query.replace("{}", it)));
    own.sort();
    built_in.sort();
    assert!(own == built_in && !own.is_empty(), "{query}: {own:?} against {built_in:?}");
}

#[test]
fn it_agrees_with_a_built_in_function_in_every_operator() {
    for query in queries() {
        assert_same(&query, "WeightedAverage(v, 1)", "AVG(v)");
    }
}

#[test]
fn accumulators_survive_several_threads_and_a_spill_to_disk() {
    let lines = String::from_iter((0..12_000).map(|at| format!("{},{at}\n", at % 6_000)));
    let query = format!(
        "SET 'parallelism.default' = '3'; SET 'mqflow.state.memory-mb' = '1'; {BATCH}
         SELECT COUNT(*) FROM (SELECT k, WeightedAverage(v, 1) AS m FROM t GROUP BY k)
         WHERE m = k + 3000"
    );
    assert_eq!(Case::new("k INT, v DOUBLE", &lines).texts(&query), ["6000"]);
}

#[test]
fn it_takes_distinct_and_filter() {
    for query in queries().iter().filter(|it| !it.contains("MATCH") && !it.contains("OVER")) {
        assert_same(query, "WeightedAverage(DISTINCT v, 1)", "AVG(DISTINCT v)");
        let filter = "FILTER (WHERE v > 1)";
        assert_same(query, &format!("WeightedAverage(v, 1) {filter}"), &format!("AVG(v) {filter}"));
    }
}

#[test]
fn a_query_that_needs_a_missing_method_is_refused() {
    for (index, query) in queries().iter().enumerate() {
        let query = query.replace("{}", "my_rank(v)");
        match index {
            ..4 => assert!(case().texts(&query)[0].starts_with("Float("), "{query}"),
            4..7 => case().fails(&query, &["`my_rank` has no `merge`", "MERGES"]),
            _ => case().fails(&query, &["`my_rank` has no `retract`", "RETRACTS"]),
        }
    }
    assert!(case().texts(&queries()[4].replace("{}", "my_rank(DISTINCT v)"))[0].contains("Float("));
}

#[test]
fn every_operator_passes_the_same_values_and_nulls_too() {
    for value in VALUES {
        let first = "FROM (SELECT * FROM t WHERE at_second = 0)";
        let by_column = case().texts(&format!("{BATCH} SELECT my_rank({value}) {first}"));
        let by_row = case().texts(&format!("SELECT my_rank({value}) OVER (ORDER BY ts) {first}"));
        assert!(by_row == by_column && by_row[0].ends_with(';'), "{by_row:?} {by_column:?}");
    }
}

#[test]
fn an_error_or_a_result_of_another_type_fails_the_job_and_names_the_function() {
    let parts = ["the function `my_rank` failed: that is bad"];
    case().fails(&format!("{BATCH} SELECT my_rank('bad') FROM t"), &parts);
    let wrong = Function::aggregate("wrong", Listing).bind(same_type);
    let parts = ["`wrong` failed: in its result", "does not fit INT"];
    case().with(wrong).fails(&format!("{BATCH} SELECT wrong(k) FROM t"), &parts);
}

static STORED_VALUES: AtomicUsize = AtomicUsize::new(0);

#[derive(Default, Deserialize)]
struct Counted(Vec<i64>);

impl Serialize for Counted {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        STORED_VALUES.fetch_add(self.0.len(), Ordering::Relaxed);
        self.0.serialize(to)
    }
}

#[derive(Clone)]
struct Keeper;

impl AggregateFunction for Keeper {
    type Accumulator = Counted;

    fn accumulate(&self, kept: &mut Counted, arguments: Arguments<'_>) -> FunctionResult {
        kept.0.extend(arguments.integer(0));
        Ok(())
    }

    fn value<'a>(&self, kept: &'a Counted) -> FunctionResult<Value<'a>> {
        Ok(Value::Integer(kept.0.len() as i64))
    }
}

#[test]
fn a_large_accumulator_is_not_copied_for_each_row() {
    const ROWS: usize = 10_000;
    let keeper = Function::aggregate("keeper", Keeper).signature([BigInt], BigInt);
    let case = Case::new("n BIGINT", &"1000000\n".repeat(ROWS)).with(keeper);
    let query =
        format!("SET 'execution.checkpointing.interval' = '1h'; {BATCH} SELECT keeper(n) FROM t");
    assert_eq!(case.texts(&query), [ROWS.to_string()]);
    assert!(STORED_VALUES.load(Ordering::Relaxed) < 10 * ROWS);
}
