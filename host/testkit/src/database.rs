//! Real PostgreSQL, MySQL and MariaDB, seen through their own command-line clients.
//!
//! All tests share one server of each vendor, and keep apart with a database each.

use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

pub use mqflow_brokers::certificates::{AUTHORITY, CLIENT_CERTIFICATE, CLIENT_KEY};
use mqflow_brokers::database::{DatabaseServer, Options};
pub use mqflow_brokers::database::{PASSWORD, USER, Vendor};
use mqflow_brokers::shared::Broker;

use crate::{Private, or_fail, unique_name};

/// Between the columns that `psql` prints. No test's text holds it.
const UNIT_SEPARATOR: &str = "\x1f";

/// A database that no other test uses. It stays until its server's data goes.
#[derive(Clone, Debug)]
pub struct Database {
    vendor: Vendor,
    address: String,
    folder: PathBuf,
    name: String,
}

/// A server that one test may kill, stop or configure. MySQL takes seconds to start.
pub type PrivateServer = Private<DatabaseServer, Database>;

impl PrivateServer {
    /// Each setting is `name=value`, as in the server's own configuration file.
    #[track_caller]
    pub fn start(vendor: Vendor, settings: &[&str]) -> Self {
        Self::in_new_folder(|folder| {
            let options = Options { settings, ..Default::default() };
            let server = or_fail(DatabaseServer::start(vendor, folder, options));
            let database = Database::create(vendor, server.address(), folder);
            (server, database)
        })
    }

    pub fn database(&self) -> &Database {
        &self.client
    }
}

impl Database {
    /// Makes an empty database on the vendor's shared server.
    #[track_caller]
    pub fn fresh(vendor: Vendor) -> Self {
        let server = Broker::Database(vendor);
        Self::create(vendor, or_fail(server.address()), &server.folder())
    }

    #[track_caller]
    fn create(vendor: Vendor, address: String, folder: &Path) -> Self {
        let name = unique_name("test").replace('-', "_");
        let client = or_fail(vendor.client(&address, None));
        or_fail(run(vendor, client, &format!("CREATE DATABASE {name}")));
        Self { vendor, address, folder: folder.to_owned(), name }
    }

    pub fn vendor(&self) -> Vendor {
        self.vendor
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// `host:port`.
    pub fn address(&self) -> &str {
        &self.address
    }

    /// `jdbc:VENDOR://host:port/name`, with no parameters.
    pub fn url(&self) -> String {
        let scheme =
            if self.vendor == Vendor::Postgres { "postgresql" } else { self.vendor.name() };
        format!("jdbc:{scheme}://{}/{}", self.address, self.name)
    }

    /// The options that every table of this database needs, but for `table-name`.
    pub fn options(&self) -> String {
        let url = self.url();
        format!(
            "'connector' = 'jdbc', 'url' = '{url}', 'username' = '{USER}', 'password' = '{PASSWORD}'"
        )
    }

    /// A file in the server's folder, such as [`AUTHORITY`].
    pub fn file(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    /// The vendor's client, signed in to this database, for a session that stays open.
    #[track_caller]
    pub fn client(&self) -> Command {
        or_fail(self.vendor.client(&self.address, Some(&self.name)))
    }

    /// Runs a script in one session, and stops at its first error.
    pub fn try_rows(&self, sql: &str) -> Result<Vec<Vec<String>>, String> {
        run(self.vendor, self.client(), sql)
    }

    /// The rows of a script's queries, as the client prints them. A NULL is `NULL`.
    #[track_caller]
    pub fn rows(&self, sql: &str) -> Vec<Vec<String>> {
        or_fail(self.try_rows(sql))
    }

    /// The same, with `|` between the columns.
    #[track_caller]
    pub fn lines(&self, sql: &str) -> Vec<String> {
        self.rows(sql).iter().map(|row| row.join("|")).collect()
    }

    #[track_caller]
    pub fn execute(&self, sql: &str) {
        self.rows(sql);
    }
}

fn run(vendor: Vendor, mut client: Command, sql: &str) -> Result<Vec<Vec<String>>, String> {
    // A pipe would fill while the client waits for us to read its output.
    let mut script = or_fail(tempfile::tempfile());
    or_fail(script.write_all(sql.as_bytes()).and_then(|()| script.rewind()));
    if vendor == Vendor::Postgres {
        (client.args(["--quiet", "--no-align", "--tuples-only", "--record-separator-zero"]))
            .args(["--field-separator", UNIT_SEPARATOR, "--pset=null=NULL"])
            .arg("--set=ON_ERROR_STOP=1");
    } else {
        client.args(["--batch", "--skip-column-names", "--max-allowed-packet=1G"]);
    }
    let output = or_fail(client.stdin(script).output());
    if !output.status.success() {
        return Err(format!("{}: {}", vendor.name(), String::from_utf8_lossy(&output.stderr)));
    }
    let printed = String::from_utf8_lossy(&output.stdout);
    Ok(if vendor == Vendor::Postgres {
        let cells = |row: &str| row.split(UNIT_SEPARATOR).map(String::from).collect();
        printed.split_terminator('\0').map(cells).collect()
    } else {
        printed.split_terminator('\n').map(|row| row.split('\t').map(unescape).collect()).collect()
    })
}

/// Undoes the escapes of `mysql --batch`.
fn unescape(cell: &str) -> String {
    let parts = cell.split(r"\\");
    let parts = parts.map(|it| it.replace(r"\n", "\n").replace(r"\t", "\t").replace(r"\0", "\0"));
    Vec::from_iter(parts).join(r"\")
}

#[cfg(test)]
mod with_servers {
    use super::*;

    #[test]
    fn text_and_nulls_come_back_from_each_vendor() {
        for vendor in Vendor::ALL {
            let database = Database::fresh(vendor);
            let escapes = if vendor == Vendor::Postgres { "E" } else { "" };
            let rows = database.rows(&format!(
                r"CREATE TABLE t (a INT, b TEXT);
                  INSERT INTO t VALUES (1, {escapes}'é\t\n\\n'), (2, NULL), (3, '');
                  SELECT * FROM t ORDER BY a"
            ));
            assert_eq!(rows, [["1", "é\t\n\\n"], ["2", "NULL"], ["3", ""]], "{vendor:?}");
            assert!(database.try_rows("SELECT * FROM absent").unwrap_err().contains("absent"));
        }
    }

    #[test]
    fn a_private_server_keeps_its_commits_through_a_kill_and_a_stop() {
        for vendor in Vendor::ALL {
            let mut server = PrivateServer::start(vendor, &[]);
            server.database().execute("CREATE TABLE t (a INT); INSERT INTO t VALUES (1)");
            server.kill();
            assert!(server.database().try_rows("SELECT 1").is_err());
            server.restart();
            server.stop();
            server.restart();
            assert_eq!(server.database().lines("SELECT a FROM t"), ["1"], "{vendor:?}");
        }
    }
}
