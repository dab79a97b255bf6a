//! Functions in a real library: panics, checkpoints, and `check`.

use std::{env, fs};

use mqflow_testkit::Job;

use crate::windows::{SALES, run_until, sales};
use crate::{json_files, numbers, published};

/// Cargo builds the example beside this program, as one of its dependencies.
fn job(script: &str) -> Job {
    let library = env::current_exe().unwrap().with_file_name("libmqflow_example_functions.so");
    let job =
        Job::new(script).env("MQFLOW_PLUGINS_DIR", "plugins").env("MQFLOW_STATE_DIR", "state");
    job.write("plugins/example.so", fs::read(library).unwrap());
    job
}

#[test]
fn a_panic_is_a_dead_letter_before_state_and_a_failure_after_it() {
    let head = format!(
        "CREATE FUNCTION divide AS 'example.Divide'; CREATE FUNCTION words AS 'example.Words';
         CREATE TABLE t (n INT) WITH ('connector' = 'filesystem', 'path' = 'in', 'format' = 'csv',
           'dead-letter.table' = 'dead'); {}",
        json_files("dead", "error STRING")
    );
    let run = |query: &str| {
        let job = job(&format!("{head} {query}"));
        job.write("in/a", "2\n0\n3\n");
        (job.run(), published(&job, "dead"))
    };
    let cause = ["the function `example.Divide` failed", "attempt to divide by zero"];

    let (outcome, letters) = run("SELECT divide(6, n), word FROM t, LATERAL TABLE(words('a'))");
    assert_eq!(outcome.success().lines(), ["+I[3, a]", "+I[2, a]"]);
    assert!(letters.len() == 1 && cause.iter().all(|it| letters[0].contains(it)), "{letters:?}");

    let (outcome, _) = run("SELECT divide(6, MIN(n)) FROM t");
    outcome.exit_code(1).stderr_has(cause[0]).stderr_has(cause[1]);
}

#[test]
fn an_accumulator_is_restored_and_another_function_is_refused() {
    let script = format!(
        "CREATE FUNCTION mean AS 'example.WeightedAverage'; {SALES}
         SELECT MINUTE(window_start), mean(qty, qty)
         FROM TABLE(TUMBLE(TABLE sales, DESCRIPTOR(ts), INTERVAL '1' MINUTE))
         GROUP BY window_start, window_end, shop"
    );
    let job = job(&script);
    job.write("in/a", sales(&[(1, 0), (2, 1)]));
    assert_eq!(run_until(&job, &[], "+I[0,").lines(), ["+I[0, 1.0]"]);

    job.write(Job::SCRIPT, script.replace("mean(qty, qty)", "AVG(qty)"));
    let changed = "aggregate functions changed from `example.WeightedAverage`(DOUBLE, BIGINT)";
    job.run().exit_code(2).stderr_has(changed);

    job.write(Job::SCRIPT, script.replace("mean", "renamed"));
    job.write("in/b", sales(&[(6, 1), (8, 2)]));
    assert_eq!(run_until(&job, &[], "+I[1,").lines(), ["+I[1, 5.0]"]);
}

#[test]
fn check_opens_no_function_and_a_run_that_cannot_open_one_reads_nothing() {
    let job = job(&format!(
        "SET 'pipeline.global-job-parameters' = 'mask:long';
         CREATE FUNCTION mask AS 'example.Mask'; {} SELECT id, mask('a') FROM numbers",
        numbers(3, 1000)
    ));
    job.check().success();
    assert_eq!(job.run().exit_code(1).stderr_has("must be one character").stdout, "");
}
