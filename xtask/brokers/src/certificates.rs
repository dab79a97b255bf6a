//! A certificate authority of our own, and certificates for a server on loopback and its client.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::tools::{self, INSTALL_HINT};

pub const AUTHORITY: &str = "ca.pem";
pub const CLIENT_CERTIFICATE: &str = "client.pem";
pub const CLIENT_KEY: &str = "client.key";
pub const SERVER_CERTIFICATE: &str = "server.pem";
pub const SERVER_KEY: &str = "server.key";

/// Writes the authority's and the server's files into `folder`. The server is `127.0.0.1` and `localhost`.
pub fn issue(folder: &Path) -> Result<()> {
    request(folder, &format!("-subj /CN=test-authority -keyout ca.key -out {AUTHORITY}"))?;
    request(
        folder,
        &format!(
            "-subj /CN=localhost -keyout {SERVER_KEY} -out {SERVER_CERTIFICATE} \
             -CA {AUTHORITY} -CAkey ca.key -addext basicConstraints=CA:FALSE \
             -addext subjectAltName=IP:127.0.0.1,DNS:localhost"
        ),
    )
}

/// Adds the client's files to a folder that [`issue`] has filled.
pub fn issue_for_client(folder: &Path) -> Result<()> {
    request(
        folder,
        &format!(
            "-subj /CN=client -keyout {CLIENT_KEY} -out {CLIENT_CERTIFICATE} \
             -CA {AUTHORITY} -CAkey ca.key -addext basicConstraints=CA:FALSE"
        ),
    )
}

fn request(folder: &Path, args: &str) -> Result<()> {
    let output = tools::command("openssl")
        .current_dir(folder)
        .args("req -x509 -nodes -days 365 -newkey ec -pkeyopt ec_paramgen_curve:P-256".split(' '))
        .args(args.split(' '))
        .output()
        .with_context(|| format!("cannot run `openssl`: {INSTALL_HINT}"))?;
    ensure!(output.status.success(), "openssl: {}", String::from_utf8_lossy(&output.stderr));
    Ok(())
}
