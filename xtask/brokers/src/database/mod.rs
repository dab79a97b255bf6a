//! Database servers that ask for a password, offer TLS and sync each commit.

mod mysql;
mod postgres;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::process::Signal;
use crate::server::{Lifetime, Server};
use crate::tools::{INSTALL_HINT, conda, debian};
use crate::{Standalone, certificates, ports};

/// The account that may do everything.
pub const USER: &str = "flow";
pub const PASSWORD: &str = "flow-password";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Vendor {
    Postgres,
    MySql,
    MariaDb,
}

impl Vendor {
    pub const ALL: [Self; 3] = [Self::Postgres, Self::MySql, Self::MariaDb];

    /// Also names the server's log, `NAME.log`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Postgres => "postgres",
            Self::MySql => "mysql",
            Self::MariaDb => "mariadb",
        }
    }

    /// Installs the server and its client, if they are missing.
    pub fn provide(self) -> Result<()> {
        match self {
            Self::Postgres => conda::POSTGRES.provide(),
            Self::MySql => conda::MYSQL.provide(),
            Self::MariaDb => debian::provide(&[debian::FOR_MARIADB]),
        }
    }

    /// The signal that ends the server with nothing saved.
    pub(crate) fn crash(self) -> Signal {
        if self == Self::Postgres { postgres::CRASH } else { Signal::KILL }
    }

    /// The vendor's own client, signed in as [`USER`] and blind to the developer's settings.
    pub fn client(self, address: &str, database: Option<&str>) -> Result<Command> {
        let (host, port) = address.split_once(':').context("an address is `host:port`")?;
        Ok(match self {
            Self::Postgres => postgres::client(host, port, database),
            Self::MySql | Self::MariaDb => mysql::client(self, host, port, database),
        })
    }
}

/// How a server differs from the plain one.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options<'a> {
    /// Each is `name=value`, as in the server's own configuration file.
    pub settings: &'a [&'a str],
    pub lifetime: Lifetime,
}

/// A server that is killed on drop.
pub struct DatabaseServer {
    vendor: Vendor,
    folder: PathBuf,
    port: u16,
    settings: Vec<String>,
    lifetime: Lifetime,
    server: Option<Server>,
}

impl DatabaseServer {
    /// Starts a new server that keeps its certificates, data and log in `folder`.
    pub fn start(vendor: Vendor, folder: &Path, options: Options) -> Result<Self> {
        vendor.provide()?;
        std::fs::create_dir_all(folder)?;
        let folder = folder.canonicalize()?;
        certificates::issue(&folder)?;
        certificates::issue_for_client(&folder)?;
        match vendor {
            Vendor::Postgres => postgres::initialize(&folder)?,
            Vendor::MySql | Vendor::MariaDb => mysql::initialize(vendor, &folder)?,
        }
        let mut server = Self {
            vendor,
            folder,
            port: ports::free_run(1)?,
            settings: options.settings.iter().map(|setting| format!("--{setting}")).collect(),
            lifetime: options.lifetime,
            server: None,
        };
        server.restart()?;
        Ok(server)
    }

    /// `host:port`, with or without TLS.
    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    /// Returns its entry for the listing.
    pub(crate) fn leave_running(mut self) -> Value {
        if let Some(server) = self.server.take() {
            server.leave_running();
        }
        json!({
            "address": self.address(),
            "user": USER,
            "password": PASSWORD,
            "authority": self.folder.join(certificates::AUTHORITY),
        })
    }
}

impl Standalone for DatabaseServer {
    fn launch(&self) -> Result<Server> {
        let (mut command, ready) = match self.vendor {
            Vendor::Postgres => (postgres::server(&self.folder), postgres::READY),
            vendor => (mysql::server(vendor, &self.folder), mysql::READY),
        };
        command.arg(format!("--port={}", self.port)).args(&self.settings);
        Server::start(self.vendor.name(), &mut command, &self.folder, ready, self.lifetime)
    }

    fn server(&self) -> Option<&Server> {
        self.server.as_ref()
    }

    fn server_mut(&mut self) -> &mut Option<Server> {
        &mut self.server
    }

    fn kill(&mut self) {
        if let Some(server) = self.server.take() {
            // Should this fail, the drop that follows kills it.
            let _ = server.process().end(self.vendor.crash());
        }
    }

    fn stop(&mut self) -> Result<()> {
        let signal = if self.vendor == Vendor::Postgres { postgres::STOP } else { Signal::TERM };
        self.server.take().map_or(Ok(()), |server| server.process().end(signal))
    }
}

impl Drop for DatabaseServer {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Runs a program that prepares the data folder, and shows what it prints only if it fails.
fn prepare(command: &mut Command) -> Result<()> {
    let program = command.get_program().display().to_string();
    let output =
        command.output().with_context(|| format!("cannot run `{program}`: {INSTALL_HINT}"))?;
    let printed = [output.stdout, output.stderr].concat();
    ensure!(output.status.success(), "{program}: {}", String::from_utf8_lossy(&printed));
    Ok(())
}

/// `--name=FOLDER/FILE`.
fn path_option(name: &str, folder: &Path, file: &str) -> String {
    format!("--{name}={}", folder.join(file).display())
}
