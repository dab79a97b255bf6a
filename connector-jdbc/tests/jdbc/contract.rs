//! `mqflow plugins test` on this plugin.

use mqflow_testkit::database::{Database, PASSWORD, USER, Vendor};
use mqflow_testkit::{Job, plugins_dir};

on_each_server!(the_plugin_keeps_the_contract_of_rows_and_lookups);

fn the_plugin_keeps_the_contract_of_rows_and_lookups(db: &Database) {
    let (float, bytes, timestamp) = match db.vendor() {
        Vendor::Postgres => ("REAL", "BYTEA", "TIMESTAMP(6)"),
        Vendor::MySql | Vendor::MariaDb => ("FLOAT", "BLOB", "DATETIME(6)"),
    };
    let shared = "id BIGINT, yes BOOLEAN, small SMALLINT, n INT, price DECIMAL(20, 4), \
                  name VARCHAR(40), born DATE, opens TIME(3)";
    db.execute(&format!(
        "CREATE TABLE t ({shared}, f {float}, d DOUBLE PRECISION, b {bytes}, ts {timestamp}, PRIMARY KEY (id))"
    ));
    let columns = format!(
        "{shared}, f FLOAT, d DOUBLE, b BYTES, ts TIMESTAMP(6), PRIMARY KEY (id) NOT ENFORCED"
    );
    let library = plugins_dir().join("libmqflow_connector_jdbc.so");
    let options = format!("url={} username={USER} password={PASSWORD} table-name=t", db.url());
    let mut args =
        vec!["plugins", "test", library.to_str().unwrap(), "--columns", &columns, "--option"];
    args.extend(options.split(' '));
    // So that a checkpoint falls within the scan.
    args.push("scan.fetch-size=3");
    let outcome = Job::new("").mqflow(&args).success();
    let passed = outcome.lines().iter().filter(|line| line.starts_with("ok ")).count();
    assert_eq!(passed, 7, "{outcome}");
}
