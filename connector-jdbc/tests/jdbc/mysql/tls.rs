//! `sslMode` and the parameters before it, and stores on both sides.

use mqflow_testkit::database::{AUTHORITY, CLIENT_CERTIFICATE, CLIENT_KEY, Database};
use mqflow_testkit::{Job, tools};

use super::read;
use crate::support::{UNKEYED, table_at};

on_both!(each_mode_encrypts_and_verifies_as_it_says);

/// A script that reads `t` as an account with the condition `requirement`.
fn account(db: &Database, requirement: &str) -> impl Fn(&str, &str) -> Job {
    let user = db.name().to_owned();
    db.execute(&format!(
        "CREATE TABLE t (id INT, name TEXT);
         CREATE USER {user} IDENTIFIED BY 'own' REQUIRE {requirement}; GRANT SELECT ON t TO {user}"
    ));
    move |url, parameters| {
        let table = table_at(&format!("{url}?{parameters}"), UNKEYED, "");
        Job::new(
            &(table.replace("'flow'", &format!("'{user}'")).replace("flow-password", "own")
                + "SELECT * FROM t"),
        )
    }
}

fn each_mode_encrypts_and_verifies_as_it_says(db: &Database) {
    let job = account(db, "SSL");
    let (mysql, mariadb) =
        (db.url().replace("mariadb", "mysql"), db.url().replace("mysql", "mariadb"));
    // The same address, in a spelling that the certificate does not name.
    let alias = |url: &str| url.replace("127.0.0.1", "127.1");
    let authority = db.file(AUTHORITY).display().to_string();
    let (store, root) = (
        format!("trustCertificateKeyStoreUrl=file:{authority}"),
        format!("serverSslCert={authority}"),
    );
    for (url, parameters) in [
        (&mysql, ""),
        (&mysql, "useSSL=true&requireSSL=true"),
        (&mysql, "useSSL=false&sslMode=REQUIRED"),
        (&mysql, &format!("sslMode=VERIFY_IDENTITY&{store}")),
        (&alias(&mysql), &format!("verifyServerCertificate=true&{store}")),
        (&mariadb, "useSsl=true&trustServerCertificate=true"),
        (&alias(&mariadb), &format!("useSsl=true&disableSslHostnameVerification=true&{root}")),
    ] {
        job(url, parameters).run().success();
    }
    for (url, parameters, cause) in [
        (&mysql, "useSSL=false", "Access denied"),
        (&mysql, "sslMode=DISABLED", "Access denied"),
        (&mysql, "sslMode=VERIFY_CA", "not trusted"),
        (&mysql, "useSSL=true&verifyServerCertificate=true", "not trusted"),
        (&alias(&mysql), &format!("sslMode=VERIFY_IDENTITY&{store}"), "hostname mismatch"),
        (&alias(&mariadb), &format!("useSsl=true&{root}"), "hostname mismatch"),
    ] {
        job(url, parameters).run().exit_code(2).stderr_has(cause);
    }
    read(&mysql, "sslMode=VERIFY_CA&trustStore=absent.jks", UNKEYED)
        .exit_code(2)
        .stderr_has("absent.jks");
}

#[test]
fn java_stores_hold_the_authority_and_the_key_of_the_client() {
    let db = Database::fresh(mqflow_testkit::database::Vendor::MySql);
    let (job, scratch) = (account(&db, "X509"), Job::new(""));
    let [authority, certificate, key] =
        [AUTHORITY, CLIENT_CERTIFICATE, CLIENT_KEY].map(|it| db.file(it));
    let script = "keytool -noprompt -storepass sesame -importcert -file \"$0\" -keystore trust.jks -storetype JKS \
                  && openssl pkcs12 -export -passout pass:sesame -in \"$1\" -inkey \"$2\" -out own.p12";
    let mut make = tools::command("sh");
    tools::run(make.current_dir(scratch.dir()).args(["-c", script]).args([
        authority,
        certificate,
        key,
    ]))
    .unwrap();
    let folder = scratch.dir().display();
    let trust = format!(
        "sslMode=VERIFY_IDENTITY&trustCertificateKeyStoreUrl=file://{folder}/trust.jks&trustCertificateKeyStoreType=JKS&trustCertificateKeyStorePassword=sesame"
    );
    let both = format!(
        "{trust}&clientCertificateKeyStoreUrl=file:{folder}/own.p12&clientCertificateKeyStorePassword=sesame"
    );
    job(&db.url(), &both).run().success();
    job(&db.url(), &trust).run().exit_code(2).stderr_has("Access denied");
    let outcome = job(&db.url(), &both.replace("sesame", "barley")).run().exit_code(2);
    assert!(!outcome.stderr_has("does not open with the password").stderr.contains("barley"));
}
