//! Decodes a key store or trust store. As in Java, the content decides between JKS and PKCS12.

mod jks;

use std::fs::File;
use std::io::{self, Read};
use std::sync::LazyLock;

use openssl::base64;
use openssl::pkcs12::Pkcs12;
use openssl::pkey::{PKey, Private};
use openssl::provider::Provider;
use openssl::stack::Stack;
use openssl::x509::{X509, X509VerifyResult};
use regex::Regex;

const LARGEST_FILE_MIB: u64 = 16;

/// Java 8 encrypts PKCS12 files with RC2, which OpenSSL keeps in a module of its own.
static OLD_CIPHERS: LazyLock<Option<Provider>> =
    LazyLock::new(|| Provider::try_load(None, "legacy", true).ok());
/// Java needs no line breaks in PEM, and a properties file drops them. OpenSSL needs them.
static PEM_BLOCK: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new("-----BEGIN ([A-Z0-9 ]+)-----([^-]*)-----END").expect("the pattern is valid")
});

#[derive(Clone, Copy)]
pub enum Fault {
    Damaged,
    StorePassword,
    KeyPassword,
    NoKey,
    NoCertificate,
}

pub struct Identity {
    pub key: PKey<Private>,
    /// The key's own certificate first.
    pub chain: Vec<X509>,
}

impl Identity {
    /// With an empty password.
    pub fn to_pkcs12(&self) -> Result<Vec<u8>, Fault> {
        let (own, issuers) = self.chain.split_first().ok_or(Fault::NoCertificate)?;
        let build = || {
            let mut stack = Stack::new()?;
            issuers.iter().try_for_each(|issuer| stack.push(issuer.clone()))?;
            Pkcs12::builder().pkey(&self.key).cert(own).ca(stack).build2("")?.to_der()
        };
        build().or(Err(Fault::Damaged))
    }
}

/// Refuses a file too large to be a store.
pub fn read(path: &str) -> io::Result<Vec<u8>> {
    let (limit, mut content) = (LARGEST_FILE_MIB << 20, Vec::new());
    if File::open(path)?.take(limit + 1).read_to_end(&mut content)? as u64 > limit {
        return Err(io::Error::other(format!("it is larger than {LARGEST_FILE_MIB} MiB")));
    }
    Ok(content)
}

pub fn trusted(file: &[u8], password: Option<&str>) -> Result<Vec<X509>, Fault> {
    let certificates = if file.starts_with(&jks::MAGIC) {
        let entries = jks_entries(file, password)?;
        from_der(entries.iter().filter_map(|entry| entry.chain.first()))?
    } else if let Ok(store) = Pkcs12::from_der(file) {
        pkcs12_content(&store, password)?.1
    } else {
        pem_certificates(&pem_blocks(file)?)?
    };
    if certificates.is_empty() { Err(Fault::NoCertificate) } else { Ok(certificates) }
}

pub fn identity(
    file: &[u8],
    password: Option<&str>,
    key_password: Option<&str>,
) -> Result<Identity, Fault> {
    let key_password = key_password.or(password).unwrap_or_default();
    let (key, mut others) = if file.starts_with(&jks::MAGIC) {
        let entries = jks_entries(file, password)?;
        let keyed = entries.iter().find_map(|entry| Some((entry.protected_key?, &entry.chain)));
        let (protected, chain) = keyed.ok_or(Fault::NoKey)?;
        let key = jks::recover_key(protected, key_password).ok_or(Fault::KeyPassword)?;
        (PKey::private_key_from_der(&key).or(Err(Fault::Damaged))?, from_der(chain)?)
    } else if let Ok(store) = Pkcs12::from_der(file) {
        let (key, certificates) = pkcs12_content(&store, password)?;
        (key.ok_or(Fault::NoKey)?, certificates)
    } else {
        let blocks = pem_blocks(file)?;
        (pem_key(&blocks, key_password)?, pem_certificates(&blocks)?)
    };
    let mut chain = Vec::new();
    let mut next = others.iter().position(|one| one.public_key().is_ok_and(|p| p.public_eq(&key)));
    while let Some(certificate) = next.map(|index| others.remove(index)) {
        next = others.iter().position(|issuer| issuer.issued(&certificate) == X509VerifyResult::OK);
        chain.push(certificate);
    }
    if chain.is_empty() { Err(Fault::NoCertificate) } else { Ok(Identity { key, chain }) }
}

fn jks_entries<'a>(file: &'a [u8], password: Option<&str>) -> Result<Vec<jks::Entry<'a>>, Fault> {
    let entries = jks::entries(file).ok_or(Fault::Damaged)?;
    let opens = password.is_none_or(|password| jks::is_sealed_with(file, password));
    opens.then_some(entries).ok_or(Fault::StorePassword)
}

fn pkcs12_content(
    store: &Pkcs12,
    password: Option<&str>,
) -> Result<(Option<PKey<Private>>, Vec<X509>), Fault> {
    LazyLock::force(&OLD_CIPHERS);
    let content = store.parse2(password.unwrap_or_default()).or(Err(Fault::StorePassword))?;
    Ok((content.pkey, content.cert.into_iter().chain(content.ca.into_iter().flatten()).collect()))
}

/// Each block's label and DER.
fn pem_blocks(file: &[u8]) -> Result<Vec<(String, Vec<u8>)>, Fault> {
    let text = String::from_utf8_lossy(file);
    let blocks = PEM_BLOCK.captures_iter(&text).map(|block| {
        let digits: String = block[2].replace("\\n", "").replace('\\', "");
        let der = base64::decode_block(&digits.split_whitespace().collect::<String>());
        Some((block[1].to_owned(), der.ok()?))
    });
    blocks.collect::<Option<Vec<_>>>().filter(|blocks| !blocks.is_empty()).ok_or(Fault::Damaged)
}

fn pem_certificates(blocks: &[(String, Vec<u8>)]) -> Result<Vec<X509>, Fault> {
    from_der(blocks.iter().filter(|(label, _)| label.ends_with("CERTIFICATE")).map(|(_, der)| der))
}

fn pem_key(blocks: &[(String, Vec<u8>)], password: &str) -> Result<PKey<Private>, Fault> {
    match blocks.iter().find(|(label, _)| label.ends_with("PRIVATE KEY")).ok_or(Fault::NoKey)? {
        (label, der) if label.starts_with("ENCRYPTED") => {
            LazyLock::force(&OLD_CIPHERS);
            PKey::private_key_from_pkcs8_passphrase(der, password.as_bytes())
                .or(Err(Fault::KeyPassword))
        }
        (_, der) => PKey::private_key_from_der(der).or(Err(Fault::Damaged)),
    }
}

fn from_der(certificates: impl IntoIterator<Item: AsRef<[u8]>>) -> Result<Vec<X509>, Fault> {
    let decode = |der: &[u8]| X509::from_der(der).or(Err(Fault::Damaged));
    certificates.into_iter().map(|der| decode(der.as_ref())).collect()
}
