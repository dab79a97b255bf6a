//! The key store and the trust store of a registry's client.

use mqflow_connector_api::{Error, Result};
use mqflow_keystore::Fault;
use reqwest::blocking::ClientBuilder;
use reqwest::{Certificate, Identity};

use super::properties::{Properties, Property};

pub struct Tls {
    trusted: Option<Store>,
    own: Option<Store>,
    key_password: Option<Property>,
    checks_name: bool,
}

struct Store {
    location: Property,
    password: Option<Property>,
}

impl Tls {
    pub fn new(properties: &mut Properties) -> Result<Self> {
        let own = Store::new(properties, "ssl.keystore")?;
        let checks_name = match properties.take("ssl.endpoint.identification.algorithm") {
            None => true,
            Some(it) => match it.value.trim().to_lowercase().as_str() {
                "https" => true,
                "" | "none" => false,
                _ => return Err(it.invalid("must be `https`, or empty to take any name")),
            },
        };
        Ok(Self {
            trusted: Store::new(properties, "ssl.truststore")?,
            key_password: own.as_ref().and_then(|_| properties.take("ssl.key.password")),
            own,
            checks_name,
        })
    }

    pub fn load_into(&self, mut client: ClientBuilder) -> Result<ClientBuilder> {
        if let Some(store) = &self.trusted {
            client = client.tls_certs_only(store.open(|file, password| {
                let convert = |der: Vec<u8>| Certificate::from_der(&der).ok();
                let roots = mqflow_keystore::trusted(file, password)?;
                let roots = roots.iter().map(|root| convert(root.to_der().ok()?));
                roots.collect::<Option<Vec<_>>>().ok_or(Fault::Damaged)
            })?);
        }
        if let Some(store) = &self.own {
            let key_password = self.key_password.as_ref().map(|it| it.value.as_str());
            client = client.identity(store.open(|file, password| {
                let archive =
                    mqflow_keystore::identity(file, password, key_password)?.to_pkcs12()?;
                Identity::from_pkcs12_der(&archive, "").or(Err(Fault::Damaged))
            })?);
        }
        Ok(client.tls_danger_accept_invalid_hostnames(!self.checks_name))
    }
}

impl Store {
    fn new(properties: &mut Properties, name: &str) -> Result<Option<Self>> {
        let Some(location) = properties.take(&format!("{name}.location")) else { return Ok(None) };
        // As in Java, the file's content decides among them.
        let is_known = |it: &Property| {
            ["JKS", "PKCS12", "PEM"].contains(&it.value.trim().to_uppercase().as_str())
        };
        if let Some(unknown) = properties.take(&format!("{name}.type")).filter(|it| !is_known(it)) {
            return Err(unknown.invalid("must be JKS, PKCS12 or PEM"));
        }
        Ok(Some(Self { location, password: properties.take(&format!("{name}.password")) }))
    }

    fn open<T>(&self, decode: impl FnOnce(&[u8], Option<&str>) -> Result<T, Fault>) -> Result<T> {
        let file = mqflow_keystore::read(&self.location.value)
            .map_err(|cause| self.location.invalid(format_args!("cannot be read: {cause}")))?;
        let password = self.password.as_ref().map(|it| it.value.as_str());
        decode(&file, password).map_err(|fault| self.explain(fault))
    }

    fn explain(&self, fault: Fault) -> Error {
        let cause = match fault {
            Fault::StorePassword => "names a store whose password is missing or wrong",
            Fault::KeyPassword => "holds a key for which `ssl.key.password` is missing or wrong",
            Fault::NoKey => "names a store without a private key",
            Fault::NoCertificate => "names a store without a certificate that fits",
            Fault::Damaged => "names a file that is not a whole JKS, PKCS12 or PEM store",
        };
        self.location.invalid(cause).with_help("use the stores and passwords that Flink uses")
    }
}
