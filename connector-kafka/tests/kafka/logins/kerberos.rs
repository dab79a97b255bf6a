//! Kerberos, with MIT's KDC.

use mqflow_testkit::kafka::{BrokerOptions, PrivateBroker};
use mqflow_testkit::kdc::{Kdc, REALM};
use mqflow_testkit::{Job, Signal, wait_until};

use super::{Copying, LISTENER, assert_refused};

const MODULE: &str = "com.sun.security.auth.module.Krb5LoginModule required";
const HOUR: u32 = 3600;

fn login(options: &str) -> String {
    format!("sasl.kerberos.service.name=kafka\nsasl.jaas.config={MODULE} {options};")
}

#[test]
fn keytabs_and_ticket_caches_sign_every_client_in_and_tickets_are_renewed() {
    let folder = Job::new("");
    let dir = folder.dir().display();
    let mut kdc = Kdc::start(folder.dir()).unwrap();
    // A shell would make something else of the second name.
    let [of_broker, of_ann, of_bob, cache] =
        ["broker", "ann's $(keys) %{x}", "bob", "tickets"].map(|name| format!("{dir}/{name}"));
    kdc.add("kafka/127.0.0.1", HOUR, &of_broker).unwrap();
    kdc.add("ann", HOUR, &of_ann).unwrap();
    kdc.add("bob", 6, &of_bob).unwrap();
    kdc.kinit("ann", &of_ann, &cache).unwrap();
    let keytab = |path: &str, name: &str| {
        format!(r#"useKeyTab=true storeKey=true keyTab="{path}" principal="{name}@{REALM}""#)
    };
    let module = format!("{MODULE} {} isInitiator=false;", keytab(&of_broker, "kafka/127.0.0.1"));
    let broker = PrivateBroker::start(BrokerOptions {
        listeners: &[LISTENER],
        java_options: &[&format!("-Djava.security.krb5.conf={}", kdc.config().display())],
        properties: &[
            ("sasl.enabled.mechanisms", "GSSAPI"),
            ("sasl.kerberos.service.name", "kafka"),
            ("listener.name.sasl_plaintext.gssapi.sasl.jaas.config", &module),
            ("connections.max.reauth.ms", "3000"),
        ],
        ..BrokerOptions::default()
    });
    let (copying, config) = (Copying::new(&broker), kdc.config());
    let once = |login: &str| copying.once(login).env("KRB5_CONFIG", &config);

    let ann = login(&keytab(&of_ann, "ann"));
    copying.assert_copies(&once(&ann));
    copying.assert_copies(&once(&format!(
        r#"sasl.jaas.config={MODULE} useTicketCache=true ticketCache="{cache}" serviceName=kafka;"#
    )));
    copying.assert_copies(&once("sasl.kerberos.service.name=kafka").env("KRB5CCNAME", &cache));

    for (login, expected) in [
        (ann.replace("name=kafka", "name=other"), "not found in Kerberos database"),
        (login(&keytab(&of_bob, "ann")), "cannot sign in"),
        (login(&keytab("missing", "ann")), "cannot read the keytab missing"),
        (login("useTicketCache=true"), "No Kerberos credentials"),
    ] {
        assert_refused(&once(&login), expected);
    }

    let script = copying.endless_tables(&login(&keytab(&of_bob, "bob")))
        + "INSERT INTO output SELECT id FROM input;";
    let running = Job::new(&script).env("KRB5_CONFIG", &config).spawn();
    copying.pass_through(10);
    wait_until("the ticket is renewed", || kdc.logins_of("bob").unwrap() >= 2);
    kdc.stop();
    running.wait_for_stderr("waiting for a Kerberos ticket");
    kdc.restart().unwrap();
    copying.pass_through(11);
    running.stop(Signal::TERM).success();
}
