//! `sslmode` and the parameters that go with it.

use std::fmt::Display;

use mqflow_connector_api::{Error, Result};
use native_tls::{Certificate, Identity, TlsConnector};
use openssl::pkey::PKey;
use openssl::x509::X509;
use postgres_native_tls::MakeTlsConnector;
use tokio_postgres::config::SslMode;

use super::settings::{choice, flag};
use crate::url::{Url, invalid};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd)]
enum Mode {
    Disable,
    Allow,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

pub struct Tls {
    mode: Mode,
    roots: Option<String>,
    certificate: Option<String>,
    key: Option<String>,
    key_password: String,
}

impl Tls {
    pub fn of(url: &Url) -> Result<Self> {
        let modes = [
            ("disable", Mode::Disable),
            ("allow", Mode::Allow),
            ("prefer", Mode::Prefer),
            ("require", Mode::Require),
            ("verify-ca", Mode::VerifyCa),
            ("verify-full", Mode::VerifyFull),
        ];
        let factories = [
            ("org.postgresql.ssl.LibPQFactory", true),
            ("org.postgresql.ssl.DefaultJavaSSLFactory", true),
            ("org.postgresql.ssl.NonValidatingFactory", false),
        ];
        let implied = if flag(url, "ssl")? == Some(true) { Mode::VerifyFull } else { Mode::Prefer };
        let mut mode = choice(url, "sslmode", &modes)?.unwrap_or(implied);
        if choice(url, "sslfactory", &factories)? == Some(false) && mode > Mode::Require {
            mode = Mode::Require;
        }
        let text = |name| url.parameter(name).filter(|it| !it.is_empty()).map(String::from);
        let (certificate, key) = (text("sslcert"), text("sslkey"));
        if certificate.is_some() != key.as_deref().is_some_and(|key| !is_pkcs12(key)) {
            return Err(invalid(
                "needs both 'sslcert' and 'sslkey', or only a .p12 file as 'sslkey'",
            ));
        }
        let key_password = text("sslpassword").unwrap_or_default();
        Ok(Self { mode, roots: text("sslrootcert"), certificate, key, key_password })
    }

    /// The second is tried if the server's rules turn away the first.
    pub fn attempts(&self) -> &'static [SslMode] {
        match self.mode {
            Mode::Disable => &[SslMode::Disable],
            Mode::Allow => &[SslMode::Disable, SslMode::Prefer],
            Mode::Prefer => &[SslMode::Prefer, SslMode::Disable],
            _ => &[SslMode::Require],
        }
    }

    /// Reads the files, so that each new connection gets renewed ones.
    pub fn connector(&self) -> Result<MakeTlsConnector> {
        let mut builder = TlsConnector::builder();
        builder.danger_accept_invalid_certs(self.mode < Mode::VerifyCa);
        builder.danger_accept_invalid_hostnames(self.mode < Mode::VerifyFull);
        if let Some(path) = self.roots.as_deref().filter(|_| self.mode >= Mode::VerifyCa) {
            builder.disable_built_in_roots(true);
            for root in certificates(path)? {
                let root = root.to_der().map_err(|cause| unusable(path, cause))?;
                builder.add_root_certificate(
                    Certificate::from_der(&root).map_err(|cause| unusable(path, cause))?,
                );
            }
        }
        if let Some(key) = &self.key {
            builder.identity(self.identity(key)?);
        }
        builder.build().map(MakeTlsConnector::new).map_err(Error::fatal)
    }

    fn identity(&self, path: &str) -> Result<Identity> {
        let (key, password) = (read(path)?, self.key_password.as_bytes());
        let Some(certificate) = &self.certificate else {
            return Identity::from_pkcs12(&key, &self.key_password)
                .map_err(|it| unusable(path, it));
        };
        // The Java driver takes DER, and psql takes PEM.
        let key = match (is_pem(&key), password.is_empty()) {
            (true, _) => PKey::private_key_from_pem_passphrase(&key, password),
            (false, true) => PKey::private_key_from_der(&key),
            (false, false) => PKey::private_key_from_pkcs8_passphrase(&key, password),
        };
        let key =
            key.and_then(|key| key.private_key_to_pem_pkcs8()).map_err(|it| unusable(path, it))?;
        let chain: Result<Vec<_>, _> =
            certificates(certificate)?.iter().map(|it| it.to_pem()).collect();
        let chain = chain.map_err(|cause| unusable(certificate, cause))?.concat();
        Identity::from_pkcs8(&chain, &key).map_err(|cause| unusable(path, cause))
    }
}

fn is_pkcs12(path: &str) -> bool {
    path.ends_with(".p12") || path.ends_with(".pfx")
}

fn is_pem(file: &[u8]) -> bool {
    file.windows(10).any(|it| it == b"-----BEGIN")
}

fn certificates(path: &str) -> Result<Vec<X509>> {
    let file = read(path)?;
    let all = if is_pem(&file) {
        X509::stack_from_pem(&file)
    } else {
        X509::from_der(&file).map(|it| vec![it])
    };
    all.ok().filter(|all| !all.is_empty()).ok_or_else(|| unusable(path, "it has no certificate"))
}

fn read(path: &str) -> Result<Vec<u8>> {
    std::fs::read(path).map_err(|cause| unusable(path, cause))
}

fn unusable(path: &str, cause: impl Display) -> Error {
    invalid(format_args!("names the file {path}, which cannot be used: {cause}"))
}
