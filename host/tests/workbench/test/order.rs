//! Lines decide what is late and what comes last, and no thread's speed does.

use super::*;

fn timed(name: &str) -> String {
    let columns =
        "s INT, ts AS TO_TIMESTAMP_LTZ(s, 0), WATERMARK FOR ts AS ts - INTERVAL '2' SECOND";
    kafka(name, columns, "'format' = 'csv', 'scan.watermark.idle-timeout' = '1ms'")
}

fn count_by_window(table: &str) -> String {
    format!(
        "SET 'parallelism.default' = '4';
         SELECT MIN(s) AS low, COUNT(*) AS n
         FROM TABLE(TUMBLE(TABLE {table}, DESCRIPTOR(ts), INTERVAL '10' SECOND))
         GROUP BY window_start, window_end"
    )
}

#[test]
fn a_row_is_late_by_the_lines_before_it_and_the_end_closes_all_windows() {
    let script = timed("t") + &count_by_window("t");
    let inputs = [("t", "1\n11\n2\n12\n3\n25")];
    let rows = [r#"{"low":1,"n":2}"#, r#"{"low":11,"n":2}"#, r#"{"low":25,"n":1}"#];
    assert_eq!(selected(&script, &inputs), rows);
    test(&Job::new(&script), &inputs, &[]).success().stderr_has("dropped a late row");
}

#[test]
fn with_two_inputs_only_its_own_lines_make_a_row_late() {
    let script = timed("a")
        + &timed("b")
        + "CREATE VIEW ab AS SELECT * FROM a UNION ALL SELECT * FROM b;"
        + &count_by_window("ab");
    // In each window: one row in time, one that closes the window before, and one too late for that.
    let lines = |offset: i32| -> String {
        let window = |at: i32| [at + offset, at + 5, at - 5].map(|s| format!("{s}\n")).concat();
        (1..=100).map(|number| window(number * 10)).collect()
    };
    let (a, b) = (lines(0), lines(1));
    let rows = Vec::from_iter((1..=100).map(|number| format!(r#"{{"low":{number}0,"n":4}}"#)));
    assert_eq!(selected(&script, &[("a", &a), ("b", &b)]), rows);
    assert_eq!(selected(&script, &[("b", &b), ("a", &a)]), rows);
}

#[test]
fn inputs_with_no_watermark_are_read_in_the_order_of_their_flags() {
    let script = ["a", "b"].map(|name| kafka(name, "s STRING", "'format' = 'raw'")).concat()
        + "SELECT LISTAGG(s, '') AS s FROM (SELECT * FROM a UNION ALL SELECT * FROM b)";
    let (a, b) = ("a\n".repeat(200), "b\n".repeat(200));
    let row = |first: &str, last: &str| [format!(r#"{{"s":"{first}{last}"}}"#).replace('\n', "")];
    assert_eq!(selected(&script, &[("a", &a), ("b", &b)]), row(&a, &b));
    assert_eq!(selected(&script, &[("b", &b), ("a", &a)]), row(&b, &a));
}

#[test]
fn a_bad_message_ends_the_inputs_that_wait_for_their_turn() {
    let script = timed("a") + &timed("b") + "SELECT * FROM a JOIN b ON a.s = b.s";
    let outcome = test(&Job::new(&script), &[("a", "1\nx"), ("b", "1")], &[]);
    outcome.exit_code(1).stderr_has("a, line 2");
}
