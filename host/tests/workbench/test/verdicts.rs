//! What passes, what fails, and what is a wrong call.

use super::*;

const ORDERS: [(&str, &str); 1] = [(
    "orders",
    r#"{"shop":"north","amount":1}
       {"shop":"south","amount":2.5}
       {"shop":"north","amount":3}"#,
)];
const TOTALS: &str = "{\"shop\":\"north\",\"total\":4.00}\n{\"shop\":\"south\",\"total\":2.50}\n";

fn totals() -> Job {
    Job::new(
        &(kafka("orders", "shop STRING, amount DECIMAL(10, 2)", JSON)
            + &table(
                "totals",
                "shop STRING PRIMARY KEY NOT ENFORCED, total DECIMAL(38, 2)",
                DATABASE,
            )
            + "INSERT INTO totals SELECT shop, SUM(amount) FROM orders GROUP BY shop"),
    )
}

fn expecting(rows: &str) -> Outcome {
    let job = totals();
    job.write("want", rows);
    test(&job, &ORDERS, &["--expect", "totals=want"])
}

#[test]
fn final_rows_pass_in_any_order_and_spelling() {
    let rows = "{\"total\": 2.5000, \"shop\": \"south\"}\n{\"shop\":\"n\\u006frth\",\"total\":4}";
    let outcome = expecting(rows).success();
    assert_eq!(outcome.stdout, "totals: 2 rows, as in want\n");
}

#[test]
fn a_failure_shows_the_rows_and_columns_that_differ() {
    let outcome = expecting("{\"shop\":\"north\",\"total\":5}\n{\"shop\":\"west\"}").exit_code(1);
    for part in [
        "totals: 2 rows, NOT as in want",
        "1 row changed, in `total`",
        "| expected | north | » 5.00 |\n| actual   | north | » 4.00 |",
        "| expected | west | <NULL> |",
        "| actual | south | 2.50  |",
    ] {
        assert!(outcome.stdout.contains(part), "{part} is not in {outcome}");
    }
    expecting(&TOTALS.repeat(2)).exit_code(1).stderr_has("the rows of `totals` differ");
    expecting("").exit_code(1);
}

#[test]
fn a_slip_in_an_expected_file_is_named_with_its_line() {
    for (row, error) in [
        (r#"{"shop":"a","totl":1}"#, "there is no field `totl`\nhelp: did you mean 'total'?"),
        (r#"{"total":4.004}"#, "in `total`: `4.004` is no DECIMAL(38, 2)"),
        (r#"{"shop":1}"#, "in `shop`: `1` is no STRING"),
        (r#"{"shop":"a","shop":"b"}"#, "the field `shop` comes twice"),
        (r#"{"shop":"a"},"#, "not JSON"),
        ("[1]", "`[1]` is not a JSON object"),
        (&"[".repeat(100_000), "the JSON nests deeper than the limit"),
    ] {
        let outcome = expecting(&format!("{{}}\n\n{row}")).exit_code(2);
        outcome.stderr_has(&format!("want, line 3: {error}"));
    }
}

#[test]
fn update_writes_sorted_rows_and_only_after_a_good_run() {
    let (job, flags) = (totals(), ["--expect", "totals=new/want", "--update"]);
    test(&job, &ORDERS, &flags[..2]).exit_code(2).stderr_has("--update writes it");
    assert_eq!(
        test(&job, &ORDERS, &flags).success().stdout,
        "totals: 2 rows, written to new/want\n"
    );
    assert_eq!(test(&job, &ORDERS, &flags).success().stdout, "totals: 2 rows, as in new/want\n");
    let outcome = test(&job, &[("orders", "{\"amount\":9,\"shop\":\"a\"}\noops")], &flags);
    outcome.exit_code(1).stderr_has("table `orders`, orders, line 2");
    assert_eq!(read(&job, "new/want"), TOTALS);
    assert_eq!(job.dir().join("new").read_dir().unwrap().count(), 1);
    assert!(!job.dir().join(".mqflow").exists());
}

#[test]
fn update_overwrites_no_input_and_no_script() {
    let job = totals();
    for file in ["totals=./orders", "totals=job.sql"] {
        let outcome = test(&job, &ORDERS, &["--expect", file, "--update"]);
        outcome.exit_code(2).stderr_has("the command names it twice");
    }
    assert_eq!(read(&job, "orders"), ORDERS[0].1);
}

#[test]
fn a_sink_with_no_expectation_is_mentioned() {
    let outcome = test(&totals(), &ORDERS, &[]).success();
    assert_eq!(outcome.stdout, "totals: 2 rows, not checked: add --expect totals=FILE\n");
}

#[test]
fn a_wrong_call_names_its_fix() {
    let job = totals();
    test(&job, &[], &[]).exit_code(2).stderr_has("add --input orders=FILE");
    test(&job, &[("ordrs", "")], &[]).exit_code(2).stderr_has("did you mean 'orders'?");
    for (flags, error) in [
        (&["--expect", "total=x"][..], "did you mean 'totals'?"),
        (&["--expect", "totals=x", "totals=y"], "a table has one file"),
        (&["--input", "orders=absent"], "cannot read absent"),
        (&["--input", "orders"], "write TABLE=FILE"),
        (&["--update"], "--expect"),
        (&["--now", "noon"], "such as '2025-06-30 12:00:00'"),
    ] {
        test(&job, &ORDERS, flags).exit_code(2).stderr_has(error);
    }
    let misspelt = kafka("t", "a INT", "'format' = 'json', 'scan.startup.mod' = 'x'");
    let outcome = test(&Job::new(&(misspelt + "SELECT * FROM t")), &[("t", "")], &[]);
    outcome.exit_code(2).stderr_has("scan.startup.mode");
}

#[test]
fn a_value_that_the_sinks_format_refuses_fails_the_test() {
    let script = kafka("counts", "m MAP<STRING, INT>", JSON)
        + "INSERT INTO counts SELECT MAP[CAST(NULL AS STRING), 1]";
    test(&Job::new(&script), &[], &[]).exit_code(1).stderr_has("cannot write table `counts`");
}

#[test]
fn dead_letters_are_rows_like_any_others() {
    let columns = "payload STRING, source_position STRING, failed_at TIMESTAMP_LTZ(3)";
    let job = Job::new(
        &(kafka("t", "n STRING", "'format' = 'json', 'dead-letter.table' = 'rejected'")
            + &kafka("rejected", columns, JSON)
            + "SELECT CAST(n AS INT) AS n FROM t"),
    );
    let inputs = [("t", "oops\n{\"n\":\"1\"}\n{\"n\":\"x\"}")];
    assert_eq!(rows_with(&job, &inputs, FIRST_SELECT, &[]), [r#"{"n":1}"#]);
    assert_eq!(
        rows_with(&job, &inputs, "rejected", &[]),
        [
            r#"{"payload":"oops","source_position":"t, line 1","failed_at":"2025-01-01 00:00:00Z"}"#,
            r#"{"payload":"{\"n\":\"x\"}","source_position":"t, line 3","failed_at":"2025-01-01 00:00:00Z"}"#,
        ]
    );
}
