//! What `check` refuses, without a registry.

use mqflow_testkit::Job;

use crate::scripted::Scripted;
use crate::{reading, table, writing};

#[test]
fn what_cannot_be_honoured_is_refused_by_name() {
    let registry = Scripted::start();
    let url = ("url", &*registry.url);
    let (basic, bearer) = ("basic-auth.credentials-source", "bearer-auth.credentials-source");
    for (options, refusal) in [
        (vec![], "'avro-confluent.url' is required"),
        (vec![("url", "localhost:8081")], "start with http://"),
        (vec![url, ("schema-registry.url", "http://localhost")], "differs from"),
        (vec![url, (basic, "SASL_INHERIT")], "must be USER_INFO or URL"),
        (vec![url, (basic, "USER_INFO")], "needs 'basic-auth.user-info'"),
        (vec![url, (basic, "URL")], "needs a URL with"),
        (vec![url, (bearer, "CUSTOM")], "must be STATIC_TOKEN"),
        (vec![url, (bearer, "OAUTHBEARER")], "`bearer.auth.issuer.endpoint.url`"),
        (vec![url, ("basic-auth.user-info", "a:b"), ("bearer-auth.token", "t")], "a second login"),
        (vec![url, ("bearer-auth.token", "a\nb")], "no HTTP header can hold"),
        (vec![url, ("ssl.keystore.password", "secret")], "ssl.keystore.password' is not supported"),
        (vec![url, ("properties", "use.latest.version:true")], "has `use.latest.version`"),
        (vec![url, ("properties", "colonless")], "must be a list"),
        (vec![url, ("properties.http.read.timeout.ms", "soon")], "must be a number"),
        (
            vec![url, ("ssl.truststore.location", "x"), ("properties.ssl.truststore.type", "BKS")],
            "must be JKS, PKCS12 or PEM",
        ),
    ] {
        reading(&options).check().exit_code(2).stderr_has(refusal);
    }
    writing(&[url]).check().exit_code(2).stderr_has("'avro-confluent.subject' is required");
    writing(&[url, ("subject", "..")]).check().exit_code(2).stderr_has("is `.` or `..`");
    let lines = table("t", "n INT", &[url]).replace("'framing' = 'base64',", "");
    Job::new(&format!("{lines} SELECT * FROM t;")).check().exit_code(2).stderr_has("'base64'");

    writing(&[url, ("subject", "s"), ("ssl.truststore.location", "absent")]).check().success();
    assert_eq!(registry.lines(), [""; 0]);
}

#[test]
fn only_one_topic_gives_a_subject() {
    let to = |topics: &str| {
        Job::new(&format!(
            "CREATE TABLE t (n INT, topic STRING METADATA) WITH ('connector' = 'kafka',
               'topic' = '{topics}', 'properties.bootstrap.servers' = '127.0.0.1:1',
               'format' = 'avro-confluent', 'avro-confluent.url' = 'http://127.0.0.1:1');
             INSERT INTO t VALUES (1, 'a');"
        ))
    };
    to("a").check().success();
    to("a;b").check().exit_code(2).stderr_has("'avro-confluent.subject' is required");
}
