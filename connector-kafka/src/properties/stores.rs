//! Hands Java's trust store and key store to librdkafka as PEM, in memory.

use std::collections::BTreeMap;

use mqflow_connector_api::{Error, Options, Result};
use mqflow_keystore::Fault;
use openssl::error::ErrorStack;
use openssl::x509::X509;
use rdkafka::ClientConfig;

const TRUST_FILE: &str = "ssl.truststore.location";
const TRUST_PASSWORD: &str = "ssl.truststore.password";
const TRUST_PEM: &str = "ssl.truststore.certificates";
const TRUST_TYPE: &str = "ssl.truststore.type";
const STORE_FILE: &str = "ssl.keystore.location";
const STORE_PASSWORD: &str = "ssl.keystore.password";
const STORE_TYPE: &str = "ssl.keystore.type";
const KEY_PEM: &str = "ssl.keystore.key";
const CHAIN_PEM: &str = "ssl.keystore.certificate.chain";
/// Not among [`KEYS`], as librdkafka's own `ssl.key.location` needs it too.
pub const KEY_PASSWORD: &str = "ssl.key.password";

pub const KEYS: [&str; 9] = [
    TRUST_FILE,
    TRUST_PASSWORD,
    TRUST_PEM,
    TRUST_TYPE,
    STORE_FILE,
    STORE_PASSWORD,
    STORE_TYPE,
    KEY_PEM,
    CHAIN_PEM,
];

const EXCLUSIVE: [&[&str]; 3] = [
    &[TRUST_FILE, TRUST_PEM, "ssl.ca.location", "ssl.ca.pem"],
    &[STORE_FILE, KEY_PEM, "ssl.key.location", "ssl.key.pem"],
    &[STORE_FILE, CHAIN_PEM, "ssl.certificate.location", "ssl.certificate.pem"],
];

#[derive(Default, Hash)]
pub struct Stores {
    settings: BTreeMap<&'static str, String>,
}

impl Stores {
    /// Reads no file.
    pub fn parse(given: &Options, warnings: &mut Vec<String>) -> Result<Self> {
        let value = |key: &str| given.get(key).map(str::trim).filter(|value| !value.is_empty());
        for key in [TRUST_TYPE, STORE_TYPE].into_iter().filter(|key| value(key).is_some()) {
            given.choice(key, &[("JKS", ()), ("PKCS12", ()), ("PEM", ())])?;
        }
        for keys in EXCLUSIVE {
            let mut present = keys.iter().filter(|key| value(key).is_some());
            if let (Some(first), Some(second)) = (present.next(), present.next()) {
                let cause = format!("cannot go with 'properties.{first}'");
                return Err(given.invalid(second, cause).with_help("remove one of the two"));
            }
        }
        for (key, partner) in [(KEY_PEM, CHAIN_PEM), (CHAIN_PEM, KEY_PEM)] {
            if value(key).is_some() && value(partner).is_none() {
                return Err(given.invalid(partner, format!("is required with 'properties.{key}'")));
            }
        }
        for (password, file) in [(TRUST_PASSWORD, TRUST_FILE), (STORE_PASSWORD, STORE_FILE)] {
            if value(password).is_some() && value(file).is_none() {
                warnings
                    .push(super::no_effect(password, format!("there is no 'properties.{file}'")));
            }
        }
        let keys = KEYS.into_iter().chain([KEY_PASSWORD]);
        Ok(Self { settings: keys.filter_map(|key| Some((key, value(key)?.into()))).collect() })
    }

    pub fn load_into(&self, config: &mut ClientConfig) -> Result<()> {
        if let Some((source, content)) = self.content(TRUST_FILE, &[TRUST_PEM])? {
            let trusted = mqflow_keystore::trusted(&content, self.get(TRUST_PASSWORD))
                .map_err(|fault| explain(fault, source, TRUST_PASSWORD))?;
            config.set("ssl.ca.pem", chain_pem(&trusted)?);
        }
        if let Some((source, content)) = self.content(STORE_FILE, &[KEY_PEM, CHAIN_PEM])? {
            let identity = mqflow_keystore::identity(
                &content,
                self.get(STORE_PASSWORD),
                self.get(KEY_PASSWORD),
            )
            .map_err(|fault| explain(fault, source, STORE_PASSWORD))?;
            config.set("ssl.key.pem", text(identity.key.private_key_to_pem_pkcs8())?);
            config.set("ssl.certificate.pem", chain_pem(&identity.chain)?);
        }
        Ok(())
    }

    fn get(&self, key: &str) -> Option<&str> {
        self.settings.get(key).map(String::as_str)
    }

    /// A store's bytes, and the property that they come from.
    fn content<'a>(&self, file: &'a str, inline: &[&'a str]) -> Result<Option<(&'a str, Vec<u8>)>> {
        let Some(path) = self.get(file) else {
            let parts: Option<Vec<_>> = inline.iter().map(|key| self.get(key)).collect();
            return Ok(parts.map(|parts| (inline[0], parts.join("\n").into_bytes())));
        };
        let cause = match mqflow_keystore::read(path) {
            Ok(content) => return Ok(Some((file, content))),
            Err(cause) => cause,
        };
        let message = format!("names {path}, which cannot be read: {cause}");
        Err(Error::option(format!("properties.{file}"), message)
            .with_help("give the store's path on this machine"))
    }
}

fn explain(fault: Fault, source: &str, store_password: &str) -> Error {
    let (key, cause) = match fault {
        Fault::Damaged => (source, "is not a whole JKS, PKCS12 or PEM store".into()),
        Fault::NoKey => (source, "holds no private key".into()),
        Fault::NoCertificate => (source, "holds no certificate that fits".into()),
        Fault::StorePassword => {
            (store_password, format!("is missing or wrong, or 'properties.{source}' is damaged"))
        }
        Fault::KeyPassword => {
            (KEY_PASSWORD, format!("is missing or wrong for the key in 'properties.{source}'"))
        }
    };
    Error::option(format!("properties.{key}"), cause)
        .with_help("use the stores and passwords that work with a Java client")
}

fn chain_pem(certificates: &[X509]) -> Result<String> {
    certificates.iter().map(|certificate| text(certificate.to_pem())).collect()
}

fn text(pem: Result<Vec<u8>, ErrorStack>) -> Result<String> {
    let pem = pem.map_err(|cause| Error::fatal(format_args!("cannot write PEM: {cause}")))?;
    Ok(String::from_utf8_lossy(&pem).into())
}
