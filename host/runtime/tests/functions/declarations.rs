//! `CREATE FUNCTION`, and which function a name means.

use std::collections::BTreeMap;

use mqflow_connector_api::{DataType, Function};
use mqflow_planner::{Answer, Environment, plan_with};
use mqflow_runtime::registry::Registry;

use crate::Case;

/// With the functions `one` and `two`, which give their own names.
fn case() -> Case {
    let named = |name: &'static str| {
        Function::scalar(name, move |_| Ok(name.into()))
            .signature([DataType::String], DataType::String)
    };
    Case::new("s STRING", "a").with(named("one").alias("com.acme.One")).with(named("two"))
}

#[test]
fn each_form_of_declaration_finds_the_class() {
    for declaration in [
        "CREATE FUNCTION f AS 'one'",
        "create temporary function F as 'com.acme.One' language java",
        "CREATE TEMPORARY SYSTEM FUNCTION IF NOT EXISTS `f` AS 'one' LANGUAGE PYTHON",
        "CREATE FUNCTION default_catalog.default_database.f AS 'one' USING JAR 'a.jar', JAR 'b.jar'",
        "CREATE FUNCTION f AS 'one'; CREATE FUNCTION IF NOT EXISTS f AS 'absent'",
        "CREATE FUNCTION f AS 'two'; ALTER FUNCTION f AS 'one' LANGUAGE SCALA",
        "CREATE FUNCTION f AS 'two'; DROP FUNCTION f; DROP FUNCTION IF EXISTS f;
         ALTER FUNCTION IF EXISTS f AS 'two'; CREATE FUNCTION f AS 'one'",
    ] {
        assert_eq!(case().texts(&format!("{declaration}; SELECT f(s) FROM t")), ["one"]);
    }
}

#[test]
fn a_name_means_a_system_then_a_built_in_then_a_temporary_then_a_permanent_function() {
    for (statements, expected) in [
        ("CREATE TEMPORARY SYSTEM FUNCTION upper AS 'one'; SELECT UPPER(s)", "one"),
        ("CREATE TEMPORARY SYSTEM FUNCTION max AS 'one'; SELECT MAX(s)", "one"),
        ("CREATE TEMPORARY FUNCTION upper AS 'one'; SELECT upper(s)", "A"),
        ("CREATE FUNCTION upper AS 'one'; SELECT default_database.upper(s)", "one"),
        ("CREATE TEMPORARY FUNCTION one AS 'two'; SELECT one(s)", "two"),
        ("CREATE TEMPORARY SYSTEM FUNCTION one AS 'two'; SELECT default_database.one(s)", "one"),
        (
            "CREATE TEMPORARY FUNCTION one AS 'two'; DROP TEMPORARY FUNCTION one; SELECT one(s)",
            "one",
        ),
    ] {
        assert_eq!(case().texts(&format!("{statements} FROM t")), [expected], "{statements}");
    }
}

#[test]
fn a_view_and_a_computed_column_keep_the_functions_of_their_database() {
    let script = "ALTER TABLE t ADD c AS one(s); CREATE VIEW v AS SELECT one(s) || c AS x FROM t;
        CREATE DATABASE d; USE d; CREATE FUNCTION one AS 'two';
        CREATE VIEW default_database.w AS SELECT x || one(x) AS y FROM default_database.v;
        USE default_database; SELECT y FROM w";
    assert_eq!(case().texts(script), ["oneonetwo"]);
}

#[test]
fn a_faulty_declaration_or_call_says_what_to_do() {
    for (statements, parts) in [
        ("CREATE FUNCTION one AS 'two'; SELECT s", &["`one` already exists"][..]),
        ("DROP TEMPORARY FUNCTION one; SELECT s", &["no temporary function `one`"]),
        ("CREATE FUNCTION d.f AS 'one'; SELECT s", &["no database `d`"]),
        (
            "CREATE DATABASE d; CREATE FUNCTION d.f AS 'one'; DROP DATABASE d; SELECT s",
            &["CASCADE"],
        ),
        ("CREATE FUNCTION f AS 'com.acme.Ones'; SELECT s", &["did you mean 'com.acme.One'"]),
        ("SELECT maask(s)", &["did you mean `mask`"]),
        ("SELECT words(s)", &["is a table function", "LATERAL TABLE(words("]),
        ("SELECT one(s) OVER (ORDER BY s)", &["is a scalar function"]),
    ] {
        case().fails(&format!("{statements} FROM t"), parts);
    }
    let rival = Function::scalar("three", |_| Ok("".into())).alias("one");
    case().with(rival).fails("SELECT s FROM t", &["two functions stand for the class 'one'"]);
}

#[test]
fn every_missing_class_is_reported_once_with_how_to_make_it() {
    let script = "CREATE TABLE t (s STRING);
        CREATE FUNCTION my_mask AS 'com.acme.Mask'; CREATE FUNCTION b AS 'B'; CREATE FUNCTION c AS 'C';
        CREATE TEMPORARY SYSTEM FUNCTION upper_case AS 'example.Upper';
        SELECT my_mask(s), default_database.MY_MASK(s) FROM t;
        SELECT * FROM t, LATERAL TABLE(b(s));
        SELECT c(s) OVER (ORDER BY s) FROM t;
        SHOW USER FUNCTIONS LIKE 'u%'";
    let mut registry = Registry::default();
    registry.add_functions(mqflow_example_functions::functions(), None);
    let environment = Environment { variable: &|_| None, overrides: &BTreeMap::new() };
    let (job, faults) = plan_with(script, &environment, &registry.library());
    let places = Vec::from_iter(faults.iter().map(|fault| &script[fault.span.clone()]));
    assert_eq!(places, ["'com.acme.Mask'", "'B'", "'C'"]);
    let help = faults[0].help.as_deref().unwrap();
    assert!(help.contains("`mqflow plugins new my-mask --kind function`"), "{help}");
    assert!(matches!(&job.answers[..], [Answer::Rows { rows, .. }] if *rows == [["upper_case"]]));
}
