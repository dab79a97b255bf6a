//! Transactions that fail, and connections that end.

use mqflow_testkit::database::{Database, PASSWORD, Vendor};
use mqflow_testkit::{ClosedPort, Job, Relay, Signal};

use crate::support::*;

on_each_server!(
    a_transaction_that_fails_part_way_is_rolled_back_and_tried_again,
    the_job_fails_once_the_retries_run_out,
    an_insert_and_a_delete_are_applied_after_the_server_closes_the_connection,
    a_connection_that_is_lost_with_no_retry_left_loses_nothing,
    a_server_that_is_absent_or_silent_fails_the_start,
    a_wrong_password_is_named_and_not_shown,
);

/// Makes a table with no key, which fails the first `times` inserts of id 60.
fn create_failing_table(db: &Database, times: usize) {
    db.execute("CREATE TABLE t (id INT, name TEXT)");
    // Neither counter is rolled back.
    db.execute(&match db.vendor() {
        Vendor::Postgres => format!(
            "CREATE SEQUENCE tries;
             CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
               IF nextval('tries') <= {times} THEN RAISE 'not now'; END IF; RETURN NEW; END $$;
             CREATE TRIGGER fail BEFORE INSERT ON t FOR EACH ROW WHEN (NEW.id = 60) EXECUTE FUNCTION fail()"
        ),
        _ => format!(
            "CREATE TABLE tries (n INT) ENGINE = MyISAM;\nDELIMITER //
             CREATE TRIGGER fail BEFORE INSERT ON t FOR EACH ROW IF NEW.id = 60 THEN
               INSERT INTO tries VALUES (1);
               IF (SELECT COUNT(*) FROM tries) <= {times} THEN SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'not now'; END IF;
             END IF//"
        ),
    });
}

fn a_transaction_that_fails_part_way_is_rolled_back_and_tried_again(db: &Database) {
    create_failing_table(db, 1);
    let job = copying(&table(db, UNKEYED, ""), "csv", &numbered(1..=100), false);
    job.run().success().stderr_has("tried again: not now");
    assert_eq!(db.lines("SELECT COUNT(*), COUNT(DISTINCT id) FROM t"), ["100|100"]);
}

fn the_job_fails_once_the_retries_run_out(db: &Database) {
    create_failing_table(db, 3);
    // One row to a transaction, so that each try meets the trigger once. The default would get through.
    let more = ", 'sink.max-retries' = '1', 'sink.buffer-flush.max-rows' = '1'";
    let job = copying(&table(db, UNKEYED, more), "csv", &numbered(59..=60), false);
    job.run().exit_code(1).stderr_has("line 2").stderr_has("not now");
    assert_eq!(content(db), ["59|n59"]);
}

fn changes_across_a_closed_connection(db: &Database, retries: usize) -> String {
    db.execute("CREATE TABLE t (id INT PRIMARY KEY, name TEXT)");
    let more = format!(", 'sink.buffer-flush.interval' = '20ms', 'sink.max-retries' = '{retries}'");
    let settings = "SET 'execution.checkpointing.interval' = '100ms';";
    let live = Live::copying(&format!("{settings}{}", table(db, KEYED, &more)), "debezium-json");
    live.send(&(insert(1, "a") + &insert(2, "b") + &delete(9, "z")));
    wait_for_content(db, &["1|a", "2|b"]);
    close_connections(db);
    live.send(&(insert(3, "c") + &delete(1, "a")));
    wait_for_content(db, &["2|b", "3|c"]);
    live.running.stop(Signal::TERM).success().stderr
}

fn an_insert_and_a_delete_are_applied_after_the_server_closes_the_connection(db: &Database) {
    let log = changes_across_a_closed_connection(db, 3);
    assert!(log.contains("tried again") && !log.contains("'sink.max-retries'"), "{log}");
}

fn a_connection_that_is_lost_with_no_retry_left_loses_nothing(db: &Database) {
    let log = changes_across_a_closed_connection(db, 0);
    assert!(log.contains("after the 0 retries of 'sink.max-retries'"), "{log}");
}

fn a_server_that_is_absent_or_silent_fails_the_start(db: &Database) {
    db.execute("CREATE TABLE t (id INT, name TEXT)");
    let run = |address: &str, more| {
        let url = db.url().replace(db.address(), address);
        Job::new(&(table_at(&url, UNKEYED, more) + "SELECT * FROM t"))
            .run()
            .exit_code(1)
            .stderr_has(address)
    };
    let closed = ClosedPort::reserve();
    run(&closed.address().to_string(), "").stderr_has("refused");
    let relay = Relay::to(db.address());
    relay.stall();
    run(relay.address(), ", 'connection.max-retry-timeout' = '1s'")
        .stderr_has("1s of 'connection.max-retry-timeout'");
}

fn a_wrong_password_is_named_and_not_shown(db: &Database) {
    let script = table(db, UNKEYED, "").replace(PASSWORD, "opensesame") + "SELECT * FROM t";
    let outcome = Job::new(&script).run().exit_code(2).stderr_has("password");
    assert!(!outcome.stderr.contains("sesame"), "{outcome}");
}
