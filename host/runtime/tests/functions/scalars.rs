//! Scalar functions: their types, their errors, and when they run.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use mqflow_connector_api::DataType::{BigInt, Double, Int, String as Text};
use mqflow_connector_api::{DataType, Function, Signature, Value};

use crate::{Case, table, texts};

/// Expressions of every type, and nested ones.
pub const VALUES: [&str; 19] = [
    "TRUE",
    "CAST(-7 AS TINYINT)",
    "70000",
    "CAST(1.5 AS FLOAT)",
    "-1.5E300",
    "12.30",
    "'é'",
    "x'00ff'",
    "DATE '1969-12-31'",
    "TIME '01:02:03.456'",
    "TIMESTAMP '1900-01-02 03:04:05.123456789'",
    "TO_TIMESTAMP_LTZ(1234, 3)",
    "INTERVAL '3' MONTH",
    "INTERVAL '3' SECOND",
    "ARRAY[1, NULL]",
    "MAP['a', DATE '2020-01-01']",
    "ROW(1.5, ARRAY['x'])",
    "CAST(NULL AS STRING)",
    "CAST(9007199254740993 AS BIGINT)",
];

pub fn same_type(given: &[DataType]) -> mqflow_connector_api::FunctionResult<Signature> {
    let first = given.first().ok_or("it needs an argument")?;
    Ok(Signature::new(given, first.clone()))
}

fn numbers() -> Case {
    Case::new("n INT", "1\n2\n3")
}

fn same() -> Function {
    Function::scalar("same", |arguments| Ok(arguments[0].clone())).bind(same_type)
}

/// Gives 1, 2, 3 and so on.
fn counter() -> Function {
    let calls = AtomicI64::new(1);
    Function::scalar("counter", move |_| Ok(calls.fetch_add(1, Ordering::Relaxed).into()))
        .signature([], BigInt)
}

#[test]
fn a_value_of_every_type_comes_back_as_it_went() {
    for value in VALUES {
        let query = format!("SELECT ROW(same({value}, n, n, n, n)) FROM t");
        let plain = numbers().texts(&format!("SELECT ROW({value}) FROM t"));
        assert_eq!(numbers().with(same()).texts(&query), plain);
    }
}

#[test]
fn a_call_takes_the_exact_overload_or_else_the_first_that_it_casts_to() {
    let case = || {
        let open =
            |context: &mqflow_connector_api::FunctionContext| Ok(context.signature.to_string());
        let which = Function::scalar_with("which", open, |own, _| Ok(own.clone().into()))
            .signature([BigInt], Text)
            .signature([Double], Text)
            .signature([Int], Text)
            .variadic([Text, BigInt], Text);
        Case::new("n INT", "1").with(which)
    };
    for (arguments, chosen) in [
        ("n", "INT"),
        ("CAST(n AS SMALLINT)", "BIGINT"),
        ("1.5", "DOUBLE"),
        ("NULL", "BIGINT"),
        ("'a'", "STRING"),
        ("'a', n, 2", "STRING, BIGINT, BIGINT"),
    ] {
        let chosen = format!("({chosen}) -> STRING");
        assert_eq!(case().texts(&format!("SELECT which({arguments}) FROM t")), [chosen]);
    }
    let listed = "it takes (BIGINT) or (DOUBLE) or (INT) or (STRING, BIGINT...)";
    case().fails("SELECT which(TRUE) FROM t", &["`which` does not take (BOOLEAN)", listed]);
    case().fails("SELECT which() FROM t", &[listed]);
    numbers().with(same()).fails("SELECT same() FROM t", &["it needs an argument"]);
    numbers().with(same()).fails("SELECT same(NULL) FROM t", &["a type that no column can have"]);
}

#[test]
fn a_function_opens_with_the_jobs_parameters() {
    let query = "SELECT mask(s) FROM t";
    let set = |setting: &str| format!("SET 'pipeline.global-job-parameters{setting}; {query}");
    let case = || Case::new("s STRING", "abc");
    assert_eq!(case().texts(query), ["***"]);
    assert_eq!(case().texts(&set("' = 'a:b,mask:#'")), ["###"]);
    assert_eq!(case().texts(&set(".mask' = ':'")), [":::"]);
    case().fails(&set("' = 'mask:##'"), &["`example.Mask` failed: while opening", "one character"]);
    case().fails(&set("' = 'mask'"), &["key:value"]);
}

#[test]
fn calls_of_one_signature_share_a_set_up_that_ends_with_the_job() {
    let held = Arc::new(());
    let weak = Arc::downgrade(&held);
    let holders = Function::scalar_with(
        "holders",
        move |_| Ok(weak.upgrade().ok_or("gone")?),
        |own, _| Ok(Value::Integer(Arc::strong_count(own) as i64 - 1)),
    );
    let query = "SELECT holders(n) * holders(n + 1) FROM t";
    assert_eq!(numbers().with(holders.signature([Int], Int)).texts(query), ["1"; 3]);
    assert_eq!(Arc::strong_count(&held), 1);
}

#[test]
fn an_error_or_a_result_of_another_type_is_a_dead_letter() {
    let parse = Function::scalar("parse", |arguments| match arguments.text(0) {
        Some("text") => Ok("text".into()),
        text => Ok(Value::Integer(text.unwrap_or_default().parse()?)),
    });
    let statements = table("dead", "error STRING", ", 'format' = 'raw'")
        + &table("good", "n INT", ", 'format' = 'csv'")
        + "INSERT INTO good SELECT parse(s) FROM t";
    let case =
        Case::new("s STRING", "1\nx\n3\ntext\n5000000000\n6").with(parse.signature([Text], Int));
    let output = case.run(", 'dead-letter.table' = 'dead'", &statements).unwrap();
    assert_eq!(texts(&output, "good"), ["1", "3", "6"]);
    let causes = ["invalid digit", "the Text value", "does not fit INT"];
    assert_eq!(texts(&output, "dead").len(), causes.len());
    for (letter, cause) in texts(&output, "dead").iter().zip(causes) {
        assert!(
            letter.contains("the function `parse` failed") && letter.contains(cause),
            "{letter}"
        );
    }
}

#[test]
fn a_function_that_a_guard_excludes_is_not_called() {
    let case = || Case::new("n INT", "2\n0\n3");
    let query = "SELECT CASE WHEN n <> 0 THEN divide(6, n) WHEN n > 5 THEN divide(1, 0) ELSE 0 END";
    assert_eq!(case().texts(&format!("{query} FROM t")), ["3", "0", "2"]);
    assert_eq!(case().texts("SELECT n FROM t WHERE n <> 0 AND divide(6, n) = 2"), ["3"]);
}

#[test]
fn a_non_deterministic_call_runs_for_each_row_and_place() {
    let case = || numbers().with(counter().non_deterministic());
    assert_eq!(case().texts("SELECT counter() FROM t"), ["1", "2", "3"]);
    assert_eq!(case().texts("SELECT counter() = counter() FROM t"), ["FALSE"; 3]);
    assert_eq!(case().texts("SELECT c = c FROM (SELECT counter() AS c FROM t)"), ["TRUE"; 3]);
}

#[test]
fn planning_calls_nothing() {
    let statements = "EXPLAIN INSERT INTO t SELECT CAST(counter() AS INT); CREATE VIEW v AS SELECT counter() AS c; SELECT c FROM v";
    assert_eq!(numbers().with(counter()).texts(statements), ["1"]);
}

#[test]
fn large_results_come_a_few_rows_at_a_time() {
    let large = Function::scalar("large_text", |arguments| {
        Ok("x".repeat((5 << 20) + arguments.integer(0).unwrap_or(0) as usize).into())
    });
    let query = "SELECT CHAR_LENGTH(large_text(n)) - 5242880 FROM t";
    assert_eq!(numbers().with(large.signature([Int], Text)).texts(query), ["1", "2", "3"]);
}
