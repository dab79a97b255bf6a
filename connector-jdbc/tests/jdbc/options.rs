//! What `check` says, with no server.

use mqflow_testkit::{Job, Outcome};

use crate::support::{KEYED, UNKEYED, table_at};

const URL: &str = "jdbc:postgresql://127.0.0.1:1/shop";
const READ: &str = "SELECT * FROM t";
const WRITE: &str = "INSERT INTO t VALUES (1, 'a')";

fn check(url: &str, columns: &str, more: &str, statement: &str) -> Outcome {
    Job::new(&(table_at(url, columns, more) + statement)).check()
}

#[test]
fn other_databases_and_bad_urls_are_refused_by_name() {
    for (url, cause) in [
        ("jdbc:oracle:thin:@127.0.0.1:1:x", "is for 'oracle', which is not supported"),
        ("jdbc:sqlserver://127.0.0.1:1;databaseName=x", "is for 'sqlserver'"),
        ("postgresql://127.0.0.1/shop", "is not a JDBC URL"),
        ("jdbc:postgresql://127.0.0.1:x/shop", "has a port that is not a number"),
        (&format!("{URL}?sslMode=require"), "parameter 'sslMode', which is not supported"),
        (&format!("{URL}?sslmode=yes"), "'sslmode' that must be one of disable"),
        (&format!("{URL}?socketTimeout=1s"), "'socketTimeout' that must be a number"),
        (&format!("{URL}?sslcert=a.pem"), "needs both 'sslcert' and 'sslkey'"),
    ] {
        check(url, UNKEYED, "", WRITE).exit_code(2).stderr_has(cause);
    }
}

#[test]
fn options_that_cannot_hold_are_refused() {
    let partitions = ", 'scan.partition.column' = 'id', 'scan.partition.num' = '2',
        'scan.partition.lower-bound' = '9', 'scan.partition.upper-bound' = '1'";
    for (more, cause) in [
        (", 'driver' = 'com.mysql.cj.jdbc.Driver'", "write 'org.postgresql.Driver'"),
        (", 'compatible-mode' = 'oracle'", "'compatible-mode' is not supported"),
        (", 'connection.max-retry-timeout' = '10ms'", "at least 1 second"),
        (", 'connection-properties.sslmode' = 'yes'", "'sslmode' that must be one of"),
        (", 'scan.partition.column' = 'id'", "needs 'scan.partition.num' too"),
        (partitions, "is above 'scan.partition.upper-bound'"),
    ] {
        check(URL, UNKEYED, more, READ).exit_code(2).stderr_has(cause);
    }
    check(URL, "m MAP<STRING, INT>", "", READ).exit_code(2).stderr_has("column `m` is MAP");
    let script = table_at(URL, UNKEYED, "") + READ;
    let edited = |from, to| Job::new(&script.replace(from, to)).check().exit_code(2);
    edited("'password'", "'connection-properties.password'")
        .stderr_has("'username' needs 'password'");
    edited("= 't'", "= '(SELECT 1) x'").stderr_has("make it a view");
}

#[test]
fn what_has_no_effect_gets_a_warning() {
    let more = ", 'driver' = 'org.postgresql.Driver', 'scan.auto-commit' = 'false', 'filter.handling.policy' = 'always'";
    check(&format!("{URL}?reWriteBatchedInserts=true&useSSL=false"), UNKEYED, more, READ)
        .success()
        .stderr_has("have no effect: reWriteBatchedInserts, useSSL")
        .stderr_has("'scan.auto-commit' has no effect")
        .stderr_has("'filter.handling.policy' has no effect");
    check("jdbc:mysql://127.0.0.1:1/shop?enabledTLSProtocols=TLSv1.2", UNKEYED, "", READ)
        .success()
        .stderr_has("have no effect: enabledTLSProtocols");
    assert_eq!(
        check(URL, UNKEYED, ", 'filter.handling.policy' = 'never'", READ).success().stderr,
        ""
    );
}

#[test]
fn updates_need_a_primary_key() {
    let updating = "CREATE TABLE g (id INT, name STRING) WITH ('connector' = 'datagen');
        INSERT INTO t SELECT id, MAX(name) FROM g GROUP BY id";
    check(URL, KEYED, "", updating).success();
    check(URL, UNKEYED, "", updating).exit_code(2).stderr_has("PRIMARY KEY");
}

#[test]
fn a_scan_that_may_repeat_rows_into_state_gets_a_warning() {
    let counting = "SELECT name, COUNT(*) FROM t GROUP BY name";
    check(URL, UNKEYED, "", counting).success().stderr_has("counted twice");
    assert_eq!(check(URL, KEYED, "", counting).success().stderr, "");
}

#[test]
fn no_plan_or_error_shows_the_password_of_a_url() {
    for (end, more) in [
        ("?password=opensesame", ""),
        ("?password=opensesame", ", 'unknown' = '1'"),
        ("?password=opensesame", " oops"),
        ("?password=open&sesame", ""),
        ("?password=%sesame", ""),
        (";password=opensesame", ""),
    ] {
        let outcome = check(&format!("{URL}{end}"), UNKEYED, more, WRITE);
        assert!(!outcome.to_string().contains("sesame"), "{outcome}");
    }
}

#[test]
fn mysql_urls_are_checked_by_parameter() {
    let url = "jdbc:mysql://127.0.0.1:1/shop";
    let usual = "useUnicode=true&characterEncoding=UTF-8&autoReconnect=true&rewriteBatchedStatements=true&useSSL=false";
    assert_eq!(check(&format!("{url}?{usual}"), KEYED, "", WRITE).success().stderr, "");
    check(
        &format!("{url}?characterEncoding=GBK&allowMultiQueries=true&trustStore=a"),
        KEYED,
        "",
        WRITE,
    )
    .success()
    .stderr_has("have no effect: characterEncoding, allowMultiQueries")
    .stderr_has("'trustStore' has no effect");
    for (parameters, cause) in [
        ("socksProxyHost=127.0.0.1", "'socksProxyHost', which is not supported"),
        ("sslMode=yes", "use one of DISABLED"),
        ("serverTimezone=GMT+8", "GMT%2B8"),
        ("socketTimeout=1s", "is not a number of milliseconds"),
        ("useSSL=false&allowPublicKeyRetrieval=false", "can be false only with TLS"),
        ("trustCertificateKeyStoreUrl=classpath:a.jks", "names no file"),
    ] {
        check(&format!("{url}?{parameters}"), KEYED, "", WRITE).exit_code(2).stderr_has(cause);
    }
    check("jdbc:mysql://127.0.0.1:1", KEYED, "", READ).exit_code(2).stderr_has("names no database");
    check("jdbc:mysql:aws://127.0.0.1:1/a", KEYED, "", READ)
        .exit_code(2)
        .stderr_has("way of connecting");
    check(url, "a ARRAY<INT>", "", READ).exit_code(2).stderr_has("which MySQL does not have");
    check(url, "a TIMESTAMP_LTZ(3)", "", READ).exit_code(2).stderr_has("declare it as TIMESTAMP");
}
