//! A registry on loopback that fails as a test tells it to. It is a token endpoint too.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::thread;

use mqflow_testkit::wait_until;
use openssl::ssl::SslAcceptor;
use serde_json::{Value, json};

/// The ids 1 to 99 have it.
const SCHEMA: &str = r#"{"type":"record","name":"R","fields":[{"name":"n","type":"int"}]}"#;
pub const ISSUED_TOKEN: &str = "issued-token";

#[derive(Clone, Copy, Default)]
pub enum Mood {
    #[default]
    Sound,
    /// Answers with this status, and repeats the request's login.
    Status(u16),
    HangsUp,
    Silent,
}

#[derive(Clone, Debug)]
pub struct Request {
    /// The method and the path.
    pub line: String,
    pub headers: HashMap<String, String>,
    pub body: String,
}

#[derive(Default)]
struct State {
    mood: Mood,
    requests: Vec<Request>,
}

pub struct Scripted {
    pub url: String,
    state: Arc<Mutex<State>>,
}

impl Scripted {
    pub fn start() -> Self {
        Self::listen("http://127.0.0.1", None)
    }

    pub fn with_tls(acceptor: SslAcceptor) -> Self {
        Self::listen("https://127.0.0.1", Some(acceptor))
    }

    fn listen(origin: &str, tls: Option<SslAcceptor>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("{origin}:{}", listener.local_addr().unwrap().port());
        let state = Arc::<Mutex<State>>::default();
        let shared = state.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (state, tls) = (shared.clone(), tls.clone());
                thread::spawn(move || match tls {
                    Some(tls) => serve(tls.accept(stream).ok()?, &state).ok(),
                    None => serve(stream, &state).ok(),
                });
            }
        });
        Self { url, state }
    }

    pub fn set(&self, mood: Mood) {
        self.state.lock().unwrap().mood = mood;
    }

    pub fn requests(&self) -> Vec<Request> {
        self.state.lock().unwrap().requests.clone()
    }

    pub fn lines(&self) -> Vec<String> {
        self.requests().into_iter().map(|request| request.line).collect()
    }

    /// Takes this mood, and waits until a request has met it.
    pub fn meet_with(&self, mood: Mood) {
        self.set(mood);
        let before = self.requests().len();
        wait_until("the registry is asked", || self.requests().len() > before);
    }
}

fn serve(stream: impl Read + Write, state: &Mutex<State>) -> io::Result<()> {
    let mut stream = BufReader::new(stream);
    let request = read_request(&mut stream)?;
    let mood = {
        let mut state = state.lock().unwrap();
        state.requests.push(request.clone());
        state.mood
    };
    let (status, body) = match mood {
        Mood::Sound => answer(&request.line),
        Mood::Status(status) => {
            let login = request.headers.get("authorization").map_or("nobody", String::as_str);
            (status, json!({"error_code": status, "message": format!("not for {login}")}))
        }
        Mood::HangsUp => return Ok(()),
        Mood::Silent => return stream.read_to_end(&mut Vec::new()).map(drop),
    };
    let (body, stream) = (body.to_string(), stream.get_mut());
    write!(stream, "HTTP/1.1 {status} X\r\nContent-Length: {}\r\n\r\n{body}", body.len())
}

fn read_request(stream: &mut impl BufRead) -> io::Result<Request> {
    let head = stream.lines().take_while(|line| !line.as_ref().is_ok_and(String::is_empty));
    let head = head.collect::<io::Result<Vec<_>>>()?;
    let (line, headers) = head.split_first().ok_or(io::ErrorKind::UnexpectedEof)?;
    let headers = headers.iter().filter_map(|header| header.split_once(": "));
    let headers = HashMap::<String, String>::from_iter(
        headers.map(|(name, value)| (name.to_lowercase(), value.into())),
    );
    let length = headers.get("content-length").map_or(0, |length| length.parse().unwrap());
    let body = io::read_to_string(stream.take(length))?;
    Ok(Request { line: line.trim_end_matches(" HTTP/1.1").into(), headers, body })
}

fn answer(line: &str) -> (u16, Value) {
    match line.split_once("/schemas/ids/").map(|(_, id)| id.parse::<u32>().unwrap()) {
        Some(1..100) => (200, json!({ "schema": SCHEMA })),
        Some(_) => (404, json!({"error_code": 40403, "message": "Schema not found"})),
        None if line == "POST /token" => (200, json!({ "access_token": ISSUED_TOKEN })),
        None => (200, json!({"id": 5})),
    }
}
