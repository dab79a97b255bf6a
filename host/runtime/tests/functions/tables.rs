//! Table functions in FROM.

use mqflow_connector_api::DataType::{BigInt, Int};
use mqflow_connector_api::{Function, Value};

use crate::Case;

fn case() -> Case {
    let series = Function::table("series", |arguments, rows| {
        (1..=arguments.integer(0).unwrap_or(0)).try_for_each(|number| rows.push(&[number.into()]))
    });
    Case::new("n INT, s STRING", "1,to be\n2,\n3,or").with(series.signature([BigInt], Int))
}

#[test]
fn each_form_of_join_gives_a_row_for_each_that_the_function_makes() {
    for from in [
        "t, LATERAL TABLE(words(s))",
        "t, LATERAL TABLE(words(t.s)) AS w",
        "t CROSS JOIN LATERAL TABLE(words(s)) AS w (word, length)",
        "t JOIN LATERAL TABLE(default_database.words(s)) ON TRUE",
        "t, TABLE(words(s))",
    ] {
        let query = format!("SELECT ROW(n, word, length) FROM {from}");
        assert_eq!(case().texts(&query), ["(1, to, 2)", "(1, be, 2)", "(3, or, 2)"], "{from}");
    }
    assert_eq!(case().texts("SELECT x FROM TABLE(series(2)) AS x"), ["1", "2"]);
    let query = "SELECT ROW(n, x) FROM t, LATERAL TABLE(series(2)) AS u (x) WHERE n = x";
    assert_eq!(case().texts(query), ["(1, 1)", "(2, 2)"]);
}

#[test]
fn a_left_join_keeps_a_row_that_makes_none() {
    let query = "SELECT ROW(n, w) FROM t LEFT JOIN LATERAL TABLE(words(s)) AS u (w, size) ON";
    let all = ["(1, to)", "(1, be)", "(2, NULL)", "(3, or)"];
    assert_eq!(case().texts(&format!("{query} TRUE")), all);
    assert_eq!(case().texts(&format!("{query} w = 'be'")), ["(1, be)", "(2, NULL)", "(3, NULL)"]);
}

#[test]
fn a_guard_on_its_rows_keeps_a_call_on_the_row_before_from_failing() {
    let query = "SELECT CASE WHEN word = 'or' THEN divide(CHAR_LENGTH(s), n - 1) ELSE 0 END
                 FROM t, LATERAL TABLE(words(s))";
    assert_eq!(case().texts(query), ["0", "0", "1"]);
}

#[test]
fn it_runs_before_and_after_state() {
    let query = "SET 'execution.runtime-mode' = 'batch';
        SELECT SUM(x) FROM (SELECT COUNT(*) AS c FROM t, LATERAL TABLE(words(s))),
          LATERAL TABLE(series(c)) AS u (x)";
    assert_eq!(case().texts(query), ["6"]);
}

#[test]
fn a_wrong_row_or_function_is_named() {
    let wide = Function::table("wide", |_, rows| rows.push(&[Value::Null, Value::Null]));
    let parts = ["`wide` failed", "2 values for 1 columns"];
    case().with(wide.signature([], Int)).fails("SELECT n FROM t, LATERAL TABLE(wide())", &parts);
    case().fails("SELECT n FROM t, LATERAL TABLE(mask(s))", &["is a scalar function"]);
    case().fails("SELECT n FROM t, LATERAL TABLE(absent(s))", &["`absent`", "CREATE FUNCTION"]);
}

#[test]
fn a_function_that_never_ends_is_stopped() {
    let endless = Function::table("endless", |_, rows| {
        let large = vec![0; 32 << 20];
        loop {
            rows.push(&[large.as_slice().into()])?;
        }
    });
    let endless = endless.signature([], mqflow_connector_api::DataType::Bytes);
    let query = "SELECT n FROM t, LATERAL TABLE(endless())";
    Case::new("n INT", "1").with(endless).fails(query, &["256 MiB of one row"]);
}
