use mqflow_testkit::faults::Step;
use mqflow_testkit::{Job, Signal, files};

use super::{SALES, assert_shows, reset, run_for, show, stop_amid_sales};

const TWO_SOURCES: &str = "
    CREATE TABLE a (line STRING) WITH ('connector' = 'filesystem', 'path' = 'a', 'format' = 'raw',
      'source.monitor-interval' = '20ms');
    CREATE TABLE b WITH ('path' = 'b') LIKE a;
    SELECT * FROM a UNION ALL SELECT * FROM b;";

#[test]
fn one_source_goes_back_once_and_the_other_stays() {
    let job = Job::new(TWO_SOURCES);
    job.write("a/1", "a1\n");
    job.write("b/1", "b1\n");
    assert_eq!(run_for(&job, 2), ["+I[a1]", "+I[b1]"]);
    let moved = reset(&job, "a", "EARLIEST").success().stderr_has("are written again");
    assert_eq!(moved.lines(), ["Moved `a` to its earliest messages", "  file a/1: not begun"]);

    let quick = job.clone().env("MQFLOW_SET", "execution.checkpointing.interval=50ms");
    Step::PAUSE.crashing(&quick, 1).run().killed_by(Signal::KILL);
    job.write("b/2", "b2\n");
    assert_eq!(run_for(&job, 2), ["+I[a1]", "+I[b2]"]);
    job.write("a/2", "a2\n");
    assert_eq!(run_for(&job, 1), ["+I[a2]"]);
}

#[test]
fn a_table_that_now_reads_something_else_fits_once_it_is_moved() {
    let job = Job::new(TWO_SOURCES);
    for name in ["a", "b", "c"] {
        job.write(&format!("{name}/1"), name);
    }
    assert_eq!(run_for(&job, 2), ["+I[a]", "+I[b]"]);
    job.write(Job::SCRIPT, TWO_SOURCES.replace("'path' = 'b'", "'path' = 'c'"));
    job.run().exit_code(2);
    reset(&job, "b", "earliest").success();
    assert_eq!(run_for(&job, 1), ["+I[c]"]);
}

#[test]
fn replayed_rows_are_not_late_and_what_counts_twice_is_warned_of() {
    let job = stop_amid_sales(Job::new(SALES));
    (reset(&job, "sales", "earliest").success())
        .stderr_has("counts twice")
        .stderr_has("forgets its watermark, 2024-05-20 09:01:30");
    assert_shows(&job, &["file in/a: not begun\n", "`: 2 keys, "]);
    job.write("in/b", "north,0,2024-05-20 09:02:30\n");
    assert_eq!(run_for(&job, 3), ["+I[0, north, 1]", "+I[1, north, 4]", "+I[1, south, 8]"]);
}

#[test]
fn rows_that_a_sink_had_yet_to_commit_are_published_once() {
    let script = "
        CREATE TABLE lines (line STRING) WITH ('connector' = 'filesystem', 'path' = 'in', 'format' = 'raw');
        CREATE TABLE copies WITH ('path' = 'out') LIKE lines;
        INSERT INTO copies SELECT * FROM lines;";
    let job = Job::new(script);
    job.write("in/1", "first\n");
    Step::STORE.crashing(&job, 1).run().killed_by(Signal::KILL);
    assert_eq!(files::texts(&job.dir().join("out")), []);
    job.write("in/1", "second\n");
    reset(&job, "lines", "earliest").success();
    job.run().success();
    let mut texts = Vec::from_iter(files::texts(&job.dir().join("out")).into_iter().map(|it| it.1));
    texts.sort();
    assert_eq!(texts, ["first\n", "second\n"]);
}

#[test]
fn made_up_rows_start_over() {
    let job = Job::new(
        "SET 'execution.checkpointing.interval' = '50ms';
         CREATE TABLE numbers (n BIGINT) WITH ('connector' = 'datagen', 'rows-per-second' = '20',
           'fields.n.kind' = 'sequence', 'fields.n.start' = '1', 'fields.n.end' = '1000000');
         SELECT * FROM numbers WHERE n = 1;",
    );
    assert_eq!(run_for(&job, 1), ["+I[1]"]);
    assert!(!show(&job).stdout.contains("next row 0,"));
    reset(&job, "numbers", "earliest").success();
    assert_shows(&job, &["next row 0,"]);
    assert_eq!(run_for(&job, 1), ["+I[1]"]);
}

#[test]
fn a_running_job_is_left_alone() {
    let job = stop_amid_sales(Job::new(SALES));
    let running = job.spawn();
    running.wait_for_stderr("begins where the saved state says");
    reset(&job, "sales", "earliest").exit_code(2).stderr_has("stop the job first");
    assert_eq!(running.stop(Signal::TERM).success().stdout, "");
    assert_shows(&job, &["in/a: read to the end"]);
}
