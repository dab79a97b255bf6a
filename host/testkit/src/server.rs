//! Asks a running job for its metrics and probes.

use std::io::{Read, Write};
use std::net::TcpStream;

use crate::Running;

/// The metrics server of a job that was given port 0.
pub struct Server(pub String);

impl Server {
    pub fn of(running: &Running) -> Self {
        let line = running.wait_for_stderr("serving metrics");
        Self(line.split('/').nth(2).unwrap().into())
    }

    pub fn get(&self, path: &str) -> String {
        self.send(&format!("GET {path} HTTP/1.1\r\nHost: job\r\nConnection: close\r\n\r\n"))
    }

    pub fn send(&self, request: &str) -> String {
        let mut stream = TcpStream::connect(&self.0).unwrap();
        stream.write_all(request.as_bytes()).unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).unwrap();
        response
    }

    /// Of all the series whose lines hold every one of `parts`.
    pub fn sum(&self, parts: &[&str]) -> f64 {
        let page = self.get("/metrics");
        let lines = page.lines().filter(|line| parts.iter().all(|part| line.contains(part)));
        lines.filter_map(|line| line.rsplit(' ').next()?.parse::<f64>().ok()).sum()
    }

    pub fn value(&self, series: &str) -> Option<f64> {
        self.get("/metrics").lines().find_map(|line| line.strip_prefix(series)?.trim().parse().ok())
    }
}
