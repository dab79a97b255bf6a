//! MIT's Kerberos KDC, for one realm, on a loopback port. No name is looked up in the DNS.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::server::{Lifetime, Server};
use crate::tools::conda::KERBEROS;
use crate::{layout, ports};

pub const REALM: &str = "MQFLOW.TEST";

/// Killed on drop.
pub struct Kdc {
    folder: PathBuf,
    server: Option<Server>,
}

impl Kdc {
    /// Keeps its configuration, database and log in `folder`.
    pub fn start(folder: &Path) -> Result<Self> {
        KERBEROS.provide()?;
        let mut kdc = Self { folder: folder.to_owned(), server: None };
        let (port, home) = (ports::free_run(1)?, folder.display());
        // A port's claim holds its UDP twin, so the KDC speaks only TCP.
        let config = format!(
            "[libdefaults]
             default_realm = {REALM}
             default_ccache_name = FILE:{home}/no-tickets
             dns_lookup_kdc = false
             dns_lookup_realm = false
             dns_uri_lookup = false
             dns_canonicalize_hostname = false
             qualify_shortname = \"\"
             rdns = false
             udp_preference_limit = 1
             [kdcdefaults]
             kdc_listen = \"\"
             kdc_tcp_listen = 127.0.0.1:{port}
             [realms]
             {REALM} = {{
             kdc = 127.0.0.1:{port}
             database_name = {home}/principals
             key_stash_file = {home}/stash
             }}
             [logging]
             kdc = STDERR\n"
        );
        let lines = Vec::from_iter(config.split('\n').map(str::trim));
        layout::write(&kdc.config(), &lines.join("\n"))?;
        kdc.run("../sbin/kdb5_util", &["create", "-s", "-P", "master"])?;
        kdc.restart()?;
        Ok(kdc)
    }

    /// The `krb5.conf` for its clients.
    pub fn config(&self) -> PathBuf {
        self.folder.join("krb5.conf")
    }

    /// Adds a principal whose tickets last for `seconds`, and writes its keys to `keytab`.
    pub fn add(&self, principal: &str, seconds: u32, keytab: &str) -> Result<()> {
        let life = seconds.to_string();
        let admin = |args: &[&str]| self.run("../sbin/kadmin.local", args);
        admin(&["addprinc", "-randkey", "+requires_preauth", "-maxlife", &life, principal])?;
        admin(&["ktadd", "-k", keytab, principal])
    }

    /// Puts a ticket into the file `cache`, as a user would.
    pub fn kinit(&self, principal: &str, keytab: &str, cache: &str) -> Result<()> {
        self.run("kinit", &["-k", "-t", keytab, "-c", cache, principal])
    }

    /// How many times it has given `principal` a first ticket.
    pub fn logins_of(&self, principal: &str) -> Result<usize> {
        let log = std::fs::read_to_string(self.folder.join("kdc.log"))?;
        let request = format!("{principal}@{REALM} for krbtgt");
        Ok(log.lines().filter(|line| line.contains("ISSUE") && line.contains(&request)).count())
    }

    pub fn stop(&mut self) {
        self.server = None;
    }

    pub fn restart(&mut self) -> Result<()> {
        let (mut command, ready) = (self.command("../sbin/krb5kdc"), "commencing operation");
        let server =
            Server::start("kdc", command.arg("-n"), &self.folder, ready, Lifetime::Attached);
        self.server = Some(server?);
        Ok(())
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(KERBEROS.program(program));
        command.env("KRB5_CONFIG", self.config()).env("KRB5_KDC_PROFILE", self.config());
        command
    }

    fn run(&self, program: &str, args: &[&str]) -> Result<()> {
        let output = self.command(program).args(args).current_dir(&self.folder).output();
        let output = output.with_context(|| format!("cannot run {program}"))?;
        ensure!(output.status.success(), "{program}: {}", String::from_utf8_lossy(&output.stderr));
        Ok(())
    }
}
