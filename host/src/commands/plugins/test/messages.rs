//! Numbered messages that carry a mark of this run, which tells them from all others in a topic.

use std::collections::BTreeSet;

use mqflow_connector_api::{Error, Result};

use super::rows::Rows;
use super::subject::Subject;

pub type Numbers = BTreeSet<u32>;

#[derive(Clone)]
pub struct Mark {
    /// Also the job's id.
    pub text: String,
    pub rows: Rows,
    /// With no sink, all messages are of someone else, and each is numbered by its checksum.
    pub takes_any: bool,
}

impl Mark {
    pub fn random(subject: &Subject) -> Self {
        let text = format!("mqflow-test-{:016x}", fastrand::u64(..));
        Self { text, rows: Rows::random(&subject.shape), takes_any: subject.sink.is_none() }
    }

    pub fn body(&self, number: u32) -> String {
        format!("{}-{number}-end", self.text)
    }

    /// `None` for a message of someone else.
    pub fn number_in(&self, body: &[u8]) -> Result<Option<u32>> {
        let text = String::from_utf8_lossy(body);
        if !text.contains(&self.text) {
            return Ok(None);
        }
        let number = || text.strip_prefix(&self.text)?.strip_prefix('-')?.strip_suffix("-end");
        number().and_then(|digits| digits.parse().ok()).map(Some).ok_or_else(|| {
            Error::fatal(format_args!("a message came back changed, as {text:?}"))
                .with_help("pass each body on byte for byte: formats are the host's job")
        })
    }
}
