//! A registry that speaks TLS and wants a client's certificate.

use std::fs;
use std::path::Path;

use mqflow_testkit::{Job, certificates};
use openssl::pkcs12::Pkcs12;
use openssl::pkey::PKey;
use openssl::ssl::{SslAcceptor, SslFiletype, SslMethod, SslVerifyMode};
use openssl::symm::Cipher;
use openssl::x509::X509;

use crate::reading;
use crate::scripted::Scripted;

/// `owner` is the certificate that it shows: the client's is not for its address.
fn registry(folder: &Path, owner: &str) -> Scripted {
    let mut tls = SslAcceptor::mozilla_intermediate(SslMethod::tls()).unwrap();
    tls.set_certificate_chain_file(folder.join(format!("{owner}.pem"))).unwrap();
    tls.set_private_key_file(folder.join(format!("{owner}.key")), SslFiletype::PEM).unwrap();
    tls.set_ca_file(folder.join(certificates::AUTHORITY)).unwrap();
    tls.set_verify(SslVerifyMode::PEER | SslVerifyMode::FAIL_IF_NO_PEER_CERT);
    Scripted::with_tls(tls.build())
}

#[test]
fn the_stores_decide_who_is_trusted() {
    let files = Job::new("");
    certificates::issue(files.dir()).unwrap();
    certificates::issue_for_client(files.dir()).unwrap();
    let read = |name: &str| fs::read(files.dir().join(name)).unwrap();
    let saved = |name: &str, content: Vec<u8>| files.write(name, content).display().to_string();
    let key = PKey::private_key_from_pem(&read(certificates::CLIENT_KEY)).unwrap();
    let [own, authority] = ["client.pem", "ca.pem"].map(|it| X509::from_pem(&read(it)).unwrap());
    let keys = Pkcs12::builder().pkey(&key).cert(&own).build2("key-secret").unwrap();
    let mut roots = openssl::stack::Stack::new().unwrap();
    roots.push(authority).unwrap();
    let roots = Pkcs12::builder().ca(roots).build2("trust-secret").unwrap();
    let locked = key.private_key_to_pem_pkcs8_passphrase(Cipher::aes_128_cbc(), b"pem-secret");
    let pem = saved("own.pem", [locked.unwrap(), read("client.pem")].concat());
    let keys = saved("keys.p12", keys.to_der().unwrap());
    let roots = saved("roots.p12", roots.to_der().unwrap());

    let trust = [("ssl.truststore.location", &*roots), ("ssl.truststore.password", "trust-secret")];
    let own = [("ssl.keystore.location", &*keys), ("ssl.keystore.password", "key-secret")];
    let own_pem = [
        ("properties.schema.registry.ssl.keystore.location", &*pem),
        ("properties.schema.registry.ssl.keystore.type", "PEM"),
        ("properties.schema.registry.ssl.key.password", "pem-secret"),
    ];
    let run = |registry: &Scripted, options: &[&[(&str, &str)]]| {
        reading(&[&[("url", &*registry.url)], &options.concat()[..]].concat()).run()
    };
    let (right, misnamed) = (registry(files.dir(), "server"), registry(files.dir(), "client"));
    assert_eq!(run(&right, &[&trust, &own]).success().lines(), ["+I[1]"]);
    run(&right, &[&trust, &own_pem]).success();
    run(&right, &[&own]).exit_code(1).stderr_has("certificate verify failed");
    run(&right, &[&trust, &own[..1]]).exit_code(2).stderr_has("password is missing or wrong");
    run(&misnamed, &[&trust, &own]).exit_code(1).stderr_has("certificate verify failed");
    let any_name = [("properties.ssl.endpoint.identification.algorithm", "")];
    run(&misnamed, &[&trust, &own, &any_name]).success();
}
