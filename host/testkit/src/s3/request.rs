//! One request, signed by AWS's Signature Version 4.

use std::sync::LazyLock;

use mqflow_brokers::s3::{ACCESS_KEY, BUCKET, SECRET_KEY};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::blocking::Client;
use ring::{digest, hmac};

use crate::{TIMEOUT, or_fail};

const IN_QUERY: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const IN_PATH: &AsciiSet = &IN_QUERY.remove(b'/');
const SIGNED_HEADERS: &str = "host;x-amz-content-sha256;x-amz-date";

/// Keeps no connection, as tests restart servers.
static CLIENT: LazyLock<Client> = LazyLock::new(|| {
    or_fail(Client::builder().no_proxy().timeout(TIMEOUT).pool_max_idle_per_host(0).build())
});

/// Gives the reply's body, or `None` for 404. `query` must be sorted.
#[track_caller]
pub fn send(
    address: &str,
    method: &str,
    key: &str,
    query: &[(&str, &str)],
    body: &[u8],
) -> Option<Vec<u8>> {
    let path = format!("/{BUCKET}/{}", utf8_percent_encode(key, IN_PATH));
    let pair =
        |(name, value): &(&str, &str)| format!("{name}={}", utf8_percent_encode(value, IN_QUERY));
    let query = Vec::from_iter(query.iter().map(pair)).join("&");
    let (time, content) = (chrono::Utc::now().format("%Y%m%dT%H%M%SZ").to_string(), sha256(body));
    let headers = format!("host:{address}\nx-amz-content-sha256:{content}\nx-amz-date:{time}\n");
    let request = format!("{method}\n{path}\n{query}\n{headers}\n{SIGNED_HEADERS}\n{content}");
    let scope = format!("{}/us-east-1/s3/aws4_request", &time[..8]);
    let signed = format!("AWS4-HMAC-SHA256\n{time}\n{scope}\n{}", sha256(request.as_bytes()));
    let sign = |key: Vec<u8>, text: &str| {
        hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), text.as_bytes()).as_ref().to_vec()
    };
    let signature =
        scope.split('/').chain([&*signed]).fold(format!("AWS4{SECRET_KEY}").into(), sign);

    let authorization = format!(
        "AWS4-HMAC-SHA256 Credential={ACCESS_KEY}/{scope}, SignedHeaders={SIGNED_HEADERS}, \
         Signature={}",
        hex(&signature),
    );
    let request = CLIENT
        .request(or_fail(method.parse()), format!("http://{address}{path}?{query}"))
        .header("x-amz-content-sha256", content)
        .header("x-amz-date", time)
        .header("authorization", authorization)
        .body(body.to_vec());
    let reply = or_fail(request.send());
    let (status, body) = (reply.status(), or_fail(reply.bytes()));
    match status.as_u16() {
        200..300 => Some(body.into()),
        404 => None,
        _ => panic!("{method} {path}: {status} {}", String::from_utf8_lossy(&body)),
    }
}

/// The text of each such element of a reply.
pub fn texts_of(element: &str, xml: &[u8]) -> Vec<String> {
    const ENTITIES: [(&str, &str); 5] =
        [("&lt;", "<"), ("&gt;", ">"), ("&#34;", "\""), ("&#39;", "'"), ("&amp;", "&")];
    let text = |rest: &str| {
        let escaped = rest.split('<').next().unwrap_or_default().to_owned();
        ENTITIES.iter().fold(escaped, |text, (entity, plain)| text.replace(entity, plain))
    };
    String::from_utf8_lossy(xml).split(&format!("<{element}>")).skip(1).map(text).collect()
}

fn sha256(bytes: &[u8]) -> String {
    hex(digest::digest(&digest::SHA256, bytes).as_ref())
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
