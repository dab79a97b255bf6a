//! `sslmode`, and certificates on both sides.

use std::fs;
use std::process::Command;

use mqflow_testkit::database::{AUTHORITY, CLIENT_CERTIFICATE, CLIENT_KEY, PrivateServer, Vendor};
use mqflow_testkit::{Job, Outcome, wait_until};

use super::database;
use crate::support::table_at;

const VIEW: &str = "CREATE VIEW t AS SELECT ssl, client_dn IS NOT NULL AS signed FROM pg_stat_ssl WHERE pid = pg_backend_pid()";

fn read(url: &str, parameters: &str) -> Outcome {
    let table = table_at(&format!("{url}?{parameters}"), "ssl BOOLEAN, signed BOOLEAN", "");
    Job::new(&(table + "SELECT * FROM t")).run()
}

#[test]
fn each_mode_encrypts_and_verifies_as_it_says() {
    let db = database(VIEW);
    let root = format!("sslrootcert={}", db.file(AUTHORITY).display());
    for (parameters, is_encrypted) in [
        ("", true),
        ("sslmode=disable", false),
        ("sslmode=allow", false),
        ("sslmode=require&channelBinding=require", true),
        ("ssl=true&sslfactory=org.postgresql.ssl.NonValidatingFactory", true),
        (&format!("ssl=true&{root}"), true),
    ] {
        assert_eq!(
            read(&db.url(), parameters).success().lines(),
            [format!("+I[{is_encrypted}, false]")]
        );
    }
    for untrusted in ["ssl", "ssl=true", "sslmode=verify-ca", "sslmode=verify-full"] {
        read(&db.url(), untrusted).exit_code(2).stderr_has("certificate verify failed");
    }
    read(&db.url(), "sslmode=disable&channelBinding=require")
        .exit_code(2)
        .stderr_has("channel binding");
    read(&db.url(), "ssl=true&sslrootcert=absent.pem").exit_code(2).stderr_has("absent.pem");

    // The same address, in a spelling that the certificate does not name.
    let alias = db.url().replace("127.0.0.1", "127.1");
    read(&alias, &format!("sslmode=verify-ca&{root}")).success();
    read(&alias, &format!("sslmode=verify-full&{root}"))
        .exit_code(2)
        .stderr_has("hostname mismatch");
}

#[test]
fn a_client_key_is_taken_in_each_form() {
    let db = database(VIEW);
    let (certificate, key) = (db.file(CLIENT_CERTIFICATE), db.file(CLIENT_KEY));
    let (certificate, key) = (certificate.display(), key.display());
    let scratch = Job::new("");
    for (name, conversion, password) in [
        ("key.pem", format!("pkey -traditional -in {key}"), ""),
        ("key.pk8", format!("pkcs8 -topk8 -outform DER -nocrypt -in {key}"), ""),
        (
            "locked.pk8",
            format!("pkcs8 -topk8 -outform DER -passout pass:sesame -in {key}"),
            "sesame",
        ),
        (
            "both.p12",
            format!("pkcs12 -export -passout pass:sesame -inkey {key} -in {certificate}"),
            "sesame",
        ),
    ] {
        let path = scratch.dir().join(name);
        assert!(
            Command::new("openssl")
                .args(conversion.split(' '))
                .arg("-out")
                .arg(&path)
                .status()
                .unwrap()
                .success()
        );
        let certificate =
            if name == "both.p12" { String::new() } else { format!("&sslcert={certificate}") };
        let parameters = format!(
            "sslmode=require&sslkey={}&sslpassword={password}{certificate}",
            path.display()
        );
        assert_eq!(read(&db.url(), &parameters).success().lines(), ["+I[true, true]"], "{name}");
    }
}

#[test]
fn a_server_that_lacks_tls_or_insists_on_it_is_met_where_the_mode_allows() {
    let server = PrivateServer::start(Vendor::Postgres, &[]);
    let db = server.database();
    db.execute(VIEW);
    let allow_only = |kind: &str, refused: &str| {
        fs::write(
            &db.lines("SHOW hba_file")[0],
            format!("{kind} all all 127.0.0.1/32 scram-sha-256\n"),
        )
        .unwrap();
        db.execute("SELECT pg_reload_conf()");
        wait_until("the rule holds", || {
            read(&db.url(), refused).stderr.contains("no pg_hba.conf entry")
        });
    };
    allow_only("hostssl", "sslmode=disable");
    assert_eq!(read(&db.url(), "sslmode=allow").success().lines(), ["+I[true, false]"]);
    allow_only("hostnossl", "sslmode=require");
    assert_eq!(read(&db.url(), "sslmode=prefer").success().lines(), ["+I[false, false]"]);
}
