//! The URL's parameters, and the size of transactions.

use std::fs;

use mqflow_testkit::database::{PASSWORD, USER};
use mqflow_testkit::{ClosedPort, Job, Outcome, Relay};

use super::database;
use crate::support::*;

fn read(url: &str, columns: &str) -> Outcome {
    Job::new(&(table_at(url, columns, "") + "SELECT * FROM t")).run()
}

#[test]
fn the_session_gets_its_schema_name_and_options() {
    let db = database(
        "CREATE SCHEMA other;
         CREATE VIEW other.t AS SELECT current_setting('application_name') a, current_setting('work_mem') b",
    );
    let url = format!(
        "{}?currentSchema=absent,other&ApplicationName=my+job&options=-c%20work_mem%3D77kB",
        db.url()
    );
    assert_eq!(read(&url, "a STRING, b STRING").success().lines(), ["+I[my job, 77kB]"]);
}

#[test]
fn a_login_in_the_url_wins_and_reaches_neither_log_nor_state() {
    let db = database("CREATE TABLE t (id INT, name TEXT)");
    let table = table_at("URL", UNKEYED, "").replace(PASSWORD, "wrong").replace(USER, "nobody");
    let table = table.replace("URL", &format!("{}?user={USER}&password={PASSWORD}", db.url()));
    let live = Live::copying(&table, "csv");
    live.send("1,a\n");
    wait_for_content(&db, &["1|a"]);
    let outcome = live.running.stop(mqflow_testkit::Signal::TERM).success();
    assert!(!outcome.stderr.contains(PASSWORD), "{outcome}");
    let mut paths = vec![live.job.dir().join(".mqflow")];
    while let Some(path) = paths.pop() {
        match fs::read_dir(&path) {
            Ok(entries) => paths.extend(entries.map(|entry| entry.unwrap().path())),
            Err(_) => {
                assert!(!String::from_utf8_lossy(&fs::read(path).unwrap()).contains(PASSWORD))
            }
        }
    }
}

#[test]
fn strings_go_into_columns_of_numbers_only_with_stringtype() {
    let db = database("CREATE TABLE t (id INT, name INT)");
    let write = |parameters| {
        copying(&table_at(&(db.url() + parameters), UNKEYED, ""), "csv", "1,22\n", false).run()
    };
    write("").exit_code(2).stderr_has("add stringtype=unspecified");
    write("?stringtype=unspecified").success();
    assert_eq!(content(&db), ["1|22"]);
}

#[test]
fn hosts_are_tried_in_turn_for_the_kind_of_server() {
    let db = database("CREATE TABLE t AS SELECT 1 id, 'a' AS name");
    let closed = ClosedPort::reserve();
    let url = db.url().replace("://", &format!("://{},", closed.address()));
    for parameters in
        ["", "?targetServerType=primary&loadBalanceHosts=true", "?targetServerType=preferSecondary"]
    {
        assert_eq!(read(&format!("{url}{parameters}"), UNKEYED).success().lines(), ["+I[1, a]"]);
    }
    read(&format!("{url}?targetServerType=secondary"), UNKEYED)
        .exit_code(1)
        .stderr_has("not read only");
    db.execute(&format!("ALTER DATABASE {} SET default_transaction_read_only = on", db.name()));
    read(&format!("{url}?targetServerType=secondary"), UNKEYED).success();
    let sink = copying(&table_at(&url, UNKEYED, ""), "csv", "", false);
    sink.run().exit_code(1).stderr_has("does not allow writes");
}

#[test]
fn a_login_that_hangs_ends_at_its_limit() {
    let db = database("");
    let relay = Relay::to(db.address());
    relay.stall();
    let url = db.url().replace(db.address(), relay.address()) + "?loginTimeout=0.2";
    read(&url, UNKEYED).exit_code(1).stderr_has("200ms of 'loginTimeout'");
}

#[test]
fn a_write_that_hangs_is_given_up_and_never_commits() {
    let db = database(
        "CREATE TABLE t (id INT, name TEXT); CREATE SEQUENCE tries; CREATE TABLE gate ();
         CREATE FUNCTION hang() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
           IF nextval('tries') = 1 THEN
             WHILE NOT EXISTS (SELECT FROM gate) LOOP PERFORM pg_sleep(0.02); END LOOP;
           END IF; RETURN NEW; END $$;
         CREATE TRIGGER hang BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION hang()",
    );
    let table = table_at(&(db.url() + "?socketTimeout=5"), UNKEYED, "");
    copying(&table, "csv", "1,a\n", false).run().success().stderr_has("5s of 'socketTimeout'");
    // The lock waits for the first try to end.
    db.execute("INSERT INTO gate DEFAULT VALUES; BEGIN; LOCK t; COMMIT");
    assert_eq!(content(&db), ["1|a"]);
}

#[test]
fn only_a_max_rows_that_is_given_limits_a_transaction() {
    let db = database(
        "CREATE TABLE t (id INT, name TEXT, transaction xid8 DEFAULT pg_current_xact_id())",
    );
    let largest = |more: &str| {
        let more = &format!(", 'sink.parallelism' = '1'{more}");
        db.execute("DELETE FROM t");
        copying(&table(&db, UNKEYED, more), "csv", &numbered(1..=300), false).run().success();
        db.lines("SELECT COUNT(*) FROM t GROUP BY transaction ORDER BY 1 DESC LIMIT 1")[0]
            .parse::<usize>()
            .unwrap()
    };
    assert!(largest("") > 100);
    assert_eq!(largest(", 'sink.buffer-flush.max-rows' = '100'"), 100);
}
