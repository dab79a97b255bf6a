//! Several hosts, and a server that is set up otherwise.

use mqflow_testkit::ClosedPort;
use mqflow_testkit::database::{Database, PrivateServer, Vendor};

use super::{read, run};
use crate::support::*;

const WRITE: &str = "INSERT INTO t VALUES (1, 'a')";

#[test]
fn a_later_host_is_read_and_is_written_only_if_the_url_allows() {
    let (db, closed) = (Database::fresh(Vendor::MySql), ClosedPort::reserve());
    db.execute("CREATE TABLE t (id INT, name TEXT)");
    let url = db.url().replace("//", &format!("//{},", closed.address()));
    run(&url, "", UNKEYED, WRITE).exit_code(1).stderr_has("refused");
    run(&url, "failOverReadOnly=false", UNKEYED, WRITE).success();
    run(&url.replace("mysql", "mysql:loadbalance"), "", UNKEYED, WRITE).success();
    assert_eq!(read(&url, "", UNKEYED).success().lines(), ["+I[1, a]", "+I[1, a]"]);
    read(&url.replace("mysql", "mysql:replication"), "", UNKEYED)
        .exit_code(1)
        .stderr_has("refused");
}

#[test]
fn a_sink_leaves_a_server_that_becomes_read_only() {
    let (server, spare) =
        (PrivateServer::start(Vendor::MariaDb, &[]), Database::fresh(Vendor::MariaDb));
    let (first, name) = (server.database(), spare.name());
    first.execute(&format!("CREATE DATABASE {name}"));
    // The right to all databases would override `read_only`.
    for db in [first, &spare] {
        db.execute(&format!(
            "CREATE TABLE {name}.t (id INT PRIMARY KEY, name TEXT);
             CREATE USER {name} IDENTIFIED BY 'own'; GRANT ALL ON {name}.* TO {name}"
        ));
    }
    let url = spare.url().replace("//", &format!("//{},", first.address()));
    let table = table_at(&url, KEYED, ", 'sink.buffer-flush.interval' = '20ms'");
    let live = Live::copying(
        &table.replace("'flow'", &format!("'{name}'")).replace("flow-password", "own"),
        "csv",
    );
    live.send("1,a\n");
    let query = format!("SELECT id FROM {name}.t");
    mqflow_testkit::wait_until("the first host has the row", || first.lines(&query) == ["1"]);
    first.execute("SET GLOBAL read_only = 1");
    live.send("2,b\n");
    wait_for_content(&spare, &["2|b"]);
}

#[test]
fn a_server_with_no_tls_and_small_packets_takes_what_it_can() {
    let server = PrivateServer::start(Vendor::MariaDb, &["ssl=0", "max_allowed_packet=64K"]);
    let db = server.database();
    db.execute("CREATE TABLE t (id INT, name LONGTEXT)");
    let url = db.url().replace("mariadb", "mysql");
    for parameters in ["requireSSL=true", "allowPublicKeyRetrieval=false"] {
        read(&url, parameters, UNKEYED).exit_code(2).stderr_has("offers no TLS");
    }
    let sizes = [1000; 300].into_iter().chain([65_000, 66_000]).chain([1; 9000]);
    let lines: String = sizes.map(|size| format!("1,{}\n", "x".repeat(size))).collect();
    let job = copying(&table_at(&url, UNKEYED, ""), "csv", &lines, true);
    job.run().success();
    assert_eq!(db.lines("SELECT COUNT(*), MAX(LENGTH(name)) FROM t"), ["9301|65000"]);
    assert!(matches!(&dead_letters(&job)[..], [letter] if letter.contains("max_allowed_packet")));
}
