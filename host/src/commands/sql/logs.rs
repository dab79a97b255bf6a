//! Keeps log lines from tearing what the shell draws.

use std::io::{self, IsTerminal};
use std::sync::mpsc::{self, Receiver};

use crate::logging;

pub const MOST_LINES: usize = 500;

/// Takes the lines that would go to the terminal, until it is dropped.
pub struct Logs(Receiver<Vec<u8>>);

impl Logs {
    pub fn catch() -> Self {
        let (sender, receiver) = mpsc::sync_channel(MOST_LINES);
        logging::divert(io::stderr().is_terminal().then_some(sender));
        Self(receiver)
    }

    pub fn take(&self) -> impl Iterator<Item = String> {
        let lines = self.0.try_iter().take(MOST_LINES);
        lines.map(|line| String::from_utf8_lossy(&line).trim_end().to_owned())
    }
}

impl Drop for Logs {
    fn drop(&mut self) {
        logging::divert(None);
    }
}
