//! A SASL_SSL listener that wants a client certificate, reached with a Java client's properties.

use std::fs;
use std::path::Path;

use mqflow_testkit::Job;
use mqflow_testkit::kafka::{BrokerOptions, Client, PrivateBroker};
use mqflow_testkit::tools;

use crate::support::{WHOLE_TOPIC, numbered, table};

/// Every password in this file starts so.
const SECRET: &str = "hunter2";
const PLAIN: &str = r#"security.protocol=SASL_SSL
    sasl.mechanism=PLAIN
    sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required username="ann" password="hunter2 \"';=\\";"#;
const SCRAM: &str = r#"security.protocol=SASL_SSL
    sasl.mechanism=SCRAM-SHA-512
    sasl.jaas.config=org.apache.flink.kafka.shaded.org.apache.kafka.common.security.scram.ScramLoginModule required username='bob' password=hunter2-scram;"#;
const JKS: &str = "ssl.truststore.location={dir}/trust.jks
    ssl.keystore.location={dir}/client.jks
    ssl.keystore.password=hunter2-store
    ssl.key.password=hunter2-key";
const PKCS12: &str = "ssl.truststore.location={dir}/trust.p12
    ssl.truststore.password=hunter2-store
    ssl.keystore.type=PKCS12
    ssl.keystore.location={dir}/client.p12
    ssl.keystore.password=hunter2-store";
const PEM: &str = "ssl.truststore.type=PEM
    ssl.truststore.location={dir}/broker.pem
    ssl.keystore.type=PEM
    ssl.keystore.location={dir}/client.pem
    ssl.key.password=hunter2-key";
/// The broker's certificate names another host.
const ANY_HOST: &str = "ssl.endpoint.identification.algorithm=";

fn make_stores(dir: &Path) {
    let script = "
        k() { keytool -J-XX:TieredStopAtLevel=1 -noprompt -storepass hunter2-store \"$@\"; }
        k -genkeypair -keyalg EC -alias broker -dname CN=broker -keystore broker.p12
        k -genkeypair -keyalg EC -alias client -dname CN=client -keystore client.p12
        k -exportcert -rfc -alias broker -keystore broker.p12 -file broker.pem
        k -importcert -file broker.pem -keystore trust.p12
        k -importcert -file broker.pem -keystore trust.jks -storetype JKS
        k -importkeystore -srckeystore client.p12 -srcstorepass hunter2-store -srcalias client \
          -destkeystore client.jks -deststoretype JKS -destkeypass hunter2-key
        o() { openssl pkcs12 -passin pass:hunter2-store \"$@\"; }
        o -in client.p12 -out client.pem -passout pass:hunter2-key
        o -in client.p12 -out client.crt -nokeys
        o -in client.p12 -out client.key -nocerts -nodes
        openssl pkcs12 -export -legacy -in client.crt -inkey client.key -out old.p12 \
          -passout pass:hunter2-store";
    let made = tools::command("sh").args(["-ec", script]).current_dir(dir).output().unwrap();
    assert!(made.status.success(), "{made:?}");
}

fn start_broker(dir: &str) -> PrivateBroker {
    let plain = r#"org.apache.kafka.common.security.plain.PlainLoginModule required user_ann="hunter2 \"';=\\";"#;
    let scram = "org.apache.kafka.common.security.scram.ScramLoginModule required;";
    PrivateBroker::start(BrokerOptions {
        listeners: &["SASL_SSL"],
        format_args: &["--add-scram", "SCRAM-SHA-512=[name=bob,password=hunter2-scram]"],
        properties: &[
            ("sasl.enabled.mechanisms", "PLAIN,SCRAM-SHA-512"),
            ("listener.name.sasl_ssl.plain.sasl.jaas.config", plain),
            ("listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config", scram),
            ("listener.name.sasl_ssl.ssl.client.auth", "required"),
            ("ssl.keystore.location", &format!("{dir}/broker.p12")),
            ("ssl.keystore.password", "hunter2-store"),
            ("ssl.truststore.type", "PEM"),
            ("ssl.truststore.location", &format!("{dir}/client.crt")),
        ],
        ..BrokerOptions::default()
    })
}

#[test]
fn a_java_clients_properties_reach_a_sasl_ssl_listener() {
    let folder = Job::new("");
    let dir = folder.dir().to_str().unwrap();
    make_stores(folder.dir());
    let broker = start_broker(dir);
    let (kafka, secured) = (broker.client(), Client::new(broker.listener("SASL_SSL")));
    let (input, output) = (kafka.new_topic("input", 1), kafka.new_topic("output", 1));
    kafka.produce(&input, numbered(0..3));
    let copy = |parts: &[&str]| {
        // The placeholder has braces, as an inline key's random Base64 may spell any word.
        let lines = parts.join("\n").replace("{dir}", dir).replace('\'', "''");
        let pairs = lines.lines().map(|line| line.trim().split_once('=').unwrap());
        let options: Vec<_> =
            pairs.map(|(key, value)| format!("'properties.{key}' = '{value}'")).collect();
        let options = options.join(",\n");
        let script =
            table("input (id BIGINT)", &secured, &input, &format!("{WHOLE_TOPIC}, {options}"))
                + &table("output (id BIGINT)", &secured, &output, &options);
        Job::new(&(script + "INSERT INTO output SELECT id FROM input;"))
    };

    let one_line = |name| fs::read_to_string(folder.dir().join(name)).unwrap().replace('\n', " ");
    let inline = format!(
        "ssl.truststore.certificates={}\nssl.keystore.key={}\nssl.keystore.certificate.chain={}",
        one_line("broker.pem"),
        one_line("client.key"),
        one_line("client.crt")
    );
    let old = PKCS12.replace("client.p12", "old.p12");
    let working = [(PLAIN, JKS), (SCRAM, PKCS12), (PLAIN, PEM), (SCRAM, &inline), (PLAIN, &old)];
    for (done, (login, stores)) in working.into_iter().enumerate() {
        let outcome = copy(&[login, stores, ANY_HOST]).run().success();
        assert!(!outcome.stderr.contains("no effect"), "{}", outcome.stderr);
        assert_eq!(kafka.consume(&output).len(), 3 * (done + 1), "{stores}");
    }

    let wrong = |text: &str, password: &str| text.replace(password, "hunter2-wrong");
    let missing = JKS.replace("trust.jks", "missing.jks");
    for (login, stores, expected) in [
        (&*wrong(PLAIN, SECRET), JKS, "cannot sign in"),
        (&wrong(SCRAM, SECRET), JKS, "cannot sign in"),
        (PLAIN, &wrong(JKS, "hunter2-store"), "ssl.keystore.password' is missing or wrong"),
        (PLAIN, &wrong(JKS, "hunter2-key"), "ssl.key.password' is missing or wrong"),
        (PLAIN, &wrong(PEM, "hunter2-key"), "ssl.key.password' is missing or wrong"),
        (PLAIN, &wrong(PKCS12, SECRET), "ssl.truststore.password' is missing or wrong"),
        (PLAIN, &missing, "missing.jks, which cannot be read"),
    ] {
        let job = copy(&[login, stores, ANY_HOST]);
        job.check().success();
        let outcome = job.run().stderr_has(expected);
        assert!(
            !outcome.status.success() && !outcome.stderr.contains(SECRET),
            "{}",
            outcome.stderr
        );
    }

    copy(&[PLAIN, JKS]).spawn().wait_for_stderr(
        "certificate could not be verified, check that 'properties.ssl.truststore.location'",
    );
}
