//! The URL's parameters that change values or sessions.

use mqflow_testkit::database::{Database, PASSWORD, USER};
use mqflow_testkit::{Job, Relay};

use super::{read, run};
use crate::support::*;

on_both!(
    timestamps_move_to_the_zone_of_the_url,
    zero_dates_fail_or_are_replaced,
    flags_years_and_floats_are_read_as_the_url_says,
    values_that_do_not_fit_are_refused_on_a_lax_server,
    the_login_may_be_in_the_url,
    timeouts_end_the_wait_for_a_silent_server,
);

fn timestamps_move_to_the_zone_of_the_url(db: &Database) {
    db.execute("CREATE TABLE t (local DATETIME(3), instant TIMESTAMP(3) NULL)");
    let columns = "`local` TIMESTAMP(3), instant TIMESTAMP(3)";
    let noon = "TIMESTAMP '2024-01-01 12:00:00.25'";
    let forced = "connectionTimeZone=GMT%2B8&forceConnectionTimeZoneToSession=true";
    let asked = "connectionTimeZone=SERVER&sessionVariables=time_zone=%27-03:00%27";
    // As in Flink, a DATETIME is moved when it is written, and not when it is read.
    for (parameters, local, instant) in [
        ("", "12:00:00.250", "12:00:00.250"),
        ("sendFractionalSeconds=false", "12:00:00.000", "12:00:00.000"),
        ("serverTimezone=Asia/Shanghai", "20:00:00.250", "20:00:00.250"),
        ("serverTimezone=Asia/Shanghai&preserveInstants=false", "12:00:00.250", "12:00:00.250"),
        (forced, "20:00:00.250", "12:00:00.250"),
        (asked, "09:00:00.250", "12:00:00.250"),
    ] {
        db.execute("DELETE FROM t");
        run(&db.url(), parameters, columns, &format!("INSERT INTO t VALUES ({noon}, {noon})"))
            .success();
        assert_eq!(
            db.lines("SELECT TIME(local), TIME(instant) FROM t"),
            [format!("{local}|{instant}")],
            "{parameters}"
        );
        let hours =
            run(&db.url(), parameters, columns, "SELECT HOUR(`local`), HOUR(instant) FROM t");
        assert_eq!(
            hours.success().lines(),
            [format!("+I[{}, 12]", local[..2].trim_start_matches('0'))],
            "{parameters}"
        );
    }
}

fn zero_dates_fail_or_are_replaced(db: &Database) {
    db.execute("SET sql_mode = ''; CREATE TABLE t (day DATE); INSERT INTO t VALUES ('0000-00-00')");
    let url = db.url().replace("mariadb", "mysql");
    let day = |url: &str, parameters| read(url, parameters, "`day` DATE");
    day(&url, "").exit_code(1).stderr_has("column `day`: it holds a zero date");
    assert_eq!(day(&url, "zeroDateTimeBehavior=convertToNull").success().lines(), ["+I[null]"]);
    assert_eq!(day(&url, "zeroDateTimeBehavior=ROUND").success().lines(), ["+I[0001-01-01]"]);
    assert_eq!(day(&url.replace("mysql", "mariadb"), "").success().lines(), ["+I[null]"]);
    db.execute("SET sql_mode = ''; UPDATE t SET day = '2020-00-00'");
    day(&url, "zeroDateTimeBehavior=ROUND").exit_code(1).stderr_has("'2020-00-00' is no date");
}

fn flags_years_and_floats_are_read_as_the_url_says(db: &Database) {
    db.execute("CREATE TABLE t (a TINYINT(1), b YEAR, c FLOAT, d FLOAT(9, 3)); INSERT INTO t VALUES (2, 2020, 1.2345678, 12345.125)");
    for (parameters, expected) in [
        ("", "+I[true, 2020-01-01, 1.23457, 12345.125]"),
        ("tinyInt1isBit=false&useCursorFetch=true", "+I[2, 2020-01-01, 1.2345678, 12345.125]"),
        ("yearIsDateType=false&useServerPrepStmts=true", "+I[true, 2020, 1.2345678, 12345.125]"),
    ] {
        let outcome = read(&db.url(), parameters, "a STRING, b STRING, c FLOAT, d FLOAT");
        assert_eq!(outcome.success().lines(), [expected]);
    }
}

fn values_that_do_not_fit_are_refused_on_a_lax_server(db: &Database) {
    db.execute("CREATE TABLE t (id INT, name VARCHAR(2))");
    let write = |more: &str| {
        let parameters = format!("sessionVariables=@a=%27;%27;sql_mode=%27%27{more}");
        run(&db.url(), &parameters, UNKEYED, "INSERT INTO t VALUES (1, 'abc')")
    };
    write("").exit_code(1).stderr_has("too long");
    write("&jdbcCompliantTruncation=false").success();
    assert_eq!(content(db), ["1|ab"]);
}

fn the_login_may_be_in_the_url(db: &Database) {
    db.execute("CREATE TABLE t (id INT); INSERT INTO t VALUES (7)");
    let url = format!("jdbc:mysql://{}?user={USER}&password={PASSWORD}", db.address());
    let script = format!(
        "CREATE TABLE t (ID INT) WITH ('connector' = 'jdbc', 'url' = '{url}', 'table-name' = '{}.t'); SELECT * FROM t",
        db.name()
    );
    assert_eq!(Job::new(&script).run().success().lines(), ["+I[7]"]);
}

fn timeouts_end_the_wait_for_a_silent_server(db: &Database) {
    let relay = Relay::to(db.address());
    relay.stall();
    let url = db.url().replace(db.address(), relay.address());
    read(&url, "connectTimeout=50", UNKEYED).exit_code(1).stderr_has("no answer within 50ms");

    db.execute("CREATE TABLE t (id INT, name TEXT); CREATE TRIGGER slow BEFORE INSERT ON t FOR EACH ROW SET @a = SLEEP(30)");
    let script = table_at(&format!("{}?socketTimeout=300", db.url()), UNKEYED, "")
        + "INSERT INTO t VALUES (1, 'a')";
    let job = Job::new(&script);
    job.spawn().wait_for_stderr("no answer within 300ms");
    close_connections(db);
}
