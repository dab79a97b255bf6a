//! What is refused, or found, with no server.

use mqflow_testkit::kafka::Client;
use mqflow_testkit::{ClosedPort, Job, plugins_dir, tools};

use super::{assert_keeps_secrets, properties};
use crate::support::{WHOLE_TOPIC, print_ids};

const OAUTH: &str = "sasl.mechanism=OAUTHBEARER
    sasl.oauthbearer.token.endpoint.url=http://127.0.0.1:1/token
    sasl.jaas.config=a.OAuthBearerLoginModule required clientId=ann clientSecret=hunter2;";
const KERBEROS: &str = "sasl.kerberos.service.name=kafka
    sasl.jaas.config=a.Krb5LoginModule required useKeyTab=true keyTab=keys principal=ann;";

fn job(login: &str) -> Job {
    let options = format!("{WHOLE_TOPIC}, {}", properties(login));
    Job::new(&print_ids(&Client::new("127.0.0.1:1"), "a", &options))
}

#[test]
fn a_login_that_cannot_work_is_refused_before_the_job_starts() {
    for (login, from, to, expected) in [
        (OAUTH, "http:", "ftp:", "must be an https, http or file URL"),
        (OAUTH, "clientId=ann", "", "needs `clientId`"),
        (OAUTH, ";", " extension_auth=x;", "is `auth`"),
        (OAUTH, ";", r#" extension_a="hunter2\1";"#, "more than ASCII text in `extension_a`"),
        (OAUTH, ";", ";\nsasl.login.callback.handler.class=a.Iam", "names Iam"),
        (OAUTH, ";", ";\nsasl.oauthbearer.jwt.retriever.class=JwtBearerJwtRetriever", "no Java"),
        (OAUTH, "sasl.mechanism=OAUTHBEARER", "acks=all", "defaults to GSSAPI"),
        (KERBEROS, "useKeyTab=true", "", "or `useTicketCache=true`"),
        (KERBEROS, "principal=ann", "", "needs a `principal`"),
        (KERBEROS, ";", " serviceName=other;", "differs from `serviceName`"),
        (KERBEROS, "=kafka", "=", "is required for Kerberos"),
    ] {
        job(login).check().success();
        assert_keeps_secrets(
            &job(&login.replace(from, to)).check().exit_code(2).stderr_has(expected),
        );
    }
}

#[test]
fn a_kinit_command_has_no_effect() {
    let job = job(&format!("{KERBEROS}\nsasl.kerberos.kinit.cmd=kinit"));
    job.check().success().stderr_has("'properties.sasl.kerberos.kinit.cmd' has no effect");
}

#[test]
fn an_endpoint_that_is_closed_or_silent_is_tried_again() {
    let (closed, silent) =
        (ClosedPort::reserve(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let timeouts = "sasl.login.connect.timeout.ms=50\nsasl.login.read.timeout.ms=50";
    for address in [closed.address().to_string(), silent.local_addr().unwrap().to_string()] {
        let login = format!("{}\n{timeouts}", OAUTH.replace("127.0.0.1:1", &address));
        // With the default timeouts, the silent one would fail the job without a second try.
        let line = job(&login).spawn().wait_for_stderr("trying again");
        assert!(line.contains(&format!("cannot get a token from http://{address}")), "{line}");
    }
}

#[test]
fn the_plugin_loads_without_the_libraries_of_kerberos() {
    let plugins = std::fs::read_dir(plugins_dir()).unwrap().map(|entry| entry.unwrap().path());
    let mut plugins =
        plugins.filter(|it| it.file_name().unwrap().to_string_lossy().contains("kafka"));
    let listed = tools::command("ldd").arg(plugins.next().unwrap()).output().unwrap();
    let needed = String::from_utf8(listed.stdout).unwrap();
    assert!(
        needed.contains("libssl") && !needed.contains("sasl") && !needed.contains("krb5"),
        "{needed}"
    );
}
