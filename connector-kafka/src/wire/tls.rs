//! TLS, with the same trust and identity as librdkafka's.

use std::fmt::Display;
use std::fs;
use std::path::Path;

use mqflow_connector_api::{Error, Result};
use openssl::error::ErrorStack;
use openssl::pkey::PKey;
use openssl::ssl::{Ssl, SslContext, SslMethod, SslMode, SslOptions, SslVerifyMode};
use openssl::x509::X509;
use openssl::x509::verify::X509CheckFlags;
use rdkafka::ClientConfig;

use super::Settings;

pub struct Tls {
    context: SslContext,
    checks_host: bool,
}

impl Tls {
    pub fn of(config: &ClientConfig) -> Result<Self> {
        let (chain, key) = (pem(config, "ssl.certificate")?, pem(config, "ssl.key")?);
        Ok(Self {
            context: context(config, chain, key).map_err(refuse)?,
            checks_host: config
                .get("ssl.endpoint.identification.algorithm")
                .is_none_or(|it| !it.eq_ignore_ascii_case("none")),
        })
    }

    pub fn session(&self, host: &str) -> Result<Ssl, ErrorStack> {
        let mut session = Ssl::new(&self.context)?;
        let ip = host.parse().ok();
        if ip.is_none() {
            session.set_hostname(host)?;
        }
        if self.checks_host {
            let checks = session.param_mut();
            checks.set_hostflags(X509CheckFlags::NO_PARTIAL_WILDCARDS);
            match ip {
                Some(ip) => checks.set_ip(ip)?,
                None => checks.set_host(host.trim_end_matches('.'))?,
            }
        }
        Ok(session)
    }
}

fn context(
    config: &ClientConfig,
    chain: Option<Vec<u8>>,
    key: Option<Vec<u8>>,
) -> Result<SslContext, ErrorStack> {
    let mut builder = SslContext::builder(SslMethod::tls_client())?;
    builder.set_options(SslOptions::NO_SSLV3 | SslOptions::NO_COMPRESSION);
    builder.set_mode(SslMode::ENABLE_PARTIAL_WRITE | SslMode::ACCEPT_MOVING_WRITE_BUFFER);
    let verifies = Settings::switch(config, "enable.ssl.certificate.verification", true);
    builder.set_verify(if verifies { SslVerifyMode::PEER } else { SslVerifyMode::NONE });
    if let Some(ciphers) = config.get("ssl.cipher.suites") {
        builder.set_cipher_list(ciphers)?;
    }
    match (config.get("ssl.ca.pem"), config.get("ssl.ca.location").map(Path::new)) {
        (Some(trusted), _) => {
            for certificate in X509::stack_from_pem(trusted.as_bytes())? {
                builder.cert_store_mut().add_cert(certificate)?;
            }
        }
        (_, Some(folder)) if folder.is_dir() => {
            builder.load_verify_locations(None, Some(folder))?
        }
        (_, Some(file)) if file != Path::new("probe") => builder.set_ca_file(file)?,
        _ => builder.set_default_verify_paths()?,
    }
    if let Some((chain, key)) = chain.zip(key) {
        let mut chain = X509::stack_from_pem(&chain)?.into_iter();
        if let Some(own) = chain.next() {
            builder.set_certificate(&own)?;
        }
        chain.try_for_each(|issuer| builder.add_extra_chain_cert(issuer))?;
        let password = config.get("ssl.key.password").unwrap_or_default();
        let key = PKey::private_key_from_pem_passphrase(&key, password.as_bytes())?;
        builder.set_private_key(&key)?;
        builder.check_private_key()?;
    }
    Ok(builder.build())
}

fn pem(config: &ClientConfig, prefix: &str) -> Result<Option<Vec<u8>>> {
    if let Some(text) = config.get(&format!("{prefix}.pem")) {
        return Ok(Some(text.into()));
    }
    let key = format!("{prefix}.location");
    let content = config.get(&key).map(fs::read).transpose();
    content.map_err(|cause| refuse(format_args!("{key} failed: {cause}")))
}

fn refuse(cause: impl Display) -> Error {
    Error::configuration(format_args!("cannot create a Kafka client: {cause}"))
        .with_help("check the table's 'properties.*'")
}
