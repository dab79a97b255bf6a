//! TLS, by the parameters of MySQL's Java driver and of MariaDB's.

use mqflow_connector_api::{Error, Result};
use mqflow_keystore::Fault;
use mysql_async::{ClientIdentity, SslOpts};

use super::parameters::{Parameters, invalid};

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Mode {
    Disabled,
    Preferred,
    Required,
    VerifyAuthority,
    VerifyIdentity,
}

const MODES: [(&str, Mode); 9] = [
    ("DISABLED", Mode::Disabled),
    ("PREFERRED", Mode::Preferred),
    ("REQUIRED", Mode::Required),
    ("VERIFY_CA", Mode::VerifyAuthority),
    ("VERIFY_IDENTITY", Mode::VerifyIdentity),
    ("disable", Mode::Disabled),
    ("trust", Mode::Required),
    ("verify-ca", Mode::VerifyAuthority),
    ("verify-full", Mode::VerifyIdentity),
];

pub struct Tls {
    mode: Mode,
    trusted: Option<Store>,
    own: Option<Store>,
}

struct Store {
    parameter: &'static str,
    path: String,
    password: Option<String>,
}

impl Tls {
    pub fn of(given: &Parameters, is_mariadb: bool) -> Result<Self> {
        let by_flags = mode_by_flags(given, is_mariadb)?;
        let mut mode = given.choice("sslMode", &MODES)?.unwrap_or(by_flags);
        // Without TLS, the client fetches the server's key whenever the login calls for it.
        if given.flag("allowPublicKeyRetrieval")? == Some(false) && mode < Mode::Required {
            if mode == Mode::Disabled {
                return Err(invalid("allowPublicKeyRetrieval", "can be false only with TLS")
                    .with_help("set sslMode=REQUIRED, or remove the parameter"));
            }
            mode = Mode::Required;
        }
        // A store's content tells its type.
        given.any(&["trustCertificateKeyStoreType", "trustStoreType"]);
        given.any(&["clientCertificateKeyStoreType", "keyStoreType"]);
        let trusted = Store::of(
            given.any(&["trustCertificateKeyStoreUrl", "trustStore", "serverSslCert"]),
            given.any(&["trustCertificateKeyStorePassword", "trustStorePassword"]),
        )?;
        let own = Store::of(
            given.any(&["clientCertificateKeyStoreUrl", "keyStore"]),
            given.any(&["clientCertificateKeyStorePassword", "keyStorePassword"]),
        )?;
        Ok(Self { mode, trusted, own })
    }

    /// Whether a server without TLS will do.
    pub fn is_optional(&self) -> bool {
        self.mode == Mode::Preferred
    }

    pub fn warning(&self) -> Option<String> {
        let unused = self.trusted.as_ref().filter(|_| self.mode < Mode::VerifyAuthority);
        let unused = unused.or(self.own.as_ref().filter(|_| self.mode == Mode::Disabled))?;
        let name = unused.parameter;
        Some(format!("the URL's parameter '{name}' has no effect: set sslMode=VERIFY_IDENTITY"))
    }

    /// Reads the stores.
    pub fn options(&self) -> Result<Option<SslOpts>> {
        if self.mode == Mode::Disabled {
            return Ok(None);
        }
        let verifies = self.mode >= Mode::VerifyAuthority;
        let mut options = SslOpts::default()
            .with_danger_accept_invalid_certs(!verifies)
            .with_danger_skip_domain_validation(self.mode < Mode::VerifyIdentity);
        if let Some(store) = self.trusted.as_ref().filter(|_| verifies) {
            let roots = store.open(|file, password| {
                let roots = mqflow_keystore::trusted(file, password)?;
                roots.iter().map(|it| Ok(it.to_der().or(Err(Fault::Damaged))?.into())).collect()
            })?;
            options = options.with_root_certs(roots).with_disable_built_in_roots(true);
        }
        if let Some(store) = &self.own {
            let archive = store.open(|file, password| {
                mqflow_keystore::identity(file, password, None)?.to_pkcs12()
            })?;
            options = options.with_client_identity(Some(ClientIdentity::new(archive.into())));
        }
        Ok(Some(options))
    }
}

/// The parameters that came before `sslMode`. MariaDB's driver verifies unless told not to.
fn mode_by_flags(given: &Parameters, is_mariadb: bool) -> Result<Mode> {
    let is_used = given.flag("useSSL")?;
    let is_required = given.flag("requireSSL")? == Some(true);
    let is_verified = given.flag("verifyServerCertificate")? == Some(true);
    if is_mariadb {
        let trusts_all = given.flag("trustServerCertificate")? == Some(true);
        let trusts_any_name = given.flag("disableSslHostnameVerification")? == Some(true);
        match is_used {
            Some(true) if trusts_all => return Ok(Mode::Required),
            Some(true) if trusts_any_name => return Ok(Mode::VerifyAuthority),
            Some(true) => return Ok(Mode::VerifyIdentity),
            _ => {}
        }
    }
    Ok(match is_used {
        Some(false) => Mode::Disabled,
        _ if is_verified => Mode::VerifyAuthority,
        _ if is_required => Mode::Required,
        _ => Mode::Preferred,
    })
}

impl Store {
    fn of(
        place: Option<(&'static str, &str)>,
        password: Option<(&'static str, &str)>,
    ) -> Result<Option<Self>> {
        let Some((parameter, place)) = place else { return Ok(None) };
        let path = place.strip_prefix("file://").or(place.strip_prefix("file:")).unwrap_or(place);
        if path.contains("://") || path.starts_with("classpath:") || path.starts_with("-----") {
            return Err(invalid(parameter, "names no file").with_help("write it as file:/PATH"));
        }
        Ok(Some(Self { parameter, path: path.into(), password: password.map(|it| it.1.into()) }))
    }

    fn open<T>(&self, decode: impl Fn(&[u8], Option<&str>) -> Result<T, Fault>) -> Result<T> {
        let file = mqflow_keystore::read(&self.path).map_err(|cause| {
            self.fault(&format!("cannot be read: {cause}"))
                .with_help("give the store's path on this machine")
        })?;
        decode(&file, self.password.as_deref()).map_err(|fault| {
            self.fault(match fault {
                Fault::Damaged => "is not a whole JKS, PKCS12 or PEM store",
                Fault::NoKey => "holds no private key",
                Fault::NoCertificate => "holds no certificate that fits",
                Fault::StorePassword | Fault::KeyPassword => {
                    "does not open with the password given"
                }
            })
        })
    }

    fn fault(&self, cause: &str) -> Error {
        invalid(self.parameter, format_args!("names {}: it {cause}", self.path))
    }
}
