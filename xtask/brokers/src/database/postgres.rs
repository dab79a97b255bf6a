//! PostgreSQL, from conda-forge.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use super::{PASSWORD, USER, path_option, prepare};
use crate::certificates::{AUTHORITY, SERVER_CERTIFICATE, SERVER_KEY};
use crate::layout;
use crate::process::Signal;
use crate::tools::{self, conda::POSTGRES};

pub(super) const READY: &str = "ready to accept connections";
/// Ends all of its processes with nothing saved. `KILL` would leave the sessions running.
pub(super) const CRASH: Signal = Signal::QUIT;
/// `TERM` would wait for the clients to leave.
pub(super) const STOP: Signal = Signal::INT;

/// PostgreSQL refuses to run as root. So root runs it as nobody, with leave to reach its files,
/// which may lie under a folder that only root can enter.
const AS_NOBODY: [&str; 6] = [
    "--reuid=65534",
    "--regid=65534",
    "--clear-groups",
    "--securebits=+no_setuid_fixup",
    "--inh-caps=+dac_override",
    "--ambient-caps=+dac_override",
];

pub(super) fn initialize(folder: &Path) -> Result<()> {
    layout::write(&folder.join("password"), PASSWORD)?;
    prepare(
        unprivileged("initdb")
            .args([
                path_option("pgdata", folder, "data"),
                path_option("pwfile", folder, "password"),
            ])
            .args(["--username", USER, "--auth=scram-sha-256", "--no-sync"])
            .args(["--encoding=UTF8", "--locale=C.UTF-8", "--set=timezone=UTC"]),
    )
}

pub(super) fn server(folder: &Path) -> Command {
    let mut command = unprivileged("postgres");
    (command.arg("-D").arg(folder.join("data")))
        .args(["--listen_addresses=127.0.0.1", "--unix_socket_directories=", "--ssl=on"])
        // A container's /dev/shm is small, and a killed server would leave its files there.
        .args(["--dynamic_shared_memory_type=mmap", "--max_connections=200"])
        .arg(path_option("ssl_ca_file", folder, AUTHORITY))
        .arg(path_option("ssl_cert_file", folder, SERVER_CERTIFICATE))
        .arg(path_option("ssl_key_file", folder, SERVER_KEY));
    command
}

pub(super) fn client(host: &str, port: &str, database: Option<&str>) -> Command {
    let mut command = Command::new(POSTGRES.program("psql"));
    (command.env_clear().env("PGPASSWORD", PASSWORD).env("PGCLIENTENCODING", "UTF8"))
        .args(["--no-psqlrc", "--host", host, "--port", port, "--username", USER])
        .args(["--dbname", database.unwrap_or("postgres")]);
    command
}

fn unprivileged(program: &str) -> Command {
    let program = POSTGRES.program(program);
    if !rustix::process::geteuid().is_root() {
        return Command::new(program);
    }
    let mut command = tools::command("setpriv");
    command.args(AS_NOBODY).arg(program);
    command
}
