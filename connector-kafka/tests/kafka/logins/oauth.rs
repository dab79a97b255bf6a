//! OAUTHBEARER, with tokens from an endpoint or a file.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc;

use mqflow_testkit::kafka::{BrokerOptions, Client, PrivateBroker};
use mqflow_testkit::{Job, Relay, Signal, TIMEOUT, tools, wait_until};
use openssl::ssl::{SslAcceptor, SslFiletype, SslMethod, SslVerifyMode};

use super::token_server::{TokenServer, token};
use super::{Copying, LISTENER, assert_keeps_secrets, assert_refused, properties};
use crate::support::{WHOLE_TOPIC, numbered, print_ids, table};

const PACKAGE: &str = "org.apache.kafka.common.security.oauthbearer";
const ANN: &str = r#"clientId="ann" clientSecret="hunter2 &+" scope="kafka""#;

fn login(url: &str, options: &str) -> String {
    format!(
        "sasl.mechanism=OAUTHBEARER
         sasl.oauthbearer.token.endpoint.url={url}
         sasl.login.callback.handler.class=org.apache.flink.kafka.shaded.{PACKAGE}.secured.OAuthBearerLoginCallbackHandler
         sasl.jaas.config=org.apache.flink.kafka.shaded.{PACKAGE}.OAuthBearerLoginModule required {options};"
    )
}

#[test]
fn tokens_sign_every_client_in_and_are_renewed() {
    let module = format!(
        r#"{PACKAGE}.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker" unsecuredValidatorRequiredScope="kafka";"#
    );
    let broker = PrivateBroker::start(BrokerOptions {
        listeners: &[LISTENER],
        properties: &[
            ("sasl.enabled.mechanisms", "OAUTHBEARER"),
            ("listener.name.sasl_plaintext.oauthbearer.sasl.jaas.config", &module),
            // With this, a session ends when its token does.
            ("connections.max.reauth.ms", "3600000"),
        ],
        ..BrokerOptions::default()
    });
    let (copying, server) = (Copying::new(&broker), TokenServer::start(None));
    each_spelling_signs_in(&copying, &server);
    the_endpoint_has_stores_of_its_own(&copying);
    extensions_reach_the_broker(&copying, &server);
    a_job_outlives_its_tokens(&copying, &server);
}

fn each_spelling_signs_in(copying: &Copying, server: &TokenServer) {
    copying.assert_copies(&copying.once(&login(&server.url, ANN)));
    let newer = "\nsasl.oauthbearer.client.credentials.client.id=a@b
        sasl.oauthbearer.client.credentials.client.secret=hunter2 &+
        sasl.oauthbearer.header.urlencode=true
        sasl.oauthbearer.scope=kafka";
    copying.assert_copies(&copying.once(&(login(&server.url, "scope=overruled") + newer)));
    let folder = Job::new("");
    let file = folder.write("token", token("kafka", 3600) + "\n");
    copying.assert_copies(&copying.once(&login(&format!("file://{}", file.display()), "")));

    for (from, to, expected) in [
        ("&+", "wrong", "401 Unauthorized (invalid_client)"),
        (r#""kafka""#, "other", "cannot sign in"),
    ] {
        assert_refused(&copying.once(&login(&server.url, &ANN.replace(from, to))), expected);
    }
}

/// One certificate serves both ends.
fn mutual_tls(certificate: &Path) -> SslAcceptor {
    let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=tokens \
                   -addext subjectAltName=IP:127.0.0.1 -keyout /dev/stdout";
    let made = tools::command("openssl").args(request.split_whitespace()).output().unwrap();
    std::fs::write(certificate, made.stdout).unwrap();
    let mut tls = SslAcceptor::mozilla_intermediate_v5(SslMethod::tls()).unwrap();
    tls.set_private_key_file(certificate, SslFiletype::PEM).unwrap();
    tls.set_certificate_chain_file(certificate).unwrap();
    tls.set_ca_file(certificate).unwrap();
    tls.set_verify(SslVerifyMode::PEER | SslVerifyMode::FAIL_IF_NO_PEER_CERT);
    tls.build()
}

fn the_endpoint_has_stores_of_its_own(copying: &Copying) {
    let folder = Job::new("");
    let file = folder.dir().join("tokens.pem");
    let server = TokenServer::start(Some(mutual_tls(&file)));
    let stores = format!("{ANN} ssl.truststore.location={file:?} ssl.keystore.location={file:?}");
    copying.assert_copies(&copying.once(&login(&server.url, &stores)));
    copying.once(&login(&server.url, ANN)).spawn().wait_for_stderr("certificate");
}

/// The broker does not tell them, so the job's first connection goes through a tap.
fn extensions_reach_the_broker(copying: &Copying, server: &TokenServer) {
    let tap = TcpListener::bind("127.0.0.1:0").unwrap();
    let tapped = Client::new(&tap.local_addr().unwrap().to_string());
    let mut to_broker = TcpStream::connect(copying.secured.address()).unwrap();
    let (sender, heard) = mpsc::channel();
    std::thread::spawn(move || {
        let (mut job, _) = tap.accept().unwrap();
        let (mut replies, mut to_job) = (to_broker.try_clone().unwrap(), job.try_clone().unwrap());
        std::thread::spawn(move || std::io::copy(&mut replies, &mut to_job));
        let mut bytes = [0; 4096];
        while let Ok(length @ 1..) = job.read(&mut bytes) {
            let _ = sender.send(String::from_utf8_lossy(&bytes[..length]).into_owned());
            let _ = to_broker.write_all(&bytes[..length]);
        }
    });
    let login = login(&server.url, &format!(r#"{ANN} extension_logicalCluster="lkc 1""#));
    let options = format!("{WHOLE_TOPIC}, {}", properties(&login));
    let _running = Job::new(&print_ids(&tapped, &copying.input, &options)).spawn();
    let mut sent = String::new();
    while !sent.contains("\u{1}logicalCluster=lkc 1\u{1}") {
        sent += &heard.recv_timeout(TIMEOUT).unwrap();
    }
}

fn a_job_outlives_its_tokens(copying: &Copying, server: &TokenServer) {
    server.lifetime_seconds.store(4, SeqCst);
    let relay = Relay::to_kafka(copying.kafka.address());
    let slow = copying.kafka.new_topic("slow", 1);
    let script = copying.endless_tables(&login(&server.url, ANN))
        + &table("slow (id BIGINT)", &Client::new(relay.address()), &slow, "")
        + "EXECUTE STATEMENT SET BEGIN
             INSERT INTO output SELECT id FROM input;
             INSERT INTO slow SELECT id FROM input;
           END;";
    let running = Job::new(&script).spawn();
    copying.pass_through(10);

    relay.stall();
    copying.kafka.produce(&copying.input, numbered(11..12));
    wait_until("the sink holds the reader up", || relay.is_holding());
    let issued = server.issued.load(SeqCst);
    wait_until("two more tokens are fetched", || server.issued.load(SeqCst) >= issued + 2);
    relay.release();
    copying.pass_through(12);

    server.is_down.store(true, SeqCst);
    running.wait_for_stderr("503 Service Unavailable; trying again");
    running.wait_for_stderr("SASL authentication error");
    server.is_down.store(false, SeqCst);
    server.lifetime_seconds.store(3600, SeqCst);
    copying.pass_through(13);
    assert_keeps_secrets(&running.stop(Signal::TERM).success());
}
