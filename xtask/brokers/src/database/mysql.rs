//! MySQL, from conda-forge, and MariaDB, from the system's package.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use super::{PASSWORD, USER, Vendor, path_option, prepare};
use crate::certificates::{AUTHORITY, SERVER_CERTIFICATE, SERVER_KEY};
use crate::layout;
use crate::tools::{self, conda::MYSQL};

pub(super) const READY: &str = "ready for connections";
/// Runs at every start.
const ACCOUNTS_FILE: &str = "accounts.sql";

pub(super) fn initialize(vendor: Vendor, folder: &Path) -> Result<()> {
    let accounts = format!(
        "CREATE USER IF NOT EXISTS {USER} IDENTIFIED BY '{PASSWORD}';\n\
         GRANT ALL ON *.* TO {USER} WITH GRANT OPTION;\n"
    );
    layout::write(&folder.join(ACCOUNTS_FILE), &accounts)?;
    // Neither lets root in over TCP, and the servers have no other socket.
    if vendor == Vendor::MySql {
        prepare(with_data(vendor, "mysqld", folder).arg("--initialize-insecure"))
    } else {
        prepare(with_data(vendor, "mariadb-install-db", folder).arg("--skip-test-db"))
    }
}

pub(super) fn server(vendor: Vendor, folder: &Path) -> Command {
    let name = if vendor == Vendor::MySql { "mysqld" } else { "mariadbd" };
    let mut command = with_data(vendor, name, folder);
    (command.args(["--bind-address=127.0.0.1", "--socket=", "--max-connections=200"]))
        .args(["--character-set-server=utf8mb4", "--default-time-zone=+00:00"])
        .arg(path_option("init-file", folder, ACCOUNTS_FILE))
        .arg(path_option("ssl-ca", folder, AUTHORITY))
        .arg(path_option("ssl-cert", folder, SERVER_CERTIFICATE))
        .arg(path_option("ssl-key", folder, SERVER_KEY));
    command
}

pub(super) fn client(vendor: Vendor, host: &str, port: &str, database: Option<&str>) -> Command {
    let mut command = program(vendor, if vendor == Vendor::MySql { "mysql" } else { "mariadb" });
    (command.env_clear().env("MYSQL_PWD", PASSWORD))
        .args(["--protocol=tcp", "--host", host, "--port", port, "--user", USER])
        .arg("--default-character-set=utf8mb4")
        .args(database.map(|name| format!("--database={name}")));
    command
}

fn with_data(vendor: Vendor, name: &str, folder: &Path) -> Command {
    let mut command = program(vendor, name);
    // Two servers that shared a folder for temporary files would delete each other's.
    (command.args([path_option("datadir", folder, "data"), path_option("tmpdir", folder, "")]))
        // Native I/O takes from a small allowance that the whole machine shares.
        .args(["--skip-name-resolve", "--innodb-use-native-aio=0"]);
    if vendor == Vendor::MySql {
        command.args(["--mysqlx=0", "--performance-schema=0", "--auto-generate-certs=0"]);
    }
    if rustix::process::geteuid().is_root() {
        command.arg("--user=root");
    }
    command
}

fn program(vendor: Vendor, name: &str) -> Command {
    let mut command = match vendor {
        Vendor::MySql => Command::new(MYSQL.program(name)),
        _ => tools::command(name),
    };
    command.arg("--no-defaults");
    command
}
