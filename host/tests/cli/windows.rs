//! A job with windows: stops, late rows, failures after state, previews and plans.

use mqflow_testkit::{Job, Outcome, Server, Signal, wait_until};

use crate::published;

pub const SALES: &str = "
    CREATE TABLE sales (shop STRING, qty INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts)
    WITH ('connector' = 'filesystem', 'path' = 'in', 'format' = 'csv',
      'scan.watermark.emit.strategy' = 'on-event', 'source.monitor-interval' = '20ms');
    CREATE TABLE totals (at_minute BIGINT, shop STRING, total INT) WITH ('connector' = 'print');";
pub const TOTALS: &str = "
    INSERT INTO totals SELECT MINUTE(window_start), shop, SUM(qty)
    FROM TABLE(TUMBLE(TABLE sales, DESCRIPTOR(ts), INTERVAL '1' MINUTE))
    GROUP BY window_start, window_end, shop;";

/// Each is a quantity that the shop `north` sold, and the minute when it did.
pub fn sales(rows: &[(i32, u32)]) -> String {
    rows.iter().map(|(qty, minute)| format!("north,{qty},2024-05-20 09:{minute:02}:30\n")).collect()
}

/// Runs the job until it has printed `text`, and stops it.
#[track_caller]
pub fn run_until(job: &Job, flags: &[&str], text: &str) -> Outcome {
    let running = job.spawn_mqflow(&[&["run", Job::SCRIPT], flags].concat());
    running.wait_for_stdout(text);
    running.stop(Signal::TERM).success()
}

/// It has closed minute 0, and holds a total of 2 for minute 1. Its next file adds 4 to that.
pub fn stopped_job() -> Job {
    let job = Job::new(&[SALES, TOTALS].concat()).env("MQFLOW_STATE_DIR", "state");
    job.write("in/a", sales(&[(1, 0), (2, 1)]));
    assert_eq!(run_until(&job, &[], "+I[0,").lines(), ["+I[0, north, 1]"]);
    job.write("in/b", sales(&[(4, 1), (8, 2)]));
    job
}

fn bounded(script: &str) -> String {
    script.replace(", 'source.monitor-interval' = '20ms'", "")
}

#[test]
fn a_stop_closes_no_window_and_a_start_at_another_parallelism_goes_on_with_it() {
    let outcome = run_until(&stopped_job(), &["--set", "parallelism.default=3"], "+I[1,");
    let rows: Vec<_> = outcome.lines().iter().map(|line| &line[3..]).collect();
    assert_eq!(rows, ["+I[1, north, 6]"], "{outcome}");
}

#[test]
fn the_end_of_input_closes_every_window_commits_it_and_leaves_no_state() {
    let files = "'connector' = 'filesystem', 'path' = 'out', 'format' = 'csv'";
    let job = Job::new(&bounded(&[SALES, TOTALS].concat()).replace("'connector' = 'print'", files));
    job.write("in/a", sales(&[(1, 0), (2, 1), (4, 1)]));
    job.run().success();
    assert_eq!(published(&job, "out"), ["0,north,1", "1,north,6"]);
    assert!(!job.dir().join(".mqflow").exists());
}

#[test]
fn a_late_row_is_logged_and_counted_and_a_closed_window_stays_closed_after_a_restart() {
    let job = stopped_job().env("MQFLOW_METRICS_ADDRESS", "127.0.0.1:0");
    job.write("in/b", sales(&[(16, 0), (32, 0)]));
    let running = job.spawn();
    let logged = running.wait_for_stderr("dropped a late row");
    let times = "its time is 2024-05-20 09:00:30, and the watermark 2024-05-20 09:01:30";
    assert!(logged.ends_with(times), "{logged}");
    let (server, name) = (Server::of(&running), logged.split('`').nth(1).unwrap());
    for (metric, expected) in [("late_rows_total", 2.0), ("state_keys", 1.0)] {
        let series = format!("mqflow_{metric}{{operator=\"{name}\"}}");
        wait_until(&series, || server.value(&series) == Some(expected));
    }
    let outcome = running.stop(Signal::TERM).success().stderr_has("dropped 2 late rows");
    assert_eq!(outcome.stdout, "");
}

#[test]
fn a_watermark_from_the_future_can_be_forgotten() {
    let (job, cure) = (stopped_job(), "mqflow.state.forget-watermarks=true");
    job.write("in/b", "north,4,2999-01-01 00:00:00\n");
    run_until(&job, &[], "+I[1, north, 2]");
    job.write("in/c", sales(&[(8, 2)]));
    let running = job.spawn();
    assert!(running.wait_for_stderr("dropped a late row").ends_with(cure));
    running.stop(Signal::TERM).success();
    job.write("in/d", sales(&[(16, 3), (32, 4)]));
    assert_eq!(run_until(&job, &["--set", cure], "+I[3,").lines(), ["+I[3, north, 16]"]);
}

#[test]
fn a_bad_message_reaches_no_state_and_moves_no_watermark() {
    let letters = "CREATE TABLE letters (payload STRING)
        WITH ('connector' = 'filesystem', 'path' = 'letters', 'format' = 'raw');";
    let tables = SALES.replace("'csv',", "'csv', 'dead-letter.table' = 'letters',");
    let job =
        Job::new(&bounded(&[letters, &tables, &TOTALS.replace("(qty)", "(8 / qty)")].concat()));
    job.write("in/a", sales(&[(1, 0), (0, 5), (2, 0)]));
    assert_eq!(job.run().success().lines(), ["+I[0, north, 12]"]);
    assert_eq!(published(&job, "letters"), [sales(&[(0, 5)]).trim_end()]);
}

#[test]
fn a_failure_after_state_names_the_key_and_an_edit_gets_past_it() {
    let job = stopped_job();
    job.write("in/b", "south,1,2024-05-20 09:01:40\n".to_owned() + &sales(&[(4, 1), (8, 2)]));
    job.write(Job::SCRIPT, [SALES, &TOTALS.replace("SUM(qty)", "1 / (SUM(qty) - 6)")].concat());
    let failed = job.run().exit_code(1).stderr_has("a row from operator `totals");
    failed.stderr_has("key shop = 'north': division by zero");
    job.write(Job::SCRIPT, [SALES, TOTALS].concat());
    run_until(&job, &[], "+I[1, north, 6]");
}

#[test]
fn a_preview_shows_windows_and_ends_with_its_input_or_its_limit() {
    for (script, limit, rows) in [(bounded(SALES), "9", 3), (SALES.into(), "2", 2)] {
        let job = Job::new(&(script + TOTALS));
        job.write("in/a", sales(&[(1, 0), (2, 1), (4, 2)]));
        let outcome = job.mqflow(&["preview", Job::SCRIPT, "--limit", limit]).success();
        assert_eq!(outcome.stdout.matches("north").count(), rows, "{outcome}");
        assert!(!job.dir().join(".mqflow").exists());
    }
}

#[test]
fn a_window_on_the_clock_closes_with_no_further_input() {
    let job = Job::new(
        &[SALES, TOTALS]
            .concat()
            .replace("ts TIMESTAMP(3), WATERMARK FOR ts AS ts", "sold STRING, ts AS PROCTIME()")
            .replace("'scan.watermark.emit.strategy' = 'on-event',", "")
            .replace("'1' MINUTE", "'0.05' SECOND"),
    );
    job.write("in/a", sales(&[(7, 0)]));
    assert_eq!(run_until(&job, &[], "north, 7]").lines().len(), 1);
}

#[test]
fn check_names_the_state_and_replicas_refuse_it() {
    let job = Job::new(&[SALES, TOTALS, "SET 'parallelism.default' = '3';"].concat());
    let plan = job.check().success().stdout;
    let state = plan.lines().find(|line| line.contains("State `totals")).expect(&plan);
    assert!(state.ends_with("parallelism 3") && plan.contains("Delivery: at"), "{plan}");
    let refusal = job.replica("a").check().exit_code(2).stderr_has("operator `totals");
    refusal.stderr_has("keeps state, which replicas share only through Kafka");
}

#[test]
fn check_warns_of_messages_that_state_could_count_twice_or_miss() {
    let check = |options: &str| {
        let columns = SALES.split_once("WITH").unwrap().0;
        let others = SALES.split_once(';').unwrap().1;
        let letters = "CREATE TABLE letters (payload STRING) WITH ('connector' = 'print');";
        Job::new(&format!("{letters}{columns} WITH ({options});{others}{TOTALS}")).check().success()
    };
    let files = "'connector' = 'filesystem', 'path' = 'in', 'dead-letter.table' = 'letters'";
    assert!(!check(&format!("{files}, 'format' = 'json'")).stderr.contains("feeds state"));
    check(&format!("{files}, 'format' = 'debezium-json'"))
        .stderr_has("`sales` is a changelog that feeds state");
    check("'connector' = 'mqtt', 'url' = 'tcp://127.0.0.1:1', 'topic' = 't', 'format' = 'json'")
        .stderr_has("a redelivered message can be counted twice or come late");
}

#[test]
fn an_event_time_may_be_read_off_the_clock() {
    for time in ["LOCALTIMESTAMP", "CURRENT_TIMESTAMP", "CAST(NOW() AS TIMESTAMP(3))"] {
        let job = Job::new(&format!(
            "CREATE TABLE d (k INT, ts AS {time}, WATERMARK FOR ts AS ts - INTERVAL '1' SECOND)
               WITH ('connector' = 'datagen', 'number-of-rows' = '100');
             SELECT COUNT(*) FROM TABLE(TUMBLE(TABLE d, DESCRIPTOR(ts), INTERVAL '1' HOUR))
             GROUP BY window_start, window_end;"
        ));
        let outcome = job.run().success();
        let count = |line: &&str| line.trim_matches(['+', 'I', '[', ']']).parse::<u32>().unwrap();
        assert_eq!(outcome.lines().iter().map(count).sum::<u32>(), 100, "{time}");
    }
}
