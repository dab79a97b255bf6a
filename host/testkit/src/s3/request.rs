//! One request, signed by AWS's Signature Version 4.

use std::io::{Read, Write};
use std::net::TcpStream;

use mqflow_brokers::s3::{ACCESS_KEY, BUCKET, SECRET_KEY};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use ring::{digest, hmac};

use crate::{TIMEOUT, or_fail};

const IN_QUERY: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const IN_PATH: &AsciiSet = &IN_QUERY.remove(b'/');
const SIGNED_HEADERS: &str = "host;x-amz-content-sha256;x-amz-date";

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

    // With HTTP/1.0 the body is all that comes before the connection closes.
    let head = format!(
        "{method} {path}?{query} HTTP/1.0\n{headers}content-length:{}\nauthorization:\
         AWS4-HMAC-SHA256 Credential={ACCESS_KEY}/{scope}, SignedHeaders={SIGNED_HEADERS}, \
         Signature={}\n\n",
        body.len(),
        hex(&signature),
    );
    let (mut stream, mut reply) = (or_fail(TcpStream::connect(address)), Vec::new());
    or_fail(stream.set_read_timeout(Some(TIMEOUT)));
    or_fail(stream.write_all(&[head.replace('\n', "\r\n").as_bytes(), body].concat()));
    or_fail(stream.read_to_end(&mut reply));
    let start = reply.windows(4).position(|it| it == b"\r\n\r\n").expect("S3 sent no reply") + 4;
    match &reply[9..12] {
        [b'2', ..] => Some(reply.split_off(start)),
        b"404" => None,
        _ => panic!("{method} {path}: {}", String::from_utf8_lossy(&reply)),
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
