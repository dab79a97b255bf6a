//! A token endpoint for one client. Its tokens are unsigned, which the broker's default validator takes.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::time::{SystemTime, UNIX_EPOCH};

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use openssl::ssl::SslAcceptor;
use serde_json::json;

/// The second is the first as a URL would have it, for a client of another name.
const LOGINS: [&str; 2] = ["ann:hunter2 &+", "a%40b:hunter2+%26%2B"];

#[derive(Default)]
pub struct TokenServer {
    pub url: String,
    pub lifetime_seconds: AtomicU64,
    pub is_down: AtomicBool,
    pub issued: AtomicU64,
}

pub fn token(scope: &str, lifetime_seconds: u64) -> String {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs();
    let claims = json!({ "sub": "ann", "scope": scope, "iat": now, "exp": now + lifetime_seconds });
    let [header, claims] =
        [json!({ "alg": "none" }), claims].map(|part| URL_SAFE_NO_PAD.encode(part.to_string()));
    format!("{header}.{claims}.")
}

impl TokenServer {
    pub fn start(tls: Option<SslAcceptor>) -> Arc<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let scheme = if tls.is_some() { "https" } else { "http" };
        let url = format!("{scheme}://{}/token?key=hunter2", listener.local_addr().unwrap());
        let server = Arc::new(Self { url, lifetime_seconds: 3600.into(), ..Self::default() });
        let serving = server.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let _ = match &tls {
                    Some(tls) => tls.accept(stream).map_or(Ok(()), |it| serving.answer(it)),
                    None => serving.answer(stream),
                };
            }
        });
        server
    }

    fn answer(&self, stream: impl Read + Write) -> io::Result<()> {
        let mut stream = BufReader::new(stream);
        let head = (&mut stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let head = Vec::from_iter(head);
        let header = |name: &str| {
            let mut pairs = head.iter().filter_map(|line| line.split_once(": "));
            pairs.find(|(key, _)| key.eq_ignore_ascii_case(name)).map_or("", |(_, value)| value)
        };
        let length = header("content-length").parse().unwrap_or(0);
        let form = io::read_to_string((&mut stream).take(length))?;
        let is_known =
            |login| header("authorization") == format!("Basic {}", STANDARD.encode(login));
        let (status, body) = match form.strip_prefix("grant_type=client_credentials&scope=") {
            _ if self.is_down.load(SeqCst) => (503, json!({})),
            _ if !LOGINS.into_iter().any(is_known) => {
                (401, json!({ "error": "invalid_client", "error_description": "not hunter2" }))
            }
            None => (400, json!({ "error": "invalid_scope" })),
            Some(scope) => {
                self.issued.fetch_add(1, SeqCst);
                (200, json!({ "access_token": token(scope, self.lifetime_seconds.load(SeqCst)) }))
            }
        };
        let (body, stream) = (body.to_string(), stream.get_mut());
        let length = body.len();
        write!(
            stream,
            "HTTP/1.1 {status} X\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n{body}"
        )
    }
}
