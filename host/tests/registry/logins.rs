//! Logins, which reach the registry and nothing else.

use crate::reading;
use crate::scripted::{ISSUED_TOKEN, Mood, Scripted};

const USER_INFO: &str = "ann:hunter2/+@x";
const BASIC: &str = "Basic YW5uOmh1bnRlcjIvK0B4";

#[test]
fn each_login_is_sent_and_never_shown() {
    let registry = Scripted::start();
    let (url, with_login) =
        (&*registry.url, registry.url.replace("//", &format!("//{USER_INFO}@")));
    let list =
        format!("basic.auth.credentials.source:USER_INFO,basic.auth.user.info:'{USER_INFO}'");
    let (basic, bearer) = ("basic-auth.credentials-source", "bearer-auth.credentials-source");
    let token = "Bearer hunter2-token";
    for (options, header) in [
        (vec![("url", url), (basic, "USER_INFO"), ("basic-auth.user-info", USER_INFO)], BASIC),
        (vec![("url", url), ("properties.schema.registry.basic.auth.user.info", USER_INFO)], BASIC),
        (vec![("url", url), ("properties", &list)], BASIC),
        (vec![("schema-registry.url", &with_login), (basic, "URL")], BASIC),
        (vec![("url", url), (bearer, "STATIC_TOKEN"), ("bearer-auth.token", &token[7..])], token),
    ] {
        registry.set(Mood::Sound);
        let job = reading(&options);
        let read = job.run().success();
        assert_eq!(registry.requests().pop().unwrap().headers["authorization"], header);

        registry.set(Mood::Status(401));
        let refused = job.mqflow(&["--log-level", "debug", "run", "job.sql"]);
        let misspelt = reading(&[&options[..], &[("subjcet", "s")]].concat()).check().exit_code(2);
        for outcome in [read, refused.exit_code(1).stderr_has("not for B"), misspelt] {
            let shown = outcome.stdout + &outcome.stderr;
            assert!(!shown.contains("hunter2") && !shown.contains(&BASIC[6..]), "{shown}");
        }
    }
}

#[test]
fn a_token_comes_from_its_endpoint() {
    let (registry, issuer) = (Scripted::start(), Scripted::start());
    let job = reading(&[
        ("url", &registry.url),
        ("bearer-auth.credentials-source", "OAUTHBEARER"),
        ("properties.bearer.auth.issuer.endpoint.url", &format!("{}/token", issuer.url)),
        ("properties.bearer.auth.client.id", "ann"),
        ("properties.bearer.auth.client.secret", &USER_INFO[4..]),
        ("properties.bearer.auth.scope", "a b&c"),
        ("properties.bearer.auth.logical.cluster", "lsrc-1"),
        ("properties.bearer.auth.identity.pool.id", "pool-1"),
    ]);
    job.run().success();
    let (asked, headers) = (&issuer.requests()[0], &registry.requests()[0].headers);
    assert_eq!(asked.headers["authorization"], BASIC);
    assert_eq!(asked.body, "grant_type=client_credentials&scope=a+b%26c");
    assert_eq!(headers["authorization"], format!("Bearer {ISSUED_TOKEN}"));
    assert_eq!(headers["target-sr-cluster"], "lsrc-1");
    assert_eq!(headers["confluent-identity-pool-id"], "pool-1");

    registry.set(Mood::Status(401));
    job.run().exit_code(1).stderr_has("not for Bearer ***");

    issuer.set(Mood::Status(400));
    job.run().exit_code(1).stderr_has("its token endpoint: it answers 400").stderr_has("and scope");
    issuer.set(Mood::Status(401));
    job.run().exit_code(1).stderr_has("its token endpoint: it answers 401");
}

#[test]
fn a_proxy_carries_the_requests() {
    let (registry, proxy) = (Scripted::start(), Scripted::start());
    let port = proxy.url.rsplit_once(':').unwrap().1;
    let properties = format!("proxy.host:127.0.0.1, proxy.port:{port}");
    reading(&[("url", &registry.url), ("properties", &properties)]).run().success();
    assert_eq!(proxy.lines(), [format!("GET {}/schemas/ids/1", registry.url)]);
    assert_eq!(registry.lines(), [""; 0]);
}
